file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(fabric STATIC ${sources})
target_include_directories(fabric SYSTEM PRIVATE ${LIBFABRIC_INCLUDE_DIRS})
target_link_libraries(fabric PUBLIC base ${CMAKE_DL_LIBS})

# LD_LIBRARY_PATH=$<TARGET_FILE_DIR:strict> puts it in libfabric's place. See strict.h.
find_library(REAL_LIBFABRIC fabric HINTS ${LIBFABRIC_LIBRARY_DIRS})
add_library(strict MODULE library.c regions.c transfers.c)
target_include_directories(strict PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(strict SYSTEM PRIVATE ${LIBFABRIC_INCLUDE_DIRS})
target_compile_definitions(strict PRIVATE REAL_LIBFABRIC="${REAL_LIBFABRIC}")
target_link_libraries(strict PRIVATE ${CMAKE_DL_LIBS})
target_link_options(strict PRIVATE LINKER:-soname,libfabric.so.1
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/strict.map)
set_target_properties(strict PROPERTIES OUTPUT_NAME fabric SUFFIX .so.1
                      LIBRARY_OUTPUT_DIRECTORY library)

foreach(name demands runs jobs)
  pgstress_suite(strict_${name} SOURCES test_${name}.c LIBRARIES fabric hosts)
  target_include_directories(test_strict_${name} SYSTEM PRIVATE ${LIBFABRIC_INCLUDE_DIRS})
  target_compile_definitions(test_strict_${name} PRIVATE STRICT_FOLDER="$<TARGET_FILE_DIR:strict>")
  add_dependencies(test_strict_${name} strict)
endforeach()

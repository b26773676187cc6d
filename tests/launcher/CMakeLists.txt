add_executable(launcher_task task.c)
target_link_libraries(launcher_task PRIVATE fabric)

add_library(pmix_standin MODULE pmix_standin.c)
set_target_properties(pmix_standin PROPERTIES OUTPUT_NAME pmix SUFFIX .so.2
                      LIBRARY_OUTPUT_DIRECTORY standin)

foreach(name detect pmi)
  pgstress_suite(launcher_${name} SOURCES test_${name}.c LIBRARIES fabric Threads::Threads)
endforeach()

pgstress_suite(launcher_tasks SOURCES test_tasks.c LIBRARIES e2e)
target_compile_definitions(test_launcher_tasks PRIVATE TASK="$<TARGET_FILE:launcher_task>"
                           STANDIN_FOLDER="$<TARGET_FILE_DIR:pmix_standin>")
add_dependencies(test_launcher_tasks launcher_task pmix_standin)

pgstress_suite(launcher_header SOURCES test_header.c LIBRARIES e2e)
pkg_check_modules(PMIX QUIET pmix)
if(PMIX_FOUND)
  target_compile_definitions(test_launcher_header PRIVATE HAVE_PMIX_HEADER)
  target_include_directories(test_launcher_header SYSTEM PRIVATE ${PMIX_INCLUDE_DIRS})
endif()

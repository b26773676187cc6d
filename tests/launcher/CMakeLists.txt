add_executable(launcher_task task.c)
target_link_libraries(launcher_task PRIVATE fabric)

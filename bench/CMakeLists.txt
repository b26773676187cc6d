add_library(reference STATIC memory.c pair.c)
target_link_libraries(reference PRIVATE PkgConfig::HWLOC)
add_executable(baseline main.c rma.c)
target_include_directories(baseline SYSTEM PRIVATE ${LIBFABRIC_INCLUDE_DIRS})
target_link_libraries(baseline PRIVATE reference ${LIBFABRIC_LINK_LIBRARIES})
add_executable(turns turns.c)
target_link_libraries(turns PRIVATE reference util)
add_executable(flip flip.c process_tree.c)
# The copy is the driver's own, but the product loads the driver, so this is kept apart from the
# baselines, which share no code with it.
add_executable(gpu_copy ../tests/hardware/gpu_copy.c)
target_link_libraries(gpu_copy PRIVATE devices)
# It runs the product on a simulated GPU and NIC, so its source is kept apart too.
add_executable(drive ../tests/workloads/drive.c)
target_link_libraries(drive PRIVATE worker)
if(NOT PGSTRESS_TESTS)
  set_target_properties(reference baseline drive flip gpu_copy turns
                        PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

# A baseline runs where it was built, so it may use all that this CPU has.
target_compile_options(reference PUBLIC -O3)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" AND NOT CMAKE_CROSSCOMPILING)
  target_compile_options(reference PUBLIC -march=native)
endif()

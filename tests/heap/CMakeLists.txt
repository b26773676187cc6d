add_library(troupe STATIC troupe.c ../workloads/net.c)
target_link_libraries(troupe PUBLIC workloads faults opaque_device PkgConfig::CHECK)

pgstress_suite(heap SOURCES test_heap.c LIBRARIES troupe)

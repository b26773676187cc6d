add_library(cluster STATIC cluster.c net.c)
target_link_libraries(cluster PUBLIC worker opaque_device PkgConfig::CHECK)

foreach(name healthy bad_operations parts nodes pacing phases)
  pgstress_suite(workloads_${name} SOURCES test_${name}.c LIBRARIES cluster)
endforeach()

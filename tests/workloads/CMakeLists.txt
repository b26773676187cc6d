add_library(cluster STATIC cluster.c net.c)
target_link_libraries(cluster PUBLIC workloads faults opaque_device PkgConfig::CHECK)

pgstress_suite(workloads_healthy SOURCES test_healthy.c LIBRARIES cluster)
pgstress_suite(workloads_mishaps SOURCES test_mishaps.c LIBRARIES cluster)
pgstress_suite(workloads_parts SOURCES test_parts.c LIBRARIES cluster)
pgstress_suite(workloads_partners SOURCES test_partners.c LIBRARIES cluster)
pgstress_suite(workloads_nodes SOURCES test_nodes.c LIBRARIES cluster)
pgstress_suite(workloads_messages SOURCES test_messages.c LIBRARIES cluster)

pgstress_suite(fabric SOURCES test_fabric.c LIBRARIES fabric)
pgstress_suite(fabric_losses SOURCES test_losses.c LIBRARIES fabric)

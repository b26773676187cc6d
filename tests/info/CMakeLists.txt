pgstress_suite(info_parts SOURCES test_parts.c LIBRARIES info health_scenario)

add_library(report_sample STATIC sample.c)
target_link_libraries(report_sample PUBLIC report PkgConfig::CHECK)

foreach(name json progress saver summary verdict)
  pgstress_suite(report_${name} SOURCES test_${name}.c LIBRARIES report_sample health_scenario)
endforeach()
target_link_libraries(test_report_progress PRIVATE util)

pgstress_suite(report_fields SOURCES test_fields.c LIBRARIES export_support hosts)
target_compile_definitions(test_report_fields PRIVATE SOURCE="${PROJECT_SOURCE_DIR}")

add_library(export_support STATIC samples.c ocp_rules.c tools.c)
target_compile_definitions(export_support PRIVATE PROBE="${CMAKE_CURRENT_SOURCE_DIR}/probe.js")
target_link_libraries(export_support PUBLIC export e2e)

foreach(name series prometheus ocp html runs)
  pgstress_suite(export_${name} SOURCES test_${name}.c LIBRARIES export_support)
endforeach()

add_library(fleet_desk STATIC desk.c)
target_compile_definitions(fleet_desk PUBLIC SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples"
  PROGRAM="$<TARGET_FILE:pgstress>")
target_link_libraries(fleet_desk PUBLIC export_support)

foreach(name verdicts outliers jobs files)
  pgstress_suite(fleet_${name} SOURCES test_${name}.c LIBRARIES fleet_desk)
endforeach()
pgstress_suite(fleet_hostlist SOURCES test_hostlist.c LIBRARIES fleet)
pgstress_suite(fleet_fuzz SOURCES test_fuzz.c LIBRARIES fleet_desk app)

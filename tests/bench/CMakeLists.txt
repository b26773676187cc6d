add_test(NAME bench COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test_bench.sh ${PROJECT_BINARY_DIR})
set_tests_properties(bench PROPERTIES SKIP_RETURN_CODE 77)

foreach(name channel options watch)
  pgstress_suite(${name} SOURCES test_${name}.c LIBRARIES app)
endforeach()
target_compile_definitions(test_options PRIVATE DOCS_DIRECTORY="${PROJECT_SOURCE_DIR}/docs")

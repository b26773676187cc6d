add_library(job_panel STATIC panel.c)
target_link_libraries(job_panel PUBLIC job report_sample)

foreach(name interfaces merge mesh rails scale switches verdict)
  pgstress_suite(job_${name} SOURCES test_${name}.c LIBRARIES job_panel)
endforeach()
target_link_libraries(test_job_scale PRIVATE workloads)

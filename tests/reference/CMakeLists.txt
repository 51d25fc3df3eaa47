add_executable(metric-tables metric_tables.c)
target_link_libraries(metric-tables PRIVATE core)

# After a change to an option, copy the second file over the first.
if(TARGET manuals AND TARGET jobgauge-bench)
  add_test(NAME manual_lists_the_present_options
           COMMAND diff ${PROJECT_SOURCE_DIR}/docs/reference/settings.md
                   ${PROJECT_BINARY_DIR}/packaging/made/settings.md)
endif()

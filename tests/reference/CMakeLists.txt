add_executable(metric-tables metric_tables.c)
target_link_libraries(metric-tables PRIVATE core)

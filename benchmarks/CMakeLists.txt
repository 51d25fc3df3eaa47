add_executable(bench-floor floor.c)
set_target_properties(bench-floor PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                             ${PROJECT_BINARY_DIR}/benchmarks)

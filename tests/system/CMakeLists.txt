add_executable(workload workload.c)

add_executable(command-figures command_figures.c)
target_link_libraries(command-figures PRIVATE cli core)

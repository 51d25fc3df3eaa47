pkg_check_modules(CAIRO REQUIRED IMPORTED_TARGET cairo)
find_library(CSV_LIBRARY csv REQUIRED)

add_folders(bench bench)
target_link_libraries(bench PUBLIC core PkgConfig::CAIRO ${CSV_LIBRARY})
add_program(jobgauge-bench bench)

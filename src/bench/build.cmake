pkg_check_modules(CAIRO REQUIRED IMPORTED_TARGET cairo)
find_library(CSV_LIBRARY csv REQUIRED)

add_folders(bench bench)
target_link_libraries(bench PUBLIC core PkgConfig::CAIRO ${CSV_LIBRARY})
add_program(jobgauge-bench bench)

# The built-in templates become the rows of a table: { "NAME", "\x23\x21..." },
file(GLOB host_parts CONFIGURE_DEPENDS src/bench/hosts/*.jinja)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${host_parts})
set(host_rows "")
foreach(part ${host_parts})
  get_filename_component(name ${part} NAME_WE)
  file(READ ${part} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes ${bytes})
  string(APPEND host_rows "{ \"${name}\", \"${bytes}\" },\n")
endforeach()
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/bench/host_parts.inc CONTENT "${host_rows}")
target_include_directories(bench PRIVATE ${PROJECT_BINARY_DIR}/bench)

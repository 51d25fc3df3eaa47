pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3>=3.26)

# Makes the table of hub/embedded.h from files, each named by its path below the project.
function(embed_files output)
  set(text "#include \"hub/embedded.h\"\n\nconst struct embedded_file embedded_files[] = {\n")
  foreach(name ${ARGN})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${name})
    file(READ ${PROJECT_SOURCE_DIR}/${name} bytes HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
    file(SIZE ${PROJECT_SOURCE_DIR}/${name} size)
    string(APPEND text "    { \"${name}\", \"${bytes}\", ${size} },\n")
  endforeach()
  file(WRITE ${output}.new "${text}    { 0 },\n};\n")
  configure_file(${output}.new ${output} COPYONLY)
endfunction()

embed_files(${PROJECT_BINARY_DIR}/embedded.c src/hub/openapi.json)

add_folders(hub store hub)
target_sources(hub PRIVATE ${PROJECT_BINARY_DIR}/embedded.c)
target_link_libraries(hub PUBLIC core PkgConfig::SQLITE)
add_program(jobgauge-hub hub)

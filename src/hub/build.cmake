pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3>=3.26)

include(src/hub/embed.cmake)

add_folders(hub store hub)
target_sources(hub PRIVATE ${PROJECT_BINARY_DIR}/embedded.c)
target_link_libraries(hub PUBLIC core PkgConfig::SQLITE)
add_program(jobgauge-hub hub)

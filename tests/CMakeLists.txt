pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE cli agent $<TARGET_NAME_IF_EXISTS:hub>
                        $<TARGET_NAME_IF_EXISTS:bench> PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120)
endforeach()

# Helper programs and stand-ins for hardware, a folder each.
file(GLOB helpers CONFIGURE_DEPENDS */CMakeLists.txt ../benchmarks/CMakeLists.txt)
foreach(helper ${helpers})
  get_filename_component(folder ${helper} DIRECTORY)
  get_filename_component(name ${folder} NAME)
  add_subdirectory(${folder} ${name})
endforeach()

pkg_check_modules(FAKE_NVML REQUIRED IMPORTED_TARGET glib-2.0 jansson)
add_library(nvidia-ml SHARED state.c devices.c activity.c details.c)
target_link_libraries(nvidia-ml PRIVATE PkgConfig::FAKE_NVML)
set_target_properties(nvidia-ml PROPERTIES SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/nvml)

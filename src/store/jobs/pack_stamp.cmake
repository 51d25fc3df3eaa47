# Makes pack_stamp, a digest of the code that stored summaries come from. So any change to that code
# has them made again, and equal sources give equal stamps whatever the compiler.
if(CMAKE_SCRIPT_MODE_FILE)
  foreach(source ${sources})
    file(SHA256 ${source} digest)
    string(APPEND digests ${digest})
  endforeach()
  string(SHA256 digest "${digests}")
  string(SUBSTRING ${digest} 0 7 digest)
  file(WRITE ${output} "#include \"store/jobs/pack.h\"\n\nconst uint32_t pack_stamp = 0x1${digest};\n")
  return()
endif()

set(folders advice format model scheduler store/jobs util)
list(TRANSFORM folders REPLACE "(.+)" "src/\\1/*.[ch];src/\\1/*.def" OUTPUT_VARIABLE patterns)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${patterns})
add_custom_command(
  OUTPUT ${generated}/pack_stamp.c
  COMMAND ${CMAKE_COMMAND} "-Dsources=${sources}" -Doutput=${generated}/pack_stamp.c
          -P ${CMAKE_CURRENT_LIST_FILE}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  DEPENDS ${sources} ${CMAKE_CURRENT_LIST_FILE}
  VERBATIM)
target_sources(hub PRIVATE ${generated}/pack_stamp.c)

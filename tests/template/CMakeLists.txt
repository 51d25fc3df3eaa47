if(TARGET bench)
  add_executable(render-templates render.c)
  target_link_libraries(render-templates PRIVATE bench)
endif()

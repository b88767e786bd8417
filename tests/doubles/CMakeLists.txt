set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/doubles)

function(double name source file)
  add_library(${name} MODULE ${source})
  set_target_properties(${name} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${file})
  target_include_directories(${name} SYSTEM PRIVATE ${Slurm_INCLUDE_DIR})
  # These are loaded into programs that have no sanitizer runtime.
  target_compile_options(${name} PRIVATE -fno-sanitize=all)
  target_link_options(${name} PRIVATE -fno-sanitize=all)
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
endfunction()

double(standin_cuda standin_driver.c libcuda.so.1)
double(standin_nvml standin_driver.c libnvidia-ml.so.1)
double(loopback_only loopback_only.c loopback_only.so)
double(container_plugin container_plugin.c container.so)
double(empty_plugin empty_plugin.c empty.so)
double(look_up_plugin empty_plugin.c look_up.so)
target_compile_definitions(look_up_plugin PRIVATE WITH_LOOK_UPS)

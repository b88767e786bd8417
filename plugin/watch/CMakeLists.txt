add_library(watch MODULE watch.c)
set_target_properties(watch PROPERTIES OUTPUT_NAME gpuguard-watch C_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${GPUGUARD_PLUGIN_DIR})
target_compile_options(watch PRIVATE ${GPUGUARD_STRICT})
target_link_libraries(watch PRIVATE gg_slurm)
target_link_options(watch PRIVATE -pthread)
install(TARGETS watch DESTINATION ${GPUGUARD_PLUGIN_DIR})

set(rule ${PROJECT_SOURCE_DIR}/contrib/controller-rule.lua)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${rule})
file(READ ${rule} bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes ${bytes})
file(CONFIGURE OUTPUT controller_rule.inc CONTENT "${bytes}0\n")

# Doctor's rules are a library, so that the unit tests reach them.
gpuguard_library(doctor USES slurm ports SOURCES doctor_judge.c
  doctor_judge_cluster.c doctor_judge_settings.c)

add_executable(command main.c check.c controller_rule.c doctor.c doctor_print_settings.c doctor_read.c
  doctor_read_plugin.c exempt_ids.c explain.c installation.c job_operand.c listing.c
  output.c ports.c recipes.c)
set_target_properties(command PROPERTIES OUTPUT_NAME gpuguard INSTALL_RPATH_USE_LINK_PATH ON
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
target_compile_options(command PRIVATE ${GPUGUARD_STRICT})
target_compile_definitions(command PRIVATE GG_VERSION="${PROJECT_VERSION}"
  GG_PLUGIN_FROM_COMMAND="${GPUGUARD_PLUGIN_FROM_COMMAND}")
target_include_directories(command PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(command PRIVATE gg_doctor gg_slurm gg_driver gg_ports)
install(TARGETS command DESTINATION ${CMAKE_INSTALL_BINDIR})

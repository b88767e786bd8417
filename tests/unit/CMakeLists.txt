pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)

foreach(name base submit device_lists device_view task_gpus node_diagnosis launch context ports servers properties)
  add_executable(unit_${name} test_${name}.c main.c)
  target_link_libraries(unit_${name} PRIVATE PkgConfig::CHECK
    gg_slurm_sanitized gg_driver_sanitized gg_ports_sanitized)
  add_test(NAME unit.${name} COMMAND unit_${name})
endforeach()
target_link_libraries(unit_properties PRIVATE fuzz_targets)

add_library(sample_site OBJECT sample_site.c main.c)
target_link_libraries(sample_site PUBLIC PkgConfig::CHECK gg_submit_sanitized)
foreach(name verdicts advice doctor)
  add_executable(unit_${name} test_${name}.c)
  target_link_libraries(unit_${name} PRIVATE sample_site)
  add_test(NAME unit.${name} COMMAND unit_${name})
endforeach()
target_link_libraries(unit_doctor PRIVATE gg_doctor_sanitized)
target_include_directories(unit_doctor PRIVATE ${PROJECT_SOURCE_DIR}/plugin/cli)

foreach(name settings modes doctor_settings script_commands script_ports script_warnings port_vars
    usable_advice survey doctor_cluster)
  add_executable(unit_${name} test_${name}.c)
  target_link_libraries(unit_${name} PRIVATE sample_site gg_doctor_sanitized gg_ports_sanitized)
  target_include_directories(unit_${name} PRIVATE ${PROJECT_SOURCE_DIR}/plugin/cli)
  add_test(NAME unit.${name} COMMAND unit_${name})
endforeach()

pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)

foreach(name base submit device_lists device_view task_gpus node_diagnosis launch context ports properties)
  add_executable(unit_${name} test_${name}.c main.c)
  target_link_libraries(unit_${name} PRIVATE PkgConfig::CHECK
    gg_slurm_sanitized gg_driver_sanitized gg_ports_sanitized)
  add_test(NAME unit.${name} COMMAND unit_${name})
endforeach()
target_link_libraries(unit_properties PRIVATE fuzz_targets)

add_library(fuzz_targets STATIC targets.c)
target_link_libraries(fuzz_targets PUBLIC gg_slurm_sanitized gg_devices_sanitized gg_ports_sanitized)

# Always compiled, so that it is checked like the rest; linked only where libFuzzer is.
add_library(fuzzer_entry OBJECT fuzzer.c)
if(GPUGUARD_FUZZ)
  add_executable(fuzzer $<TARGET_OBJECTS:fuzzer_entry>)
  target_link_libraries(fuzzer PRIVATE fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()

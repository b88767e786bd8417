gpuguard_library(usage USES base SOURCES alerts.c causes.c chart.c history.c job_file.c judgement.c
  messages.c placement.c process_text.c record.c timing.c)

# Apart from the rest, so that the plugin cannot link vendor code by accident.
gpuguard_library(sampler USES usage LINKS ${CMAKE_DL_LIBS} SOURCES amd.c nvml.c processes.c sampler.c)

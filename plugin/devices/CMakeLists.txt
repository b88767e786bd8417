gpuguard_library(devices USES base SOURCES
  check_mode.c compare.c drain.c gpu_diagnosis.c grant.c health.c job_record.c launch.c layout.c list.c
  node_diagnosis.c report.c requeue.c task_judge.c view.c)

# Apart from the rest, so that the plugin cannot link vendor code or hwloc by accident.
gpuguard_library(driver USES devices LINKS PkgConfig::HWLOC ${CMAKE_DL_LIBS} SOURCES
  probe.c probe_nvml.c processes.c surroundings.c topology.c)

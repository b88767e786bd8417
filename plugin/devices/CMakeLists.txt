gpuguard_library(devices USES base SOURCES
  blame.c compare.c device_files.c grant.c job_record.c list.c)

# Apart from the rest, so that the plugin cannot link vendor code or hwloc by accident.
gpuguard_library(driver USES devices LINKS PkgConfig::HWLOC ${CMAKE_DL_LIBS} SOURCES
  diagnose.c probe.c processes.c topology.c)

gpuguard_library(ports USES base SOURCES
  lease.c lease_table.c personal_port.c pool.c sockets.c variables.c)

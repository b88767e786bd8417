gpuguard_library(ports USES base SOURCES
  lease.c lease_table.c personal_port.c pool.c server_kinds.c server_records.c servers.c sockets.c variables.c)

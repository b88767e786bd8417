gpuguard_library(submit USES base SOURCES
  advice.c cache.c caps.c cluster.c cluster_text.c impossible.c judge.c people.c request.c
  script_directives.c script_lines.c script_warnings.c targets.c)

gpuguard_library(submit USES base SOURCES
  modes.c
  advice.c advice_mistakes.c advice_supply.c cache.c caps.c cluster.c cluster_text.c judge.c
  people.c request.c script_directives.c script_lines.c script_warnings.c supply.c targets.c)

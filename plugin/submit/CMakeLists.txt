gpuguard_library(submit USES base SOURCES
  advice.c advice_mistakes.c advice_supply.c cache.c caps.c cluster.c cluster_text.c judge.c
  people.c request.c script_directives.c script_lines.c script_warnings.c supply.c targets.c
  accounts.c advice_caps.c advice_changes.c advice_options.c cache_index.c fit.c inherited.c node_choice.c survey.c)

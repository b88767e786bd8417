gpuguard_library(submit USES base SOURCES
  modes.c script_commands.c script_devices.c script_ignored.c script_launchers.c script_nodes.c
  script_listeners.c script_ports.c script_programs.c script_variables.c script_words.c
  advice.c advice_mistakes.c advice_supply.c cache.c caps.c cluster.c cluster_text.c judge.c
  people.c request.c script_directives.c script_lines.c script_warnings.c supply.c targets.c
  accounts.c advice_caps.c advice_changes.c advice_options.c cache_index.c fit.c inherited.c
  layout.c limits.c node_choice.c survey.c)

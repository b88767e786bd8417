gpuguard_library(base SOURCES
  child.c duration.c environment.c event.c explanations.c files.c findings.c id_list.c policy.c port_vars.c record.c settings.c span.c text.c
  setting_values.c settings_file.c)

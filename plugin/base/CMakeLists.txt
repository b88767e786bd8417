gpuguard_library(base SOURCES
  child.c environment.c explanations.c files.c findings.c log.c settings.c span.c text.c)

gpuguard_library(base SOURCES
  child.c environment.c event.c explanations.c files.c findings.c policy.c settings.c span.c text.c)

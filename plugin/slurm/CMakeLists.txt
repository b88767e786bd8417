gpuguard_library(slurm USES submit LINKS ${CMAKE_DL_LIBS} INCLUDES ${Slurm_INCLUDE_DIR}
  DEFINES GG_SLURM_LIBRARY_DIR="${Slurm_LIBRARY_DIR}" GG_SLURM_SONAME="${Slurm_SONAME}"
  SOURCES api.c invocation.c jobs.c options.c plugstack.c site.c summary.c)

gpuguard_library(slurm USES submit devices ports LINKS ${CMAKE_DL_LIBS} INCLUDES ${Slurm_INCLUDE_DIR}
  DEFINES GG_SLURM_LIBRARY_DIR="${Slurm_LIBRARY_DIR}" GG_SLURM_SONAME="${Slurm_SONAME}"
  SOURCES associations.c configless.c host_config.c job_warnings.c
  context.c gres_details.c intent.c side_step.c step.c
  api.c invocation.c jobs.c options.c plugstack.c site.c summary.c)

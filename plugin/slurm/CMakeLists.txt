file(GLOB sources CONFIGURE_DEPENDS *.c)
gpuguard_library(slurm USES submit devices ports program usage report LINKS ${CMAKE_DL_LIBS} INCLUDES ${Slurm_INCLUDE_DIR}
  DEFINES GG_SLURM_LIBRARY_DIR="${Slurm_LIBRARY_DIR}" GG_SLURM_SONAME="${Slurm_SONAME}"
  SOURCES ${sources})

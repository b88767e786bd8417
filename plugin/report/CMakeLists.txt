file(GLOB sources CONFIGURE_DEPENDS *.c)
gpuguard_library(report USES base SOURCES ${sources})

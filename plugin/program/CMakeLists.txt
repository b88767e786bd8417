set(helper ${CMAKE_CURRENT_SOURCE_DIR}/ask_python.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${helper})
file(READ ${helper} bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes ${bytes})
file(CONFIGURE OUTPUT ask_python.inc CONTENT "${bytes}0\n")

# The plugin takes only the files that gg_program_read_quickly and gg_warn_of_program reach.
file(GLOB sources CONFIGURE_DEPENDS *.c)
gpuguard_library(program USES base INCLUDES ${CMAKE_CURRENT_BINARY_DIR} SOURCES ${sources})

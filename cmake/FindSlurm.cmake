# Finds Slurm's headers and the name of its library, which is loaded at run time and never linked.
# Looks under -DSlurm_ROOT=PREFIX, then beside the sbatch on PATH, then in the usual places.
#
# Sets Slurm_VERSION, Slurm_RELEASE (22.05), Slurm_INCLUDE_DIR, Slurm_LIBRARY_DIR and Slurm_SONAME.

find_program(Slurm_SBATCH sbatch)
if(Slurm_SBATCH)
  file(REAL_PATH ${Slurm_SBATCH} sbatch_path)
  get_filename_component(sbatch_prefix ${sbatch_path}/../.. ABSOLUTE)
endif()
find_path(Slurm_INCLUDE_DIR slurm/spank.h HINTS ${sbatch_prefix}/include)
find_library(Slurm_LIBRARY NAMES libslurm.so
  HINTS ${Slurm_INCLUDE_DIR}/../lib64 ${Slurm_INCLUDE_DIR}/../lib)

if(Slurm_INCLUDE_DIR)
  file(STRINGS ${Slurm_INCLUDE_DIR}/slurm/slurm_version.h line REGEX "^#define SLURM_VERSION_NUMBER")
  string(REGEX MATCH "0x[0-9a-fA-F]+" number "${line}")
  math(EXPR year "${number} >> 16")
  math(EXPR month "100 + ((${number} >> 8) & 255)")
  math(EXPR micro "${number} & 255")
  string(SUBSTRING ${month} 1 2 month)
  set(Slurm_RELEASE ${year}.${month})
  set(Slurm_VERSION ${Slurm_RELEASE}.${micro})
endif()
if(Slurm_LIBRARY)
  file(REAL_PATH ${Slurm_LIBRARY} library_path)
  get_filename_component(Slurm_LIBRARY_DIR ${library_path} DIRECTORY)
  string(REGEX MATCH "libslurm\\.so\\.[0-9]+" Slurm_SONAME ${library_path})
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Slurm
  REQUIRED_VARS Slurm_INCLUDE_DIR Slurm_LIBRARY Slurm_SONAME
  VERSION_VAR Slurm_VERSION
  REASON_FAILURE_MESSAGE "Install libslurm-dev or slurm-devel, or pass -DSlurm_ROOT=PREFIX.")

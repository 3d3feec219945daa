# A wheel has each optional part whose packages are on the machine that builds it,
# unless that part's option is given.

function(mortise_default_to option found)
  if(found)
    set(${option} ON CACHE BOOL "")
  endif()
endfunction()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
find_path(CLBLAST_INCLUDE_DIR clblast_c.h)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
find_path(FUSE3_HEADER_DIR fuse3/fuse_lowlevel.h)
find_path(LIBSSH_HEADER_DIR libssh/libssh.h)
include(cmake/OnnxRuntime.cmake)
mortise_default_to(MORTISE_BUILD_MPI "${MPI_FOUND}")
mortise_default_to(MORTISE_BUILD_OPENCL "${CLBLAST_INCLUDE_DIR}")
mortise_default_to(MORTISE_BUILD_TENSORFLOW "${PROTOZERO_INCLUDE_DIR}")
mortise_default_to(MORTISE_BUILD_ONNXRUNTIME "${ONNXRUNTIME_INCLUDE_DIR}")
mortise_default_to(MORTISE_BUILD_FUSE "${FUSE3_HEADER_DIR}")
mortise_default_to(MORTISE_BUILD_SFTP "${LIBSSH_HEADER_DIR}")
set(MORTISE_BUILD_PYTHON ON CACHE BOOL "")

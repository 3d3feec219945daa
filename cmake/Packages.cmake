# `cpack` makes a tarball, which carries its libraries, and a .deb, which depends on
# Debian's. Neither has the mpi plugin, which must be built with the site's own MPI.

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_NAME mortise)
set(CPACK_PACKAGE_CONTACT "The Mortise maintainers")
set(CPACK_PACKAGE_DESCRIPTION "The tool, the host library, the bundled plugins and the SDK.")
set(CPACK_PACKAGE_FILE_NAME "mortise-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}/packages")
set(CPACK_STRIP_FILES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
# The object stores take content types from its /etc/mime.types.
set(CPACK_DEBIAN_PACKAGE_DEPENDS media-types)
# All but the first are for building and shipping a plugin, with Mortise::objects too.
set(recommended ca-certificates cmake g++ libabsl-dev "libcurl4-openssl-dev | libcurl-dev"
                libssl-dev make patchelf)
list(JOIN recommended ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "dataset-fashion-mnist, fuse3, libclblast1")

# This is read once for each generator.
set(CPACK_PROJECT_CONFIG_FILE "${PROJECT_BINARY_DIR}/PackageContents.cmake")
file(CONFIGURE OUTPUT "${CPACK_PROJECT_CONFIG_FILE}" @ONLY CONTENT [[
set(CPACK_INSTALL_CMAKE_PROJECTS "@PROJECT_BINARY_DIR@" Mortise Main /)
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  list(APPEND CPACK_INSTALL_CMAKE_PROJECTS "@PROJECT_BINARY_DIR@" Mortise Carried /)
endif()
]])
include(CPack)

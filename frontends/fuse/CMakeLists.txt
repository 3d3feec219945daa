find_package(PkgConfig REQUIRED)
pkg_check_modules(FUSE3 REQUIRED IMPORTED_TARGET fuse3>=3.5)

# The tool loads this for `mortise mount` alone, and so starts without libfuse3.
# Its name does not end in .so, since it is no plugin.
add_library(mortise_fuse MODULE
  draft.cc mount.cc node_table.cc open_file.cc request.cc operations.cc volume.cc workers.cc)
target_include_directories(mortise_fuse PRIVATE interface)
target_compile_definitions(mortise_fuse PRIVATE FUSE_USE_VERSION=35)
target_link_libraries(mortise_fuse PRIVATE Mortise::host mortise_base PkgConfig::FUSE3)
target_link_options(mortise_fuse PRIVATE "LINKER:--as-needed" "LINKER:--gc-sections")
set_target_properties(mortise_fuse PROPERTIES
  PREFIX "" OUTPUT_NAME mount SUFFIX .module
  LIBRARY_OUTPUT_DIRECTORY "${MORTISE_PLUGIN_DIRECTORY}")
add_dependencies(mortise_cli mortise_fuse)

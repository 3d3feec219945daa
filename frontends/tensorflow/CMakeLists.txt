# Needs no TensorFlow to build and links none: symbols.h finds what it calls.
add_library(mortise_tensorflow MODULE
  counters.cc
  environment.cc
  filesystem/names.cc
  filesystem/operations.cc
  filesystem/plugin.cc
  filesystem/read_file.cc
  filesystem/recent_listing.cc
  filesystem/tables.cc
  filesystem/unchecked_target.cc
  filesystem/write_file.cc
  process_host.cc
  symbols.cc)
target_include_directories(mortise_tensorflow PRIVATE .)
target_link_libraries(mortise_tensorflow PRIVATE mortise_host_tooling mortise_base ${CMAKE_DL_LIBS})
target_link_options(mortise_tensorflow PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
  "LINKER:-z,defs" "LINKER:-z,nodelete" "LINKER:--as-needed" "LINKER:--gc-sections")
set_target_properties(mortise_tensorflow PROPERTIES
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
add_dependencies(mortise_tensorflow mortise_plugins)

add_subdirectory(device)

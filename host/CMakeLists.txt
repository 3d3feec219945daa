add_subdirectory(ops)

add_library(mortise_uri STATIC api/uri.cc)
target_include_directories(mortise_uri PUBLIC include)
target_link_libraries(mortise_uri PUBLIC Mortise::sdk PRIVATE mortise_base)

# What libmortise, its helper and the tests of its insides share.
add_library(mortise_host_private STATIC
  core.cc
  files/aliases.cc
  files/carried_attributes.cc
  files/copy.cc
  files/copy_plan.cc
  files/copy_tree.cc
  files/directory_copier.cc
  files/failures.cc
  files/file_copier.cc
  files/glob.cc
  files/glob_pattern.cc
  files/move.cc
  files/object_links.cc
  files/remove.cc
  files/router.cc
  files/tree.cc
  files/work_queue.cc
  graph/activation_patterns.cc
  graph/constants.cc
  graph/dataflow.cc
  graph/digest.cc
  graph/folding.cc
  graph/fusing.cc
  graph/group.cc
  graph/partition.cc
  graph/patterns.cc
  graph/product_patterns.cc
  graph/rewriter.cc
  graph/row_patterns.cc
  graph/running.cc
  graph/schedule_cache.cc
  graph/scheduling.cc
  graph/selection.cc
  isolation/channel.cc
  isolation/inheritance.cc
  isolation/isolated.cc
  isolation/lane.cc
  isolation/peer.cc
  isolation/process.cc
  isolation/remote_compiler.cc
  isolation/remote_device.cc
  isolation/remote_filesystem.cc
  isolation/remote_memory.cc
  isolation/serve_device.cc
  isolation/serve_filesystem.cc
  isolation/server.cc
  isolation/wire.cc
  layers/block_cache.cc
  layers/block_table.cc
  layers/changes.cc
  layers/environment.cc
  layers/faults.cc
  layers/fetch.cc
  layers/fetch_pool.cc
  layers/fetching_reader.cc
  layers/intercept_device.cc
  layers/intercept_filesystem.cc
  layers/metadata_cache.cc
  layers/pace.cc
  layers/read_ahead.cc
  layers/read_runs.cc
  layers/retry.cc
  layers/split_read.cc
  layers/stack.cc
  layers/throttle.cc
  layers/trace.cc
  layers/validate_call.cc
  layers/validate_device.cc
  layers/validate_filesystem.cc
  layers/validate_graph.cc
  loader/elf.cc
  loader/in_process.cc
  loader/manifest.cc
  loader/registry.cc
  operations/file_call.cc
  options.cc
  runtime/catalog.cc
  runtime/composite.cc
  runtime/execute.cc
  runtime/exit_gate.cc
  runtime/function.cc
  runtime/gradient_check.cc
  runtime/hardware.cc
  runtime/open_place.cc
  runtime/plans.cc
  runtime/table.cc
  runtime/tape.cc
  runtime/trace.cc
  runtime/variable.cc
  runtime/vendor_op.cc
  service_tables.cc
  store_table.cc)
target_include_directories(mortise_host_private PUBLIC .)
target_link_libraries(mortise_host_private PUBLIC
  mortise_ops mortise_rules mortise_sdk_internal mortise_uri absl::str_format ${CMAKE_DL_LIBS})
# It has the same names as validate_filesystem.cc.
mortise_compile_alone(layers/validate_device.cc)

# libmortise.so exports C alone. A C program links this target.
add_library(mortise_host_c SHARED c_api.cc c_model.cc errno.cc)
add_library(Mortise::host_c ALIAS mortise_host_c)
target_link_libraries(mortise_host_c PUBLIC Mortise::c_api PRIVATE mortise_host_private)
target_link_options(mortise_host_c PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libmortise.map"
  "LINKER:-z,defs" "LINKER:-z,nodelete" "LINKER:--as-needed" "LINKER:--gc-sections")
set_target_properties(mortise_host_c PROPERTIES
  OUTPUT_NAME mortise
  VERSION ${PROJECT_VERSION}
  SOVERSION 1  # For good: see docs/abi.md.
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/libmortise.map")

add_executable(mortise_helper isolation/helper_main.cc)
target_link_libraries(mortise_helper PRIVATE mortise_host_private)
target_link_options(mortise_helper PRIVATE "LINKER:--as-needed" "LINKER:--gc-sections")
set_target_properties(mortise_helper PROPERTIES
  OUTPUT_NAME mortise-helper
  RUNTIME_OUTPUT_DIRECTORY "${MORTISE_PLUGIN_DIRECTORY}")
add_dependencies(mortise_host_c mortise_helper)

# The C++ API, which is compiled into its user.
add_library(mortise_host STATIC api/host.cc api/model.cc)
add_library(Mortise::host ALIAS mortise_host)
target_link_libraries(mortise_host
  PUBLIC Mortise::host_c mortise_uri
  PRIVATE mortise_base mortise_sdk_internal)

add_library(mortise_host_tooling STATIC tooling/setup.cc)
target_include_directories(mortise_host_tooling PUBLIC tooling)
target_link_libraries(mortise_host_tooling PUBLIC Mortise::host)

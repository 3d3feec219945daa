find_package(nlohmann_json REQUIRED)
find_package(pugixml REQUIRED)
find_package(ZLIB REQUIRED)
# For SHA-256. With OpenSSL, every command of the tool would start more slowly, and its
# symbols would stand in for those that a plugin brings.
find_path(MD_INCLUDE_DIR sha2.h REQUIRED)
find_library(MD_LIBRARY NAMES libmd.a md REQUIRED)

add_library(mortise_conformance STATIC
  case.cc
  check.cc
  expect.cc
  relay/forwarder.cc
  relay/link.cc
  relay/relay.cc
  relay/route.cc
  relay/sockets.cc
  report/element.cc
  report/html.cc
  report/html_subject.cc
  report/json.cc
  report/junit.cc
  report/machine.cc
  report/report.cc
  report/text.cc
  report/wording.cc
  runner/journal.cc
  runner/measurement.cc
  runner/op_table.cc
  runner/plugin_facts.cc
  runner/probe.cc
  runner/processes.cc
  runner/rerun.cc
  runner/result.cc
  runner/run.cc
  runner/scratch.cc
  speed/candidates.cc
  speed/kernels.cc
  speed/latency.cc
  speed/loaded_kernel.cc
  speed/plan.cc
  speed/sampling.cc
  speed/throughput.cc
  speed/timed_store.cc
  suites/composite/collectives.cc
  suites/composite/group.cc
  suites/composite/ops.cc
  suites/composite/packing.cc
  suites/composite/suite.cc
  suites/device/bench.cc
  suites/device/comparison.cc
  suites/device/distributions.cc
  suites/device/examples.cc
  suites/device/gradients.cc
  suites/device/guarded.cc
  suites/device/kernels.cc
  suites/device/large.cc
  suites/device/memory.cc
  suites/device/open_results.cc
  suites/device/oracle.cc
  suites/device/precision.cc
  suites/device/products.cc
  suites/device/queue.cc
  suites/device/sizes.cc
  suites/device/suite.cc
  suites/device/tolerance.cc
  suites/device/vendor_kernels.cc
  suites/device/vendor_op.cc
  suites/device/vendor_samples.cc
  suites/device/workload.cc
  suites/fs/attributes.cc
  suites/fs/attributes_at_creation.cc
  suites/fs/attributes_kept.cc
  suites/fs/attributes_read.cc
  suites/fs/attributes_set.cc
  suites/fs/buckets.cc
  suites/fs/checksums.cc
  suites/fs/copies.cc
  suites/fs/huge_file.cc
  suites/fs/lifetime.cc
  suites/fs/links.cc
  suites/fs/matrix.cc
  suites/fs/model.cc
  suites/fs/names.cc
  suites/fs/old_versions.cc
  suites/fs/perform.cc
  suites/fs/processes.cc
  suites/fs/races.cc
  suites/fs/reading.cc
  suites/fs/refusals.cc
  suites/fs/sequences.cc
  suites/fs/signing.cc
  suites/fs/store.cc
  suites/fs/suite.cc
  suites/fs/times.cc
  suites/fs/writing.cc
  suites/graph/bounds.cc
  suites/graph/chains.cc
  suites/graph/constants.cc
  suites/graph/dags.cc
  suites/graph/function.cc
  suites/graph/generator.cc
  suites/graph/graph_bench.cc
  suites/graph/layers.cc
  suites/graph/lifetimes.cc
  suites/graph/movements.cc
  suites/graph/problem.cc
  suites/graph/propagation.cc
  suites/graph/refusals.cc
  suites/graph/repertoire.cc
  suites/graph/rows.cc
  suites/graph/saving.cc
  suites/graph/select.cc
  suites/graph/shrinking.cc
  suites/graph/sketch.cc
  suites/graph/suite.cc
  suites/graph/values.cc
  suites/hooks/changes.cc
  suites/hooks/commands.cc
  suites/hooks/connections.cc
  suites/hooks/full_and_denied.cc
  suites/hooks/handles.cc
  suites/hooks/keeper.cc
  suites/hooks/onlookers.cc
  suites/hooks/restart.cc
  suites/hooks/stage.cc
  suites/hooks/suite.cc
  suites/library.cc
  suites/outage/changing.cc
  suites/outage/handles.cc
  suites/outage/holdings.cc
  suites/outage/listing.cc
  suites/outage/reading.cc
  suites/outage/rounds.cc
  suites/outage/scene.cc
  suites/outage/schedule.cc
  suites/outage/suite.cc
  suites/outage/watch.cc
  suites/outage/writing.cc
  suites/process_tree.cc
  suites/resources.cc)
# The tool sees only what it calls, and not the suites or their runner.
target_include_directories(mortise_conformance PUBLIC interface PRIVATE .)
target_include_directories(mortise_conformance SYSTEM PRIVATE "${MD_INCLUDE_DIR}")
# The time goes into the plugins; optimising further only slows the build.
target_compile_options(mortise_conformance PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(mortise_conformance
  PUBLIC mortise_host_tooling
  PRIVATE mortise_ops mortise_rules absl::cleanup absl::str_format absl::time
          nlohmann_json::nlohmann_json pugixml::pugixml ZLIB::ZLIB ${MD_LIBRARY}
          ${CMAKE_DL_LIBS})

# The style sheet of the HTML report becomes a string.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/page.css)
file(READ report/page.css style)
file(CONFIGURE OUTPUT generated/page_style.inc CONTENT "R\"css(@style@)css\"\n" @ONLY)
target_include_directories(mortise_conformance PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")

# Its user links GoogleTest.
add_library(mortise_gtest INTERFACE)
add_library(Mortise::gtest ALIAS mortise_gtest)
target_include_directories(mortise_gtest INTERFACE include)

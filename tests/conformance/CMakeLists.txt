find_package(pugixml REQUIRED)
find_package(ZLIB REQUIRED)

add_library(mortise_stepwise STATIC stepwise/compiler.cc stepwise/driver.cc)
target_link_libraries(mortise_stepwise PUBLIC mortise_ops)
mortise_add_test_plugin(stepwise SOURCES stepwise/plugin.cc
  LIBRARIES mortise_stepwise ${CMAKE_DL_LIBS})
target_compile_definitions(test_plugin_stepwise PRIVATE
  MORTISE_REFERENCE_PLUGIN="$<TARGET_FILE:mortise_plugin_reference>")
add_dependencies(test_plugin_stepwise mortise_plugin_reference)

add_library(mortise_broken_variants STATIC
  broken/attributes.cc broken/calls.cc broken/composites.cc broken/devices.cc
  broken/honest_kernels.cc broken/kernels.cc broken/links.cc broken/precisions.cc
  broken/reading.cc broken/services.cc broken/sizes.cc broken/tampering.cc
  broken/vendor_ops.cc broken/writing.cc
  broken/disturbed.cc broken/leftovers.cc broken/narrowing.cc broken/times.cc
  broken/compilers.cc broken/constants.cc broken/fusions.cc)
target_link_libraries(mortise_broken_variants
  PUBLIC mortise_ops mortise_rules mortise_sdk_internal mortise_stepwise)
mortise_add_test_plugin(broken SOURCES broken/wrapper.cc
  LIBRARIES mortise_broken_variants ${CMAKE_DL_LIBS})

mortise_add_test_plugin(flat SOURCES flat/bucket.cc flat/store.cc flat/web.cc
  LIBRARIES Mortise::sdk mortise_base absl::str_format ZLIB::ZLIB)
mortise_add_test_plugin(signed_urls SOURCES signed_urls.cc LIBRARIES Mortise::sdk)
mortise_add_test_plugin(ferry SOURCES ferry/connection.cc ferry/plugin.cc
  LIBRARIES Mortise::sdk mortise_base absl::cleanup)
add_executable(ferry_server ferry/server.cc)
target_link_libraries(ferry_server PRIVATE Mortise::c_api Threads::Threads)
mortise_add_test_plugin(eccentric SOURCES eccentric.cc LIBRARIES Mortise::sdk)
if(NOT MORTISE_SANITIZE)
  mortise_add_script_test(reports)
else()
  # One run goes through the code of --speed and of the page.
  add_test(NAME speed COMMAND mortise_cli check "--dso=$<TARGET_FILE:test_plugin_async>"
           --device=async --scheme=mem --speed --quick --format=html
           --filter=mem/speed/* --filter=op/Sum)
endif()

# Linked as mortise_add_plugin() would not allow.
set(broken_builds extra_export host_import new_descriptor)
foreach(name IN LISTS broken_builds)
  string(TOUPPER ${name} macro)
  add_library(${name} MODULE broken/binary.c)
  target_compile_definitions(${name} PRIVATE ${macro})
  target_link_libraries(${name} PRIVATE Mortise::c_api)
  set_target_properties(${name} PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${MORTISE_TEST_PLUGIN_DIRECTORY}")
endforeach()

mortise_add_test(conformance_test
  SOURCES devices_test.cc expansions_test.cc graphs_test.cc runner_test.cc suites_test.cc
          hooks_test.cc outages_test.cc stores_test.cc
  LIBRARIES mortise_broken_variants mortise_conformance Mortise::gtest pugixml::pugixml
  DEPENDS mortise_cli mortise_test_plugins ${broken_builds} hello_c hello_cpp
          example_matmul example_swish ferry_server)
# The test of the expansions borrows the device suite's comparison.
target_include_directories(conformance_test PRIVATE "${PROJECT_SOURCE_DIR}/conformance")
target_compile_definitions(conformance_test PRIVATE
  MORTISE_HELLO_C="$<TARGET_FILE:hello_c>"
  MORTISE_HELLO_CPP="$<TARGET_FILE:hello_cpp>"
  MORTISE_HELLO_CONTENT="${CMAKE_CURRENT_SOURCE_DIR}/hello")

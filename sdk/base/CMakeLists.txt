# What lies below every other room. Its headers under base/ are private to the
# project. It also implements the few public headers that those rest on.
add_library(mortise_base STATIC
  allowance.cc
  attributes.cc
  capabilities.cc
  context.cc
  descriptor.cc
  disk_cache.cc
  fork.cc
  status.cc
  text.cc
  urls.cc)
target_compile_features(mortise_base PUBLIC cxx_std_20)
target_include_directories(mortise_base PUBLIC include ../include)
target_link_libraries(mortise_base PUBLIC
  Mortise::c_api absl::status absl::statusor absl::strings Threads::Threads)

# The table behind base/rules.h, which is collected from the C headers.
set(rule_headers core.h filesystem.h attributes.h device.h graph.h composite.h)
list(TRANSFORM rule_headers PREPEND "${PROJECT_SOURCE_DIR}/c_api/include/mortise/")
set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
file(MAKE_DIRECTORY "${generated}")
add_custom_command(
  OUTPUT "${generated}/rules.inc"
  COMMAND awk -v "out=${generated}/rules.inc"
          -f "${CMAKE_CURRENT_SOURCE_DIR}/rules.awk" ${rule_headers}
  DEPENDS rules.awk ${rule_headers}
  VERBATIM)
add_library(mortise_rules INTERFACE "${generated}/rules.inc")
target_include_directories(mortise_rules INTERFACE "${generated}")
target_link_libraries(mortise_rules INTERFACE mortise_base)

add_subdirectory(zip)

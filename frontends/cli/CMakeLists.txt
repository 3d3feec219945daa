find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

# Each template becomes a string that is named for its file.
file(GLOB templates CONFIGURE_DEPENDS templates/*)
list(APPEND templates "${PROJECT_SOURCE_DIR}/examples/devices/matmul.c")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${templates})
set(strings "")
foreach(path IN LISTS templates)
  file(READ "${path}" content)
  cmake_path(GET path FILENAME name)
  string(MAKE_C_IDENTIFIER "k_${name}" name)
  string(APPEND strings "constexpr char ${name}[] = R\"file(${content})file\";\n")
endforeach()
file(CONFIGURE OUTPUT templates.inc CONTENT "@strings@" @ONLY)

add_executable(mortise_cli
  attribute_commands.cc attribute_flags.cc copy_commands.cc copy_flags.cc
  directory_commands.cc file_queries.cc operands.cc
  console.cc file_commands.cc main.cc manual.cc mount_command.cc new_command.cc pack.cc
  packing_list.cc plugin_queries.cc recipients.cc zip_writer.cc)
target_include_directories(mortise_cli SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
# `mortise mount` is there even if the module that it loads is not built.
target_include_directories(mortise_cli PRIVATE "${PROJECT_SOURCE_DIR}/frontends/fuse/interface")
set_target_properties(mortise_cli PROPERTIES OUTPUT_NAME mortise)
target_link_libraries(mortise_cli PRIVATE
  mortise_conformance mortise_host_tooling mortise_base mortise_zip
  absl::time CLI11::CLI11 nlohmann_json::nlohmann_json ZLIB::ZLIB)
target_link_options(mortise_cli PRIVATE "LINKER:--as-needed" "LINKER:--gc-sections")
add_dependencies(mortise_cli mortise_plugins)

set(man "${PROJECT_BINARY_DIR}/share/man/man1")
set(completions "${PROJECT_BINARY_DIR}/share/bash-completion/completions")
file(MAKE_DIRECTORY "${man}" "${completions}")
add_custom_command(TARGET mortise_cli POST_BUILD
  COMMAND mortise_cli --internal-print=man > "${man}/mortise.1"
  COMMAND mortise_cli --internal-print=bash > "${completions}/mortise"
  VERBATIM)

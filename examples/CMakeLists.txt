set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/examples")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/examples")

mortise_add_plugin(hello_c SOURCES hello_plugin.c)
mortise_add_plugin(hello_cpp SOURCES hello_plugin.cc LIBRARIES Mortise::sdk)

add_executable(c_host c_host.c)
target_link_libraries(c_host PRIVATE Mortise::host_c)

add_executable(c_gradient c_gradient.c)
target_link_libraries(c_gradient PRIVATE Mortise::host_c)

add_executable(all_reduce all_reduce.cc)
target_link_libraries(all_reduce PRIVATE Mortise::host)

add_custom_target(mortise_examples
  DEPENDS hello_c hello_cpp c_host c_gradient all_reduce mortise_plugins)

add_subdirectory(devices)
add_subdirectory(train train.dir)  # The program has the folder's name.

# The device tutorial runs these, so they are installed. Like all that is, they lie in the
# build tree where they will lie there. No host looks for plugins in that folder.
set(installed example_logging example_matmul example_shadow example_swish train)
set(folder "${MORTISE_PLUGIN_DIRECTORY}/examples")
set_target_properties(${installed} PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${folder}" RUNTIME_OUTPUT_DIRECTORY "${folder}")
set(MORTISE_INSTALLED_EXAMPLES ${installed} PARENT_SCOPE)
# Links keep them beside the other examples too.
foreach(target IN LISTS installed)
  string(REGEX REPLACE "^example_(.*)" "\\1.so" file ${target})
  file(CREATE_LINK "../lib/mortise/examples/${file}" "${PROJECT_BINARY_DIR}/examples/${file}"
       SYMBOLIC)
endforeach()

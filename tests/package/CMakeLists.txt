# The tests build these as a user would. Here they get the warnings and the linter.
set(templates "${PROJECT_SOURCE_DIR}/frontends/cli/templates")
add_library(templates_in_c OBJECT "${templates}/filesystem.c")
target_link_libraries(templates_in_c PRIVATE Mortise::c_api)
add_library(template_of_filesystem OBJECT "${templates}/filesystem.cc")
target_link_libraries(template_of_filesystem PRIVATE Mortise::sdk)
# device.cc gets them as the test plugin `scaffold`.

mortise_add_script_test(package)

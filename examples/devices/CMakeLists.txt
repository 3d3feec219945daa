mortise_add_plugin(example_matmul NAME matmul SOURCES matmul.c)
# C has no unnamed parameters.
target_compile_options(example_matmul PRIVATE -Wno-unused-parameter)
foreach(name swish logging shadow)
  mortise_add_plugin(example_${name} NAME ${name} SOURCES ${name}.cc LIBRARIES Mortise::sdk)
endforeach()
add_dependencies(mortise_examples example_matmul example_swish example_logging example_shadow)

# This one needs a newer oneDNN than Debian's, and is built if ./dev has installed that.
# It is no part of mortise_examples, which the demo waits for.
set(cache "$ENV{XDG_CACHE_HOME}")
if(NOT cache)
  set(cache "$ENV{HOME}/.cache")
endif()
set(ONEDNN_PREFIX "${cache}/mortise/onednn" CACHE PATH "oneDNN 3.13 and patchelf, from conda-forge")
add_custom_target(mortise_optional_examples)
if(EXISTS "${ONEDNN_PREFIX}/bin/patchelf" AND NOT MORTISE_SANITIZE AND NOT MORTISE_BUILD_WHEEL)
  add_subdirectory(onednn)
  add_dependencies(mortise_optional_examples example_onednn)
endif()

# onednn.so, a device over oneDNN Graph 3.13. This folder is also a project of its own:
#
#   micromamba create -p ~/onednn -c conda-forge 'onednn=3.13.4=omp*' patchelf
#   cmake -B build -DONEDNN_PREFIX=~/onednn && cmake --build build
cmake_minimum_required(VERSION 3.22)
project(onednn LANGUAGES CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(Mortise 1 REQUIRED COMPONENTS sdk)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
  set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
endif()

set(ONEDNN_PREFIX "" CACHE PATH "The folder that holds oneDNN's include and lib")
set(original "${ONEDNN_PREFIX}/lib/libdnnl.so.3")
if(NOT ONEDNN_PREFIX OR NOT EXISTS "${original}")
  message(FATAL_ERROR "Set ONEDNN_PREFIX to a folder that has lib/libdnnl.so.3")
endif()
find_program(PATCHELF patchelf HINTS "${ONEDNN_PREFIX}/bin" REQUIRED)

# A process has one library of each name, and the host's came first. So the plugin gets a
# copy of oneDNN under a name of its own, whose settings and caches nobody else sees.
# The copy reaches the C++ runtime through cxx_runtime.cc, and uses the process's OpenMP.
set(libraries "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/onednn-libraries")
set(copy "${libraries}/libonednn_private.so")
add_library(onednn_cxx_runtime SHARED cxx_runtime.cc)
set_target_properties(onednn_cxx_runtime PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${libraries}")
target_link_options(onednn_cxx_runtime PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/cxx_runtime.map")
add_custom_command(OUTPUT "${copy}" DEPENDS "${original}" onednn_cxx_runtime
  COMMAND "${PATCHELF}" --set-soname libonednn_private.so --output "${copy}" "${original}"
  COMMAND "${PATCHELF}" --replace-needed libstdc++.so.6 libonednn_cxx_runtime.so "${copy}"
  VERBATIM)
add_custom_target(onednn_copy DEPENDS "${copy}")

mortise_add_plugin(example_onednn NAME onednn SOURCES compiler.cc device.cc translation.cc
                   LIBRARIES Mortise::sdk "${copy}")
target_include_directories(example_onednn SYSTEM PRIVATE "${ONEDNN_PREFIX}/include")
add_dependencies(example_onednn onednn_copy)

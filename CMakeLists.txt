cmake_minimum_required(VERSION 3.22)
project(Mortise VERSION 0.1.0 LANGUAGES C CXX)

option(MORTISE_BUILD_TOOL "Build the mortise command" ON)
option(MORTISE_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(MORTISE_BUILD_TESTS "Build the tests" OFF)
option(MORTISE_BUILD_BENCH "Build the benchmarks" OFF)
option(MORTISE_BUILD_FUZZERS "Build the fuzzers alone (needs clang)" OFF)
option(MORTISE_WERROR "Make warnings errors" OFF)
set(MORTISE_SANITIZE "" CACHE STRING "The value of -fsanitize=, if any")

include(cmake/Compiler.cmake)
include(cmake/MortisePlugin.cmake)

# The build tree is laid out as an installation is, so that the library finds
# the bundled plugins and its helper beside itself in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(MORTISE_PLUGIN_DIRECTORY "${PROJECT_BINARY_DIR}/lib/mortise")

find_package(absl REQUIRED)
find_package(Threads REQUIRED)

add_subdirectory(c_api)
add_subdirectory(sdk)

find_package(GTest REQUIRED)

set(MORTISE_TEST_PLUGIN_DIRECTORY "${PROJECT_BINARY_DIR}/tests/plugins")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
# The tests spend their time in the product, and compile faster so.
add_compile_options(-O0)

add_custom_target(mortise_test_plugins)

# mortise_add_test_plugin(<name> SOURCES ... [LIBRARIES ...]): TestPlugin("<name>").
function(mortise_add_test_plugin name)
  mortise_add_plugin(test_plugin_${name} NAME ${name}
                     DIRECTORY "${MORTISE_TEST_PLUGIN_DIRECTORY}" ${ARGN})
  add_dependencies(mortise_test_plugins test_plugin_${name})
endfunction()

# mortise_add_test(<name> SOURCES ... [LIBRARIES ...] [DEPENDS ...] [SHARDS <count>])
# Shards are processes that share the tests out, so that they run side by side.
function(mortise_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SHARDS" "SOURCES;LIBRARIES;DEPENDS")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE mortise_test_support GTest::gmock_main ${arg_LIBRARIES})
  add_dependencies(${name} mortise_plugins ${arg_DEPENDS})
  if(NOT arg_SHARDS)
    set(arg_SHARDS 1)
  endif()
  foreach(shard RANGE 1 ${arg_SHARDS})
    math(EXPR index "${shard} - 1")
    add_test(NAME ${name}.${shard} COMMAND ${name} --gtest_brief=1)
    set_tests_properties(${name}.${shard} PROPERTIES TIMEOUT 1800
      ENVIRONMENT "GTEST_TOTAL_SHARDS=${arg_SHARDS};GTEST_SHARD_INDEX=${index}")
  endforeach()
endfunction()

# The Python tests of the current folder.
function(mortise_add_script_test name)
  add_test(NAME ${name} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
           COMMAND ../support/unittest.sh "${PROJECT_BINARY_DIR}")
  set_tests_properties(${name} PROPERTIES TIMEOUT 1800)
endfunction()

add_subdirectory(support)
add_subdirectory(fuzz)

find_package(nlohmann_json REQUIRED)
file(GLOB product_tests CONFIGURE_DEPENDS
  c_api/*_test.cc examples/*_test.cc frontends/*_test.cc host/*_test.cc
  plugins/*_test.cc sdk/*_test.cc)
mortise_add_test(product_test
  SOURCES ${product_tests}
  LIBRARIES mortise_host_private nlohmann_json::nlohmann_json
  DEPENDS host_stub mortise_cli mortise_examples mortise_test_plugins
  SHARDS 2)

if(NOT MORTISE_SANITIZE)
  add_test(NAME c_headers COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/c_api/compile_headers.sh"
                                  "${PROJECT_SOURCE_DIR}/c_api/include")
  add_subdirectory(frontends)
endif()

add_subdirectory(conformance)
add_subdirectory(train)
if(MORTISE_BUILD_OPENCL)
  add_subdirectory(opencl)
endif()
if(MORTISE_BUILD_TENSORFLOW)
  add_subdirectory(tensorflow)
endif()
if(MORTISE_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(MORTISE_BUILD_MPI)
  add_subdirectory(mpi)
endif()
if(MORTISE_BUILD_CLOUD)
  add_subdirectory(cloud)
  if(MORTISE_BUILD_FUSE)
    add_subdirectory(fuse)
  endif()
endif()

# These are about the whole product.
if(MORTISE_BUILD_OPENCL AND MORTISE_BUILD_MPI AND MORTISE_BUILD_FUSE AND MORTISE_BUILD_PYTHON)
  add_subdirectory(abi)
  add_subdirectory(package)
endif()

if(MORTISE_PRECOMPILE)
  mortise_precompile(mortise_precompiled_tests HEADERS gmock/gmock.h LIBRARIES GTest::gmock)
  mortise_use_precompiled(mortise_precompiled_tests product_test conformance_test cloud_test)
endif()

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

# mortise_add_test_folders(<program> <folder under tests/>...)
# Gives a program every *_test.cc of the folders. They are compiled as one, since most
# are too small to be worth a compilation each.
function(mortise_add_test_folders program first)
  set(patterns ${first} ${ARGN})
  list(TRANSFORM patterns REPLACE ".+" "${PROJECT_SOURCE_DIR}/tests/\\0/*_test.cc")
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  target_sources(${program} PRIVATE ${sources})
  cmake_path(GET first FILENAME group)
  set_source_files_properties(${sources} TARGET_DIRECTORY ${program}
                              PROPERTIES UNITY_GROUP ${group})
endfunction()

# The Python tests of the current folder.
function(mortise_add_script_test name)
  add_test(NAME ${name} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
           COMMAND "${PROJECT_SOURCE_DIR}/tests/support/unittest.sh" "${PROJECT_BINARY_DIR}")
  set_tests_properties(${name} PROPERTIES TIMEOUT 1800)
endfunction()

add_subdirectory(support)
add_subdirectory(fuzz)

find_package(nlohmann_json REQUIRED)
add_executable(attributes_host c_api/attributes_host.c)
target_link_libraries(attributes_host PRIVATE Mortise::host_c)

mortise_add_test(product_test
  LIBRARIES mortise_host_private nlohmann_json::nlohmann_json
  DEPENDS attributes_host host_stub mortise_cli mortise_examples mortise_test_plugins
  SHARDS 2)
mortise_add_test_folders(product_test c_api)
mortise_add_test_folders(product_test sdk sdk/base host/layers host/operations host/ops)
mortise_add_test_folders(product_test host host/files host/isolation host/loader host/runtime)
mortise_add_test_folders(product_test host/graph)
mortise_add_test_folders(product_test plugins/bundle plugins/cpu plugins/memory plugins/parallel
                                      plugins/posix plugins/reference)
mortise_add_test_folders(product_test frontends/cli)
mortise_add_test_folders(product_test examples)

if(NOT MORTISE_SANITIZE)
  add_test(NAME c_headers COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/c_api/compile_headers.sh"
                                  "${PROJECT_SOURCE_DIR}/c_api/include")
  add_subdirectory(frontends/cli)
  add_subdirectory(rooms)
endif()

add_subdirectory(conformance)
add_subdirectory(examples/train)
if(MORTISE_BUILD_OPENCL)
  add_subdirectory(plugins/opencl)
endif()
if(MORTISE_BUILD_TENSORFLOW)
  add_subdirectory(frontends/tensorflow)
endif()
if(MORTISE_BUILD_PYTHON)
  add_subdirectory(frontends/python)
  add_subdirectory(frontends/torch)
  if(MORTISE_BUILD_ONNXRUNTIME)
    add_subdirectory(frontends/onnxruntime)
  endif()
endif()
if(MORTISE_BUILD_SFTP)
  add_subdirectory(plugins/sftp)
endif()
if(MORTISE_BUILD_MPI)
  add_subdirectory(plugins/mpi)
endif()
if(MORTISE_BUILD_CLOUD)
  add_subdirectory(plugins/cloud)
  add_subdirectory(sdk/objects)
  if(MORTISE_BUILD_FUSE)
    add_subdirectory(frontends/fuse)
  endif()
endif()

# These are about the whole product.
if(MORTISE_BUILD_OPENCL AND MORTISE_BUILD_MPI AND MORTISE_BUILD_FUSE AND MORTISE_BUILD_PYTHON)
  add_subdirectory(abi)
  add_subdirectory(package)
endif()

if(MORTISE_PRECOMPILE)
  mortise_precompile(mortise_precompiled_tests HEADERS gmock/gmock.h LIBRARIES GTest::gmock)
  mortise_use_precompiled(mortise_precompiled_tests product_test conformance_test cloud_test
                          objects_test)
endif()

# Objects, so that every test program has the part that takes it offline.
add_library(mortise_test_support OBJECT sandbox.cc testing.cc)
target_include_directories(mortise_test_support PUBLIC include)
target_compile_definitions(mortise_test_support PRIVATE
  MORTISE_BUILD_DIRECTORY="${PROJECT_BINARY_DIR}" MORTISE_SOURCE_DIRECTORY="${PROJECT_SOURCE_DIR}")
target_link_libraries(mortise_test_support PUBLIC Mortise::host mortise_ops mortise_base GTest::gmock)

# C has no unnamed parameters.
add_compile_options($<$<COMPILE_LANGUAGE:C>:-Wno-unused-parameter>)

add_executable(host_stub host_stub.c)
target_link_libraries(host_stub PRIVATE Mortise::c_api ${CMAKE_DL_LIBS})

mortise_add_test_plugin(adder SOURCES plugins/adder.cc LIBRARIES Mortise::sdk)
mortise_add_test_plugin(arena SOURCES plugins/arena.c)
mortise_add_test_plugin(async SOURCES plugins/async_device.cc LIBRARIES Mortise::sdk)
mortise_add_test_plugin(limited SOURCES plugins/limited.cc LIBRARIES mortise_host_private)
mortise_add_test_plugin(odd_ops SOURCES plugins/odd_ops.cc LIBRARIES Mortise::sdk)
mortise_add_test_plugin(probe SOURCES plugins/probe.cc LIBRARIES Mortise::sdk)
mortise_add_test_plugin(slow SOURCES plugins/slow.c)
target_include_directories(test_plugin_slow BEFORE PRIVATE ../abi/v1/include)
# What `mortise new device scaffold --graph` writes.
mortise_add_test_plugin(scaffold SOURCES "${PROJECT_SOURCE_DIR}/frontends/cli/templates/device.cc"
                        LIBRARIES Mortise::sdk)
if(MORTISE_BUILD_CLOUD)
  # What `mortise new objects scaffold` writes.
  mortise_add_test_plugin(scaffold_objects LIBRARIES Mortise::objects
                          SOURCES "${PROJECT_SOURCE_DIR}/frontends/cli/templates/objects.cc")
endif()
foreach(variant older newer too_new no_read_at takes_mem not_a_plugin dies_at_load)
  mortise_add_test_plugin(${variant} SOURCES plugins/odd.c)
  target_compile_definitions(test_plugin_${variant} PRIVATE ${variant})
endforeach()

add_library(mortise_test_support STATIC sandbox.cc)
target_include_directories(mortise_test_support PUBLIC include)
target_compile_definitions(mortise_test_support PRIVATE
  MORTISE_BUILD_DIRECTORY="${PROJECT_BINARY_DIR}")
target_link_libraries(mortise_test_support PUBLIC Mortise::host mortise_sdk_private GTest::gmock)

mortise_add_test_plugin(async SOURCES plugins/async_device.cc LIBRARIES Mortise::sdk)

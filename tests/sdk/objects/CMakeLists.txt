find_package(CURL REQUIRED)

# It links the whole kit, and a test sees that it gets none of the HTTP client.
mortise_add_test_plugin(shelves SOURCES shelves.cc LIBRARIES Mortise::objects)

mortise_add_test(objects_test
  SOURCES ../../plugins/cloud/fault_server.cc
  LIBRARIES mortise_cloud CURL::libcurl
  DEPENDS mortise_cli test_plugin_shelves)
target_include_directories(objects_test PRIVATE ../../plugins/cloud)
mortise_add_test_folders(objects_test sdk/objects)

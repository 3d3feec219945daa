mortise_add_test_plugin(limited SOURCES limited.cc LIBRARIES mortise_host_private)

# These join the program that has MinIO running already.
target_sources(cloud_test PRIVATE
  command_test.cc limits_test.cc mounted.cc move_test.cc object_store_test.cc tree_test.cc
  writing_test.cc)
target_include_directories(cloud_test PRIVATE ../cloud)
add_dependencies(cloud_test test_plugin_limited test_plugin_flat test_plugin_probe)

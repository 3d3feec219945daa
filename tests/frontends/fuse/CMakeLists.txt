# These join the program that has MinIO running already.
target_sources(cloud_test PRIVATE mounted.cc)
mortise_add_test_folders(cloud_test frontends/fuse)
add_dependencies(cloud_test test_plugin_limited test_plugin_flat test_plugin_probe)

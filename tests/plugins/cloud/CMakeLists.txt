find_package(CURL REQUIRED)
find_package(OpenSSL 3 REQUIRED)
mortise_add_test(cloud_test
  SOURCES fault_server.cc sloppy_site.cc stores.cc
  LIBRARIES mortise_cloud mortise_objects_private CURL::libcurl OpenSSL::Crypto
  DEPENDS mortise_cli
  SHARDS 2)
target_include_directories(cloud_test PRIVATE .)
mortise_add_test_folders(cloud_test plugins/cloud plugins/azure plugins/gcs plugins/http plugins/s3)

if(NOT MORTISE_SANITIZE)
  mortise_add_script_test(server_launcher)
endif()

# What the network stores share: an HTTP client, and files over objects.
find_package(CURL 7.87 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(pugixml REQUIRED)

add_library(mortise_cloud STATIC
  client/batch.cc
  client/call.cc
  client/client.cc
  client/credentials.cc
  client/event_loop.cc
  client/library_gate.cc
  client/memory.cc
  client/message.cc
  client/program.cc
  client/resolver.cc
  client/signature_v4.cc
  client/transfer.cc
  formats/digest.cc
  formats/encoding.cc
  formats/json.cc
  formats/media_types.cc
  formats/settings.cc
  formats/xml.cc
  objects/attributes.cc
  objects/bucket.cc
  objects/download.cc
  objects/expected_checksums.cc
  objects/listing.cc
  objects/object_store.cc
  objects/object_store_attributes.cc
  objects/object_store_copies.cc
  objects/object_store_service.cc
  objects/old_versions.cc
  objects/publish.cc
  objects/read_ahead.cc
  objects/reader.cc
  objects/reading_attributes.cc
  objects/recorded.cc
  objects/relay.cc
  objects/removal.cc
  objects/tags.cc
  objects/ticket.cc
  objects/writer.cc)
target_include_directories(mortise_cloud PUBLIC .)
target_link_libraries(mortise_cloud
  PUBLIC Mortise::sdk mortise_base nlohmann_json::nlohmann_json pugixml
  PRIVATE absl::flat_hash_map absl::str_format absl::time
          CURL::libcurl OpenSSL::Crypto OpenSSL::SSL)

# The object-store kit. cmake/MortiseConfig.cmake.in builds the same two libraries
# from the installed source.

# All but the HTTP client. A vendor's build compiles it as one file, and so does
# this one, so that a name that two of its files share is noticed here.
set(sources
  blocking/adapter.cc
  blocking/blocking_bucket.cc
  blocking/blocking_source.cc
  blocking/runner.cc
  blocking/workers.cc
  calls/attempts.cc
  calls/call.cc
  calls/encoding.cc
  calls/memory.cc
  calls/object.cc
  calls/resources.cc
  calls/text.cc
  files/attributes.cc
  files/bucket.cc
  files/claims.cc
  files/download.cc
  files/expected_checksums.cc
  files/listing.cc
  files/media_types.cc
  files/object_store.cc
  files/object_store_attributes.cc
  files/object_store_copies.cc
  files/object_store_service.cc
  files/old_versions.cc
  files/publish.cc
  files/read_ahead.cc
  files/reader.cc
  files/reading_attributes.cc
  files/recorded.cc
  files/relay.cc
  files/removal.cc
  files/ticket.cc
  files/writer.cc)
add_library(mortise_objects_blocking STATIC EXCLUDE_FROM_ALL ${sources})
add_library(Mortise::objects_blocking ALIAS mortise_objects_blocking)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP kit)
target_include_directories(mortise_objects_blocking PUBLIC include PRIVATE .)
target_link_libraries(mortise_objects_blocking
  PUBLIC Mortise::sdk absl::function_ref
  PRIVATE mortise_base absl::flat_hash_map absl::str_format absl::time)

set(need QUIET)
if(MORTISE_BUILD_CLOUD AND NOT MORTISE_BUILD_FUZZERS)
  set(need REQUIRED)
endif()
find_package(CURL 7.87 ${need})
find_package(OpenSSL 3 ${need})
if(NOT CURL_FOUND OR NOT OPENSSL_FOUND)
  message(STATUS "Mortise: without libcurl 7.87 (libcurl4-openssl-dev) and OpenSSL 3 "
                 "(libssl-dev) there is no Mortise::objects, only Mortise::objects_blocking")
  return()
endif()

add_library(mortise_objects STATIC EXCLUDE_FROM_ALL
  http/client.cc
  http/event_loop.cc
  http/http_bucket.cc
  http/http_source.cc
  http/library_gate.cc
  http/message.cc
  http/resolver.cc
  http/transfer.cc
  http/transport.cc
  http/url.cc)
add_library(Mortise::objects ALIAS mortise_objects)
target_include_directories(mortise_objects PRIVATE .)
target_link_libraries(mortise_objects
  PUBLIC Mortise::objects_blocking
  PRIVATE mortise_base absl::time CURL::libcurl OpenSSL::Crypto OpenSSL::SSL)

# The private headers, for the http plugin and for tests.
add_library(mortise_objects_private INTERFACE)
target_include_directories(mortise_objects_private INTERFACE .)
target_link_libraries(mortise_objects_private INTERFACE Mortise::objects mortise_base)

# What s3, gcs and azure share that is no part of the kit: credentials, signatures
# and the formats of their services. Like them, it sees only public headers.
find_package(OpenSSL 3 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(pugixml REQUIRED)

set(sources
  client/batch.cc
  client/credentials.cc
  client/program.cc
  client/replies.cc
  client/signature_v4.cc
  formats/digest.cc
  formats/json.cc
  formats/settings.cc
  formats/text.cc
  formats/xml.cc
  objects/bucket.cc
  objects/headers.cc
  objects/tags.cc)
add_library(mortise_cloud STATIC ${sources})
target_include_directories(mortise_cloud PUBLIC .)
target_link_libraries(mortise_cloud
  PUBLIC Mortise::objects nlohmann_json::nlohmann_json pugixml
  PRIVATE absl::cleanup absl::time OpenSSL::Crypto)

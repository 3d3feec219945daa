add_subdirectory(base)

add_library(mortise_sdk STATIC
  src/abi.cc
  src/attributes_in_c.cc
  src/composite.cc
  src/config.cc
  src/connection_pool.cc
  src/draft.cc
  src/export_device.cc
  src/export_filesystem.cc
  src/filesystem.cc
  src/graph.cc
  src/import_device.cc
  src/import_filesystem.cc
  src/interruptible.cc
  src/op.cc
  src/path_codes.cc
  src/plugin.cc
  src/tensor.cc)
add_library(Mortise::sdk ALIAS mortise_sdk)
target_compile_features(mortise_sdk PUBLIC cxx_std_20)
target_include_directories(mortise_sdk PUBLIC include PRIVATE internal/include)
target_link_libraries(mortise_sdk
  PUBLIC Mortise::c_api absl::status absl::statusor absl::strings Threads::Threads
  PRIVATE mortise_base)

# The conversions between C and C++ that Export and Import are made of. The host
# uses them for its own C API.
add_library(mortise_sdk_internal INTERFACE)
target_include_directories(mortise_sdk_internal INTERFACE internal/include)
target_link_libraries(mortise_sdk_internal INTERFACE Mortise::sdk)

add_subdirectory(objects)

# These mirror each other, name for name.
set(apart src/composite.cc src/export_device.cc src/export_filesystem.cc src/import_device.cc)
mortise_compile_alone(${apart})
set(MORTISE_SDK_APART ${apart} PARENT_SCOPE)

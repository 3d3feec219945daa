find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

target_sources(mortise_tensorflow PRIVATE
  attributes.cc bridge.cc call.cc content.cc custom_device.cc dispatch.cc eager_api.cc
  value.cc variable.cc
  rules.cc activation_rules.cc batch_norm_rules.cc einsum_rules.cc elementwise_rules.cc
  image_rules.cc layer_rules.cc random_rules.cc reduction_rules.cc scatter_rules.cc
  shape_rules.cc slicing_rules.cc strided_rules.cc variable_rules.cc window_rules.cc)
target_include_directories(mortise_tensorflow SYSTEM PRIVATE "${PROTOZERO_INCLUDE_DIR}")

# It takes ONNX Runtime's C headers and links nothing of it.
if(NOT ONNXRUNTIME_INCLUDE_DIR)
  message(FATAL_ERROR "MORTISE_BUILD_ONNXRUNTIME needs the C headers of ONNX Runtime 1.24 or "
          "later: set ONNXRUNTIME_INCLUDE_DIR to the folder that has onnxruntime_ep_c_api.h")
endif()

add_library(mortise_onnxruntime MODULE
  plugin/api.cc
  plugin/factory.cc
  plugin/fused_node.cc
  plugin/provider.cc
  plugin/reading.cc
  plugin/report.cc
  plugin/settings.cc
  plugin/tensors.cc
  plugin/weights.cc
  tracing/call.cc
  tracing/claims.cc
  tracing/control_flow.cc
  tracing/evaluator.cc
  tracing/folding.cc
  tracing/node.cc
  tracing/program.cc
  tracing/stage.cc
  tracing/step.cc
  tracing/target.cc
  tracing/value.cc)
target_include_directories(mortise_onnxruntime PRIVATE .)
target_include_directories(mortise_onnxruntime SYSTEM PRIVATE "${ONNXRUNTIME_INCLUDE_DIR}")
target_link_libraries(mortise_onnxruntime PRIVATE
  mortise_host_tooling mortise_ops mortise_base ${CMAKE_DL_LIBS})
target_link_options(mortise_onnxruntime PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
  "LINKER:-z,defs" "LINKER:-z,nodelete" "LINKER:--as-needed" "LINKER:--gc-sections")
set_target_properties(mortise_onnxruntime PROPERTIES
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
add_dependencies(mortise_onnxruntime mortise_plugins)

add_subdirectory(translations)

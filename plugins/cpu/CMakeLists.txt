find_package(hwy REQUIRED)
# oneDNN's own package would ask for OpenCL's headers, which the CPU engine does
# not need.
find_path(MORTISE_DNNL_INCLUDE_DIRECTORY oneapi/dnnl/dnnl.hpp REQUIRED)
find_library(MORTISE_DNNL_LIBRARY dnnl REQUIRED)

# gomp is oneDNN's OpenMP, which the plugin calls only to keep it on one thread.
mortise_add_bundled_plugin(cpu
  SOURCES allocator.cc attention.cc blocks.cc conversion.cc convolution.cc cumsum.cc dense.cc
          device.cc elements.cc elementwise.cc indexing.cc kernels.cc matmul.cc norms.cc
          onednn.cc pooling.cc product.cc random.cc ranking.cc rearranging.cc reductions.cc
          resize.cc run.cc scattering.cc softmax.cc staging.cc variates.cc
          vectors/loops.cc walk.cc windows.cc workers.cc
  LIBRARIES Mortise::sdk mortise_base hwy::hwy "${MORTISE_DNNL_LIBRARY}" gomp Threads::Threads)
target_include_directories(mortise_plugin_cpu PRIVATE .)
target_include_directories(mortise_plugin_cpu SYSTEM PRIVATE "${MORTISE_DNNL_INCLUDE_DIRECTORY}")
target_sources(mortise_plugin_cpu PRIVATE
  graph/arithmetic.cc graph/calls.cc graph/chain.cc graph/compiler.cc graph/epilogues.cc
  graph/interpreter.cc graph/layouts.cc graph/lowering.cc graph/maps.cc graph/placement.cc
  graph/products.cc graph/rearrangements.cc graph/schedule.cc graph/view.cc)

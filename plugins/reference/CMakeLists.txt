mortise_add_bundled_plugin(reference
  SOURCES attention.cc convolutions.cc device.cc elementwise.cc indexing.cc layers.cc
          normalisations.cc pools.cc products.cc random.cc rearranging.cc reductions.cc
          resizing.cc view.cc
  LIBRARIES mortise_ops)
# A fused multiply-add would round differently from processor to processor.
target_compile_options(mortise_plugin_reference PRIVATE -ffp-contract=off)

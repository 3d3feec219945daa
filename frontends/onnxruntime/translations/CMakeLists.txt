target_sources(mortise_onnxruntime PRIVATE
  activations.cc arithmetic.cc attention.cc bits.cc convolutions.cc expr.cc
  functions.cc generators.cc grid_sample.cc indexing.cc integers.cc
  microsoft_attention.cc normalisations.cc patterns.cc pools.cc products.cc
  quantisation.cc quantised_products.cc recurrent.cc reductions.cc resizing.cc
  shapes.cc slicing.cc table.cc use.cc windows.cc)

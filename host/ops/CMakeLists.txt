# The definitions of the ops. They are a target of their own, since the device
# suite and the reference plugin use them without the rest of the host.
add_library(mortise_ops STATIC
  array.cc
  attention.cc
  backward.cc
  collectives.cc
  convolutions.cc
  definitions.cc
  elementwise.cc
  filling.cc
  formula.cc
  functions.cc
  gathering.cc
  groups.cc
  indexing.cc
  inference.cc
  layers.cc
  normalisations.cc
  pools.cc
  quantisation.cc
  random.cc random_expansions.cc random_rejection.cc
  rearranging.cc
  reductions.cc
  resizing.cc
  samples.cc
  scattering.cc
  slicing.cc
  widening.cc
  windows.cc)
target_include_directories(mortise_ops PUBLIC include)
target_link_libraries(mortise_ops PUBLIC Mortise::sdk)
# It is mostly tables, which take long to optimise and run once. These two files
# go through every element that the device suite draws and compares.
set_source_files_properties(array.cc samples.cc PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
target_compile_options(mortise_ops PRIVATE $<$<CONFIG:Release>:-O1>)

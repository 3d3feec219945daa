# The definitions of the ops. They are a target of their own, since the device
# suite and the reference plugin use them without the rest of the host.
add_library(mortise_ops STATIC
  array.cc
  backward.cc
  collectives.cc
  definitions.cc
  elementwise.cc
  groups.cc
  indexing.cc
  inference.cc
  layers.cc
  random.cc
  rearranging.cc
  reductions.cc
  samples.cc
  windows.cc)
target_include_directories(mortise_ops PUBLIC include)
target_link_libraries(mortise_ops PUBLIC Mortise::sdk)
# It is mostly tables, which take long to optimise and run once.
target_compile_options(mortise_ops PRIVATE $<$<CONFIG:Release>:-O1>)

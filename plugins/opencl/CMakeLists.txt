find_package(OpenCL 1.2 REQUIRED)
# Its headers alone: the library is loaded at the first matrix product.
find_path(CLBLAST_INCLUDE_DIR clblast_c.h REQUIRED)

set(kernels plan.h prelude.cl elementwise.cl casts.cl moves.cl reductions.cl layers.cl
            sorting.cl random.cl)
list(TRANSFORM kernels PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/kernels/")
set(embedded "${CMAKE_CURRENT_BINARY_DIR}/kernels.inc")
add_custom_command(
  OUTPUT "${embedded}"
  COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${embedded}" "-DFILES=${kernels}"
          -P "${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake"
  DEPENDS embed.cmake ${kernels}
  VERBATIM)

mortise_add_bundled_plugin(opencl
  SOURCES api.cc clblast_library.cc device.cc elementwise.cc gemm.cc
          hardware.cc kernel.cc layers.cc moves.cc ops.cc pool.cc programs.cc queue.cc
          recipe.cc sorting.cc "${embedded}"
  LIBRARIES Mortise::sdk mortise_base OpenCL::OpenCL ${CMAKE_DL_LIBS})
target_include_directories(mortise_plugin_opencl PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_include_directories(mortise_plugin_opencl SYSTEM PRIVATE "${CLBLAST_INCLUDE_DIR}")

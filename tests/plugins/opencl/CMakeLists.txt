find_package(OpenCL 1.2 REQUIRED)

target_sources(mortise_test_support PRIVATE environment.cc)

add_executable(opencl_once once.cc)
target_link_libraries(opencl_once PRIVATE Mortise::host)

target_sources(product_test PRIVATE
  failures_test.cc kernels_test.cc programs_test.cc queue_test.cc rig.cc shim.cc)
target_include_directories(product_test SYSTEM PRIVATE ${OpenCL_INCLUDE_DIRS} ${CLBLAST_INCLUDE_DIR})
target_link_libraries(product_test PRIVATE ${CMAKE_DL_LIBS})
# So that the plugin and CLBlast call the functions of shim.cc.
target_link_options(product_test PRIVATE "LINKER:--export-dynamic-symbol=cl[A-Z]*")
add_dependencies(product_test opencl_once)

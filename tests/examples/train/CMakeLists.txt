find_package(ZLIB REQUIRED)

mortise_add_test_plugin(direct SOURCES direct_store.cc LIBRARIES mortise_host_private)

add_library(mortise_train_program OBJECT program.cc)
target_compile_definitions(mortise_train_program PRIVATE
  MORTISE_TRAIN_PROGRAM="$<TARGET_FILE:train>")
target_link_libraries(mortise_train_program PUBLIC mortise_test_support mortise_training ZLIB::ZLIB)
add_dependencies(mortise_train_program train)

target_sources(product_test PRIVATE checkpoint_test.cc descent_test.cc devices_test.cc program_test.cc)
target_compile_definitions(mortise_train_program INTERFACE
  $<$<BOOL:${MORTISE_BUILD_OPENCL}>:MORTISE_BUILD_OPENCL>
  $<$<BOOL:${MORTISE_BUILD_MPI}>:MORTISE_BUILD_MPI>)
target_link_libraries(product_test PRIVATE mortise_train_program)

if(NOT MORTISE_SANITIZE)
  mortise_add_test(accuracy_test SOURCES accuracy_test.cc LIBRARIES mortise_train_program)
endif()

add_executable(isolation_bench isolation_bench.cc)
set_target_properties(isolation_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bench")
target_link_libraries(isolation_bench PRIVATE Mortise::host)
add_dependencies(isolation_bench mortise_plugins)

add_executable(cloud_proxy cloud_proxy.cc)
set_target_properties(cloud_proxy PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bench")
target_link_libraries(cloud_proxy PRIVATE absl::strings Threads::Threads)

# The programs of devices.py.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bench")
if(TARGET train_learner AND TARGET mortise_plugin_cpu AND TARGET mortise_plugin_mpi)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI REQUIRED COMPONENTS CXX)
  add_executable(ops_bench ops_bench.cc)
  add_executable(step_bench step_bench.cc)
  add_executable(mpi_all_reduce mpi_all_reduce.cc)
  add_executable(onednn_matmul onednn_matmul.cc)
  target_link_libraries(ops_bench PRIVATE mortise_training)
  target_link_libraries(step_bench PRIVATE train_learner)
  target_link_libraries(mpi_all_reduce PRIVATE MPI::MPI_CXX)
  target_link_libraries(onednn_matmul PRIVATE "${MORTISE_DNNL_LIBRARY}")
  target_include_directories(onednn_matmul SYSTEM PRIVATE "${MORTISE_DNNL_INCLUDE_DIRECTORY}")
  add_custom_target(device_benchmarks
    DEPENDS ops_bench step_bench mpi_all_reduce onednn_matmul mortise_plugins)
endif()

# The program of local.py.
add_executable(local_bench local_bench.cc)
target_link_libraries(local_bench PRIVATE Mortise::host)
target_compile_definitions(local_bench PRIVATE
  MORTISE_POSIX_PLUGIN="${MORTISE_PLUGIN_DIRECTORY}/posix.so")
add_dependencies(local_bench mortise_plugins)

# The plugin of slow.py.
mortise_add_plugin(slow_bench NAME slow DIRECTORY "${PROJECT_BINARY_DIR}/bench"
                   SOURCES ../tests/support/plugins/slow.c)
target_include_directories(slow_bench BEFORE PRIVATE ../tests/abi/v1/include)
target_compile_options(slow_bench PRIVATE -Wno-unused-parameter)

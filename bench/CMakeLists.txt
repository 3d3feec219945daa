add_executable(isolation_bench isolation_bench.cc)
set_target_properties(isolation_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bench")
target_link_libraries(isolation_bench PRIVATE Mortise::host)
add_dependencies(isolation_bench mortise_plugins)

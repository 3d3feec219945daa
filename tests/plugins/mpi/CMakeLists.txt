set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)

# The tests that every rank of a job runs. mpi_test starts the jobs.
add_executable(mpi_rank rank.cc)
target_link_libraries(mpi_rank PRIVATE mortise_test_support GTest::gmock_main MPI::MPI_CXX)
add_dependencies(mpi_rank mortise_plugins test_plugin_async)

mortise_add_test(mpi_test SOURCES mpi_test.cc DEPENDS mpi_rank mortise_cli)

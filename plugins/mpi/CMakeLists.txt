# mpi(...): a composite device over the ranks of an MPI job.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)

mortise_add_bundled_plugin(mpi
  SOURCES agreement.cc collectives.cc device.cc library.cc mailbox.cc transfers.cc world.cc
  LIBRARIES Mortise::sdk mortise_base MPI::MPI_CXX)

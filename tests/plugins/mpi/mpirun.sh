#!/bin/sh
# mpirun.sh [--tcp] RANKS PROGRAM [ARGUMENT...]
#
# Runs a test's MPI job on this machine alone: over shared memory, or with --tcp
# over loopback. With 0 ranks it runs the program without mpirun, as a job of one.
set -eu

export OMPI_MCA_btl=self,vader
if [ "$1" = --tcp ]; then
  export OMPI_MCA_btl=self,tcp
  shift
fi
ranks=$1
shift

# No network but loopback, no remote launcher, and no daemon for a lone process.
export OMPI_MCA_pml=ob1 OMPI_MCA_osc=sm OMPI_MCA_btl_tcp_if_include=lo
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_plm=isolated
export OMPI_MCA_ess_singleton_isolated=1
# hwloc's plugins look for displays and accelerators.
export HWLOC_PLUGINS_PATH=/nonexistent
# Containers often forbid reading another process's memory.
export OMPI_MCA_btl_vader_single_copy_mechanism=none
# More ranks than cores.
export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_hwloc_base_binding_policy=none
export OMPI_MCA_mpi_yield_when_idle=1
export OMPI_MCA_odls_base_sigkill_timeout=0 MPIEXEC_TIMEOUT="${MPIEXEC_TIMEOUT:-300}"
# Open MPI leaks, from libraries that it has unloaded by the time of the report.
export ASAN_OPTIONS="${ASAN_OPTIONS:+$ASAN_OPTIONS:}detect_leaks=0"
if [ "$(id -u)" = 0 ]; then
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
fi
unset GTEST_TOTAL_SHARDS GTEST_SHARD_INDEX

if [ "$ranks" = 0 ]; then
  exec "$@"
fi
exec mpirun -n "$ranks" "$@"

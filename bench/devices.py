"""The tensor runtime and the bundled devices, beside the frameworks and libraries."""

import os
from collections.abc import Iterator

from contest import BENCH, BUILD, CACHE, ROOT, Command, Contender, Row, Session, run

PROGRAMS = BUILD / "bench"
TENSORFLOW = CACHE / "tensorflow-new/bin/python"
TORCH = CACHE / "torch-new"
DATA = "/usr/share/datasets/fashion-mnist"
PAIR = "parallel(cpu:0,cpu:1)"
CORES = len(os.sched_getaffinity(0))
QUIET = {"TF_CPP_MIN_LOG_LEVEL": "2"}
OPENMP = {"OMP_PROC_BIND": "true", "OMP_WAIT_POLICY": "active"}


def ours(work: str, device: str, size: int, count: int) -> Contender:
    command: Command = [PROGRAMS / "ops_bench", work, device, size, count]
    if device.startswith("mpi"):
        command = on_two_ranks(command)
    return Contender("mortise", command, setting=device, reports=True)


def tensorflow(
    setting: str, work: str, how: str, size: int, count: int, each: int = 1
) -> Contender:
    command: Command = [TENSORFLOW, BENCH / "tensorflow_ops.py", work, how, size, count]
    return Contender(
        "TensorFlow", command, QUIET, setting, reports=True, work=count * each
    )


def on_two_ranks(command: Command, **parameters: str | int) -> Command:
    """The tests' script keeps the job on this machine. These undo what slows it."""
    parameters = {
        "btl_vader_single_copy_mechanism": "cma",
        "mpi_yield_when_idle": 0,
        "hwloc_base_binding_policy": "core",
        **parameters,
    }
    flags = [word for pair in parameters.items() for word in ("--mca", *pair)]
    return [ROOT / "tests/plugins/mpi/mpirun.sh", 2, *flags, *command]


def open_mpi(
    setting: str, buffers: str, size: int, count: int, **parameters: str | int
) -> Contender:
    command = on_two_ranks(
        [PROGRAMS / "mpi_all_reduce", buffers, size, count], **parameters
    )
    # So that its temporary buffers are not mapped afresh for each call.
    keep = {f"MALLOC_{name}_THRESHOLD_": str(1 << 30) for name in ("MMAP", "TRIM")}
    return Contender("Open MPI", command, keep, setting, reports=True, work=count)


def small_ops(session: Session) -> Iterator[Row]:
    program, count = session.scratch / "libtorch_add", 2_000_000
    library = TORCH / "lib"
    compile_it: Command = [
        *("g++", "-std=c++20", "-O2", "-DNDEBUG", "-isystem", TORCH / "include"),
        *(BENCH / "libtorch_add.cc", "-o", program),
        *(f"-L{library}", f"-Wl,-rpath,{library}", "-ltorch_cpu", "-lc10"),
    ]
    yield Row(
        name="add",
        title="Eager scalar add",
        unit="ns",
        work=count,
        ours=ours("add", "cpu:0", 0, count),
        peers=[
            Contender(
                "libtorch", [program, mode, count], {}, f"{mode} mode", reports=True
            )
            for mode in ("inference", "default")
        ],
        target=3,
        expected=[-4],
        prepare=lambda: run(compile_it),
    )
    count = 400_000
    script: Command = [TORCH / "bin/python", BENCH / "torch_add.py"]
    package = {"PYTHONPATH": str(BUILD / "python")}
    yield Row(
        name="torch-add",
        title="Eager add of four floats, from PyTorch",
        unit="µs",
        work=count,
        ours=Contender(
            "mortise", [*script, "cpu:0", count], package, "cpu:0", reports=True
        ),
        peers=[
            Contender("PyTorch", [*script, "cpu", count], {}, "its CPU", reports=True)
        ],
        time_target=15,
        expected=[0, 2, 4, 6],
    )
    ops, count = 1000, 4000
    yield Row(
        name="traced",
        title="One scalar add in a traced function",
        unit="ns",
        work=ops * count,
        ours=ours("chain", "cpu:0", ops, count),
        peers=[
            tensorflow("single-threaded executor", "chain", "single", ops, count, ops),
            tensorflow("default executor", "chain", "default", ops, count, ops),
        ],
        target=4,
        expected=[-3 - ops],
    )
    count = 500_000
    yield Row(
        name="parallel",
        title="Add on a two-way parallel device",
        unit="µs",
        work=count,
        ours=ours("add", PAIR, 0, count),
        peers=[tensorflow("TFE_Py_Execute", "add", "eager", 0, 20_000)],
        target=10,
        expected=[-4, -2],
    )


def all_reduces() -> Iterator[Row]:
    size, count = 2, 400_000
    yield Row(
        name="all-reduce-small",
        title="All-reduce of 8 bytes",
        unit="µs",
        work=count,
        ours=ours("all-reduce", PAIR, size, count),
        peers=[tensorflow("CollectiveReduce", "all-reduce", "collective", size, 2000)],
        target=100,
    )
    yield Row(
        name="mpi-small",
        title="All-reduce of 8 bytes, between two processes",
        unit="µs",
        work=count // 8,
        ours=ours("all-reduce", "mpi(cpu:0)", size, count // 8),
        peers=[open_mpi("defaults", "apart", size, count)],
    )
    size, count = 4 << 20, 120
    peers = [
        open_mpi(
            f"{buffers}, {name}, {copies}",
            buffers,
            size,
            count,
            coll_tuned_use_dynamic_rules=1,
            coll_tuned_allreduce_algorithm=number,
            btl_vader_single_copy_mechanism=copies,
        )
        for buffers in ("in-place", "apart")
        for copies in ("cma", "none")
        for name, number in (("ring", 4), ("segmented ring", 5), ("Rabenseifner", 6))
    ]
    yield Row(
        name="all-reduce-large",
        title="All-reduce of 16 MiB",
        unit="ms",
        work=count,
        ours=ours("all-reduce", PAIR, size, count),
        peers=peers,
        target=1.3,
    )
    yield Row(
        name="mpi-large",
        title="All-reduce of 16 MiB, between two processes",
        unit="ms",
        work=count,
        ours=ours("all-reduce", "mpi(cpu:0)", size, count),
        peers=peers[:1],
    )


def large_ops() -> Iterator[Row]:
    side, count = 1024, 120
    yield Row(
        name="matmul",
        title="1024×1024 matrix product",
        unit="GFLOP/s",
        work=2 * side**3 * count / 1e9,
        ours=ours("matmul", "cpu:0", side, count),
        peers=[
            Contender(
                "oneDNN",
                [PROGRAMS / "onednn_matmul", way, side, count],
                OPENMP,
                way,
                reports=True,
            )
            for way in ("sgemm", "primitive")
        ],
        target=1 / 1.05,
    )
    epochs = 4

    def trainer(name: str, mode: str, threads: int) -> Contender:
        python, script = {
            "TensorFlow": (TENSORFLOW, "tensorflow_step.py"),
            "PyTorch": (TORCH / "bin/python", "torch_step.py"),
        }[name]
        command: Command = [python, BENCH / script, mode, threads, DATA, epochs]
        setting = f"{mode}, threads={threads}"
        return Contender(name, command, QUIET, setting, reports=True)

    yield Row(
        name="step",
        title="MLP training step, batch 256",
        unit="ms",
        work=epochs * (60_000 // 256),
        ours=Contender(
            "mortise", [PROGRAMS / "step_bench", DATA, epochs], reports=True
        ),
        peers=[
            trainer(name, mode, threads)
            for name, modes in (
                ("TensorFlow", ("xla", "graph")),
                ("PyTorch", ("eager",)),
            )
            for mode in modes
            for threads in (CORES, 1)
        ],
        target=1.5,
        memory_target=1,
        cost_peer="PyTorch",
        tolerance=0.005,
    )


def growth() -> Iterator[Row]:
    ops, count = 1000, 160
    command = ours("tracing", "cpu:0", ops, count).command
    yield Row(
        name="tracing",
        title="Trace, differentiate and call ten times the ops",
        unit="µs",
        work=ops * count,
        ours=ours("tracing", "cpu:0", 10 * ops, count // 10),
        peers=[Contender("a tenth of the size", command, reports=True)],
        target=1 / 1.1,
        expected=[1],
    )


def rows(session: Session) -> Iterator[Row]:
    for name, python, package in (
        ("TensorFlow", TENSORFLOW, "tensorflow"),
        ("PyTorch", TORCH / "bin/python", "torch"),
    ):
        code = f"import importlib.metadata as m; print(m.version('{package}'))"
        session.version(name, [python, "-c", code])
    session.version("Open MPI", ["mpirun", "--version"])
    session.version("oneDNN", ["dpkg-query", "-W", "-f=${Version}", "libdnnl-dev"])
    yield from small_ops(session)
    yield from all_reduces()
    yield from large_ops()
    yield from growth()

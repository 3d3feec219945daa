"""Whole models on cpu:0, beside the engines that they were made for."""

import hashlib
import os
from collections.abc import Iterator, Sequence

import onnx_rows
from contest import BENCH, BUILD, CACHE, Command, Contender, Row, Session, run

TORCH = CACHE / "torch-new/bin/python"
CORES = len(os.sched_getaffinity(0))
INDUCTOR_CACHE = CACHE / "inductor"
# By the backend that begins a mode of torch_modes.py.
NAMES = {"mortise": "mortise", "eager": "eager PyTorch", "inductor": "Inductor"}


def in_torch(script: str, count: int, mode: str) -> Contender:
    backend, _, flags = mode.partition("+")
    env = {
        "PYTHONPATH": str(BUILD / "python"),
        "HF_HUB_OFFLINE": "1",
        "TORCHINDUCTOR_CACHE_DIR": str(INDUCTOR_CACHE),
        # Otherwise Inductor starts a pool of compilers, even if it has nothing to do.
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
    }
    command: Command = [TORCH, BENCH / script, mode, CORES, count]

    def fill_the_cache() -> None:
        """A run that compiles C++ would have a peak of memory that later ones lack."""
        installed = (TORCH.parents[1] / "installed.txt").stat().st_mtime_ns
        what = f"{command} {installed} {(BENCH / script).read_text()}"
        stamp = INDUCTOR_CACHE / hashlib.sha256(what.encode()).hexdigest()
        if not stamp.exists():
            run(command, env)
            stamp.touch()

    return Contender(
        NAMES[backend],
        command,
        env,
        flags.replace("+", ", "),
        reports=True,
        before=fill_the_cache if backend == "inductor" else None,
    )


def torch_row(
    name: str, title: str, unit: str, count: int, target: float, modes: Sequence[str]
) -> Row:
    """The first mode is ours. Of each peer's modes, the first is the best known."""
    ours, *peers = (in_torch(f"torch_{name}.py", count, mode) for mode in modes)
    return Row(
        name=name,
        title=title,
        unit=unit,
        work=count,
        ours=ours,
        peers=peers,
        target=target,
        memory_target=1,
        tolerance=1e-3,
    )


def through_torch_compile(session: Session) -> Iterator[Row]:
    if session.wants("gpt2") or session.wants("transformer"):
        for name, package in (("PyTorch", "torch"), ("transformers", "transformers")):
            code = f"import importlib.metadata as m; print(m.version('{package}'))"
            session.version(name, [TORCH, "-c", code])
    title = "GPT-2 at a context of 512, through `torch.compile`"
    modes = ["mortise", "eager", "eager+growing", "inductor", "inductor+freezing"]
    yield torch_row("gpt2", title, "tokens/s", 64, 1.3, modes)
    title = "Training step of a small transformer, through `torch.compile`"
    modes = ["mortise", "eager", "inductor", "inductor+whole"]
    yield torch_row("transformer", title, "ms", 12, 1.1, modes)


def growth() -> Iterator[Row]:
    nodes, count = 2000, 40

    def compiling(name: str, times: int) -> Contender:
        program = BUILD / "bench/ops_bench"
        command: Command = [
            program,
            "compiling",
            "cpu:0",
            times * nodes,
            count // times,
        ]
        return Contender(name, command, reports=True)

    yield Row(
        name="compiling",
        title="Compile and run 20,000 nodes, and 2,000",
        unit="µs",
        work=nodes * count,
        ours=compiling("tenfold", 10),
        peers=[compiling("the smaller", 1)],
        target=1 / 1.1,
        tolerance=1e-4,
    )


def rows(session: Session) -> Iterator[Row]:
    yield from onnx_rows.rows(session)
    yield from through_torch_compile(session)
    yield from growth()

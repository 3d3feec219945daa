"""What was measured, the ratios that follow, and the file that keeps it."""

import json
from dataclasses import asdict, dataclass, field
from statistics import median
from typing import Self

from contest import ROOT

SAVED = ROOT / "build/bench-results.json"
PER_SECOND = {"ns": 1e9, "µs": 1e6, "ms": 1e3, "s": 1}


@dataclass
class Sample:
    work: float
    seconds: float
    cpu: float
    peak_mib: float
    server_cpu: float | None


@dataclass
class Series:
    """One contender's rounds."""

    name: str
    setting: str
    samples: list[Sample]

    @property
    def speeds(self) -> list[float]:
        return [each.work / each.seconds for each in self.samples]

    @property
    def cpu_for_work(self) -> float:
        return median(each.cpu / each.work for each in self.samples)

    @property
    def peak_mib(self) -> float:
        return median(each.peak_mib for each in self.samples)


@dataclass
class Result:
    """One row. The first series is ours."""

    title: str
    unit: str
    target: float | None
    cpu_target: float | None
    memory_target: float | None
    cost_peer: str | None
    series: list[Series]
    time_target: float | None = None

    @property
    def ours(self) -> Series:
        return self.series[0]

    @property
    def best(self) -> Series:
        return _fastest(self.series[1:])

    @property
    def costed(self) -> Series:
        """The peer whose CPU time and memory ours are set against."""
        named = [each for each in self.series[1:] if each.name == self.cost_peer]
        return _fastest(named) if named else self.best

    @property
    def ratio(self) -> float:
        return median(self.ours.speeds) / median(self.best.speeds)

    @property
    def ratios(self) -> list[float]:
        """Round by round."""
        pairs = zip(self.ours.speeds, self.best.speeds, strict=False)
        return [ours / theirs for ours, theirs in pairs]

    @property
    def cpu_ratio(self) -> float:
        return self.ours.cpu_for_work / self.costed.cpu_for_work

    @property
    def memory_ratio(self) -> float:
        return self.ours.peak_mib / self.costed.peak_mib

    @property
    def misses(self) -> list[str]:
        checks = {
            "speed": self.target and self.ratio < self.target,
            "time": self.time_target
            and PER_SECOND[self.unit] / median(self.ours.speeds) > self.time_target,
            "CPU": self.cpu_target and self.cpu_ratio > self.cpu_target,
            "memory": self.memory_target and self.memory_ratio > self.memory_target,
        }
        return [name for name, missed in checks.items() if missed]


def _fastest(series: list[Series]) -> Series:
    return max(series, key=lambda each: median(each.speeds))


@dataclass
class Results:
    """The last measurement of each row, by its full name, over any number of runs."""

    rows: dict[str, Result] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)

    @classmethod
    def load(cls) -> Self:
        if not SAVED.exists():
            return cls()
        saved = json.loads(SAVED.read_text())
        for row in saved["rows"].values():
            row["series"] = [
                Series(**each | {"samples": [Sample(**one) for one in each["samples"]]})
                for each in row["series"]
            ]
        rows = {name: Result(**row) for name, row in saved["rows"].items()}
        return cls(rows, saved["versions"])

    def save(self) -> None:
        draft = SAVED.with_suffix(".new")
        draft.write_text(json.dumps(asdict(self), indent=1))
        draft.replace(SAVED)

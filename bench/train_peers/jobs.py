"""Runs one xrun command on CPUs, and reads back what its jobs measured."""

import json
import os
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench.measure import XRUN

PROJECT = Path(__file__).resolve().parents[2]


@dataclass
class Outcome:
    metrics: list[list[dict[str, float]]]  # the lines of each job
    peak_mib: float  # of the largest process

    def values(self, name: str, job: int = 0) -> list[float]:
        return [line[name] for line in self.metrics[job] if name in line]

    @property
    def speed(self) -> float:
        """Samples a second of all jobs together. A job's first measurement is its warm-up."""
        return sum(
            statistics.median(self.values("train/samples_per_second", job)[1:])
            for job in range(len(self.metrics))
        )


def run_jobs(arguments: list[str], scratch: Path) -> Outcome:
    root = Path(tempfile.mkdtemp(dir=scratch))
    variables = {"XRUN_ROOT": str(root), "PYTHONPATH": str(PROJECT), "OMP_NUM_THREADS": "1"}
    with open(root / "output", "w+") as output:
        process = subprocess.Popen(
            [XRUN, *arguments],
            cwd=scratch,
            env=os.environ | variables,
            stdout=output,
            stderr=output,
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
    if status != 0:
        raise RuntimeError(f"xrun {' '.join(arguments)} failed:\n{(root / 'output').read_text()}")
    files = sorted(root.glob("*/*/metrics.jsonl"))
    metrics = [[json.loads(line) for line in file.read_text().splitlines()] for file in files]
    return Outcome(metrics, usage.ru_maxrss / 1024)

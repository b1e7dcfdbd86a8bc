"""What benchmarks share. Each is a module with `run(report: Report, scratch: Path) -> None`."""

import os
import statistics
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

XRUN = str(Path(os.environ["XRUN_BUILD"], "bin", "xrun"))


class Report:
    """Prints figures as they come, and counts missed targets."""

    def __init__(self) -> None:
        self.missed = 0

    def figure(self, what: str, value: float, unit: str, verdict: str = "") -> None:
        number = f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"
        print(f"  {what:<58}{number:>10} {unit:<10}{verdict}", flush=True)

    def at_least(self, what: str, value: float, unit: str, target: float) -> None:
        self._judge(what, value, unit, f"at least {target:g}", value >= target)

    def at_most(self, what: str, value: float, unit: str, target: float) -> None:
        self._judge(what, value, unit, f"at most {target:g}", value <= target)

    def _judge(self, what: str, value: float, unit: str, target: str, met: bool) -> None:
        self.missed += not met
        self.figure(what, value, unit, f"target {target}: {'met' if met else 'MISSED'}")


def peer_python(environment: str) -> str:
    """The Python of an environment file in this folder, which is made on first use."""
    script = 'source ../tools/environments.sh && environment_prefix "$PWD/$0"'
    command = ["bash", "-c", script, environment]
    prefix = subprocess.check_output(command, cwd=Path(__file__).parent, text=True)
    return f"{prefix.strip()}/bin/python"


def seconds(command: Sequence[str], cwd: Path, repeats: int = 1) -> float:
    """The median wall time of a whole process, which must succeed."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = subprocess.run(command, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        times.append(time.perf_counter() - start)
        if result.returncode != 0:
            raise RuntimeError(f"{command} failed: {result.stderr.decode(errors='replace')}")
    return statistics.median(times)

"""The README's first command, and what `./dev` adds to it."""

import json
import subprocess
from pathlib import Path

from bench.measure import XRUN, Report, seconds

DEV = str(Path(__file__).resolve().parent.parent / "dev")


def run(report: Report, scratch: Path) -> None:
    took = seconds([XRUN, "train", "lr=0.1,0.01", "trainer.gpus=4", "-m"], scratch)
    rows = subprocess.check_output([XRUN, "ls", "--json"], cwd=scratch).splitlines()
    accuracy = max(json.loads(row)["metrics"]["test/accuracy"] for row in rows)
    report.at_most("2 jobs of 4 ranks", took, "s", 30)
    report.at_least("the better job's test/accuracy", accuracy, "", 0.95)
    report.at_most(
        "./dev xrun, with nothing to build", seconds([DEV, "xrun", "--version"], scratch, 5), "s", 1
    )

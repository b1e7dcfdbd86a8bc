"""How soon `xrun ui` shows 100,000 runs, and a curve of a million points, in a real Chromium."""

import json
import math
import statistics
import subprocess
from pathlib import Path
from typing import Any

from bench.fixtures.many_runs import make_root
from bench.fixtures.server import serving
from bench.measure import XRUN, Report

WEB_TOOLS = Path(__file__).parent.parent / "tools" / "web.sh"
POINTS = 1_000_000
SPIKES = [123_457, 500_001, 876_543]


def load(root: Path, place: str, *selectors: str) -> dict[str, Any]:
    """The median of three loads, each with a new server and a new browser."""
    loads = []
    for _ in range(3):
        with serving(root) as url:
            command = [str(WEB_TOOLS), "node", "test/timing.ts", f"{url}#{place}", *selectors]
            loads.append(json.loads(subprocess.check_output(command)))
    return {**loads[0], "seconds": statistics.median(each["seconds"] for each in loads)}


def many_runs(report: Report, root: Path) -> None:
    places = {
        "the page usable at 100,000 runs": "",
        "the same, filtered and sorted": "where=lr<0.05 and val/accuracy>0.5&sort=-val/accuracy",
    }
    for what, place in places.items():
        seconds = load(root, place, ".runs tbody tr", "aside nav a")["seconds"]
        report.at_most(what, seconds, "s", 1)


def long_curve(report: Report, scratch: Path) -> None:
    with (scratch / "lines").open("w") as lines:
        for step in range(POINTS):
            loss = 10 if step in SPIKES else math.exp(-3 * step / POINTS) + 0.1 * math.sin(step)
            lines.write(f'{{"step": {step}, "loss": {loss:.6f}}}\n')
    root = scratch / "curve"
    subprocess.run(
        [XRUN, "run", f"xrun.root={root}", "--", "sh", "-c", "cat lines >$XRUN_METRICS"],
        cwd=scratch,
        check=True,
        capture_output=True,
    )
    drawn = load(root, "view=curves", "figure[aria-busy=false] canvas")
    report.at_most(
        "a curve of 1,000,000 points drawn, page load included", drawn["seconds"], "s", 1
    )
    kept = sum(any(abs(x - step / POINTS) < 0.003 for x in drawn["peaks"]) for step in SPIKES)
    report.at_least("its one-point spikes found on the canvas", kept, "spikes", len(SPIKES))


def run(report: Report, scratch: Path) -> None:
    make_root(scratch / "runs", 1000)
    many_runs(report, scratch / "runs")
    long_curve(report, scratch)

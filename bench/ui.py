"""How soon `xrun ui` shows 100,000 runs, and long curves, in a real Chromium."""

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


def groups(report: Report, scratch: Path) -> None:
    noise = [0.1 * math.sin(step) for step in range(100_010)]
    for seed in range(10):
        points = ((step, math.exp(-step / 30_000) + noise[step + seed]) for step in range(100_000))
        lines = (f'{{"step": {step}, "loss": {loss:.6f}}}\n' for step, loss in points)
        (scratch / f"seed{seed}").write_text("".join(lines))
    root = scratch / "groups"
    sweep = ["-m", f"xrun.root={root}", "+model=range(10)", "+seed=range(10)"]
    copy = ["sh", "-c", "cat seed${seed} >$XRUN_METRICS"]
    subprocess.run([XRUN, "run", *sweep, "--", *copy], cwd=scratch, check=True, capture_output=True)
    drawn = load(root, "view=curves&group=model", "figure canvas", ".legend span:nth-child(10)")
    report.at_most("100 runs of 100,000 points, drawn in 10 groups", drawn["seconds"], "s", 2)


def run(report: Report, scratch: Path) -> None:
    make_root(scratch / "runs", 1000)
    many_runs(report, scratch / "runs")
    long_curve(report, scratch)
    groups(report, scratch)

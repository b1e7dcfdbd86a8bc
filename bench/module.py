"""The Python module: 10,000 runs as a DataFrame, long curves, and the cost of a launch."""

import importlib
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench.fixtures.many_runs import RUNS_PER_SWEEP, make_root
from bench.measure import XRUN, Report, seconds

SOURCE = Path(__file__).parents[1] / "python"
LAUNCHES = {
    "xrun": "import os, xrun; xrun.launch(os.getpid, ranks=4, gpus_per_proc=0)",
    "torch": """import os
from torch.distributed.launcher.api import LaunchConfig, elastic_launch
config = LaunchConfig(1, 1, 4, rdzv_backend="c10d", rdzv_endpoint="localhost:0")
elastic_launch(config, os.getpid)()""",
}


def timed(call: Callable[[], Any], rows: int, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        frame = call()
        times.append(time.perf_counter() - start)
        if len(frame) != rows:
            raise RuntimeError(f"expected {rows} rows, and got {len(frame)}")
    return statistics.median(times)


def many_runs(report: Report, xrun: Any, root: Path) -> None:
    make_root(root, 10_000 // RUNS_PER_SWEEP)
    first = timed(lambda: xrun.runs(root=root), 10_000, 1)
    report.figure("xrun.runs() of 10,000 runs that have no index yet", first, "s")
    report.at_most(
        "xrun.runs() of 10,000 runs", timed(lambda: xrun.runs(root=root), 10_000, 7), "s", 1
    )
    runs = xrun.runs(root=root)
    curves = timed(lambda: xrun.metrics(runs), 300_000, 3)
    report.figure("xrun.metrics() of those, 30 points each", curves, "s")


def long_curve(report: Report, xrun: Any, scratch: Path) -> None:
    write = "import os; open(os.environ['XRUN_METRICS'], 'w').writelines("
    write += '\'{"step": %d, "loss": %f}\\n\' % (i, 1 / (1 + i)) for i in range(2_000_000))'
    seconds([XRUN, "run", "--", sys.executable, "-c", write], scratch)
    frame = timed(lambda: xrun.metrics("last", root=scratch / "runs"), 2_000_000, 3)
    report.figure("xrun.metrics() of 2,000,000 points", frame, "s")
    command = [XRUN, "metrics", "last", "--csv"]
    report.figure("xrun metrics --csv of the same", seconds(command, scratch, 3), "s")


def launches(report: Report, scratch: Path) -> None:
    own, peer = (seconds([sys.executable, "-c", code], scratch, 3) for code in LAUNCHES.values())
    report.figure("a script that calls xrun.launch() on 4 ranks", own, "s")
    report.figure("the same with PyTorch's elastic_launch", peer, "s")


def run(report: Report, scratch: Path) -> None:
    os.environ["PATH"] = f"{Path(XRUN).parent}:{os.environ['PATH']}"
    os.environ["PYTHONPATH"] = str(SOURCE)
    sys.path.append(str(SOURCE))
    importlib.import_module("pandas")  # a notebook pays for that once
    xrun = importlib.import_module("xrun")
    many_runs(report, xrun, scratch / "many")
    long_curve(report, xrun, scratch)
    launches(report, scratch)

"""What the bridge costs a Python script: at its start, and in each step of Lightning's."""

import os
import shutil
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.measure import XRUN, Report, seconds

EXAMPLE = Path(__file__).parents[1] / "examples" / "lightning"
PAIRS = 9
# Two jobs take turns on one core, an epoch each, so that its changes of speed reach both alike.
TIMER = """
import os, signal, time
import lightning

class Timer(lightning.Callback):
    def __init__(self, own, other):
        signal.alarm(600)  # in case the other job has failed
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        self.name, self.starts = own, []
        self.own, self.other = (os.open(name + ".turn", os.O_RDWR) for name in (own, other))
        if own == "true":
            os.write(self.own, b"x")

    def on_train_epoch_start(self, trainer, module):
        if self.starts:
            os.write(self.other, b"x")
        os.read(self.own, 1)
        self.starts.append(time.process_time())

    def on_train_end(self, trainer, module):
        os.write(self.other, b"x")
        os.read(self.own, 1) if self.name == "true" else None
        steps = trainer.num_training_batches
        times = [(b - a) / steps for a, b in zip(self.starts, self.starts[1:])]
        open(self.name + ".times", "w").write(" ".join(map(str, times)))
"""


def start(report: Report, scratch: Path) -> None:
    def job(bridge: str) -> float:
        command = [XRUN, "run", f"xrun.bridge={bridge}", "--", sys.executable, "-c", "pass"]
        return seconds(command, scratch, repeats=31)

    report.at_most("added to a Python's start", 1000 * (job("true") - job("false")), "ms", 30)


def steps(report: Report, scratch: Path) -> None:
    project = Path(shutil.copytree(EXAMPLE, scratch / "project"))
    (project / "src" / "timer.py").write_text(TIMER)
    sides = ("true", "false")
    for bridge in sides:
        os.mkfifo(project / f"{bridge}.turn")

    def step_times(bridge: str, other: str) -> list[float]:
        timer = f"+callbacks.timer={{_target_:timer.Timer,own:'{bridge}',other:'{other}'}}"
        settings = [timer, "trainer.max_epochs=100", f"xrun.bridge={bridge}"]
        settings += ["launcher.env.OMP_NUM_THREADS=1", "launcher.env.PYTHONHASHSEED=1"]
        seconds([XRUN, "run", *settings, "--", sys.executable, "src/train.py"], project)
        return [float(word) for word in (project / f"{bridge}.times").read_text().split()]

    losses, rates = [], []
    with ThreadPoolExecutor(2) as pool:
        for _ in range(PAIRS):
            bridged, plain = pool.map(step_times, sides, reversed(sides))
            ratio = statistics.median(b / a for a, b in zip(bridged, plain, strict=True))
            losses.append(100 * (1 - ratio))
            rates.append(1 / statistics.median(bridged))
    report.figure("examples/lightning with the bridge", statistics.median(rates), "steps/s")
    report.at_most("steps lost in a second of CPU time", statistics.mean(losses), "%", 2)
    report.figure("its standard error", statistics.stdev(losses) / PAIRS**0.5, "%")


def run(report: Report, scratch: Path) -> None:
    start(report, scratch)
    steps(report, scratch)

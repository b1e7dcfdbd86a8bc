"""What the bridge costs a Python script: at its start, and in each step of Lightning's."""

import shutil
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.measure import XRUN, Report, seconds

EXAMPLE = Path(__file__).parents[1] / "examples" / "lightning"
TIMER = """
import os, statistics, time
import lightning

class Timer(lightning.Callback):
    starts = []

    def on_train_epoch_start(self, trainer, module):
        self.starts.append(time.perf_counter())

    def on_train_end(self, trainer, module):
        epoch = statistics.median(b - a for a, b in zip(self.starts, self.starts[1:]))
        open(os.environ["RATE"], "w").write(str(trainer.num_training_batches / epoch))
"""


def start(report: Report, scratch: Path) -> None:
    def job(bridge: str) -> float:
        command = [XRUN, "run", f"xrun.bridge={bridge}", "--", sys.executable, "-c", "pass"]
        return seconds(command, scratch, repeats=31)

    report.at_most("added to a Python's start", 1000 * (job("true") - job("false")), "ms", 30)


def steps(report: Report, scratch: Path) -> None:
    project = Path(shutil.copytree(EXAMPLE, scratch / "project"))
    (project / "src" / "timer.py").write_text(TIMER)
    rates: dict[str, list[float]] = {"true": [], "false": []}

    def train(bridge: str) -> None:
        settings = ["+callbacks.timer._target_=timer.Timer", "trainer.max_epochs=100"]
        settings += [f"xrun.bridge={bridge}", f"launcher.env.RATE=rate.{bridge}"]
        command = [XRUN, "run", "launcher.cpus_per_proc=1", *settings, "--", sys.executable]
        seconds([*command, "src/train.py"], project)
        rates[bridge].append(float((project / f"rate.{bridge}").read_text()))

    # A pair runs side by side, so that the machine's changes of speed reach both.
    with ThreadPoolExecutor(2) as pool:
        for _ in range(7):
            list(pool.map(train, rates))
    ratio = statistics.median(a / b for a, b in zip(*rates.values(), strict=True))
    report.figure("examples/lightning with the bridge", statistics.median(rates["true"]), "steps/s")
    report.at_most("steps a second lost", 100 * (1 - ratio), "%", 2)


def run(report: Report, scratch: Path) -> None:
    start(report, scratch)
    steps(report, scratch)

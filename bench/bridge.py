"""What the bridge costs a Python script: at its start, and in each step of Lightning's."""

import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from bench.measure import XRUN, Report, seconds

EXAMPLE = Path(__file__).parents[1] / "examples" / "lightning"
# The fastest epoch is the one that the machine's other work has disturbed least.
TIMER = """
import os, time
import lightning

class Timer(lightning.Callback):
    rates = []

    def on_train_epoch_start(self, trainer, module):
        self.start = time.perf_counter()

    def on_train_epoch_end(self, trainer, module):
        self.rates.append(trainer.num_training_batches / (time.perf_counter() - self.start))

    def on_train_end(self, trainer, module):
        open("rate", "w").write(str(max(self.rates)))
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
    for bridge in list(rates) * 3:
        settings = ["+callbacks.timer._target_=timer.Timer", "trainer.max_epochs=60"]
        command = [XRUN, "run", f"xrun.bridge={bridge}", *settings, "--", sys.executable]
        subprocess.run([*command, "src/train.py"], cwd=project, check=True, capture_output=True)
        rates[bridge].append(float((project / "rate").read_text()))
    with_bridge, without = (statistics.median(each) for each in rates.values())
    report.figure("examples/lightning with the bridge", with_bridge, "steps/s")
    report.figure("without it", without, "steps/s")
    report.at_most("steps a second lost", 100 * (1 - with_bridge / without), "%", 2)


def run(report: Report, scratch: Path) -> None:
    start(report, scratch)
    steps(report, scratch)

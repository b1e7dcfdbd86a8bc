"""What ASHA saves on Fashion-MNIST: the same trials, with and without it."""

import json
import subprocess
from pathlib import Path

from bench.measure import XRUN, Report, seconds

SEARCH = [
    *(XRUN, "train", "-m", "data=fashion_mnist", "model.hidden=[128]", "batch_size=256"),
    *("trainer.epochs=16", "sweeper=random", "sweeper.trials=32", "sweeper.seed=0"),
    *("sweeper.metric=val/accuracy", "sweeper.direction=maximize"),
    *("lr=tag(log,interval(1e-4,0.1))", "optimizer=sgd,adam"),
]


def search(pruner: str, scratch: Path) -> tuple[float, int]:
    """The best accuracy in percent, and the training steps of all trials."""
    root = scratch / pruner
    seconds([*SEARCH, f"sweeper.pruner={pruner}", f"xrun.root={root}"], scratch)
    runs = [
        json.loads(row)
        for row in subprocess.check_output([XRUN, "ls", "--json", "--root", root]).splitlines()
    ]
    best = max(run["metrics"]["val/accuracy"] for run in runs if run["status"] == "succeeded")
    steps = 0
    for run in runs:
        lines = Path(run["dir"], "metrics.jsonl").read_text().splitlines()
        steps += max(json.loads(line)["step"] for line in lines)
    return 100 * best, steps


def run(report: Report, scratch: Path) -> None:
    full_accuracy, full_steps = search("none", scratch)
    accuracy, steps = search("asha", scratch)
    report.figure("best val/accuracy, unpruned", full_accuracy, "%")
    report.figure("best val/accuracy, with ASHA", accuracy, "%")
    report.at_most("accuracy that ASHA gives up", full_accuracy - accuracy, "points", 0.5)
    report.at_most("ASHA's share of the training steps", steps / full_steps, "", 1 / 3)

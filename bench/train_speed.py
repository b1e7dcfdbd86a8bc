"""Training speed and memory on Fashion-MNIST beside PyTorch DDP and Lightning: 2 ranks of 1 thread.

xrun starts all three, so they get the same variables. The limit is two jobs of one rank at once,
each with half the batch: the same work with nothing exchanged.
"""

import statistics
import sys
from pathlib import Path

from bench.measure import Report
from bench.train_peers.jobs import Outcome, run_jobs

ROUNDS = {"mlp": 3, "cnn": 1, "resnet18": 1}
TARGETS = {
    "mlp": {"PyTorch DDP": 3, "Lightning": 4.5, "the limit": 0.85},
    "cnn": {"PyTorch DDP": 2.0},
    "resnet18": {"PyTorch DDP": 1.3},
}
# Steps in all, and steps for each measurement.
LENGTHS = {"mlp": (1200, 150), "cnn": (60, 10), "resnet18": (12, 3)}


def trainer(model: str, *overrides: str) -> list[str]:
    steps, window = LENGTHS[model]
    return [
        "train",
        "data=fashion_mnist",
        f"model={model}",
        *(["model.hidden=[256]"] if model == "mlp" else []),
        "data.val_fraction=0",
        "lr=0.01",
        "trainer.accelerator=cpu",
        f"trainer.max_steps={steps}",
        f"trainer.log_every={window}",
        *overrides,
    ]


def peer(script: str, model: str) -> list[str]:
    shape = ["launcher.procs_per_node=2", "launcher.gpus_per_proc=0"]
    module = f"bench.train_peers.{script}"
    return ["run", *shape, "--", sys.executable, "-m", module, model, *map(str, LENGTHS[model])]


def compare(report: Report, scratch: Path, model: str) -> None:
    two_ranks = ["batch_size=128", "trainer.gpus=2"]
    commands = {"xrun": trainer(model, *two_ranks), "PyTorch DDP": peer("ddp", model)}
    if model == "mlp":
        commands["Lightning"] = peer("lightning_ddp", model)
        commands["xrun over Gloo"] = trainer(model, *two_ranks, "trainer.backend=gloo")
        commands["the limit"] = trainer(
            model, "-m", "batch_size=64", "seed=0,1", "launcher.parallel=2"
        )

    # They take turns, so that a change in the machine's load falls on all of them.
    outcomes: dict[str, list[Outcome]] = {name: [] for name in commands}
    for _ in range(ROUNDS[model]):
        for name, command in commands.items():
            outcomes[name].append(run_jobs(command, scratch))
    speed = {name: statistics.median(o.speed for o in runs) for name, runs in outcomes.items()}
    memory = {name: max(o.peak_mib for o in runs) for name, runs in outcomes.items()}

    for name in commands:
        report.figure(f"{model}: {name}", speed[name], "samples/s")
    targets = TARGETS[model]
    for name, target in targets.items():
        report.at_least(f"{model}: speed against {name}", speed["xrun"] / speed[name], "x", target)
    peers = [name for name in targets if name != "the limit"]
    for name in ("xrun", *peers):
        report.figure(f"{model}: peak memory of a rank, {name}", memory[name], "MiB")
    if model == "mlp":
        least = min(memory[name] for name in peers)
        report.at_most(f"{model}: memory against the smaller peer", memory["xrun"] / least, "x", 1)


def run(report: Report, scratch: Path) -> None:
    for model in LENGTHS:
        compare(report, scratch, model)

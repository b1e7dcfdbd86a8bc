"""Sweeps of a real Lightning project beside Hydra's multirun, and a restart beside torchrun."""

import os
import shutil
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.measure import XRUN, Report, seconds

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "lightning"
SCRIPT = [sys.executable, "src/train.py"]
ONE_EPOCH = ["trainer.devices=1", "trainer.max_epochs=1"]
STORE = """
from hydra.core.config_store import ConfigStore
ConfigStore.instance().store("short", {"max_epochs": 1}, group="length", package="trainer")

if __name__"""
# Rank 1 of the first attempt notes the time and dies; rank 0 of the second notes its first step.
CRASH = """
import os, time
from pathlib import Path
import torch
import torch.distributed as dist

attempt, rank = os.environ["TORCHELASTIC_RESTART_COUNT"], int(os.environ["RANK"])
store = dist.FileStore(f"store{os.environ['TORCHELASTIC_RUN_ID']}.{attempt}", 2)
dist.init_process_group("gloo", store=store, rank=rank, world_size=2)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
model(torch.randn(4, 8)).sum().backward()
optimizer.step()
if (attempt, rank) == ("1", 0):
    Path("stepped").write_text(str(time.time()))
dist.barrier()
if attempt == "0":
    time.sleep(1 if rank == 1 else 100)
    Path("crashed").write_text(str(time.time()))
os._exit(attempt == "0")
"""


def sweep(report: Report, project: Path, jobs: int, repeats: int, target: float) -> None:
    words = ["-m", f"seed=range({jobs})", *ONE_EPOCH]
    own, peer = in_turns([XRUN, "run", *words, "--", *SCRIPT], [*SCRIPT, *words], project, repeats)
    shown = subprocess.check_output([XRUN, "show", "last", "--json"], cwd=project)
    if shown.count(b'"warm"') != jobs:
        raise RuntimeError("not all jobs started warm")
    report.figure(f"{jobs} jobs: xrun", own, "s")
    report.figure(f"{jobs} jobs: Hydra's multirun", peer, "s")
    report.at_least(f"{jobs} jobs: xrun is faster by", peer / own, "times", target)


def in_turns(own: list[str], peer: list[str], project: Path, repeats: int) -> tuple[float, float]:
    """The best time of each. Whatever else the machine does can only add to one."""
    pairs = [(seconds(own, project), seconds(peer, project)) for _ in range(repeats)]
    return min(pair[0] for pair in pairs), min(pair[1] for pair in pairs)


def on_one_core(commands: list[list[str]], project: Path) -> list[float]:
    """The time of each of two commands alone, from a run in which they share a core.

    Runs in turns differ by more than the target. These see the same machine, and each has half of
    the core until the first ends. One that waits falls behind, so its waits count too.
    """
    core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    with ThreadPoolExecutor() as pool:
        times = list(pool.map(lambda command: seconds([*core, *command], project), commands))
    return [each - min(times) / 2 for each in times]


def single_job(report: Report, project: Path, name: str, words: list[str]) -> None:
    commands = [[XRUN, "run", *words, "--", *SCRIPT], [*SCRIPT, *words]]
    pairs = sorted((on_one_core(commands, project) for _ in range(3)), key=lambda p: p[0] / p[1])
    own, peer = pairs[1]
    report.figure(f"{name}: xrun", own, "s")
    report.figure(f"{name}: python", peer, "s")
    report.at_most(f"{name}: xrun takes longer by", 100 * (own / peer - 1), "%", 5)


def restart_seconds(command: list[str], scratch: Path) -> float:
    gaps = []
    for _ in range(3):
        seconds([*command, "crash.py"], scratch)
        crashed, stepped = (float((scratch / name).read_text()) for name in ("crashed", "stepped"))
        gaps.append(stepped - crashed)
    return statistics.median(gaps)


def restart(report: Report, scratch: Path) -> None:
    (scratch / "crash.py").write_text(CRASH)
    shape = ["launcher.procs_per_node=2", "launcher.max_restarts=1"]
    own = restart_seconds([XRUN, "run", *shape, "--", sys.executable], scratch)
    torchrun = ["torchrun", "--standalone", "--nproc-per-node=2", "--max-restarts=1"]
    peer = restart_seconds(torchrun, scratch)
    report.figure("from a crash to the next first step: xrun", own, "s")
    report.figure("from a crash to the next first step: torchrun", peer, "s")
    report.at_least("a restart: xrun is faster by", peer / own, "times", 3)


def run(report: Report, scratch: Path) -> None:
    os.environ["XRUN_SLOTS"] = str(scratch / "slots")
    project = Path(shutil.copytree(EXAMPLE, scratch / "project"))
    seconds([*SCRIPT, *ONE_EPOCH], project)  # so that neither side reads the packages from disk
    sweep(report, project, 24, 3, 1.2)
    sweep(report, project, 100, 1, 1)
    single_job(report, project, "one job", ONE_EPOCH)
    script = project / SCRIPT[1]
    script.write_text(script.read_text().replace("\nif __name__", STORE))
    single_job(report, project, "one job with a ConfigStore", [ONE_EPOCH[0], "+length=short"])
    restart(report, scratch)

"""Each check returns what it has measured, or raises."""

import json
import math
import os
import random
import statistics
import struct
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import torch

from tools.gpu_check.build import ROOT, XRUN

CUDA = "trainer.accelerator=cuda"
GPUS = torch.cuda.device_count()
LONGEST_STEP = 570


class Project:
    """A folder in which xrun has at most LONGEST_STEP seconds in all."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.deadline = time.monotonic() + LONGEST_STEP

    def xrun(self, *words: str) -> str:
        result = subprocess.run(
            [XRUN, *words],
            cwd=self.folder,
            env=os.environ | {"XRUN_ROOT": str(self.folder / "runs"), "PYTHONPATH": str(ROOT)},
            capture_output=True,
            text=True,
            timeout=self.deadline - time.monotonic(),
        )
        expect(result.returncode == 0, f"xrun {' '.join(words)}\n{result.stdout}{result.stderr}")
        return result.stdout

    def show(self, index: int = 0) -> dict[str, Any]:
        return dict(json.loads(self.xrun("show", f"last/{index}", "--json")))

    def train(self, *overrides: str) -> dict[str, Any]:
        self.xrun("train", *overrides)
        return self.show()

    def curve(self, metric: str) -> list[dict[str, Any]]:
        rows = map(json.loads, self.xrun("metrics", "last", "--json").splitlines())
        return [row for row in rows if row["key"] == metric]


def expect(holds: bool, otherwise: object) -> None:
    if not holds:
        raise RuntimeError(otherwise)


def losses(project: Project) -> str:
    """Convolutions on a GPU round to TF32, and so get more room."""
    cases = {"mlp": (1e-3, []), "cnn": (0.05, []), "mlp in bf16": (0.1, ["trainer.precision=bf16"])}
    found = []
    for name, (room, more) in cases.items():
        common = [f"model={name[:3]}", "model.dropout=0", "lr=0.01", "trainer.epochs=2"]
        runs = [
            project.train(*common, *each) for each in ([CUDA, *more], ["trainer.accelerator=cpu"])
        ]
        gpu, cpu = (run["metrics"]["val/loss"] for run in runs)
        expect(runs[0]["ranks"][0]["device"] == "cuda:0", runs[0]["ranks"])
        found.append(f"{name} {gpu:.5f} against {cpu:.5f}")
        expect(math.isclose(gpu, cpu, rel_tol=room), found[-1])
    return ", ".join(found)


def resume(project: Project) -> str:
    settings = [CUDA, "model=cnn", "lr=0.01", "trainer.deterministic=true", "trainer.epochs=100"]
    unbroken = project.train(*settings)
    project.xrun("train", *settings, "--detach")
    while not project.curve("val/loss"):
        time.sleep(0.05)
    project.xrun("cancel", "last")
    project.xrun("resume", "last")
    expect("resuming from last.pt" in project.xrun("logs", "last"), "it ended before its stop")
    hashes = {run["ranks"][0]["param_hash"] for run in (unbroken, project.show())}
    expect(len(hashes) == 1, f"the weights differ: {hashes}")
    return "the weights are those of a run that never stopped"


def nccl(project: Project) -> str:
    project.xrun("doctor", "--backend", "nccl")
    run = project.train(CUDA, f"trainer.gpus={GPUS}", "trainer.backend=nccl")
    expect({rank["backend"] for rank in run["ranks"]} == {"nccl"}, run["ranks"])
    expect(run["metrics"]["test/accuracy"] > 0.93, run["metrics"])
    return f"{GPUS} rank(s) reach an accuracy of {run['metrics']['test/accuracy']:.3f}"


def packing(project: Project) -> str:
    project.xrun(
        "train", "-m", "seed=1,2", "launcher.gpus_per_proc=0.5", "launcher.cpus_per_proc=0"
    )
    first, second = project.show(0), project.show(1)
    expect(second["started"] < first["ended"], "two halves of a GPU did not run at once")
    ranks = project.train(f"trainer.gpus={2 * GPUS}", "trainer.epochs=2")["ranks"]
    expect([rank["device"] for rank in ranks[:2]] == ["cuda:0"] * 2, ranks)
    return "two jobs share a GPU, and so do two ranks"


def warm(project: Project) -> str:
    script = """
import json, os, time, torch
torch.manual_seed(1)
total = torch.randn(1000, device="cuda").sum().item()
print(json.dumps({"total": total}), file=open(os.environ["XRUN_METRICS"], "a"), flush=True)
time.sleep(3)
"""
    (project.folder / "job.py").write_text(script)
    project.xrun("run", "launcher.warm=false", "--", sys.executable, "job.py")
    cold = project.show()["metrics"]["total"]
    project.xrun("run", "-m", "+n=1,2", "--", sys.executable, "job.py")
    for run in (project.show(0), project.show(1)):
        expect(run["ranks"][0]["python_start"] == "warm", run["ranks"])
        expect(run["metrics"]["total"] == cold, run["metrics"])
        expect("system/gpu_memory_gib" in run["system"], "NVML gave no sample")
    return "warm jobs compute what a cold one does, and NVML sees them"


def write_noise(folder: Path, count: int, side: int) -> None:
    """Writes images and labels in the format of MNIST."""
    for split in ("train", "t10k"):
        images = struct.pack(">4I", 0x803, count, side, side) + random.randbytes(
            count * side * side
        )
        labels = struct.pack(">2I", 0x801, count) + bytes(i % 10 for i in range(count))
        (folder / f"{split}-images-idx3-ubyte").write_bytes(images)
        (folder / f"{split}-labels-idx1-ubyte").write_bytes(labels)


def speed(project: Project, side: int = 96, share: int = 128, steps: int = 120) -> str:
    def measured() -> float:
        speeds = project.curve("train/samples_per_second")[1:]
        return float(statistics.median(row["value"] for row in speeds))

    batch, window = share * GPUS, steps // 6
    write_noise(project.folder, batch * window * 2, side)
    data = ["data=mnist", "data.root=.", "data.val_fraction=0", f"batch_size={batch}", "lr=0.001"]
    length = [f"trainer.max_steps={steps}", f"trainer.log_every={window}"]
    project.train(CUDA, f"trainer.gpus={GPUS}", "model=resnet50", *data, *length)
    own = measured()
    peer = [sys.executable, "-m", "tools.gpu_check.ddp", *map(str, (side, share, steps, window))]
    project.xrun("run", f"launcher.procs_per_node={GPUS}", "--", *peer)
    verdict = f"ResNet-50 at {own:,.0f} samples a second, and DDP at {measured():,.0f}"
    expect(own >= 0.95 * measured(), verdict)
    return verdict

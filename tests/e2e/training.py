"""Runs the trainer on CPUs, and makes small data sets for it."""

import gzip
import re
import struct
from pathlib import Path

import numpy as np
import torch
from harness import REPOSITORY, json_lines, require_release_build, wait_until
from PIL import Image

# Has everything that a resume could get wrong: dropout, batch norm, augmentation, Adam and a
# schedule. It never ends by itself, so that a test cannot be too late to disturb it.
ENDLESS_RUN = (
    *("model=cnn", "model.channels=[4]", "model.hidden=16", "data.augment.shift=1"),
    *("optimizer=adamw", "lr=0.01", "schedule=step", "schedule.warmup_steps=30"),
    *("schedule.every_epochs=1", "schedule.gamma=0.99", "batch_size=25"),
    *("trainer.epochs=1000000", "trainer.log_every=5"),
)


def read_metrics(job_dir):
    file = job_dir / "metrics.jsonl"
    return json_lines(file.read_text().rpartition("\n")[0]) if file.exists() else []


def logged_step(job_dir):
    lines = read_metrics(job_dir) if job_dir else []
    return lines[-1]["step"] if lines else 0


def read_checkpoint(job_dir):
    return torch.load(job_dir / "checkpoints/last.pt", weights_only=True)


class Job:
    """A job that has ended."""

    def __init__(self, xrun, job_dir):
        self.dir = job_dir
        self.record = xrun.show(f"{job_dir.parent.name}/0")
        self.ranks = self.record["ranks"]
        self.metrics = read_metrics(job_dir)
        self.log = "".join(file.read_text() for file in sorted(job_dir.glob("logs/rank*.log")))

    @property
    def hashes(self):
        return {rank["param_hash"] for rank in self.ranks}

    def values(self, name):
        return [line[name] for line in self.metrics if name in line]

    def last(self, name):
        return self.values(name)[-1]

    @property
    def step(self):
        return self.checkpoint()["progress"]["step"]

    def checkpoint(self):
        return read_checkpoint(self.dir)


class Training:
    """`xrun train` in the background, or `xrun run` of another `program` on the same config."""

    def __init__(self, xrun, *overrides, program=()):
        require_release_build()
        self.xrun = xrun
        self.earlier = set(xrun.job_dirs())
        tree = ("-cp", REPOSITORY / "conf", "-cn", "train", "launcher.gpus_per_proc=0")
        command = ("run", *tree, *overrides, "--", *program) if program else ("train", *overrides)
        self.process = xrun.start(
            command[0], "trainer.accelerator=cpu", *command[1:], env={"OMP_NUM_THREADS": "1"}
        )

    def job_dir(self):
        return next(iter(set(self.xrun.job_dirs()) - self.earlier), None)

    def wait_for_step(self, step):
        """Returns the step that was last logged."""

        def reached():
            assert self.process.poll() is None, self.process.output()
            return logged_step(self.job_dir()) >= step

        wait_until(reached, f"step {step}")
        return logged_step(self.job_dir())

    def wait_for_log(self, text, count=1):
        log = self.job_dir() / "logs/rank0.log"
        wait_until(lambda: log.read_text().count(text) >= count, f"{text!r} in the log")

    def rank_process(self, rank):
        (process,) = [
            process
            for process in self.xrun.processes()
            if process.name() == "xrun-train" and process.environ()["RANK"] == str(rank)
        ]
        return process

    def finish(self, succeeds=True):
        self.process.ends_with(0 if succeeds else 1)
        return Job(self.xrun, self.job_dir())


def train(xrun, *overrides, program=(), succeeds=True):
    return Training(xrun, *overrides, program=program).finish(succeeds)


def assert_exact_resume_on_a_cluster(xrun, launcher, job_dirs, disturb):
    """Starts a job on 2 nodes, calls `disturb`, and compares it with a local, undisturbed one."""
    shape = ("trainer.nodes=2", "trainer.accelerator=cpu", "launcher.env.OMP_NUM_THREADS=1")
    xrun("train", *ENDLESS_RUN, *shape, *launcher, "--detach")
    (job_dir,) = wait_until(job_dirs, "the job's directory")
    wait_until(lambda: logged_step(job_dir), "the first steps")
    disturb()

    log = job_dir / "logs/rank0.log"
    resumed = r"resuming from last.pt after step (\d+)"
    step = int(wait_until(lambda: re.search(resumed, log.read_text()), "the job to resume")[1])
    assert f"stopped after step {step}," in log.read_text()
    wait_until(lambda: logged_step(job_dir) > step + 60, "another epoch to end")
    checkpoint = read_checkpoint(job_dir)
    xrun("cancel", "last")

    end = checkpoint["progress"]["step"]
    assert end > step
    unbroken = train(xrun, *ENDLESS_RUN, "trainer.gpus=2", f"trainer.max_steps={end}").checkpoint()
    torch.testing.assert_close(checkpoint["state_dict"], unbroken["state_dict"], atol=0, rtol=0)


def write_idx(folder, pixels, labels, suffix=""):
    """The same samples as both the training and the test set."""
    folder.mkdir()
    for kind, array in [("images-idx3", pixels), ("labels-idx1", labels)]:
        data = (
            struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape) + array.tobytes()
        )
        for split in ("train", "t10k"):
            path = folder / f"{split}-{kind}-ubyte{suffix}"
            path.write_bytes(gzip.compress(data) if suffix else data)


def write_images(folder, count):
    """Noisy red and blue JPEGs. `{label}` in the folder is the class. Returns names and classes."""
    random, written = np.random.default_rng(count), []
    for number in range(count):
        label, color = [("red", (180, 0, 0)), ("blue", (0, 0, 180))][number % 2]
        path = Path(str(folder).format(label=label), f"{number:03}.JPEG")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((random.integers(70, size=(40, 48, 3)) + color).astype(np.uint8)).save(path)
        written.append((path.name, label))
    return written

"""Notes the checkpoints that a script saves outside its job's directory."""

from __future__ import annotations

import hashlib
import os
from typing import Any

from _xrun import follow_ups, job, metrics
from _xrun.hooks import Call, around

ENDINGS = (".bin", ".ckpt", ".pt", ".pth", ".tar")
MOST = 200  # beyond which only names with one of these words are noted, since others may be data
WORDS = ("best", "checkpoint", "ckpt", "epoch", "last", "model", "step")
noted: set[str] = set()
told: set[str] = set()


def is_named_so(path: str) -> bool:
    end = "/".join(path.lower().split("/")[-2:])
    return any(word in end for word in WORDS)


def note(path: str) -> None:
    """`path` has no link in it."""
    if (
        path.startswith(os.path.realpath(job.directory) + "/")
        or not os.path.exists(path)
        or (path not in noted and len(noted) >= MOST and not is_named_so(path))
    ):
        return
    if path not in noted:
        noted.add(path)
        job.append(job.directory + "/.checkpoints", path + "\0")
    status = os.stat(path)
    job.append(job.directory + "/.saves", f"{status.st_size}-{status.st_mtime_ns} {path}\0")
    if job.has("shared"):
        look_for_other_writer(path)


def look_for_other_writer(path: str) -> None:
    """The root of runs has a small file for each such checkpoint, which names its last writer."""
    root = os.path.dirname(os.path.dirname(job.directory))
    own = os.path.relpath(job.directory, root)
    folder = f"{root}/.checkpoints-{os.geteuid()}"
    os.makedirs(folder, exist_ok=True)
    entry = f"{folder}/{hashlib.sha256(os.fsencode(path)).hexdigest()[:32]}"
    writers = job.records_in(entry)
    if writers[-1:] != [own]:
        job.append(entry, own + "\0")
        writers = job.records_in(entry)
    other = next((each for each in reversed(writers) if each != own), None)
    if other is None or other in told or not os.path.isdir(f"{root}/{other}"):
        return
    told.add(other)
    job.say(f"{other} has written {path} too. Save checkpoints under $XRUN_OUTPUT_DIR.")
    metrics.add_notice(f"it shares the checkpoint file {path} with {other}")
    metrics.add_notice(
        f"it shares the checkpoint file {path} with {own}", f"{root}/{other}/metrics.jsonl"
    )
    os.utime(os.path.dirname(f"{root}/{other}"))  # so that readers look at that sweep again


def hook_torch(module: Any) -> None:
    def take(call: Call) -> None:
        file = call["f"]
        name = os.fspath(file) if isinstance(file, os.PathLike) else getattr(file, "name", file)
        if isinstance(name, str) and name.endswith(ENDINGS):
            note(os.path.realpath(name))

    around(module, "save", follow_ups.refuse_saving_over, take)

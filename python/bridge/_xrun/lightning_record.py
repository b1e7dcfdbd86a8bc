"""Keeps track of a Lightning fit's checkpoints, so that a later attempt goes on from them."""

from __future__ import annotations

import hashlib
import json
import os
from typing import Any

from _xrun import checkpoints, job, lightning_series, metrics
from _xrun.hooks import Call


def stamp_of(path: str) -> list[int] | None:
    status = os.stat(path) if os.path.exists(path) else None
    return status and [status.st_size, status.st_mtime_ns]


class Record:
    """What one call of a Trainer leaves for the same call in a later attempt.

    It is kept on the Trainer, so that the processes which Lightning spawns have it too.
    """

    def __init__(self, number: int, model: Any, stage: metrics.Stage) -> None:
        self.file = f"{job.directory}/.trainer{number}"
        self.stopped = f"{job.directory}/checkpoints/stopped-{number}.ckpt"
        shapes = [name for name, _ in model.named_parameters()] + [type(model).__qualname__]
        self.model = hashlib.sha256(repr(shapes).encode()).hexdigest()[:16]
        self.stage = stage
        self.checkpoints: dict[str, list[int] | None] = {}  # oldest first
        self.logged: set[str] = set()
        self.sigterm_checks = 0
        self.saved_step = -1
        self.is_finished = False  # its newest checkpoint is of its last step

    def stored(self) -> dict[str, Any]:
        lines = job.records_in(self.file)
        stored: dict[str, Any] = json.loads(lines[-1].rpartition("\n")[2]) if lines else {}
        return stored if stored.get("model") == self.model else {}

    def take_over(self, stored: dict[str, Any]) -> None:
        self.stage.highest, self.stage.offset = (stored["stage"][k] for k in ("highest", "offset"))
        if not lightning_series.is_set_apart(self.stage.writer):
            self.stage.writer = stored["stage"]["writer"]
        self.checkpoints = stored["checkpoints"]

    def save(self) -> None:
        self.checkpoints = {
            path: stamp for path, stamp in self.checkpoints.items() if stamp_of(path)
        }
        facts = {
            "model": self.model,
            "stage": vars(self.stage),
            "checkpoints": self.checkpoints,
            "finished": self.is_finished,
        }
        # The last one counts. The newline parts it from one that a crash has torn.
        job.append(self.file, f"\n{json.dumps(facts)}\0")


def record_of(trainer: Any) -> Record | None:
    return getattr(trainer, "_xrun_record", None)


def resume(call: Call, record: Record) -> None:
    """Another Trainer or another job may have written a checkpoint's file since."""
    stored = record.stored()
    intact = [
        path for path, stamp in stored.get("checkpoints", {}).items() if stamp_of(path) == stamp
    ]
    if call["ckpt_path"] in (None, "last") and intact and job.has("shared"):
        call["ckpt_path"] = intact[-1]
        if "weights_only" in call.names:
            call["weights_only"] = False  # the job has written it itself
        record.is_finished = stored["finished"] and intact[-1] == list(stored["checkpoints"])[-1]
        job.say(f"the Trainer goes on from {intact[-1]}")
    for callback in call["self"].callbacks:
        if any(kind.__name__ == "SaveConfigCallback" for kind in type(callback).__mro__):
            callback.overwrite |= bool(stored)  # LightningCLI would refuse the job's own file
    if stored and call["ckpt_path"] is not None:
        record.take_over(stored)


def sign_log_folders(trainer: Any) -> None:
    """Notes in each `version_N` outside the job's directory that it is a part of this run."""
    own = os.path.realpath(job.directory)
    for logger in trainer.loggers if trainer.is_global_zero and job.has("shared") else []:
        if type(logger).__name__ not in ("CSVLogger", "TensorBoardLogger"):
            continue
        folder = os.path.realpath(logger.log_dir)
        is_outside = os.path.isdir(folder) and not f"{folder}/".startswith(f"{own}/")
        if is_outside and own not in job.records_in(f"{folder}/.xrun"):
            job.append(f"{folder}/.xrun", f"{own}\0")


def note_checkpoint(trainer: Any, file: object, can_resume: bool) -> None:
    record = record_of(trainer)
    if not trainer.is_global_zero or not isinstance(file, (str, os.PathLike)):
        return
    path = os.path.realpath(file)
    checkpoints.note(path)
    for lineage in reversed(lightning_series.calls):
        if lineage.is_fit and lineage.model() is trainer.lightning_module:
            lineage.checkpoints.add(path)
            if record is None or record.saved_step != trainer.global_step:
                lineage.note_weights(on_cpu=False)
            break
    if record and can_resume and trainer.state.fn == "fit":
        record.saved_step = trainer.global_step
        record.checkpoints.pop(path, None)
        record.checkpoints[path] = stamp_of(path)
        record.save()

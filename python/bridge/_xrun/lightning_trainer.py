"""Takes a Lightning Trainer's metrics, saves it when it is stopped, and resumes it."""

from __future__ import annotations

import hashlib
import json
import os
import sys
import traceback
from typing import Any

from _xrun import checkpoints, job, lightning_series, lightning_shape, metrics
from _xrun.hooks import Call, around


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
        vars(self.stage).update(stored["stage"])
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
    if stored and call["ckpt_path"] is not None:
        record.take_over(stored)


def begin(call: Call, is_fit: bool) -> None:
    trainer = call["self"]
    if is_fit:
        lightning_shape.refuse_training_alone(trainer.num_devices * trainer.num_nodes)
    model = call["model"] if call["model"] is not None else trainer.lightning_module
    if not hasattr(model, "named_parameters"):
        return
    call.memo = lightning_series.begin(model, is_fit, call["ckpt_path"]), record_of(trainer)
    number = sum(each.is_fit for each in lightning_series.calls) - 1 if is_fit else -1
    trainer._xrun_record = Record(number, model, call.memo[0].stage)
    if is_fit and job.attempt > 0:
        resume(call, trainer._xrun_record)


def end(call: Call) -> None:
    if call.memo is None:
        return
    lineage, outer = call.memo
    trainer = call["self"]
    record = trainer._xrun_record
    if lightning_shape.starts_own_ranks(trainer.strategy) and record.stored():
        record.take_over(record.stored())
    if lineage.is_fit:
        lineage.note_weights(on_cpu=True)
        lineage.checkpoints.update(record.checkpoints)
    trainer._xrun_record = outer


def begin_in_rank(call: Call) -> None:
    """A fit that stopped early in an earlier attempt only loads its weights."""
    record = record_of(call["self"])
    if record and record.is_finished:
        call["self"].should_stop = True


def end_in_rank(call: Call) -> None:
    """A run that is shorter than log_every_n_steps has given the loggers no value of a step."""
    trainer = call["self"]
    record = record_of(trainer)
    if record is None or not trainer.is_global_zero:
        return
    if not call.error:
        record.is_finished |= record.saved_step == trainer.global_step
        values = trainer._logger_connector._logged_metrics
        log(
            trainer, {key: value for key, value in values.items() if key not in record.logged}, None
        )
    metrics.flush()
    record.save()


def log(trainer: Any, values: dict[str, Any], step: int | None) -> None:
    record = record_of(trainer)
    is_tuning = any(type(each).__name__ == "DummyLogger" for each in trainer.loggers)
    if record is None or not values or is_tuning or not trainer.is_global_zero:
        return
    record.logged.update(values)
    own_step = values.get("step")
    if step is None and own_step is not None and (trainer.loggers or own_step.device.type == "cpu"):
        step = int(own_step)
    elif step is None:
        values = {"epoch": trainer.current_epoch, **values}
        step = trainer.fit_loop.epoch_loop._batches_that_stepped
    record.stage.log(step, values)


def take_metrics(call: Call) -> None:
    metrics.muting.end(call)
    log(call["self"].trainer, call["metrics"], call["step"])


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


def take_checkpoint(call: Call) -> None:
    if not call.error:
        note_checkpoint(call["self"], call["filepath"], not call["weights_only"])


def save_when_stopped(call: Call) -> None:
    trainer, error = call["trainer"], call["exception"]
    record = record_of(trainer)
    if type(error).__name__ != "SIGTERMException":
        return
    job.note("t")
    if record is None or trainer.state.fn != "fit":
        return
    frames = traceback.extract_tb(error.__traceback__)
    if trainer.world_size == 1 or frames[-1].name == "_broadcast_sigterm_tensor":
        trainer.save_checkpoint(record.stopped, weights_only=False)
    elif trainer.is_global_zero and type(trainer.strategy).__name__ == "DDPStrategy":
        # The other ranks may be at another step, so nothing here may wait for them.
        state = trainer._checkpoint_connector.dump_checkpoint(False)
        trainer.strategy.checkpoint_io.save_checkpoint(state, record.stopped)
        note_checkpoint(trainer, record.stopped, True)


def stop_all_ranks_together(trainer_class: Any) -> None:
    """Rank 0 tells all ranks of a SIGTERM before each step, unless one has left at its own."""
    has_received = trainer_class.received_sigterm.fget

    def received_sigterm(trainer: Any) -> bool:
        record = record_of(trainer)
        if not has_received(trainer):
            return False
        if (
            record is None
            or trainer.world_size == 1
            or sys._getframe(1).f_code.co_name != "on_advance_end"
        ):
            return True
        record.sigterm_checks += 1
        return record.sigterm_checks > 20  # then this rank alone has got the signal

    trainer_class.received_sigterm = property(received_sigterm)


def hook(module: Any) -> None:
    trainer = module.Trainer
    around(trainer, "__init__", lightning_shape.agree_on_shape)
    around(trainer, "fit", lambda call: begin(call, is_fit=True), end)
    for name in ("validate", "test"):
        around(trainer, name, lambda call: begin(call, is_fit=False), end)
    around(trainer, "_run", begin_in_rank, end_in_rank)
    around(trainer, "save_checkpoint", after=take_checkpoint)
    # Most steps have no values.
    around(
        module._LoggerConnector,
        "log_metrics",
        metrics.muting.begin,
        take_metrics,
        when=lambda arguments: len(arguments) < 2 or arguments[1],
    )
    if hasattr(module.call, "_interrupt"):
        around(module.call, "_interrupt", save_when_stopped)
    if hasattr(module._TrainingEpochLoop, "_broadcast_sigterm_tensor"):
        stop_all_ranks_together(trainer)

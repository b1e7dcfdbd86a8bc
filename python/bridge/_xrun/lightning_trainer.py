"""Hooks a Lightning Trainer, and takes its metrics."""

from __future__ import annotations

import sys
from typing import Any

from _xrun import job, lightning_series, lightning_shape, lightning_stopping, metrics
from _xrun.hooks import Call, around
from _xrun.lightning_record import Record, note_checkpoint, record_of, resume, sign_log_folders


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
        values = {key: value for key, value in values.items() if key != "step"}
    elif step is None:
        values = {"epoch": trainer.current_epoch, **values}
        step = trainer.fit_loop.epoch_loop._batches_that_stepped
    record.stage.log(step, values)


def take_metrics(call: Call) -> None:
    metrics.muting.end(call)
    log(call["self"].trainer, call["metrics"], call["step"])


def take_checkpoint(call: Call) -> None:
    if not call.error:
        note_checkpoint(call["self"], call["filepath"], not call["weights_only"])


def hook(module: Any) -> None:
    trainer = module.Trainer
    around(trainer, "__init__", lightning_shape.agree_on_shape)
    around(trainer, "fit", lambda call: begin(call, is_fit=True), end)
    for name in ("validate", "test"):
        around(trainer, name, lambda call: begin(call, is_fit=False), end)
    around(trainer, "_run", begin_in_rank, end_in_rank)
    around(trainer, "_run_stage", lambda call: sign_log_folders(call["self"]))
    around(trainer, "save_checkpoint", after=take_checkpoint)
    # Most steps have no values.
    around(
        module._LoggerConnector,
        "log_metrics",
        metrics.muting.begin,
        take_metrics,
        when=lambda arguments: len(arguments) < 2 or arguments[1],
    )
    lightning_stopping.hook(module)
    lightning_series.hook(sys.modules[module.__name__.replace("trainer.trainer", "core.module")])

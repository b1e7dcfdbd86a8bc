"""Takes metrics from Weights & Biases, MLflow and Hugging Face's Trainer."""

from __future__ import annotations

import os
import sys
import weakref
from typing import Any

from _xrun import follow_ups, job, metrics
from _xrun.hooks import Call, around
from _xrun.wandb_summary import Summary


class Runs:
    """Numbers a tracker's runs in the order of their start, which a later attempt repeats."""

    def __init__(self, tracker: str, kind: str = "run") -> None:
        self.tracker = tracker
        self.kind = kind
        self.ids: list[str] = []

    def writer_of(self, run_id: str) -> str:
        if run_id not in self.ids:
            self.ids.append(run_id)
        return f"{self.kind}{self.ids.index(run_id)}/{self.tracker}"


wandb_runs = Runs("wandb")


def names_its_own_run(call: Call) -> bool:
    settings = call["settings"] or {}
    for name in ("id", "run_id", "fork_from", "resume_from", "sweep_id"):
        in_settings = (
            settings.get(name) if isinstance(settings, dict) else getattr(settings, name, None)
        )
        if call[name] or in_settings or os.environ.get(f"WANDB_{name.upper()}"):
            return True
    return call["resume"] in ("must", "never", "auto", True)


def hook_wandb_init(module: Any) -> None:
    def give_id(call: Call) -> None:
        # Sibling processes would choose the same ids.
        is_child = (
            "multiprocessing" in sys.modules and sys.modules["multiprocessing"].parent_process()
        )
        if names_its_own_run(call) or (is_child and "LOCAL_RANK" not in os.environ):
            return
        number = job.records_in(job.notes_file).count(f"w{job.own_rank()}")
        parts = [os.environ["XRUN_RUN_ID"]]
        parts += [f"rank{job.own_rank()}"] if job.own_rank() > 0 else []
        parts += [str(number)] if number > 0 else []
        parts += [f"process{os.getpid()}"] if is_child and job.own_rank() == job.rank else []
        call.memo = call["id"] = "-".join(parts)
        if job.attempt > 0:
            call["resume"] = "allow"

    def count(call: Call) -> None:
        if call.result is not None and call.result.id == call.memo:
            job.note("w", str(job.own_rank()))
        if call.result is not None:
            wandb_runs.writer_of(call.result.id)

    around(module, "init", give_id, count)


def hook_wandb_run(module: Any) -> None:
    highest: dict[str, int] = {}
    summaries: dict[str, Summary] = {}

    def summary_of(run_id: str) -> Summary:
        if run_id not in summaries:
            summaries[run_id] = Summary(wandb_runs.writer_of(run_id))
        return summaries[run_id]

    def take_row(call: Call) -> None:
        run_id, step = call["self"].id, call["step"]
        if call.error:
            return
        if step is not None:
            if step < highest.get(run_id, step):
                return  # as W&B does
            highest[run_id] = step
        summary = summary_of(run_id)
        summarise = summary.take if metrics.muting.depth else summary.with_row
        metrics.log(summary.writer, step, call["data"], summarise)

    def take_definition(call: Call) -> None:
        summary_of(call["self"].id).define(call["metric_record"])

    def take_summary(call: Call) -> None:
        if not metrics.muting.depth:
            values = {".".join(item.key): item.value for item in call["summary_record"].update}
            metrics.log(wandb_runs.writer_of(call["self"].id), None, values)

    around(module.Run, "_log", after=take_row)
    around(module.Run, "_summary_update_callback", after=take_summary)
    around(module.Run, "_metric_callback", after=take_definition)


def hook_mlflow(module: Any) -> None:
    runs = Runs("mlflow")

    nested = Runs("mlflow", "nested")

    def writer_of(run_id: str) -> str:
        """A run's children are repeats of each other, and not of it."""
        stack = getattr(sys.modules.get("mlflow.tracking.fluent"), "_active_run_stack", [])
        active = stack if isinstance(stack, list) else stack.get()
        is_nested = run_id in nested.ids or any(run.info.run_id == run_id for run in active[1:])
        return (nested if is_nested else runs).writer_of(run_id)

    def take_one(call: Call) -> None:
        if not call.error and not metrics.muting.depth:
            metrics.log(writer_of(call["run_id"]), call["step"] or 0, {call["key"]: call["value"]})

    def take_batch(call: Call) -> None:
        for each in [] if call.error or metrics.muting.depth else call["metrics"] or []:
            metrics.log(writer_of(call["run_id"]), each.step or 0, {each.key: each.value})

    around(module.MlflowClient, "log_metric", after=take_one)
    around(module.MlflowClient, "log_batch", after=take_batch)


def hook_transformers(module: Any) -> None:
    stages: weakref.WeakKeyDictionary[Any, metrics.Stage] = weakref.WeakKeyDictionary()  # by model
    writers: list[str] = []

    def stage_of(trainer: Any) -> metrics.Stage:
        if trainer.model not in stages:
            writers.append(f"trainer{len(writers)}/transformers")
            stages[trainer.model] = metrics.Stage(writers[-1])
        return stages[trainer.model]

    def begin_training(call: Call) -> None:
        follow_ups.leave_hugging_face_folder(call)
        if call["self"].model in stages:
            stages[call["self"].model].offset = None

    def take(call: Call) -> None:
        metrics.muting.end(call)
        trainer = call["self"]
        stage = stage_of(trainer)
        if trainer.state.global_step + (stage.offset or 0) < stage.highest:
            stage.offset = None  # a new Trainer evaluates the model
        if trainer.is_world_process_zero():
            stage.log(trainer.state.global_step, call["logs"])

    around(module.Trainer, "train", begin_training)
    around(module.Trainer, "log", metrics.muting.begin, take)

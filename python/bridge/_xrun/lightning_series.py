"""Tells whether a Trainer's call goes on with an earlier one's weights, or is a repeat."""

from __future__ import annotations

import os
import weakref
from typing import Any

from _xrun import job, metrics
from _xrun.hooks import Call, around

Signature = tuple[float, ...]


def signatures_of(parameters: list[Any]) -> set[Signature]:
    """A parameter's first few numbers tell it from any other."""
    return {tuple(each.detach().reshape(-1)[:8].float().tolist()) for each in parameters}


def parameters_of(model: Any, on_cpu: bool) -> list[Any]:
    return [
        each
        for each in model.parameters()
        if type(each).__name__ == "Parameter" and each.device.type != "meta"
        and (each.device.type == "cpu" or not on_cpu)
    ]  # fmt: skip


class Lineage:
    """One call of fit(), validate() or test(), and the weights that it has made."""

    def __init__(self, model: Any, is_fit: bool) -> None:
        self.model = weakref.ref(model)
        self.is_fit = is_fit
        self.at_start = signatures_of(parameters_of(model, on_cpu=True))
        self.trained: set[Signature] = set()
        self.checkpoints: set[str] = set()
        self.stage = metrics.Stage("")

    def note_weights(self, on_cpu: bool) -> None:
        """Saving a checkpoint waits for the GPU anyway. At other times only the CPU is asked."""
        trainable = [each for each in parameters_of(self.model(), on_cpu) if each.requires_grad]
        self.trained |= signatures_of(trainable[:: 1 + len(trainable) // 8]) - self.at_start


calls: list[Lineage] = []
# A model that is loaded onto a GPU is known by its file, since its numbers are not asked for.
origins: weakref.WeakKeyDictionary[Any, object] = weakref.WeakKeyDictionary()


def new_writer(kind: str) -> str:
    known = {each.stage.writer for each in calls if each.stage.writer.startswith(kind)}
    return f"{kind}{len(known)}/lightning"


def is_set_apart(writer: str) -> bool:
    """job/metrics/names.cpp leaves such a writer out of the mean of the repeats that follow it."""
    return writer.startswith("stage")


def set_apart(common: list[Lineage]) -> None:
    """Takes the calls that several repeats start from out of the first repeat's series."""
    old, new = common[0].stage.writer, new_writer("stage")
    for each in common:
        each.stage.writer = new
    if job.own_rank() == 0:
        metrics.move(old, new, up_to_step=common[-1].stage.highest)
        places = "".join(f"{calls.index(each)} {new}\0" for each in common)
        job.append(job.directory + "/.stages", places)


def stage_after(earlier: Lineage, is_fit: bool) -> metrics.Stage:
    chain = [each for each in calls if each.stage.writer == earlier.stage.writer]
    if is_fit and not is_set_apart(earlier.stage.writer):
        # Several fits that start from the same weights are repeats.
        fits = [each for each in chain[chain.index(earlier) + 1 :] if each.is_fit]
        if fits:
            chain = chain[: chain.index(fits[0])]
            set_apart(chain)
    is_repeat = is_fit and is_set_apart(earlier.stage.writer)
    writer = new_writer("trainer") if is_repeat else earlier.stage.writer
    return metrics.Stage(writer, chain[-1].stage.highest)


def begin(model: Any, is_fit: bool, checkpoint: object) -> Lineage:
    new = Lineage(model, is_fit)
    origin = origins.pop(model, None)
    file = checkpoint or origin
    path = os.path.realpath(file) if isinstance(file, (str, os.PathLike)) else None
    new.stage.writer = new_writer("trainer")
    for earlier in reversed(calls):
        is_same_model = earlier.model() is model and (not earlier.is_fit or not is_fit)
        if (
            path in earlier.checkpoints
            or earlier.trained & new.at_start
            or (is_same_model and earlier.at_start == new.at_start)
        ):
            new.stage = stage_after(earlier, is_fit)
            break
    # An earlier attempt may have found out already that repeats follow this call.
    stages = dict(line.split() for line in job.records_in(job.directory + "/.stages"))
    new.stage.writer = stages.get(str(len(calls)), new.stage.writer)
    calls.append(new)
    return new


def hook(module: Any) -> None:
    def note_origin(call: Call) -> None:
        if call.result is not None:
            origins[call.result] = call["checkpoint_path"]

    around(module, "_load_from_checkpoint", after=note_origin)

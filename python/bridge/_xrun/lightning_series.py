"""Tells whether a Trainer's call goes on with an earlier one's weights, or is a repeat."""

from __future__ import annotations

import os
import weakref
from typing import Any

from _xrun import metrics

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


def begin(model: Any, is_fit: bool, checkpoint: object) -> Lineage:
    new = Lineage(model, is_fit)
    path = os.path.realpath(checkpoint) if isinstance(checkpoint, (str, os.PathLike)) else None
    writers = {each.stage.writer for each in calls}
    new.stage.writer = f"trainer{len(writers)}/lightning"
    for place, earlier in reversed(list(enumerate(calls))):
        is_same_model = earlier.model() is model and (not earlier.is_fit or not is_fit)
        if (
            path in earlier.checkpoints
            or earlier.trained & new.at_start
            or (is_same_model and earlier.at_start == new.at_start)
        ):
            later = [each for each in calls[place:] if each.stage.writer == earlier.stage.writer]
            # Several fits that start from the same weights are repeats.
            if not is_fit or not any(each.is_fit for each in later[1:]):
                new.stage = metrics.Stage(earlier.stage.writer, later[-1].stage.highest)
            break
    calls.append(new)
    return new

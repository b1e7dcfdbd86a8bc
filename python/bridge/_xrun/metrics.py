"""Writes the values that a script gives to other tools into the job's metrics."""

from __future__ import annotations

import atexit
import json
import numbers
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from _xrun import job

# A line has fields of these names, so such a metric gets an underscore after its own.
RESERVED = frozenset(("step", "Step", "STEP", "xrun_writer", "xrun_time"))
if TYPE_CHECKING:
    # Gets a line's step and numbers, and returns the numbers to write.
    Summariser = Callable[[int | None, dict[str, float]], dict[str, float]]


class Muting(threading.local):
    """While a Trainer passes its values on to trackers, they have been taken already."""

    depth = 0

    def begin(self, _: object) -> None:
        self.depth += 1

    def end(self, _: object) -> None:
        self.depth -= 1


muting = Muting()


def leaves(value: object, key: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(value, Mapping):
        for name, member in value.items():
            yield from leaves(member, f"{key}.{name}" if key else str(name))
    else:
        yield key, value


def is_scalar(value: Any) -> bool:
    shape = getattr(value, "shape", None)
    if shape is None:
        return isinstance(value, numbers.Real)
    return hasattr(value, "item") and all(size == 1 for size in shape)


class Line:
    """Some values of one step. Those on a GPU are fetched without waiting for it."""

    def __init__(
        self,
        writer: str,
        step: int | None,
        values: Mapping[str, object],
        summarise: Summariser | None,
    ) -> None:
        self.summarise = summarise
        self.head: dict[str, Any] = {"xrun_writer": writer, "xrun_time": round(time.time(), 3)}
        if step is not None:
            self.head["step"] = int(step)
        self.events: list[Any] = []
        self.is_on_other_device = False
        self.values = {
            key + "_" if key in RESERVED else key: self.fetch(value)
            for key, value in leaves(values)
            if is_scalar(value)
        }

    def fetch(self, value: Any) -> Any:
        device = getattr(getattr(value, "device", None), "type", "cpu")
        if device == "cpu":
            return value.item() if hasattr(value, "item") else value
        if device != "cuda":
            self.is_on_other_device = True
            return value.detach().clone()
        copy = value.detach().to("cpu", non_blocking=True)
        self.events.append(sys.modules["torch"].cuda.current_stream(value.device).record_event())
        return copy

    def is_ready(self) -> bool:
        return not self.is_on_other_device and all(event.query() for event in self.events)

    def text(self) -> str:
        for event in self.events:
            event.synchronize()
        plain = {k: v.item() if hasattr(v, "item") else v for k, v in self.values.items()}
        real = {k: float(v) for k, v in plain.items() if isinstance(v, numbers.Real)}
        if self.summarise:
            real = self.summarise(self.head.get("step"), real)
        return json.dumps({**self.head, **real}) + "\n" if real else ""


waiting: deque[Line] = deque()
lock = threading.RLock()


def log(
    writer: str, step: int | None, values: Mapping[str, object], summarise: Summariser | None = None
) -> None:
    """`writer` is the name of a series' source, and then its format."""
    if job.own_rank() != 0:
        return
    with lock:
        waiting.append(Line(writer, step, values, summarise))
        most_waiting = 1000
        flush(only_ready=len(waiting) < most_waiting)


def flush(only_ready: bool = False) -> None:
    with lock:
        text = ""
        while waiting and (not only_ready or waiting[0].is_ready()):
            text += waiting.popleft().text()
        if text:
            job.append(job.metrics_file, text)


def curves_of(writer: str) -> dict[str, list[tuple[int | None, float]]]:
    """Reads a writer's points back, less those that a later attempt has replaced."""
    curves: dict[str, list[tuple[int | None, float]]] = {}
    start = json.dumps({"xrun_writer": writer})[:-1].encode()
    if not os.path.isfile(job.metrics_file):
        return curves
    with job.real_open(job.metrics_file, "rb") as file:
        for text in file:
            try:
                line = json.loads(text) if text.startswith(start) else {}
            except ValueError:
                continue  # a crash has torn it
            if line.pop("xrun_forget", None) is not None:
                curves.clear()
            step = line.get("step")
            for key in line.keys() - RESERVED:
                curve = curves.setdefault(key, [])
                while step is not None and curve and (curve[-1][0] or 0) >= step:
                    curve.pop()
                curve.append((step, line[key]))
    return curves


def move(old: str, new: str, up_to_step: int) -> None:
    """Gives one writer's first points to another. The file only grows, so all are written again."""
    with lock:
        flush()
        steps: dict[int, dict[str, float]] = {}
        for key, curve in curves_of(old).items():
            for step, value in curve:
                steps.setdefault(step or 0, {})[key] = value
        lines: list[dict[str, object]] = [{"xrun_writer": old, "xrun_forget": ""}]
        for step in sorted(steps):
            writer = new if step <= up_to_step else old
            lines.append({"xrun_writer": writer, "step": step, **steps[step]})
        job.append(job.metrics_file, "".join(json.dumps(line) + "\n" for line in lines))


def add_notice(text: str, metrics_file: str | None = None) -> None:
    """Has `ls` and `show` tell something about a run."""
    job.append(metrics_file or job.metrics_file, json.dumps({"xrun_notice": text}) + "\n")


class Stage:
    """Puts the steps of one Trainer's call after those of the calls that it follows."""

    def __init__(self, writer: str, highest: int = -1, offset: int | None = None) -> None:
        self.writer = writer
        self.highest = highest
        self.offset = offset

    def log(self, step: int, values: Mapping[str, object]) -> None:
        if self.offset is None:
            self.offset = max(0, self.highest + 1 - step)
        self.highest = max(self.highest, step + self.offset)
        log(self.writer, step + self.offset, values)


atexit.register(flush)

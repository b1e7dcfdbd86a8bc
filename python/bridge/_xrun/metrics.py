"""Writes the values that a script gives to other tools into the job's metrics."""

from __future__ import annotations

import atexit
import json
import numbers
import sys
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

from _xrun import job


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

    def __init__(self, writer: str, step: int | None, values: Mapping[str, object]) -> None:
        self.head: dict[str, object] = {"xrun_writer": writer}
        if step is not None:
            self.head["step"] = int(step)
        self.events: list[Any] = []
        self.is_on_other_device = False
        self.values = {
            key: self.fetch(value)
            for key, value in leaves(values)
            if key not in ("step", "time") and is_scalar(value)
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
        return json.dumps({**self.head, **real}) + "\n" if real else ""


waiting: deque[Line] = deque()
lock = threading.RLock()


def log(writer: str, step: int | None, values: Mapping[str, object]) -> None:
    """`writer` is the name of a series' source, and then its format."""
    if job.own_rank() != 0:
        return
    with lock:
        waiting.append(Line(writer, step, values))
        most_waiting = 1000
        flush(only_ready=len(waiting) < most_waiting)


def flush(only_ready: bool = False) -> None:
    with lock:
        text = ""
        while waiting and (not only_ready or waiting[0].is_ready()):
            text += waiting.popleft().text()
        if text:
            job.append(job.metrics_file, text)


def add_notice(text: str, metrics_file: str = job.metrics_file) -> None:
    """Has `ls` and `show` tell something about a run."""
    job.append(metrics_file, json.dumps({"xrun_notice": text}) + "\n")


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

"""Works out the summaries that a script asks of W&B with `define_metric`, such as `acc.max`."""

from __future__ import annotations

import math
from typing import Any

from _xrun import job, metrics

KINDS = ("min", "max", "mean", "first", "last")


class Tally:
    """All values of one key so far."""

    def __init__(self, first: float) -> None:
        self.first = self.last = self.min = self.max = self.mean = first
        self.count = 1

    def add(self, value: float) -> None:
        self.last = value
        self.min = value if math.isnan(value) else min(self.min, value)
        self.max = value if math.isnan(value) else max(self.max, value)
        self.mean = (self.mean * self.count + value) / (self.count + 1)
        self.count += 1


class Summary:
    """The definitions and the values of one W&B run."""

    def __init__(self, writer: str) -> None:
        self.writer = writer
        self.definitions: dict[str, list[str]] = {}  # the kinds for a name, which may end with *
        self.tallies: dict[str, Tally] = {}
        self.earlier = metrics.curves_of(writer) if job.attempt > 0 else {}

    def define(self, record: Any) -> None:
        name = record.name or record.glob_name
        if record._control.overwrite or name not in self.definitions:
            self.definitions[name] = []
        if record.HasField("summary"):
            asked = [kind for kind in KINDS if getattr(record.summary, kind, False)]
            self.definitions[name] = [] if record.summary.none else asked
        if name in self.tallies:
            metrics.log(self.writer, None, self.summaries_of(name))

    def kinds_of(self, key: str) -> list[str]:
        globs = (name for name in self.definitions if name.endswith("*"))
        name = next((each for each in globs if key.startswith(each[:-1])), key)
        return self.definitions.get(key, self.definitions.get(name, []))

    def summaries_of(self, key: str) -> dict[str, float]:
        return {f"{key}.{kind}": getattr(self.tallies[key], kind) for kind in self.kinds_of(key)}

    def begin(self, key: str, step: int | None, value: float) -> None:
        """A later attempt continues the run, and so takes up the summaries from before its step."""
        tally = self.tallies[key] = Tally(value)
        has_earlier = False
        for kind in self.kinds_of(key):
            curve = self.earlier.pop(f"{key}.{kind}", [])
            before = [each for at, each in curve if step is None or (at or 0) < step]
            if before:
                setattr(tally, kind, before[-1])
                tally.count = max(tally.count, len(before))
                has_earlier = True
        if has_earlier:
            tally.add(value)

    def take(self, step: int | None, values: dict[str, float]) -> dict[str, float]:
        """Returns the summaries that a row's values change."""
        changed: dict[str, float] = {}
        for key, value in values.items():
            if key in self.tallies:
                self.tallies[key].add(value)
            else:
                self.begin(key, step, value)
            if self.definitions:
                changed.update(self.summaries_of(key))
        return changed

    def with_row(self, step: int | None, values: dict[str, float]) -> dict[str, float]:
        return {**values, **self.take(step, values)}

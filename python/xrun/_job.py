"""What a program asks of the job that it runs in."""

from __future__ import annotations

import ast
import json
import operator
import os
import sys
import time
from collections.abc import Iterator, Mapping
from typing import Any

from ._errors import UsageError
from ._program import ask


def is_rank_zero() -> bool:
    """A program that starts ranks of its own numbers them itself."""
    distributed = sys.modules.get("torch.distributed")
    if (os.environ.get("RANK") or os.environ.get("LOCAL_RANK") or "0") != "0":
        return False
    if os.environ.get("WORLD_SIZE", "1") != "1" or not distributed:
        return True
    return not (distributed.is_available() and distributed.is_initialized()) or (
        distributed.get_rank() == 0
    )


def numbers_in(values: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for name, value in values.items():
        key = f"{prefix}{name}"
        if key in ("step", "time"):
            raise UsageError(f"xrun.log: '{key}' is reserved. Give the metric another name.")
        if isinstance(value, Mapping):
            yield from numbers_in(value, f"{key}.")
        elif value is not None:
            shape = getattr(value, "shape", ())
            if not hasattr(value, "__float__") or any(size != 1 for size in shape):
                what = f"has the shape {tuple(shape)}" if shape else f"is a {type(value).__name__}"
                raise TypeError(f"xrun.log: '{key}' {what}, and a metric is one number.")
            yield key, float(value.item() if hasattr(value, "item") else value)


def log(
    values: Mapping[str, object] | None = None, /, step: int | None = None, **more: object
) -> None:
    """Adds a point to each of these metrics of the job. Outside a job it does nothing.

        xrun.log(step=10, loss=0.3)
        xrun.log({"val/acc": 0.9}, step=10)

    Every rank may call it, and only rank 0's values are kept.

    Args:
        values: Metrics whose names are no keywords. A value is a number, or a tensor or an array
            with one element. None is left out.
        step: Where the points stand. Without it each follows its metric's previous point.
    """
    file = os.environ.get("XRUN_METRICS")
    if not file:
        return
    if not is_rank_zero():
        if heartbeat := os.environ.get("XRUN_HEARTBEAT"):
            os.utime(heartbeat)
        return
    if not isinstance(values, (Mapping, type(None))):
        raise TypeError("xrun.log takes a dict or keywords, as in xrun.log(step=10, loss=0.3).")
    given: dict[str, Any] = {**(values or {}), **more}
    place: Any = given.pop("step", None) if step is None else step
    line: dict[str, float] = dict(numbers_in(given))
    if place is not None:
        is_whole_float = isinstance(place, float) and place.is_integer()
        line = {"step": int(place) if is_whole_float else operator.index(place), **line}
    # One write, so that the lines of several threads and processes do not mix.
    with open(file, "ab", buffering=0) as output:
        output.write(json.dumps({**line, "time": round(time.time(), 3)}).encode() + b"\n")


class NamesToFloats(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant(float(node.id))  # nan or inf


as_literal: dict[str, ast.AST] = {}  # the config, by its YAML


def config() -> dict[str, Any]:
    """Returns the job's resolved config, as plain dicts, lists and values, with its secrets.

    In a Hydra script it is the config that `main` has been given. Each call returns a new copy.

    Raises:
        UsageError: This is no job.
    """
    of_hydra = getattr(sys.modules.get("_xrun.settling"), "main_config", None)
    if of_hydra is not None:
        return dict(sys.modules["omegaconf"].OmegaConf.to_container(of_hydra, resolve=True))
    if not os.environ.get("XRUN_CONFIG"):
        raise UsageError("xrun.config() works only in a job. Start this with 'xrun run -- ...'.")
    with open(os.environ["XRUN_CONFIG"], encoding="utf-8") as file:
        text = file.read()
    if text not in as_literal:
        tree = ast.parse(ask("python", "config", request=text), mode="eval")
        as_literal[text] = NamesToFloats().visit(tree)
    resolved: dict[str, Any] = ast.literal_eval(as_literal[text])
    return resolved

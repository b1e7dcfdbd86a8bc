"""Runs and their curves as DataFrames."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ._errors import UsageError
from ._program import ask, to_yaml

if TYPE_CHECKING:
    import pandas

# The types of xrun's own keys do not depend on which runs there are. All others are text.
FIELD_TYPES = {"index": "int64", "attempts": "int64", "exit_code": "Int64", "size": "Int64"}


def import_pandas() -> Any:
    try:
        import pandas
    except ModuleNotFoundError as error:
        if error.name != "pandas":
            raise
        advice = "xrun.runs() and xrun.metrics() need pandas: pip install pandas"
        raise ModuleNotFoundError(advice, name="pandas") from None
    return pandas


def as_list(names: str | Iterable[str] | None) -> list[str]:
    if names is None:
        return []
    return [names] if isinstance(names, str) else list(names)


def as_keys(keys: str | Iterable[str] | None) -> list[str]:
    """One text may list several, with commas outside backticks, as for `xrun ls`."""
    if not isinstance(keys, str):
        return as_list(keys)
    return [key.strip() for key in re.findall(r"(?:`[^`]*`|[^,])+", keys)]


def root_option(root: str | os.PathLike[str] | None) -> list[str]:
    return [] if root is None else ["--root", os.path.abspath(os.path.expanduser(root))]


def config_type(values: list[Any]) -> str:
    """Returns the narrowest type that holds each value exactly."""
    kinds = set(map(type, values))
    has_gaps = type(None) in kinds
    kinds.discard(type(None))
    if kinds == {str}:
        return "string"
    if kinds == {bool}:
        return "boolean" if has_gaps else "bool"
    if not kinds or not kinds <= {int, float}:
        return "object"
    largest = max((abs(value) for value in values if type(value) is int), default=0)
    if float in kinds:
        return "float64" if largest <= 2**53 else "object"
    return "object" if largest >= 2**63 else "Int64" if has_gaps else "int64"


def typed_column(pd: Any, name: str, kind: str, values: list[Any]) -> Any:
    if kind != "field":
        types = {"metric": "float64", "count": "int64"}
        return pd.Series(values, dtype=types.get(kind) or config_type(values))
    if name in ("started", "ended", "duration"):
        seconds = pd.Series(values, dtype="float64")
        if name == "duration":
            return pd.to_timedelta(seconds, unit="s")
        return pd.to_datetime(seconds, unit="s", utc=True)
    if name == "tags":
        return pd.Series([tuple(tags.split(",")) if tags else () for tags in values], dtype=object)
    return pd.Series(values, dtype=FIELD_TYPES.get(name, "string"))


def runs(
    where: str | None = None,
    sort: str | Iterable[str] | None = None,
    root: str | os.PathLike[str] | None = None,
    *,
    sweep: str | None = None,
    extra: str | Iterable[str] | None = None,
) -> pandas.DataFrame:
    """Returns a row for each run, with xrun's own keys, its config and its metrics' last values.

    A column is named by the key that `where` and `sort` take for it, such as `status`,
    `optimizer.lr` or `val/acc`. `dir` is the run's directory.

    Args:
        where: A filter as for `xrun ls`, such as "lr<0.05 and max(val/acc)>0.9".
        sort: One key or several; "-val/acc" descends. By default the newest sweep comes first.
        root: The folder of runs; by default $XRUN_ROOT, or ./runs.
        sweep: Keeps the runs of this sweep, such as "last".
        extra: More columns, such as "max(val/acc)".

    Raises:
        UsageError: The filter is malformed, or no run has one of the keys.
    """
    pd = import_pandas()
    request = {"where": where or "", "sort": as_keys(sort), "sweep": sweep or ""}
    request["extra"] = as_keys(extra)
    columns = json.loads(ask("python", "runs", *root_option(root), request=to_yaml(request)))
    frame = pd.DataFrame({column["name"]: typed_column(pd, **column) for column in columns})
    frame.attrs["root"] = os.path.abspath(
        os.path.expanduser(root or os.environ.get("XRUN_ROOT") or "runs")
    )
    return frame


def names_of_runs(pd: Any, given: Any) -> list[str]:
    if isinstance(given, pd.Series) and "run" in given.index:  # one row
        return [given["run"]]
    if not isinstance(given, pd.DataFrame):
        return as_list(given)
    for column in ("run", "id"):
        if column in given.columns:
            return as_list(given[column])
    raise UsageError("the DataFrame has no column 'run' or 'id', so it names no runs")


def metrics(
    runs: str | Iterable[str] | pandas.DataFrame,
    keys: str | Iterable[str] | None = None,
    root: str | os.PathLike[str] | None = None,
) -> pandas.DataFrame:
    """Returns whole curves: a row for each point, with the columns run, key, step and value.

    These are the rows of `xrun metrics`. `run` is SWEEP/INDEX, as in the frame of `runs()`.

    Args:
        runs: Rows of `runs()`, or one or more names of runs and sweeps, such as "last".
        keys: One metric or several; by default all.
        root: The folder of runs; by default the one that the rows came from, $XRUN_ROOT, or ./runs.

    Raises:
        UsageError: There is no such run, or none of the runs has one of the metrics.
    """
    pd = import_pandas()
    import numpy

    root = root or getattr(runs, "attrs", {}).get("root")
    request = {"runs": names_of_runs(pd, runs), "keys": as_list(keys)}
    answer = ask("python", "metrics", *root_option(root), request=to_yaml(request))

    point = numpy.dtype([("step", "=i8"), ("value", "=f8")])
    heads, stretches, place = [], [], 0
    while place < len(answer):
        start = answer.index(b"\n", place) + 1
        heads.append(json.loads(answer[place:start]))
        place = start + heads[-1][2] * point.itemsize
        stretches.append(memoryview(answer)[start:place])
    points = numpy.frombuffer(b"".join(stretches), point)
    counts = numpy.array([count for _, _, count in heads], dtype="int64")
    labels = {
        name: pd.array([head[i] for head in heads], dtype="string").repeat(counts)
        for i, name in enumerate(("run", "key"))
    }
    return pd.DataFrame({**labels, "step": points["step"], "value": points["value"]})

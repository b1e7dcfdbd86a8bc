"""What the bridge knows of its job, and how it talks to the worker that started it."""

from __future__ import annotations

import io
import os

real_open = io.open
folder = os.path.dirname(os.path.dirname(__file__))  # the bridge's

settings: dict[str, str]
scratch: str  # the rank's private folder
rank: int
ranks: int
ranks_a_node: int
attempt: int
directory: str
metrics_file: str
notes_file: str


def settings_in(variable: str) -> dict[str, str]:
    """node/bridge.cpp writes these."""
    return dict(line.split("=", 1) for line in variable.splitlines())


def load(is_server: bool = False) -> None:
    """A warm server gets none of a job's facts, so that no hook can keep one for all its jobs."""
    global settings, scratch, rank, ranks, ranks_a_node, attempt
    global directory, metrics_file, notes_file
    settings = settings_in(os.environ["XRUN_BRIDGE"])
    if is_server:
        notes_file = "/proc/self/fd/4"
        return
    scratch = settings["scratch"]
    rank, ranks = int(settings["rank"]), int(settings["ranks"])
    ranks_a_node, attempt = int(settings["ranks_a_node"]), int(settings["attempt"])
    directory = os.environ.get("XRUN_OUTPUT_DIR", scratch)
    metrics_file = os.environ.get("XRUN_METRICS", os.devnull)
    notes_file = scratch + "/notes"


def has(flag: str) -> bool:
    return settings.get(flag) == "true"


def own_rank() -> int:
    """A program that starts ranks of its own numbers them itself."""
    named = os.environ.get("RANK") or os.environ.get("LOCAL_RANK") or ""
    return int(named) if ranks == 1 and named.isdigit() else rank


def append(file: str, text: str) -> None:
    try:
        with real_open(file, "ab", buffering=0) as output:
            output.write(os.fsencode(text))
    except OSError:
        return  # the job has ended, or the disk is full


def records_in(file: str) -> list[str]:
    """Returns the texts of a file in which each ends with a zero byte."""
    try:
        with real_open(file, "rb") as source:
            return os.fsdecode(source.read()).split("\0")[:-1]
    except FileNotFoundError:
        return []


def note(kind: str, text: str = "") -> None:
    """Leaves the worker a note. node/bridge.hpp lists the kinds."""
    append(notes_file, kind + text + "\0")


def say(text: str) -> None:
    os.write(2, os.fsencode(f"xrun: {text}\n"))

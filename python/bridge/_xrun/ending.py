"""What the bridge does when a script ends."""

from __future__ import annotations

import glob
import os
import time
import traceback

from _xrun import job
from _xrun.hooks import Refusal, drop_own_frames


def note_failure(error: BaseException) -> None:
    """Tells the worker an exception's type, message and place in the user's own code."""
    drop_own_frames(error)
    frames = traceback.extract_tb(error.__traceback__)
    library = os.path.dirname(os.__file__)
    own = [f for f in frames if "-packages/" not in f.filename and not f.filename.startswith((library, "<frozen"))]
    lines = str(error).strip().splitlines()
    longest = 1000 if isinstance(error, Refusal) else 300
    text = type(error).__name__ + (f": {lines[0][:longest]}" if lines else "")
    if frames:
        frame = (own or frames)[-1]
        text += f" ({frame.filename.removeprefix(os.getcwd() + '/')}:{frame.lineno})"
    if job.ranks == 1 and any(frame.name == "init_process_group" for frame in frames):
        text += ". If the script takes RANK as a sign of several ranks, add launcher.rank_env=false"
    job.note("e", text)


def state_of_gloo() -> list[str]:
    """Returns each of Gloo's threads' state and count of context switches."""
    states = []
    for file in glob.glob("/proc/self/task/*/status"):
        try:
            with job.real_open(file) as source:
                lines = source.read().splitlines()
        except OSError:
            continue
        if "gloo_run" in lines[0]:
            states += [line for line in lines if line.startswith("State") or "ctxt_switches" in line]
    return states


def let_gloo_finish() -> None:
    """A thread of Gloo's that frees a tensor while Python is exiting aborts the process.

    It needs the interpreter's lock for that, so this leaves the lock free until all are asleep.
    """
    before = state_of_gloo()
    for _ in range(250 if before else 0):
        time.sleep(0.02)
        now = state_of_gloo()
        if now == before and not any("running" in line for line in now):
            return
        before = now

"""What the bridge does when a script ends."""

from __future__ import annotations

import atexit
import os
import threading
import time
import traceback

from _xrun import job
from _xrun.frozen_code import is_installed
from _xrun.hooks import Refusal, around, drop_own_frames


def note_failure(error: BaseException) -> None:
    """Tells the worker an exception's type, message and place in the user's own code."""
    drop_own_frames(error)
    frames = traceback.extract_tb(error.__traceback__)
    library = os.path.dirname(os.__file__)
    own = [
        f
        for f in frames
        if not is_installed(f.filename) and not f.filename.startswith((library, "<frozen"))
    ]
    lines = str(error).strip().splitlines()
    longest = 1000 if isinstance(error, Refusal) else 300
    text = type(error).__name__ + (f": {lines[0][:longest]}" if lines else "")
    if frames:
        frame = (own or frames)[-1]
        text += f" ({frame.filename.removeprefix(os.getcwd() + '/')}:{frame.lineno})"
    if job.ranks == 1 and any(frame.name == "init_process_group" for frame in frames):
        text += ". If the script takes RANK as a sign of several ranks, add launcher.rank_env=false"
    job.note("e", text)


def state_of_threads() -> list[str]:
    """Returns the state and the context switches of each thread that is not Python's.

    Those that poll sockets are left out, since they never rest.
    """
    pythons = {str(thread.native_id) for thread in threading.enumerate()}
    states = []
    for thread in set(os.listdir("/proc/self/task")) - pythons:
        try:
            with open(f"/proc/self/task/{thread}/wchan") as source:
                waits_in = source.read()
            with open(f"/proc/self/task/{thread}/status") as source:
                lines = [line for line in source if "State" in line or "ctxt_switches" in line]
        except OSError:
            continue
        states += [] if "poll" in waits_in else lines
    return sorted(states)


def let_gloo_finish() -> None:
    """A thread of Gloo's that frees a tensor while Python is exiting aborts the process.

    It needs the interpreter's lock for that, so this leaves the lock free until all are asleep.
    """
    before = state_of_threads()
    for _ in range(100 if before else 0):
        time.sleep(0.02)
        now = state_of_threads()
        if now == before and not any("running" in line for line in now):
            return
        before = now


def hook_process_groups(module: object) -> None:
    def wait_at_exit(_: object) -> None:
        atexit.unregister(let_gloo_finish)
        atexit.register(let_gloo_finish)

    around(module, "_new_process_group_helper", after=wait_at_exit)

"""Gives `breakpoint()` on any rank the terminal that the job was started from."""

from __future__ import annotations

import contextlib
import fcntl
import os
import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any, TextIO

from _xrun import job
from _xrun.hooks import Refusal


@contextlib.contextmanager
def holding(terminal: TextIO) -> Iterator[None]:
    """Keeps other ranks and xrun's progress off the terminal, and the hang timeout waiting."""
    is_over = threading.Event()

    def beat() -> None:
        while not is_over.wait(0.1):
            os.utime(job.scratch + "/heartbeat")

    threading.Thread(target=beat, daemon=True).start()
    fcntl.flock(terminal, fcntl.LOCK_EX)
    try:
        yield
    finally:
        fcntl.flock(terminal, fcntl.LOCK_UN)
        is_over.set()


def stop_in(frame: FrameType, header: str | None = None) -> None:
    name = os.environ.get("XRUN_TERMINAL")
    if not name:
        raise Refusal(
            "a breakpoint needs a local job that was started from a terminal, without --detach. "
            "launcher.env.PYTHONBREAKPOINT=0 passes over breakpoint()"
        )
    import pdb

    keyboard = os.fdopen(os.open(name, os.O_RDONLY | os.O_NOCTTY))
    screen = os.fdopen(os.open(name, os.O_WRONLY | os.O_NOCTTY), "w", buffering=1)

    class Debugger(pdb.Pdb):
        def interaction(self, *arguments: Any) -> None:
            with holding(screen):
                super().interaction(*arguments)

    run = "/".join(job.directory.split("/")[-2:])
    print(f"\nxrun: {header or 'a breakpoint'} on rank {job.own_rank()} of {run}", file=screen)
    Debugger(stdin=keyboard, stdout=screen, nosigint=True).set_trace(frame)


def hook_pdb(module: Any) -> None:
    def set_trace(*, header: str | None = None) -> None:
        stop_in(sys._getframe(1), header)

    module.set_trace = set_trace

"""Keeps a DataLoader's workers alive while their script handles SIGTERM.

xrun and schedulers send it to every process. A worker that died of it would make torch raise an
error in the script at once, before that has saved.
"""

from __future__ import annotations

import functools
import multiprocessing
import os
import signal
from collections.abc import Callable
from typing import Any

from _xrun.hooks import Call, around


def start_worker(scripts_own: Callable[[int], object] | None, number: int) -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)  # its children would inherit SIG_IGN
    signal.siginterrupt(signal.SIGTERM, False)
    if scripts_own is not None:
        scripts_own(number)


def workers_have_bridge(loader: Any) -> bool:
    context = loader.multiprocessing_context or multiprocessing
    folder = os.path.dirname(os.path.dirname(__file__))
    return context.get_start_method() == "fork" or folder in os.environ.get("PYTHONPATH", "")


def hook(module: Any) -> None:
    def kill(iterator: int, process: Any) -> None:
        module._utils.signal_handling._remove_worker_pids(iterator)  # so that it is no error
        process.kill()

    def begin(call: Call) -> None:
        loader = call["loader"]
        if callable(signal.getsignal(signal.SIGTERM)) and workers_have_bridge(loader):
            call.memo = functools.partial(start_worker, loader.worker_init_fn)
            loader.worker_init_fn = call.memo

    def end(call: Call) -> None:
        if call.memo:
            call["loader"].worker_init_fn = call.memo.args[0]
            for worker in getattr(call["self"], "_workers", []):
                worker.terminate = functools.partial(kill, id(call["self"]), worker._popen)

    around(module._MultiProcessingDataLoaderIter, "__init__", begin, end)

"""Runs a function on every rank of a job.

A process of xrun's plans and drives the job, so that the caller's threads and signals are left
alone. It cancels the job when the caller closes their socket, or dies.
"""

from __future__ import annotations

import codecs
import contextlib
import json
import os
import selectors
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from . import _call
from ._errors import Error, JobFailed, UsageError
from ._program import ask, error_for, program, split_error, to_yaml

Value = TypeVar("Value")


def launch(
    fn: Callable[..., Value],
    /,
    *args: object,
    ranks: int = 4,
    nodes: int = 1,
    launcher: str = "local",
    config: Mapping[str, object] | None = None,
    root: str | os.PathLike[str] | None = None,
    python: str | os.PathLike[str] | None = None,
    **settings: object,
) -> list[Value]:
    """Runs `fn(*args)` on every rank of one job, and returns their values in order of rank.

    Each rank is a new Python with torchrun's variables, so `init_process_group()` needs no address.
    Rank 0's output goes to sys.stdout. Any thread may call this, and several at once.
    KeyboardInterrupt cancels the job, and so does the caller's death.

    Args:
        fn: A function of a module or of the main script, which needs no `__main__` guard. One of
            a notebook, a lambda or a closure needs cloudpickle.
        args: Its arguments, which are pickled, as its values are.
        ranks: How many there are in all.
        nodes: How many machines share them equally.
        launcher: "local", "slurm", "kubernetes", "manual", a plugin or a site's own.
        config: The run's config: `runs()` lists it, and `config()` returns it on each rank.
        root: The folder of runs; by default $XRUN_ROOT, or ./runs.
        python: The ranks' Python; by default this one, or `python3` in a Kubernetes pod.
        settings: The launcher's keys, such as time="2h", gpus_per_proc=1 or env={"A": "1"}.

    Raises:
        JobFailed: The job failed or was cancelled. It has the first cause and its traceback.
        UsageError: A setting is wrong, or the call cannot be sent. No job has been made.
    """
    if _call.IN_RANK in os.environ:
        raise UsageError(
            "a rank of xrun.launch() cannot launch. If a module launches when it is imported, "
            'put that call under `if __name__ == "__main__":`.'
        )
    if not callable(fn):
        raise UsageError(f"xrun.launch() takes a function, not {fn!r:.80}.")
    if not isinstance(config, (Mapping, type(None))):
        raise UsageError(f"config= takes a dict, not {config!r:.80}.")
    settings |= shape(ranks, nodes, settings)
    call, script = _call.pack(fn, args)
    name = name_of(fn)
    request = {
        "launcher": launcher,
        "settings": settings,
        "config": config or {},
        "root": os.path.expanduser(root or ""),
        "python": python or "",
        "own_python": sys.executable,
        "arguments": ["-m", "xrun._rank", name, *script],
        "call": _call.as_short_text(call) or "",
        "large_call": "",
    }
    with contextlib.ExitStack() as cleanup:
        if not request["call"]:
            file = cleanup.enter_context(tempfile.NamedTemporaryFile(prefix="xrun-call-"))
            file.write(call)
            file.flush()
            request["large_call"] = file.name
        end = drive(name, to_yaml(request))
    if end["status"] != "succeeded":
        raise_failure(end)
    return [value_of(rank, end) for rank in end["ranks"]]


def shape(ranks: int, nodes: int, settings: Mapping[str, object]) -> dict[str, object]:
    for key in ("procs_per_node", "rank_env"):
        if key in settings:
            raise UsageError(f"xrun.launch() sets {key} itself. Give ranks= and nodes=.")
    if not all(hasattr(n, "__index__") and n >= 1 for n in (ranks, nodes)) or ranks % nodes:
        raise UsageError(
            f"cannot share {ranks!r} rank(s) among {nodes!r} node(s). "
            "Each node needs as many, and at least one."
        )
    return {"nodes": nodes, "procs_per_node": ranks // nodes, "rank_env": True}


def name_of(fn: Any) -> str:
    fn = getattr(fn, "func", fn)  # of a partial
    named = fn if hasattr(fn, "__qualname__") else type(fn)
    return f"{getattr(named, '__module__', None)}.{named.__qualname__}"


class Driver:
    """The process that drives one job. What it prints goes to this Python's own streams."""

    def __init__(self, name: str) -> None:
        environment = dict(os.environ)
        if "XRUN_REPORT" in environment:
            # The caller is a job, and would wait for ever for the cores and GPUs that it holds.
            environment["XRUN_SLOTS"] = f"{os.path.dirname(environment['XRUN_REPORT'])}/slots"
        self.socket, other_end = socket.socketpair()
        self.socket.settimeout(None)
        with other_end:
            self.process = subprocess.Popen(
                [program(), "python", "launch", name],
                stdin=other_end.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=environment,
                # Python tells only its main thread of Ctrl-C, so for others the terminal must.
                start_new_session=threading.current_thread() is threading.main_thread(),
            )
        self.reply = b""
        self.error = ""
        self.decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.selector = selectors.PollSelector()
        for file, take in (
            (self.socket, self.take_reply),
            (self.process.stdout, self.take_output),
            (self.process.stderr, self.take_remarks),
        ):
            self.selector.register(file or -1, selectors.EVENT_READ, take)

    def take_reply(self, data: bytes) -> None:
        self.reply += data

    def take_output(self, data: bytes) -> None:
        print(self.decoder.decode(data), end="", flush=True)

    def take_remarks(self, data: bytes) -> None:
        text = data.decode(errors="replace")
        remarks, error = ("", text) if self.error else split_error(text)
        self.error += error
        print(remarks, end="", file=sys.stderr, flush=True)

    def wait(self) -> None:
        """Returns when it has ended. A process that it has left may keep its streams open."""
        while self.selector.get_map():
            has_ended = self.process.poll() is not None
            ready = self.selector.select(0 if has_ended else 0.5)
            if has_ended and not ready:
                break
            for key, _ in ready:
                try:
                    data = os.read(key.fd, 1 << 16)
                except ConnectionResetError:
                    data = b""
                key.data(data) if data else self.selector.unregister(key.fileobj)
        self.process.wait()

    def close(self) -> None:
        for file in (self.selector, self.socket, self.process.stdout, self.process.stderr):
            if file is not None:
                file.close()


def drive(name: str, request: str) -> dict[str, Any]:
    """Returns how the job has ended."""
    with contextlib.closing(Driver(name)) as driver:
        try:
            with contextlib.suppress(ConnectionError):  # the driver says why
                driver.socket.sendall(request.encode() + b"\0", socket.MSG_NOSIGNAL)
            driver.wait()
        except BaseException:
            driver.socket.shutdown(socket.SHUT_WR)
            driver.wait()  # after a second interrupt it goes on stopping the job by itself
            raise
    if not driver.reply.endswith(b"\0"):
        raise error_for(driver.process.returncode, driver.error)
    end: dict[str, Any] = json.loads(driver.reply[:-1])
    return end


def raise_failure(end: dict[str, Any]) -> None:
    run, status = end["id"], end["status"]
    if status in ("queued", "running"):
        raise Error(f"the process that followed run {run} was stopped. See 'xrun wait {run}'.")
    failure = end["failure"] or {"reason": "no cause is known", "rank": None, "log": ""}
    report: dict[str, Any] = next((r for r in end["ranks"] if r["rank"] == failure["rank"]), {})
    trace = report.get("traceback", "")
    cause = None
    with contextlib.suppress(Exception):  # the traceback tells it all the same
        cause = _call.from_rank(report["exception"].encode("latin-1"))
    verb = status if status == "failed" else f"was {status}"
    message = f"run {run} {verb}: {failure['reason']}\n\n{trace or failure['log']}".rstrip()
    raise JobFailed(message, run, status, failure["rank"], trace) from cause


def value_of(report: dict[str, Any], end: dict[str, Any]) -> Any:
    if report.get("returned"):
        return _call.from_rank(_call.from_short_text(report["returned"]))
    run, rank = end["id"], report["rank"]
    file = _call.returned_file(os.path.join(end["sweep"], "0"), rank)
    if "returned" in report and not os.path.exists(file):
        try:
            ask("pull", run, "--root", os.path.dirname(end["sweep"]))
        except Error as error:
            raise Error(
                f"run {run} has succeeded, but rank {rank}'s value takes more than 90 KiB when "
                "compressed, and its directory cannot be pulled. Return less, or give claim=."
            ) from error
    try:
        with open(file, "rb") as source:
            return _call.FromRank(source).load()
    except FileNotFoundError:
        message = f"run {run}: rank {rank} exited before the function returned"
        raise JobFailed(message, run, "failed", rank) from None

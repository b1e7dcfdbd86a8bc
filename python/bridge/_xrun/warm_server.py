"""A warm server: imports a script's packages once, and forks for each job that the pool sends it.

It is the job's own command, held up while Python imports sitecustomize. Each job returns from that
import, and Python then runs the script as it always does. node/warm/ has the other side.
"""

from __future__ import annotations

import os
import signal
import socket
import sys

from _xrun import job, start, warm_exit, warm_process
from _xrun.warm_state import WarmState
from _xrun.warm_watch import Cold, forget_openmp

# The descriptors that the pool gives a server.
POOL, NOTES, PRINTED, UNREAD_OUTPUT = range(3, 7)
# If an import reads one of these, each of their few values gets a server.
FEW_VALUES = {"CUDA_VISIBLE_DEVICES", "TORCHELASTIC_RESTART_COUNT", "TORCHELASTIC_MAX_RESTARTS"}


def content_of(descriptor: int) -> bytes:
    return os.pread(descriptor, os.fstat(descriptor).st_size, 0)


def variables_in(fields: list[str]) -> dict[str, str]:
    return {name: value for name, _, value in (field.partition("=") for field in fields)}


class Request:
    """A WarmRequest of node/warm/request.hpp."""

    def __init__(self, key: bytes, descriptors: list[int]) -> None:
        self.key = os.fsdecode(key)
        self.descriptors = descriptors
        text, self.worker, self.output, self.errors, self.tripwire = descriptors
        keeper, grace, starts, _, count, *rest = os.fsdecode(content_of(text)).split("\0")[:-1]
        self.keeper = [keeper, "keep", "--grace", grace]
        self.is_one_of_many = starts == "many"
        self.argv = rest[: int(count)]
        self.environment = variables_in(rest[int(count) :])

    def close(self) -> None:
        for descriptor in self.descriptors:
            os.close(descriptor)


class Server:
    def __init__(self) -> None:
        self.pool = socket.socket(fileno=POOL)
        self.pool.set_inheritable(False)
        self.argv = job.records_in("/proc/self/cmdline")
        self.environment = variables_in(job.records_in("/proc/self/environ"))
        self.may_import_late = os.environ.pop("XRUN_WARM") == "serve"
        del self.environment["XRUN_WARM"]
        self.first_argument = len(self.argv) - len(sys.argv) + 1
        flag, target = sys.argv[0], self.argv[self.first_argument - 1]
        if flag in ("-c", "-m") and target.startswith("-"):
            target = target.partition(flag[1])[2]
        self.streams = os.dup(1)
        os.dup2(PRINTED, 1)
        os.dup2(PRINTED, 2)
        self.state = WarmState(flag, target)

    def next_request(self) -> Request:
        key, descriptors, _, _ = socket.recv_fds(self.pool, 4096, 16)
        if not key:
            os._exit(0)
        return Request(key, descriptors)

    def hand_back(self, request: Request, more_key: str = "") -> None:
        socket.send_fds(self.pool, [os.fsencode(f"r{request.key}{more_key}")], request.descriptors)

    def refuse(self, request: Request, reason: str) -> None:
        socket.send_fds(self.pool, [os.fsencode(f"c{reason}")], request.descriptors)

    def retire(self, reason: str = "") -> None:
        """Without a reason, the pool starts a new server."""
        self.pool.send(os.fsencode(f"x{reason}"))

    def run(self) -> None:
        """Returns in each job."""
        try:
            unmarked = {k: v for k, v in self.environment.items() if not k.startswith("XRUN_")}
            if not warm_process.show_as(["xrun", "server"], unmarked):
                raise Cold("this kernel does not let a process set its command line")
            self.state.import_leading(set(sys.modules) - start.first_modules)
        except Cold as reason:
            self.retire(str(reason))
            while True:
                self.hand_back(request := self.next_request())
                request.close()
        while True:
            request = self.next_request()
            self.import_late(request)
            if self.suits(request) and os.fork() == 0:
                return self.become(request)
            request.close()

    def import_late(self, request: Request) -> None:
        manifest = job.settings_in(request.environment["XRUN_BRIDGE"]).get("manifest")
        if not (self.may_import_late and request.is_one_of_many and manifest):
            return
        self.may_import_late = False
        read_before = set(self.state.watch.variables)
        try:
            self.state.import_late(manifest)
            read = set(self.state.watch.variables) - read_before - FEW_VALUES
            if not any(name.startswith(("XRUN_", "WANDB_", "TORCHELASTIC_")) for name in read):
                return
        except (Cold, Exception):
            pass
        # The jobs can do without them, but an import cannot be undone.
        self.hand_back(request)
        request.close()
        self.pool.set_inheritable(True)
        os.dup2(self.streams, 1)
        os.dup2(self.streams, 2)
        os.ftruncate(PRINTED, os.lseek(PRINTED, 0, os.SEEK_SET))
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.execve(self.argv[0], self.argv, {**self.environment, "XRUN_WARM": "serve less"})

    def suits(self, request: Request) -> bool:
        """If the request is not for this server, passes it on."""
        if self.state.have_packages_changed():
            self.retire()
            self.hand_back(request)
            return False
        read = self.state.watch.variables
        theirs = request.environment
        differing = sorted(name for name in read if theirs.get(name) != self.environment.get(name))
        if unique := [name for name in differing if name not in FEW_VALUES]:
            self.refuse(request, f"importing {read[unique[0]]} reads {unique[0]}, a job's own")
        elif differing:
            self.hand_back(request, "".join(f" {name}={theirs.get(name)}" for name in differing))
        elif (reader := self.state.watch.arguments.reader) and request.argv != self.argv:
            self.refuse(request, f"importing {reader} reads the command line")
        else:
            return True
        return False

    def become(self, request: Request) -> None:
        forget_openmp()
        signal.signal(signal.SIGCHLD, self.state.on_child)
        os.dup2(request.output, 1)
        os.dup2(request.errors, 2)
        for name in self.environment.keys() - request.environment.keys():
            os.environ.pop(name, None)
        os.environ.update(request.environment.items() - self.environment.items())
        sys.argv = [sys.argv[0], *request.argv[self.first_argument :]]
        getattr(sys, "orig_argv", [])[:] = request.argv
        start.join_job()
        if self.state.have_sources_changed():
            self.retire()
            self.hand_back(request)
            os._exit(0)
        notes, printed = content_of(NOTES), content_of(PRINTED)
        self.pool.detach()
        for descriptor in PRINTED, UNREAD_OUTPUT, self.streams:
            os.close(descriptor)

        wait = warm_process.fork_under_keeper(request.keeper, request.environment, request.worker)
        warm_process.show_as(request.argv, request.environment)
        warm_process.renew_libraries(self.state.torch_threads)
        self.state.generators.renew()
        self.state.watch.arguments[:] = sys.argv  # a package may have kept that list
        if not os.read(wait, 1):
            os._exit(1)
        warm_process.keep_hidden(request.tripwire)
        request.close()
        for descriptor in wait, POOL, NOTES:
            os.close(descriptor)
        may_hurry = (
            start.is_last_at_exit and "torch" in sys.modules and not self.state.has_finalizers
        )
        start.last_steps.append(lambda: warm_exit.finish(may_hurry))
        loss = self.state.leading.loss()
        job.append(job.notes_file, os.fsdecode(notes))
        job.note("m", f"warm in part, because {loss}" if loss else "warm")
        while printed:
            printed = printed[os.write(2, printed) :]
        if may_hurry:
            warm_exit.watch_script()

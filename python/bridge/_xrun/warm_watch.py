"""Watches a warm server's imports for anything that the jobs forked from it must not share."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

from _xrun.frozen_code import is_installed

# Every job has this variable and no package reads it, so whoever does is copying all of them.
CANARY = "XRUN_BRIDGE"
# These modules keep a process id to notice a fork, and then start afresh.
FORK_AWARE = {"filelock", "fsspec", "mlflow", "multiprocessing", "tempfile", "wandb"}


class Cold(BaseException):
    """Says why jobs must start cold. No package's `except Exception` catches it."""


def importer() -> str:
    """Returns the innermost installed package among the callers."""
    frame: Any = sys._getframe()
    while frame and not is_installed(frame.f_code.co_filename):
        frame = frame.f_back
    name = frame.f_globals.get("__name__", "") if frame else ""
    return str(name).partition(".")[0] or "a module"


@contextlib.contextmanager
def observing(owner: Any, name: str, observe: Callable[..., Any]) -> Iterator[None]:
    """Passes a function's result and arguments to `observe`, which returns the result to use.

    A module may keep the stand-in, which afterwards only calls the function.
    """
    original = getattr(owner, name)
    was_own = name in vars(owner)
    is_active = True

    def stand_in(*arguments: Any, **options: Any) -> Any:
        result = original(*arguments, **options)
        return observe(result, *arguments, *options.values()) if is_active else result

    setattr(owner, name, stand_in)
    try:
        yield
    finally:
        is_active = False
        if vars(owner).get(name) is stand_in:
            setattr(owner, name, original) if was_own else delattr(owner, name)


class Text(str):
    """Is a new object even if it is short, so that its references can be counted."""


class Arguments(list[str]):
    """Stands for sys.argv, and notes who looks past the script's name."""

    reader = ""

    def __getitem__(self, place: Any) -> Any:
        if place != 0:
            self.reader = importer()
        return super().__getitem__(place)

    def __iter__(self) -> Iterator[str]:
        self.reader = importer()
        return super().__iter__()

    def __contains__(self, word: object) -> bool:
        return word in list(self)


def is_kept(record: tuple[object, ...], place: int) -> bool:
    """Says whether anything but the record refers to one of its objects."""
    return sys.getrefcount(record[place]) > 2


def open_files() -> set[tuple[str, str]]:
    found = set()
    for number in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):  # the listing's own
            found.add((number, os.readlink(f"/proc/self/fd/{number}")))
    return found


def forget_openmp() -> None:
    """LLVM's OpenMP makes this file in each process, and only a whole exit removes it."""
    with contextlib.suppress(OSError):
        os.unlink(f"/dev/shm/__KMP_REGISTERED_LIB_{os.getpid()}_{os.getuid()}")


def other_threads() -> list[str]:
    """Returns the threads that a fork would lose. Some libraries park theirs before each fork."""
    if len(os.listdir("/proc/self/task")) == 1:
        return []
    if (child := os.fork()) == 0:
        forget_openmp()
        os._exit(0)
    os.waitpid(child, 0)
    names = []
    for thread in set(os.listdir("/proc/self/task")) - {str(os.getpid())}:
        with contextlib.suppress(OSError), open(f"/proc/self/task/{thread}/comm") as name:
            names.append(name.read().strip())
    return [name for name in names if name != "jemalloc_bg_thd"]  # a child does without it


class Watch:
    def __init__(self) -> None:
        self.variables: dict[str, str] = {}  # who has read or set each
        self.arguments = Arguments(sys.argv)
        self.listed: set[str] = set()  # variables that a loop over all has yet to read
        self.loop: list[tuple[str, str, str]] = []
        self.loops: list[list[tuple[str, str, str]]] = []
        self.pids: list[tuple[int, str]] = []
        self.folders: dict[str, str] = {}

    def see_listing(self, names: Iterator[Any], _: object) -> Iterator[Any]:
        self.listed = set(map(os.fsdecode, vars(os.environ)["_data"]))
        self.loop = []
        self.loops.append(self.loop)
        return names

    def see_value(self, value: Any, _: object, key: Any) -> Any:
        name = os.fsdecode(key)
        if name in self.listed and isinstance(value, str):
            self.listed.remove(name)
            self.loop.append((name, value := Text(value), importer()))
        elif name not in self.variables:
            self.variables[name] = importer()
        return value

    def see_name(self, encoded: bytes, name: str) -> bytes:
        if encoded not in vars(os.environ)["_data"] and name not in self.variables:
            self.variables[name] = importer()
        return encoded

    def see_write(self, _: None, key: Any, *value: Any) -> None:
        self.variables.setdefault(os.fsdecode(key), importer())

    def see_pid(self, pid: int) -> int:
        if sys._getframe(2).f_globals.get("__name__", "").partition(".")[0] not in FORK_AWARE:
            self.pids.append((pid, importer()))
        return pid

    def see_folder(self, folder: str, *_: object) -> str:
        # Older PyTorch makes one for RemoteModule at every import.
        if "torch.distributed.nn.jit.instantiator" not in sys.modules:
            self.folders[folder] = importer()
        return folder

    @contextlib.contextmanager
    def imports(self) -> Iterator[None]:
        environ = type(os.environ)
        sys.argv = self.arguments
        files = open_files()
        with (
            observing(environ, "__iter__", self.see_listing),
            observing(environ, "__getitem__", self.see_value),
            observing(os.environ, "encodekey", self.see_name),
            observing(os, "putenv", self.see_write),
            observing(os, "unsetenv", self.see_write),
            observing(os, "getpid", self.see_pid),
            observing(tempfile, "mkdtemp", self.see_folder),
        ):
            yield
        reads = (read for loop in self.loops for read in loop if read[0] == CANARY)
        if open_files() - files or any(is_kept(each, 1) for each in reads) or self.kept_pids():
            gc.collect()  # it takes long, but only garbage may hold them
        self.settle_loops()
        self.check_process({file for _, file in open_files() - files})

    def kept_pids(self) -> list[str]:
        return [each[1] for each in self.pids if is_kept(each, 0)]

    def settle_loops(self) -> None:
        """A copy of the environment matters only as far as it was kept."""
        for loop in self.loops:
            is_copy = any(read[0] == CANARY for read in loop)
            for read in loop:
                if not is_copy or is_kept(read, 1):
                    self.variables.setdefault(read[0], read[2])
        self.loops, self.listed = [], set()

    def check_process(self, opened: set[str]) -> None:
        opened -= {"/dev/null", "/dev/urandom"}
        cuda = sys.modules.get("torch.cuda")
        has_gpu = any(file.startswith(("/dev/nvidia", "/dev/kfd", "/dev/dxg")) for file in opened)
        if has_gpu or (cuda and cuda.is_initialized()):
            raise Cold("an import starts CUDA")
        if opened:
            raise Cold(f"an import keeps {min(opened)} open")
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
            raise Cold("an import starts a process")
        if other_threads():
            raise Cold("an import starts a thread")
        with open("/proc/self/maps", "rb") as maps:
            if b" rw-s " in maps.read():
                raise Cold("an import maps shared memory")
        if keepers := self.kept_pids():
            raise Cold(f"importing {keepers[0]} keeps the process id")
        for folder, who in self.folders.items():
            if os.path.exists(folder):
                raise Cold(f"importing {who} makes a temporary folder")

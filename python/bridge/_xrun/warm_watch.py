"""Watches a warm server's imports for anything that the jobs forked from it must not share."""

from __future__ import annotations

import contextlib
import functools
import gc
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

from _xrun.frozen_code import is_installed, standard_library

# At import these packages list the environment, take the process id or draw a number, but only for
# what a fork does not disturb: settings of their own, a check for forks, names and examples.
WELL_BEHAVED = {
    *("filelock", "fsspec", "mlflow", "numpy", "opentelemetry", "psutil", "scipy", "sympy"),
    *("regex", "torch", "tqdm", "transformers", "wandb"),
}
LIST_READERS = "__add__ __contains__ __eq__ __iter__ __repr__ __reversed__ copy count index"


class Cold(BaseException):
    """Says why jobs must start cold. No package's `except Exception` catches it."""

    raised: ClassVar[list[str]] = []  # since a bare `except` does

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.raised.append(reason)


def importer() -> str:
    """Returns the innermost installed package among the callers."""
    frame: Any = sys._getframe()
    while frame and not is_installed(frame.f_code.co_filename):
        frame = frame.f_back
    name = frame.f_globals.get("__name__", "") if frame else ""
    return str(name).partition(".")[0] or "a module"


def is_caller_well_behaved() -> bool:
    """The standard library is, as when it passes the environment on to a helper program."""
    frame: Any = sys._getframe()
    while frame.f_globals.get("__name__") in (__name__, "os", "collections.abc"):
        frame = frame.f_back
    file = frame.f_code.co_filename
    is_pythons = file.startswith((standard_library, "<frozen ")) and not is_installed(file)
    return is_pythons or importer() in WELL_BEHAVED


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

    # A module's function must not become a method in a class that keeps it.
    placed = stand_in if isinstance(owner, type) else functools.partial(stand_in)
    setattr(owner, name, placed)
    try:
        yield
    finally:
        is_active = False
        if vars(owner).get(name) is placed:
            setattr(owner, name, original) if was_own else delattr(owner, name)


class Arguments(list[str]):
    """Stands for sys.argv, and notes who looks past the script's name."""

    reader = ""

    def __getitem__(self, place: Any) -> Any:
        if place != 0:
            self.reader = importer()
        return super().__getitem__(place)


def note_reader(result: object, arguments: Arguments, *_: object) -> object:
    arguments.reader = importer()
    return result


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
        self.listed: set[str] = set()  # those that a harmless loop over all has yet to read
        self.folders: dict[str, str] = {}

    def see_listing(self, names: Iterator[Any], _: object) -> Iterator[Any]:
        if is_caller_well_behaved():
            self.listed = set(map(os.fsdecode, vars(os.environ)["_data"]))
        return names

    def see_value(self, value: Any, _: object, key: Any) -> Any:
        name = os.fsdecode(key)
        if name in self.listed and is_caller_well_behaved():
            self.listed.remove(name)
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
        if not is_caller_well_behaved():
            Cold.raised.append(f"importing {importer()} takes the process id")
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
        watches = [
            observing(environ, "__iter__", self.see_listing),
            observing(environ, "__getitem__", self.see_value),
            observing(os.environ, "encodekey", self.see_name),
            observing(os, "putenv", self.see_write),
            observing(os, "unsetenv", self.see_write),
            observing(os, "getpid", self.see_pid),
            observing(tempfile, "mkdtemp", self.see_folder),
            *(observing(Arguments, name, note_reader) for name in LIST_READERS.split()),
        ]
        with contextlib.ExitStack() as stack:
            for watch in watches:
                stack.enter_context(watch)
            yield
        if Cold.raised:
            raise Cold(Cold.raised[0])
        if open_files() - files:
            gc.collect()  # it takes long, but only garbage may hold them
        self.check_process({file for _, file in open_files() - files})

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
        for folder, who in self.folders.items():
            if os.path.exists(folder):
                raise Cold(f"importing {who} makes a temporary folder")

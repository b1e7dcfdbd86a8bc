"""Spares a warm job the teardown of PyTorch, which takes as long as a short job's work.

Python still runs the `atexit` functions and flushes its streams. The rest is left out only if
nothing is left that a finalizer would save or close.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import gc
import io
import opcode
import os
import re
import stat
import sys
import types
import weakref
from typing import Any

from _xrun.frozen_code import is_installed, standard_library
from _xrun.warm_process import libc
from _xrun.warm_watch import WELL_BEHAVED, forget_openmp

# Python, PyTorch and NumPy load these when they are first needed.
LOADED_LATE = re.compile(
    r"/(lib-dynload|numpy|nvidia|scipy|torch)/|/lib(cu(blas|da|dnn)|mkl|nss|nvidia)[^/]*$|^[^/]"
)

servers_libraries: set[str] = set()
torch_libraries: list[weakref.finalize[..., Any]] = []
script_frames: list[types.FrameType] = []  # the outermost, once the script has begun


def prepare() -> None:
    """A server calls this after its imports."""
    servers_libraries.update(libraries())
    # PyTorch removes its operators in `atexit`. `finish` does that instead, if need be.
    for finalizer, info in vars(weakref.finalize)["_registry"].items():
        if info.atexit and getattr(info.func, "__module__", "") == "torch.library":
            finalizer.atexit = False
            torch_libraries.append(finalizer)


def outermost(frame: types.FrameType) -> types.FrameType:
    while frame.f_back:
        frame = frame.f_back
    return frame


def watch_script() -> None:
    def see(frame: types.FrameType, *_: object) -> None:
        is_main = frame.f_globals is vars(sys.modules["__main__"])
        if is_main or frame.f_code.co_name == "_run_module_as_main":
            sys.setprofile(None)
            script_frames.append(outermost(frame))

    sys.setprofile(see)


def has_script_returned() -> bool:
    """If so, the exit status is 0. Python tells an `atexit` function no other."""
    if not script_frames or "PYTHONINSPECT" in os.environ or sys.flags.inspect:
        return False
    frame = script_frames.pop()
    return opcode.opname[frame.f_code.co_code[frame.f_lasti]].startswith("RETURN_")


def has_file_open_for_writing() -> bool:
    for number in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):  # the listing's own
            is_written = fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
            if number > 2 and is_written and stat.S_ISREG(os.fstat(number).st_mode):
                return True
    return False


def libraries() -> set[str]:
    with open("/proc/self/maps", "rb") as maps:
        return {os.fsdecode(line.split(None, 5)[-1]).strip() for line in maps if b" r-xp " in line}


def has_loaded_a_library() -> bool:
    """Its C or C++ may have work to do at exit, which cannot be told from outside."""
    return not all(map(LOADED_LATE.search, libraries() - servers_libraries))


def flush_native_streams() -> None:
    libc.fflush(None)
    with contextlib.suppress(OSError):
        cxx = ctypes.CDLL("libstdc++.so.6", os.RTLD_NOLOAD)
        cxx._ZNSo5flushEv(cxx._ZSt4cout)  # std::cout.flush()


def needs_finalizer(thing: Any) -> bool:
    if isinstance(thing, (types.GeneratorType, types.CoroutineType)):
        frame = getattr(thing, "gi_frame", None) or getattr(thing, "cr_frame", None)
        file = frame.f_code.co_filename if frame else standard_library
        return not is_installed(file) and not file.startswith(standard_library)
    if isinstance(thing, io.IOBase) and not isinstance(type(thing).__del__, types.FunctionType):
        is_in_memory = type(thing) in (io.BytesIO, io.StringIO)
        return not is_in_memory and not thing.closed and thing.writable()
    is_closed_bar = any(kind.__name__ == "tqdm" for kind in type(thing).__mro__) and thing.disable
    return not is_closed_bar and type(thing).__name__ != "PassThroughProfiler"  # Lightning's


def has_work_for_finalizers() -> bool:
    things = gc.get_objects()  # those of the job, since the server's are frozen
    kinds = {kind for kind in set(map(type, things)) if hasattr(kind, "__del__")}
    try:
        return any(needs_finalizer(thing) for thing in things if type(thing) in kinds)
    except (AttributeError, OSError, ValueError):
        return True


def has_unknown_finalizers() -> bool:
    """Looks at a server's objects, before they are frozen."""
    kinds = (kind for kind in set(map(type, gc.get_objects())) if hasattr(kind, "__del__"))
    modules = {str(kind.__module__) for kind in kinds}
    return any(
        name.partition(".")[0] not in WELL_BEHAVED
        and is_installed(getattr(sys.modules.get(name), "__file__", None) or "")
        for name in modules
    )


def finish(may_hurry: bool) -> None:
    """Only the last of the `atexit` functions may hurry."""
    may_hurry &= "LD_PRELOAD" not in os.environ  # it may be a profiler that reports at exit
    may_hurry &= outermost(sys._getframe()).f_code.co_name == "at_exit"  # or a script calls them
    has_returned = has_script_returned()
    may_hurry = may_hurry and not has_file_open_for_writing() and not has_loaded_a_library()
    if not may_hurry or has_work_for_finalizers():
        for _, remove, arguments, _ in filter(None, (f.detach() for f in torch_libraries[::-1])):
            remove(*arguments)
        gc.unfreeze()  # or the script's globals, which the server made, would never be collected
        return
    forget_openmp()
    flush_native_streams()
    if has_returned:
        with contextlib.suppress(Exception):  # Python's own exit reports a stream that fails
            for stream in sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__:
                if stream and not stream.closed:
                    stream.flush()
            os._exit(0)
    libc.on_exit(libc._exit, None)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(dict(sys.modules)))
    gc.freeze()
    for name in sys.modules.keys() - {"sys", "builtins"}:
        del sys.modules[name]

"""Makes a fork of a warm server into a process like one that was started for the job."""

from __future__ import annotations

import ctypes
import fcntl
import os
import signal
import struct
import sys
import time

PR_SET_PDEATHSIG = 1
PR_SET_MM = 35
PR_SET_MM_MAP = 14
PR_SET_CHILD_SUBREAPER = 36

libc = ctypes.CDLL(None)
libc.sbrk.restype = ctypes.c_void_p
libc.malloc.restype = ctypes.c_void_p


def prctl(*arguments: int) -> bool:
    return bool(libc.prctl(*map(ctypes.c_ulong, (*arguments, 0, 0, 0, 0)[:5])) == 0)


def in_memory(content: bytes) -> int:
    """Returns the address of a copy that is never freed."""
    address: int = libc.malloc(ctypes.c_size_t(len(content)))
    ctypes.memmove(address, content, len(content))
    return address


def show_as(argv: list[str], environment: dict[str, str]) -> bool:
    """Sets what `ps` and /proc show. xrun finds a job's strays by their variables there."""
    words = os.fsencode("".join(f"{word}\0" for word in argv))
    variables = os.fsencode("".join(f"{name}={value}\0" for name, value in environment.items()))
    start = in_memory(words + variables)
    middle = start + len(words)
    with open("/proc/self/stat", "rb") as stat:
        fields = dict(enumerate(stat.read().rpartition(b") ")[2].split(), start=3))
    code_and_data = [int(fields[number]) for number in (26, 27, 45, 46, 47)]
    rest = (int(fields[28]), start, middle, middle, middle + len(variables), 0, 0, -1)
    layout = struct.Struct("12QIi")  # struct prctl_mm_map
    address = in_memory(bytes(layout.size))
    while True:
        heap_end = libc.sbrk(ctypes.c_long(0))
        ctypes.memmove(address, layout.pack(*code_and_data, heap_end, *rest), layout.size)
        is_done = prctl(PR_SET_MM, PR_SET_MM_MAP, address, layout.size)
        if heap_end == libc.sbrk(ctypes.c_long(0)):
            return is_done


def fork_under_keeper(keeper: list[str], environment: dict[str, str], worker: int) -> int:
    """Becomes the keeper, and returns in its child with a pipe that says when to begin."""
    os.setsid()
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    wait, go = os.pipe()
    if program := os.fork():
        os.dup2(worker, 3)
        os.dup2(go, 4)
        os.close(worker)
        os.execve(keeper[0], [*keeper, "--program", str(program)], environment)
    os.close(go)
    os.setsid()
    prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    return wait


def keep_hidden(descriptor: int) -> None:
    """Copies a descriptor to a number that no shell script uses, as the worker would."""
    fcntl.fcntl(descriptor, fcntl.F_DUPFD, 10)


def renew_libraries(torch_threads: int) -> None:
    if threading := sys.modules.get("threading"):
        threading.main_thread()._native_id = threading.get_native_id()
    if logging := sys.modules.get("logging"):
        now = time.time_ns() if isinstance(logging._startTime, int) else time.time()
        vars(logging)["_startTime"] = now
    # Some OpenMP runtimes forget their settings in a fork.
    if (torch := sys.modules.get("torch")) and torch.get_num_threads() != torch_threads:
        torch.set_num_threads(torch_threads)

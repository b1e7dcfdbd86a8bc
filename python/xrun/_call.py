"""How a function and its arguments travel to the ranks, and their values back."""

from __future__ import annotations

import base64
import functools
import importlib
import io
import linecache
import os
import pickle
import site
import sys
import types
import zlib
from collections.abc import Callable
from typing import Any

from . import _script
from ._errors import Error, UsageError

PROTOCOL = 5  # Python 3.9 reads it
IN_RANK = "XRUN_IN_LAUNCH"


def as_short_text(data: bytes) -> str | None:
    """Returns None unless it fits in a variable and in a rank's report, which take 128 KiB."""
    if len(data) > 4 << 20:
        return None
    packed = zlib.compress(data)
    return base64.b64encode(packed).decode() if len(packed) <= 90 << 10 else None


def from_short_text(text: str) -> bytes:
    return zlib.decompress(base64.b64decode(text))


def returned_file(job_directory: str, rank: int) -> str:
    return os.path.join(job_directory, f".returned-{rank}")


class ByName(pickle.Pickler):
    """Pickles functions and classes by name, and refuses those that a rank would not find."""

    def __init__(self, file: io.BytesIO, script: Callable[[], _script.Script]) -> None:
        super().__init__(file, PROTOCOL)
        self.script = script

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.ModuleType) and value.__name__ != "__main__":
            return importlib.import_module, (value.__name__,)
        # Only what is pickled by name has one of its own. An instance's class comes here too.
        name = getattr(value, "__qualname__", None) if callable(value) else None
        if not isinstance(name, str) or getattr(value, "__module__", None) != "__main__":
            return NotImplemented
        if not self.script().source:
            raise pickle.PicklingError(f"'{name}' is defined in a notebook or at a prompt")
        if "<" in name or not self.script().defines(name.partition(".")[0]):
            raise pickle.PicklingError(f"'{name}' is not defined at the top level of the script")
        self.script().need(name.partition(".")[0])
        return NotImplemented


class FromRank(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return super().find_class("__main__" if module == _script.NAME_IN_RANKS else module, name)


def from_rank(data: bytes) -> Any:
    return FromRank(io.BytesIO(data)).load()


def pack_by_name(function: object, arguments: object, line: int) -> dict[str, Any]:
    script = functools.cache(lambda: _script.Script(line))

    def dumps(value: object) -> bytes:
        file = io.BytesIO()
        ByName(file, script).dump(value)
        return file.getvalue()

    body = dumps((function, arguments))
    return {"body": body, "script": script().pack(dumps) if script.cache_info().currsize else None}


def pack_by_value(function: object, arguments: object, trouble: Exception) -> dict[str, Any]:
    try:
        import cloudpickle
    except ImportError:
        raise UsageError(
            f"cannot send the function and its arguments to the ranks: {trouble}. For a function "
            "or a class of a notebook, a lambda or a closure, install cloudpickle; or define it "
            "at the top level of a module."
        ) from None
    try:
        body = cloudpickle.dumps((function, arguments), PROTOCOL)
    except Exception as error:
        raise UsageError(
            f"cannot send the function, its arguments and the globals that it reads: {error}"
        ) from error
    # A notebook's cell is in no file, and a traceback should show its lines.
    file = getattr(getattr(function, "__code__", None), "co_filename", "")
    lines = {} if os.path.isfile(file) else {file: linecache.getlines(file)}
    return {"body": body, "python": sys.version_info[:2], "lines": lines}


def own_paths() -> tuple[list[str], list[str]]:
    """Returns what the caller has on sys.path beside its Python, before and after the library.

    A folder in the working directory is relative, since a rank may start in a copy of that.
    """
    library = os.path.dirname(os.__file__)
    its_own = (library, *site.getsitepackages(), site.getusersitepackages())
    paths: tuple[list[str], list[str]] = [], []
    is_after = False
    for entry in map(os.path.abspath, sys.path):
        is_after |= entry == library
        if os.path.exists(entry) and not entry.startswith(its_own):
            relative = os.path.relpath(entry)
            paths[is_after].append(entry if relative.startswith("..") else relative)
    return paths


def pack(function: object, arguments: object) -> tuple[bytes, list[str]]:
    """Returns the call, and the script that the ranks will run a part of, if there is one."""
    line = _script.note_launch()
    try:
        call = pack_by_name(function, arguments, line)
    except Exception as trouble:
        call = pack_by_value(function, arguments, trouble)
    call.update(paths=own_paths(), argv=sys.argv)
    return pickle.dumps(call, PROTOCOL), [call["script"]["path"]] if call.get("script") else []


def unpack(data: bytes) -> tuple[Callable[..., object], tuple[object, ...], Any]:
    """Makes this rank like the caller. Returns the function, its arguments and their pickler."""
    call = pickle.loads(data)
    before, after = ([os.path.abspath(entry) for entry in part] for part in call["paths"])
    sys.path[:] = dict.fromkeys([*before, *sys.path, *after])
    sys.argv = call["argv"]
    lines = call.get("lines", {})
    if script := call.get("script"):
        lines[script["path"]] = script["source"].splitlines(keepends=True)
    linecache.cache.update({file: (0, None, text, file) for file, text in lines.items()})
    if script:
        _script.load(script, pickle.loads)
    if call.get("python", sys.version_info[:2]) != sys.version_info[:2]:
        raise Error(
            "cloudpickle has sent the function from Python {}.{}, and this is {}.{}. "
            "Name one of the same version with python=.".format(
                *call["python"], *sys.version_info[:2]
            )
        )
    function, arguments = pickle.loads(call["body"])
    return (
        function,
        arguments,
        importlib.import_module("cloudpickle") if "python" in call else pickle,
    )

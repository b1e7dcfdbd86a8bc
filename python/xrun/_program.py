"""Finds the xrun program that came with this module, and asks it things.

cli/python/requests.hpp is the other side.
"""

from __future__ import annotations

import math
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from ._errors import Error, UsageError


def program() -> str:
    folder = Path(__file__).resolve().parents[1]
    bridge = sys.modules.get("_xrun.job")
    found: str | None = None
    if bridge and (folder / "_xrun").is_dir():
        found = bridge.settings["program"]
    elif any(folder.glob("xrun-*.dist-info")):
        found = shutil.which(f"{folder}/../../../bin/xrun")  # from lib/pythonX.Y/site-packages
    found = found or shutil.which("xrun")
    if not found:
        raise Error("the program xrun is missing. Install the wheel again, or put xrun on PATH.")
    return os.path.normpath(found)


def to_yaml(value: object) -> str:
    """JSON would lose NaN and the types of keys."""
    if hasattr(value, "tolist"):  # NumPy, pandas and PyTorch
        value = value.tolist()
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, str):
        return '"' + value.encode("unicode_escape").decode().replace('"', '\\"') + '"'
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, int):
        return int.__repr__(value)
    if isinstance(value, float):
        text = float.__repr__(value)
        return text if math.isfinite(value) else f"{text[:-3]}.{text[-3:]}"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{to_yaml(k)}: {to_yaml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, Sequence) and not isinstance(value, (bytes, bytearray)):
        return "[" + ", ".join(map(to_yaml, value)) + "]"
    raise UsageError(
        f"xrun cannot record the {type(value).__name__} {value!r:.80}. "
        "Give numbers, text, booleans and None, or lists and dicts of those."
    )


def split_error(stderr: str) -> tuple[str, str]:
    """Returns the program's remarks, and the text of its error if it ended with one."""
    remarks, _, error = stderr.partition("xrun: error: ")
    return remarks, error.strip()


def error_for(status: int, text: str) -> Error:
    return (UsageError if status == 2 else Error)(text or f"xrun ended with status {status}")


def ask(*words: str, request: str = "") -> bytes:
    """Runs a command of xrun's, and returns its output. Its remarks go to sys.stderr."""
    result = subprocess.run([program(), *words], input=request.encode(), capture_output=True)
    remarks, error = split_error(result.stderr.decode(errors="replace"))
    if remarks:
        print(remarks, end="", file=sys.stderr)
    if result.returncode != 0:
        raise error_for(result.returncode, error)
    return result.stdout

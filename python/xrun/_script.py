"""Gives a rank the functions of the caller's main script, and runs none of its launches again.

The rank runs the script up to the first statement that has launched, which in most scripts is
`if __name__ == "__main__":`. Of the later ones it runs only imports and definitions. What the
statements that it leaves out assign, it gets from the caller, if the function may read it.
"""

from __future__ import annotations

import ast
import dis
import functools
import sys
import threading
import tokenize
import types
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from typing import Any

NAME_IN_RANKS = "__mp_main__"  # as under multiprocessing
DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
CHANGING_METHODS = {
    *("add", "append", "clear", "discard", "extend", "insert", "load_state_dict", "pop"),
    *("remove", "reverse", "setdefault", "sort", "update"),
}

launching_lines: set[int] = set()


def main_script() -> str | None:
    """Returns the path of the main script. A notebook has none."""
    loader = getattr(sys.modules.get("__main__"), "__loader__", None)
    path: str | None = getattr(loader, "path", None)
    return path


@functools.cache
def source_of(path: str | None) -> str:
    try:
        with tokenize.open(path or "") as file:
            return file.read()
    except (OSError, SyntaxError, ValueError):
        return ""  # so it defines nothing


def note_launch() -> int:
    """Returns the line that the script's top level is at, whichever thread is launching."""
    line = sys.maxsize
    frame: types.FrameType | None = sys._current_frames().get(threading.main_thread().ident or 0)
    while frame:
        if frame.f_code.co_name == "<module>" and frame.f_globals is vars(sys.modules["__main__"]):
            line = frame.f_lineno
        frame = frame.f_back
    launching_lines.add(line)
    return line


def compiled(statements: list[ast.stmt], path: str) -> types.CodeType:
    return compile(ast.Module(statements, type_ignores=[]), path, "exec", dont_inherit=True)


def names_used(code: types.CodeType, operations: tuple[str, ...], nested: bool) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname in operations)
    for constant in code.co_consts if nested else ():
        if isinstance(constant, types.CodeType):
            yield from names_used(constant, operations, nested)


def changed_by(node: ast.AST) -> ast.AST | None:
    if isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(node.ctx, ast.Load):
        return node
    if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in CHANGING_METHODS:
        return node.func
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "setattr":
        return next(iter(node.args), None)
    return None


def names_changed_in_place(statement: ast.AST) -> Iterator[str]:
    """Yields the `config` of `config["lr"] = 1`, `config.lr = 1` or `config.update(lr=1)`."""
    for node in map(changed_by, ast.walk(statement)):
        while isinstance(node, (ast.Attribute, ast.Subscript)):
            node = node.value
        if isinstance(node, ast.Name):
            yield node.id


def globals_changed_by_functions(statement: ast.stmt, code: types.CodeType) -> set[str]:
    functions = (ast.FunctionDef, ast.AsyncFunctionDef)
    changed = {
        name
        for node in ast.walk(statement)
        if isinstance(node, functions)
        for name in names_changed_in_place(node)
    }
    changed &= set(names_used(code, ("LOAD_GLOBAL",), True))
    changed.discard(getattr(statement, "name", ""))  # a class that counts its instances, say
    return changed | set(names_used(code, ("STORE_GLOBAL",), True))


class Script:
    """The main script, as the caller sees it at one launch."""

    def __init__(self, line: int) -> None:
        self.path = main_script() or ""
        self.source = source_of(main_script())
        body = ast.parse(self.source, self.path).body

        def place_of(line: int) -> int:
            return sum((statement.end_lineno or 0) < line for statement in body)

        self.first = place_of(min(launching_lines))
        self.last = place_of(line)
        self.reads: dict[str, set[str]] = {}  # for each name that a rank can make itself
        self.assigned_at: dict[str, int] = {}  # for the others
        self.definitions: dict[int, set[str]] = {}  # the names of each, after the first launch
        set_by_functions: set[str] = set()
        for place, statement in enumerate(body[: self.last + 1]):
            code = compiled([statement], self.path)
            names = set(names_used(code, ("STORE_NAME", "STORE_GLOBAL"), False))
            set_by_functions |= globals_changed_by_functions(statement, code)
            if place >= self.first and (
                place == self.last or not isinstance(statement, DEFINITIONS)
            ):
                names.update(names_changed_in_place(statement))
                self.assigned_at.update(dict.fromkeys(names, place))
                continue
            if place >= self.first:
                self.definitions[place] = names
            for name in names:
                self.assigned_at.pop(name, None)
                reads = names_used(code, ("LOAD_NAME", "LOAD_GLOBAL"), True)
                self.reads.setdefault(name, set()).update(reads)
        self.assigned_at.update(dict.fromkeys(set_by_functions, self.last))
        self.needed: set[str] = set()

    def defines(self, name: str) -> bool:
        return name in self.reads and name not in self.assigned_at

    def need(self, name: str) -> None:
        """Notes that the rank needs a name, and so all that its definition reads."""
        waiting = [name]
        while waiting:
            if (name := waiting.pop()) not in self.needed:
                self.needed.add(name)
                waiting += self.reads[name] if self.defines(name) else ()

    def pack(self, dumps: Callable[[object], bytes]) -> dict[str, Any]:
        """Returns what `load` takes. `dumps` may note more names as needed."""
        main = sys.modules["__main__"]
        values: dict[str, bytes] = {}
        while missing := (self.needed & self.assigned_at.keys() & vars(main).keys()) - set(values):
            values.update({name: dumps(getattr(main, name)) for name in missing})
        steps = [(self.assigned_at[name], name, value) for name, value in values.items()]
        steps += [
            (place, "", b"")
            for place, names in self.definitions.items()
            if names & self.needed or not names  # `import *` has none
        ]
        return {
            "path": self.path,
            "source": self.source,
            "module": getattr(main.__spec__, "name", None),  # under `python -m`
            "first": self.first,
            "steps": sorted(steps),
        }


def load(script: dict[str, Any], loads: Callable[[bytes], object]) -> None:
    """Makes the caller's script this rank's `__main__`."""
    path = script["path"]
    body = ast.parse(script["source"], path).body
    futures = [each for each in body if getattr(each, "module", "") == "__future__"]
    main = types.ModuleType(NAME_IN_RANKS)
    main.__file__ = path
    if script["module"]:
        main.__spec__ = ModuleSpec(script["module"], None, origin=path)
        main.__package__ = main.__spec__.parent
    sys.modules["__main__"] = sys.modules[NAME_IN_RANKS] = main
    exec(compiled(body[: script["first"]], path), vars(main))
    for place, name, value in script["steps"]:
        if name:
            setattr(main, name, loads(value))
        else:
            exec(compiled([*futures, body[place]], path), vars(main))


# The file may be edited before a long script comes to launch.
source_of(main_script())

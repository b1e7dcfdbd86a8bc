"""Imports, for a warm server, the installed packages that a script begins with.

It follows the script's statements into the user's own modules, which it only reads, and stops at
the first that could change what a later import does. So each package is imported in the order and
the state in which a cold start would import it.
"""

from __future__ import annotations

import ast
import contextlib
import importlib.util
import io
import os
import re
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder

from _xrun.frozen_code import is_installed, standard_library
from _xrun.warm_watch import Cold

# The last names of functions that change nothing outside their result.
HARMLESS_CALLS = re.compile(
    r"NewType|Path|TypeVar|abspath|auto|dict|dirname|field|frozenset|get|getLogger|getenv|join"
    r"|list|namedtuple|realpath|resolve|set|str|tuple"
)


class Stop(Exception):
    """The rest of the script is left to the job."""


def is_harmless(node: ast.AST) -> bool:
    """Says whether a statement or an expression only gives names to things."""
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)):
        return is_harmless(node.args)
    if isinstance(node, ast.ClassDef):
        return all(map(is_harmless, [*node.bases, *node.body]))
    if isinstance(node, ast.Call):
        if not HARMLESS_CALLS.fullmatch(ast.unparse(node.func).rpartition(".")[2]):
            return False
    elif isinstance(node, (ast.Attribute, ast.Subscript)):
        if not isinstance(node.ctx, ast.Load):
            return False
    elif isinstance(node, ast.stmt):
        is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if not is_text and not isinstance(node, (ast.Assign, ast.AnnAssign, ast.Pass)):
            return False
    return all(map(is_harmless, ast.iter_child_nodes(node)))


def packages_of(statement: ast.AST) -> list[str]:
    if isinstance(statement, ast.Import):
        return [alias.name.partition(".")[0] for alias in statement.names]
    if isinstance(statement, ast.ImportFrom) and statement.module and not statement.level:
        return [statement.module.partition(".")[0]]
    return []


def places_of(spec: ModuleSpec) -> list[str]:
    return [spec.origin] if spec.has_location and spec.origin else folders_of(spec)


def folders_of(spec: ModuleSpec) -> list[str]:
    return list(spec.submodule_search_locations or [])


def is_users(spec: ModuleSpec) -> bool:
    return not all(is_installed(p) or p.startswith(standard_library) for p in places_of(spec))


def is_third_party(package: str) -> bool:
    module = sys.modules.get(package)
    spec = getattr(module, "__spec__", None) if module else importlib.util.find_spec(package)
    return bool(spec and any(map(is_installed, places_of(spec))))


def source_of(file: str) -> bytes | None:
    """Returns the file as the job would read it."""
    try:
        with io.open_code(os.path.abspath(file)) as source:
            return source.read()
    except OSError:
        return None


@contextlib.contextmanager
def as_main_script(file: str) -> Iterator[None]:
    """Shows packages the script's file, as Python will have done when the script imports them."""
    main, name = vars(sys.modules["__main__"]), sys.argv[0]
    if name != "-c":
        main["__file__"] = file
    sys.argv[0] = file if name == "-m" else name
    try:
        yield
    finally:
        main.pop("__file__", None)
        sys.argv[0] = name


class Module:
    def __init__(self, name: str, package: str, file: str) -> None:
        self.name = name
        self.package = package
        self.file = file


class LeadingImports:
    def __init__(self) -> None:
        self.sources: dict[str, bytes | None] = {}  # the user's files that were read
        self.specs: dict[str, ModuleSpec | None] = {}  # of the user's modules
        self.entry_packages: set[str] = set()  # are the user's, although they may be installed
        self.has_third_party = False
        self.stopped_at = ""
        self.left_out = ""  # a package that the script imports soon after that place

    def run(self, flag: str, target: str) -> None:
        """`flag` is -m, -c or, for a script, anything else."""
        try:
            if flag == "-m":
                self.entry_packages.add(target.partition(".")[0])
                spec = self.walk_module(target, as_main=True)
                if spec and folders_of(spec):
                    self.walk_module(target + ".__main__", as_main=True)
            elif flag == "-c":
                self.walk_source(target, Module("__main__", "", "<string>"))
            else:
                self.walk_script(os.path.abspath(target))
        except Stop:
            pass
        if not self.has_third_party:
            raise Cold(self.loss() or "it does not begin by importing an installed package")

    def loss(self) -> str:
        return self.left_out and f"{self.stopped_at} runs code before {self.left_out} is imported"

    def walk_script(self, file: str) -> None:
        if os.path.dirname(file) == os.path.dirname(sys.executable):  # a console script
            names = re.findall(rb"^from (\w+)", source_of(file) or b"", re.MULTILINE)
            self.entry_packages.update(name.decode() for name in names)
        self.walk_file(Module("__main__", "", file))

    def walk_file(self, module: Module) -> None:
        source = self.sources[module.file] = source_of(module.file)
        if source is None:
            raise Stop
        self.walk_source(source, module)

    def walk_source(self, source: str | bytes, module: Module) -> None:
        try:
            tree = ast.parse(source)
        except (SyntaxError, ValueError):
            raise Stop from None
        if module.name != "__main__":
            return self.walk(tree.body, module)
        if all(packages_of(each) or is_harmless(each) for each in tree.body):
            raise Cold("the script's imports are all that it does")
        with as_main_script(module.file):
            self.walk(tree.body, module)

    def walk(self, statements: list[ast.stmt], module: Module) -> None:
        for place, statement in enumerate(statements):
            try:
                self.take(statement, module)
            except Stop:
                file = module.file.removeprefix(os.getcwd() + "/")
                self.stopped_at = self.stopped_at or f"{file}:{statement.lineno}"
                later = (name for each in statements[place:] for name in packages_of(each))
                missed = (name for name in later if name not in sys.modules)
                self.left_out = self.left_out or next(filter(is_third_party, missed), "")
                raise

    def take(self, statement: ast.stmt, module: Module) -> None:
        if isinstance(statement, ast.Import):
            for alias in statement.names:
                single = ast.copy_location(ast.Import([alias]), statement)
                self.take_import(alias.name, [], single, module)
        elif isinstance(statement, ast.ImportFrom):
            relative = "." * statement.level + (statement.module or "")
            if statement.level > (module.package.count(".") + 1 if module.package else 0):
                raise Stop
            name = importlib.util.resolve_name(relative, module.package)
            self.take_import(name, [alias.name for alias in statement.names], statement, module)
        elif isinstance(statement, ast.If):
            self.walk(branch_of(statement, module), module)
        elif isinstance(statement, ast.Try):
            self.walk(list(path_through(statement)), module)
        elif not is_harmless(statement):
            raise Stop

    def take_import(self, name: str, members: list[str], statement: ast.stmt, by: Module) -> None:
        package = name.partition(".")[0]
        if package not in sys.modules:
            found = importlib.util.find_spec(package)
            if found is None:
                raise Stop
            if package in self.entry_packages or is_users(found):
                return self.take_own(name, members)
        code = compile(ast.Module([statement], []), by.file, "exec")
        try:
            exec(code, {"__name__": by.name, "__file__": by.file})
        except (Exception, SystemExit) as error:
            # The package is whole, and only lacks that part. The script may expect that.
            missing = error.name if isinstance(error, ImportError) else None
            if missing and package in sys.modules and f"{name}.".startswith(f"{missing}."):
                self.has_third_party = self.has_third_party or is_third_party(package)
                raise Stop from None
            raise Cold(f"importing {name} ahead failed with {type(error).__name__}") from None
        self.has_third_party = self.has_third_party or is_third_party(package)

    def take_own(self, name: str, members: list[str]) -> None:
        spec = self.walk_module(name)
        if spec is None:
            raise Stop
        source = self.sources.get(spec.origin or "") or b""
        for member in members if folders_of(spec) else []:
            is_new = f"{name}.{member}" not in self.specs
            is_module = is_new and PathFinder.find_spec(member, folders_of(spec))
            # The package may have given that name to something else.
            if (is_module and member.encode() in source) or (
                member == "*" and b"__all__" in source
            ):
                raise Stop
            if is_module:
                self.walk_module(f"{name}.{member}")

    def walk_module(self, name: str, as_main: bool = False) -> ModuleSpec | None:
        parent, _, last = name.rpartition(".")
        outer = self.walk_module(parent) if parent else None
        if name in self.specs:
            return self.specs[name]
        if parent:
            spec = PathFinder.find_spec(last, folders_of(outer)) if outer else None
        else:
            spec = importlib.util.find_spec(name)
        self.specs[name] = spec
        if spec and spec.origin:
            if not spec.origin.endswith(".py"):
                raise Stop
            if folders_of(spec):
                self.walk_file(Module(name, name, spec.origin))
            else:
                self.walk_file(Module("__main__" if as_main else name, parent, spec.origin))
        return spec


def branch_of(statement: ast.If, module: Module) -> list[ast.stmt]:
    test = ast.unparse(statement.test)
    if test == "__name__ == '__main__'":
        return statement.body if module.name == "__main__" else statement.orelse
    if test in ("TYPE_CHECKING", "typing.TYPE_CHECKING"):
        return statement.orelse
    raise Stop


def path_through(statement: ast.Try) -> Iterator[ast.stmt]:
    """Yields what runs of a `try` that begins with the import of an optional package."""
    packages = packages_of(statement.body[0])
    if not packages or not statement.handlers:
        raise Stop
    handler = statement.handlers[0]
    if packages[0] in sys.modules or importlib.util.find_spec(packages[0]):
        yield from statement.body + statement.orelse
    elif not handler.type or re.search("Import|NotFound|^Exception$", ast.unparse(handler.type)):
        yield from handler.body
    else:
        raise Stop
    yield from statement.finalbody

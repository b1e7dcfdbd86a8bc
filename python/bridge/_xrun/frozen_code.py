"""Gives a job's Python the code as it was at submission, under its real paths.

A file that has not changed is read as usual.
"""

from __future__ import annotations

import builtins
import io
import os
import sys
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import FileFinder, SourceFileLoader

from _xrun import job
from _xrun.hooks import drop_own_frames
from _xrun.job import real_open, records_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, ModuleType
    from typing import Any

real_exists = os.path.exists
standard_library = os.path.dirname(os.__file__) + "/"


def is_installed(path: str) -> bool:
    return "/site-packages/" in path or "/dist-packages/" in path


class FrozenCode:
    """Decides which file stands for a path, and tells the worker what was read."""

    def load(self) -> None:
        """A warm server may have no manifest. It then only notes its imports."""
        manifest = job.settings.get("manifest", "")
        self.is_live = job.has("live")
        self.started = int(job.settings.get("started", 0))
        self.stored = os.path.dirname(manifest)
        self.written = os.path.join(os.path.dirname(self.stored), "written")
        root, *lines = records_in(manifest) if manifest else [""]
        self.files: dict[str, list[str]] = {}
        self.names: set[str] = set()
        self.folders: set[str] = set()
        for line in lines:
            *facts, name = line.split(" ", 3)
            path = name if name[0] == "/" else f"{root}/{name}"
            self.files[path] = facts
            folder, _, last = path.rpartition("/")
            self.names.add(last)
            while folder and folder not in self.folders:
                self.folders.add(folder)
                folder = folder.rpartition("/")[0]
        self.noted: set[str] = set()
        self.configs = 0
        self.written_by_shell = job.settings.get("written", "").split("/")

    def note(self, what: str, path: str) -> bool:
        """Returns whether this is news."""
        is_new = what + path not in self.noted
        if is_new:
            self.noted.add(what + path)
            job.note(what, path)
        return is_new

    def note_import(self, path: str) -> None:
        if is_installed(path):
            name = path.rpartition("-packages/")[2]
            # An upgrade replaces a package's first file too.
            if "/" not in name.removesuffix("/__init__.py"):
                self.note("i", path)
        elif not path.startswith((standard_library, job.folder + "/")):
            path = self.original(path) or os.path.realpath(path)
            if path not in self.files:
                self.note("i", path)

    def original(self, file: object) -> str | None:
        """Returns the real path of a file that may be frozen."""
        if not isinstance(file, (str, bytes, os.PathLike)):
            return None
        path = os.fsdecode(file)
        folder, _, name = path.rpartition("/")
        most_configs = 200  # more are a data set
        if name not in self.names and (not kind_is_config(name) or self.configs > most_configs):
            return None
        link = f"{os.path.realpath(folder or path[: len(path) - len(name)] or '.')}/{name}"
        return link if link in self.files else os.path.realpath(path)

    def is_written_by_jobs(self, path: str) -> bool:
        return path in records_in(self.written)

    def note_write(self, file: object) -> None:
        path = self.original(file)
        if path in self.files and not self.is_written_by_jobs(path):
            job.append(self.written, f"{path}\0")

    def copy_of(self, file: object) -> str | None:
        """Returns the frozen copy to read in the place of a file that has changed."""
        path = self.original(file)
        if path is None:
            return None
        if kind_is_config(path):
            self.configs += self.note("c", path)
        if path not in self.files:
            return None
        kind, digest, stamp = self.files[path]
        copy = f"{self.stored}/{digest}"
        try:
            status = os.stat(path)
            if stamp == f"{status.st_size:x}-{status.st_ctime_ns:x}" or have_same_bytes(path, copy):
                return None
            is_recent = status.st_ctime_ns >= self.started
        except FileNotFoundError:
            folder = os.path.dirname(path)
            is_recent = os.path.lexists(folder) and os.stat(folder).st_ctime_ns >= self.started
        # Another of the job's programs may have changed it for this one.
        is_named = {"*", os.path.basename(path)} & set(self.written_by_shell)
        is_generated = (
            is_recent and (kind[0] != "c" or is_named) and (is_named or real_exists(path))
        )
        if self.is_live or is_generated or self.is_written_by_jobs(path):
            self.note("l", path)
            return None
        # A data loader's workers import the same modules as their parent.
        if self.note("f", path) and records_in(job.notes_file).count("f" + path) == 1:
            job.say(f"{path} has changed; this job reads it as submitted")
        return copy


def kind_is_config(path: str) -> bool:
    return path.endswith((".cfg", ".conf", ".gin", ".ini", ".json", ".toml", ".yaml", ".yml"))


def have_same_bytes(first: str, second: str) -> bool:
    if os.path.getsize(first) != os.path.getsize(second):
        return False
    with real_open(first, "rb") as one, real_open(second, "rb") as other:
        return bool(one.read() == other.read())


class Wrapped:
    """Stands for a built-in function. Unlike a Python function, it does not become a method."""

    def __init__(self, module: ModuleType, name: str, adapt: Callable[..., object]) -> None:
        self.__wrapped__ = getattr(module, name)
        self.__module__ = module.__name__
        self.__doc__ = self.__wrapped__.__doc__
        self.adapt = adapt  # may change the options
        vars(module)[name] = self
        if self.__wrapped__ in os.supports_dir_fd:
            os.supports_dir_fd.add(self)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        try:  # noqa: SIM105
            self.adapt(arguments, options)
        except (OSError, TypeError, ValueError, IndexError):
            pass  # the function itself says what is wrong
        try:
            return self.__wrapped__(*arguments, **options)
        except BaseException as error:
            drop_own_frames(error)
            raise

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce__(self) -> str:
        return str(self.__wrapped__.__name__)


def hook_files(code: FrozenCode) -> None:
    def adapt_open(arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
        file = arguments[0] if arguments else options.get("file")
        mode = arguments[1] if len(arguments) > 1 else options.get("mode", "r")
        if "r" not in mode or "+" in mode:
            code.note_write(file)
        elif not options.get("opener") and (copy := code.copy_of(file)):
            options["opener"] = lambda _, flags: os.open(copy, flags)

    def adapt_change(arguments: tuple[Any, ...], _: object) -> None:
        for file in arguments[:2]:
            code.note_write(file)

    def open_code(path: str) -> Any:
        return real_open_code(code.copy_of(path) or path)

    def with_frozen_files(test: Callable[[Any], bool]) -> Callable[[Any], bool]:
        def exists(path: Any) -> bool:
            return test(path) or (code.original(path) in code.files and bool(code.copy_of(path)))

        exists.__name__ = exists.__qualname__ = test.__name__
        exists.__module__ = os.path.__name__
        return exists

    real_open_code = io.open_code
    vars(builtins)["open"] = Wrapped(io, "open", adapt_open)
    vars(io)["open_code"] = open_code
    for name in ("rename", "replace", "remove", "unlink"):
        Wrapped(os, name, adapt_change)
    vars(os.path)["isfile"] = with_frozen_files(os.path.isfile)
    vars(os.path)["exists"] = with_frozen_files(real_exists)


def hook_imports(code: FrozenCode) -> None:
    get_data, path_stats = SourceFileLoader.get_data, SourceFileLoader.path_stats
    find_spec = FileFinder.find_spec

    def frozen_data(loader: SourceFileLoader, path: str) -> bytes:
        return get_data(loader, code.copy_of(path) or path)

    def frozen_stats(loader: SourceFileLoader, path: str) -> Any:
        code.note_import(path)
        if code.copy_of(path):
            raise OSError("the cached bytecode is that of another source")
        return path_stats(loader, path)

    def frozen_spec(finder: Any, name: str, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = find_spec(finder, name, target)
        if spec and spec.origin and not isinstance(spec.loader, SourceFileLoader):
            code.note_import(spec.origin)
            return spec
        folder = finder.path + "/"
        if code.is_live or is_installed(folder) or folder.startswith(standard_library):
            return spec
        return submitted_spec(code, finder.path, name, spec)

    def find_deleted_folder(path: str) -> FileFinder:
        if code.is_live or os.path.realpath(path) not in code.folders:
            raise ImportError(path)
        return FileFinder(path, (SourceFileLoader, [".py"]))

    type.__setattr__(SourceFileLoader, "get_data", frozen_data)
    type.__setattr__(SourceFileLoader, "path_stats", frozen_stats)
    type.__setattr__(FileFinder, "find_spec", frozen_spec)
    sys.path_hooks.append(find_deleted_folder)


def submitted_spec(
    code: FrozenCode, folder: str, name: str, today: ModuleSpec | None
) -> ModuleSpec | None:
    """Finds a module that has been deleted or moved since submission."""
    last = name.rpartition(".")[2]
    real, seen = f"{os.path.realpath(folder)}/{last}", os.path.join(folder, last)
    for ending in ("/__init__.py", ".py"):
        if real + ending not in code.files:
            continue
        if (today and today.origin == seen + ending) or code.is_written_by_jobs(real + ending):
            return today
        spec = ModuleSpec(name, SourceFileLoader(name, seen + ending), origin=seen + ending)
        spec.has_location = True
        spec.submodule_search_locations = None if ending == ".py" else [seen]
        return spec
    if today is None and real in code.folders:
        today = ModuleSpec(name, None)
        today.submodule_search_locations = [seen]
    return today


class ChangedScript:
    """Runs the frozen copy of the main script.

    Python reads a script without the import system. But it first asks the path hooks whether the
    script is an archive, and if one says so, it runs the `__main__` that this hook's finder gives.
    """

    def __init__(self, path: str, copy: str) -> None:
        self.path = path
        self.copy = copy

    def find_spec(self, name: str, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "__main__":
            return None
        loader: Any = self
        return ModuleSpec(name, loader, origin=self.path)

    def load_module(self, name: str) -> None:
        raise ImportError(name)

    def get_code(self, name: str) -> CodeType:
        return compile("__loader__.run(globals())", __file__, "exec")

    def run(self, names: dict[str, Any]) -> None:
        sys.path_importer_cache.pop(self.path, None)
        sys.path[0] = os.path.dirname(os.path.realpath(self.path))
        names.update(__spec__=None, __package__=None)
        names["__loader__"] = SourceFileLoader("__main__", self.path)
        try:
            with real_open(self.copy, "rb") as source:
                script = compile(source.read(), self.path, "exec", dont_inherit=True)
            exec(script, names)
        except Exception as error:
            drop_own_frames(error)
            sys.excepthook(type(error), error, error.__traceback__)
            sys.exit(1)


def hook_main_script(code: FrozenCode) -> None:
    def find_script(path: str) -> Any:
        is_script = sys.argv and os.path.basename(path) == os.path.basename(sys.argv[0])
        copy = code.copy_of(path) if is_script else None
        if copy is None:
            raise ImportError(path)
        return ChangedScript(path, copy)

    sys.path_hooks.append(find_script)


frozen = FrozenCode()


def install() -> None:
    hook_files(frozen)
    hook_imports(frozen)
    hook_main_script(frozen)

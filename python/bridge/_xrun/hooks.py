"""How the bridge gets into a package, and keeps out of the script's way."""

from __future__ import annotations

import sys

from _xrun import job

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


class Refusal(RuntimeError):
    """Stops a script that would go wrong. Any other error in a hook leaves it running."""

    __module__ = "xrun"


failed: set[str] = set()


def guarded(hook: Callable[..., object], *arguments: object) -> None:
    try:
        hook(*arguments)
    except Refusal:
        raise
    except Exception as error:
        name = f"{hook.__module__}.{hook.__name__}"
        if name not in failed:
            failed.add(name)
            job.say(f"the bridge's hook {name} failed, and the job goes on without it: {error!r}")


def function_named(name: str) -> Any:
    module, function = name.split(".")
    return getattr(__import__(f"_xrun.{module}", fromlist=[function]), function)


def is_own(names: dict[str, Any]) -> bool:
    return str(names.get("__name__")).startswith("_xrun.")


def drop_own_frames(error: BaseException) -> None:
    kept = []
    trace = error.__traceback__
    while trace:
        if not is_own(trace.tb_frame.f_globals):
            kept.append(trace)
        trace = trace.tb_next
    for each in reversed(kept):
        each.tb_next, trace = trace, each
    error.__traceback__ = trace


class Call:
    """One call of a hooked function. A hook may change its arguments before it is made."""

    def __init__(self, names: list[str], arguments: list[Any], options: dict[str, Any]) -> None:
        self.names = names  # of the function's parameters
        self.arguments = arguments
        self.options = options
        self.result: Any = None
        self.error: BaseException | None = None
        self.memo: Any = None  # for the hook that runs afterwards

    def place_of(self, name: str) -> int | None:
        return self.names.index(name) if name in self.names[: len(self.arguments)] else None

    def __getitem__(self, name: str) -> Any:
        place = self.place_of(name)
        return self.options.get(name) if place is None else self.arguments[place]

    def __setitem__(self, name: str, value: object) -> None:
        place = self.place_of(name)
        if place is None:
            self.options[name] = value
        else:
            self.arguments[place] = value


def around(
    owner: Any,
    name: str,
    before: Callable[[Call], object] | None = None,
    after: Callable[[Call], object] | None = None,
    when: Callable[[tuple[Any, ...]], object] | None = None,
) -> None:
    """Hooks a function or a method. `after` runs even if it raises. `when` may spare a call."""
    import functools
    import inspect

    original = getattr(owner, name)
    names = list(inspect.signature(original).parameters)

    @functools.wraps(original)
    def hooked(*arguments: Any, **options: Any) -> Any:
        if when and not when(arguments):
            return original(*arguments, **options)
        call = Call(names, list(arguments), options)
        try:
            if before:
                guarded(before, call)
            call.result = original(*call.arguments, **call.options)
        except BaseException as error:
            call.error = error
            drop_own_frames(error)
            raise
        finally:
            if after:
                guarded(after, call)
            call.error = None  # or the frames of its traceback would be freed late
        return call.result

    setattr(owner, name, hooked)


def users_or_built_in(specs: Iterable[ModuleSpec | None]) -> ModuleSpec | None:
    """Lets a job `import xrun` with nothing installed. A mere folder of that name is no module."""
    from importlib.machinery import PathFinder

    users = (spec for spec in specs if spec and spec.origin)
    return next(users, None) or PathFinder.find_spec("xrun", [__file__.rsplit("/", 2)[0]])


class AfterImport:
    """A finder that runs a module's hook when that has been imported. It finds only `xrun`."""

    def __init__(self, hooks: dict[str, str]) -> None:
        self.hooks = hooks

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.hooks and name != "xrun":
            return None
        others: list[Any] = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (
            each.find_spec(name, path, target) for each in others if hasattr(each, "find_spec")
        )
        if name == "xrun":
            return users_or_built_in(specs)
        spec: ModuleSpec | None = next(filter(None, specs), None)
        if spec and getattr(spec.loader, "name", None) == name:
            self.run_after(spec.loader, self.hooks[name])
        return spec

    @staticmethod
    def run_after(loader: Any, hook: str) -> None:
        def exec_module(module: ModuleType) -> None:
            del loader.exec_module
            try:
                loader.exec_module(module)
            except BaseException as error:
                drop_own_frames(error)
                raise
            guarded(function_named(hook), module)

        loader.exec_module = exec_module

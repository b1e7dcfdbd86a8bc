"""What a warm server has imported, and whether that suits a job."""

from __future__ import annotations

import contextlib
import gc
import importlib.util
import os
import re
import signal
import sys
import time
from collections.abc import Iterator
from typing import Any

from _xrun import hooks, job, warm_exit
from _xrun.frozen_code import is_installed
from _xrun.warm_imports import LeadingImports, is_users, source_of
from _xrun.warm_random import Generators
from _xrun.warm_watch import Cold, Watch, forget_openmp, importer

# PyTorch imports these at the first step of training, which takes as long as PyTorch's own import.
# Each has the words that show that a project will need it.
LATE_MODULES = {
    "torch._dynamo": rb"optim|Trainer|torch\.compile",
    "torch.utils.tensorboard": rb"SummaryWriter|TensorBoardLogger",
}
# They read these variables, which a project may set after it has imported PyTorch.
LATE_VARIABLES = rb"TORCH_?(COMPILE|DYNAMO|INDUCTOR|LOGS|TRACE)|TRITON_|PROTOCOL_BUFFERS"
# rich draws the number of its first style.
RANDOM_HOOKS = {"rich.style": "warm_random.accept_shared_state", "torch": "warm_random.see_torch"}


class OwnModules:
    """A finder that keeps a package from importing one of the user's modules."""

    def __init__(self, imports: LeadingImports) -> None:
        self.imports = imports

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if path is not None or sys._getframe(2).f_code.co_name != "_find_and_load_unlocked":
            return  # it is part of a package, or is only being looked for
        spec = importlib.util.find_spec(name)
        if spec and (name in self.imports.entry_packages or is_users(spec)):
            raise Cold(f"{importer()} imports the project's own {name}")


def stamp_of(file: str) -> object:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def project_text(manifest: str) -> bytes:
    _, *lines = job.records_in(manifest)
    stored = [line.split(" ")[1] for line in lines if line[0] in "cy"]
    files = [f"{os.path.dirname(manifest)}/{digest}" for digest in stored]
    return b"\n".join(source_of(file) or b"" for file in [*files, ".env"])


def fill_hydras_caches() -> None:
    """Its parsers build their tables as they go. None of this touches Hydra's own state."""
    from hydra.conf import HydraConf
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from omegaconf import OmegaConf, grammar_parser

    text = "run: {dir: 'a/${b.c}/${d:e,1}'}\njob:\n  name: f\n  env_copy:\n  - g\n"
    for _ in range(2):  # Python tunes the code that has run before
        OmegaConf.to_yaml(OmegaConf.merge(OmegaConf.structured(HydraConf), OmegaConf.create(text)))
        grammar_parser.parse("a/${b.c}/${d:%Y-%m,1}")
        OverridesParser.create().parse_overrides(["a.b=1", "+c/d=e", "++f='g h'", "i=[1.5,true]"])


class WarmState:
    def __init__(self, flag: str, target: str) -> None:
        self.flag = flag
        self.target = target
        self.leading = LeadingImports()
        self.watch = Watch()
        self.generators = Generators()
        self.stamps: dict[str, object] = {}
        self.import_seconds = 0.0
        self.next_look = 0.0
        self.torch_threads = 0
        self.has_finalizers = False
        self.on_child = signal.getsignal(signal.SIGCHLD)

    def first_folder(self) -> list[str]:
        """Returns what Python will put before the other entries of sys.path."""
        if getattr(sys.flags, "safe_path", False):
            return []
        folders = {"-c": "", "-m": os.getcwd()}
        return [folders.get(self.flag, os.path.dirname(os.path.realpath(self.target)))]

    @contextlib.contextmanager
    def importing_as_the_script(self) -> Iterator[None]:
        first = sys.path[:0] = self.first_folder()
        finders: list[Any] = [
            OwnModules(self.leading),
            hooks.AfterImport(RANDOM_HOOKS),
        ]
        sys.meta_path[:0] = finders
        signal.signal(signal.SIGCHLD, self.on_child)
        gc.disable()
        start = time.monotonic()
        with self.watch.imports(), self.generators.imports():
            yield
        self.import_seconds += time.monotonic() - start
        self.has_finalizers |= "torch" in sys.modules and warm_exit.has_unknown_finalizers()
        gc.freeze()  # so that no job's collector copies these pages
        gc.enable()
        self.on_child = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        sys.meta_path[:] = [each for each in sys.meta_path if each not in finders]
        if sys.path[: len(first)] != first:
            raise Cold("an import puts a folder first on sys.path")
        del sys.path[: len(first)]
        if hooks.failed:
            raise Cold(f"the bridge's hook {min(hooks.failed)} failed")
        self.take_stock()

    def take_stock(self) -> None:
        files = (getattr(m, "__dict__", {}).get("__file__") for m in list(sys.modules.values()))
        for file in [*files, *sys.path]:
            if isinstance(file, str) and is_installed(file + "/") and file not in self.stamps:
                self.stamps[file] = stamp_of(file)
        if torch := sys.modules.get("torch"):
            self.torch_threads = torch.get_num_threads()
            warm_exit.prepare()
        forget_openmp()
        sys.stdout.flush()
        sys.stderr.flush()

    def import_leading(self, servers_own: set[str]) -> None:
        for folder in self.first_folder():
            for name in servers_own - set(sys.builtin_module_names):
                if os.path.exists(os.path.join(folder, f"{name}.py")):
                    raise Cold(f"the project's {name}.py hides a module of Python's")
        for name in "sitecustomize", "usercustomize":
            file = getattr(sys.modules.get(name), "__file__", None) or ""
            is_systems = file.startswith(("/etc/", "/usr/", sys.prefix, job.folder))
            if not is_systems and importlib.util.find_spec(name):
                raise Cold(f"it has its own {name}")
        with self.importing_as_the_script():
            self.leading.run(self.flag, self.target)

    def import_late(self, manifest: str) -> None:
        text = project_text(manifest) if "torch" in sys.modules else b""
        wanted = [name for name, words in LATE_MODULES.items() if re.search(words, text)]
        # TensorBoard would import TensorFlow.
        if importlib.util.find_spec("tensorflow") or not importlib.util.find_spec("tensorboard"):
            wanted = [name for name in wanted if "tensorboard" not in name]
        if re.search(LATE_VARIABLES, text):
            wanted = []
        if not wanted and "hydra" not in sys.modules:
            return
        with self.importing_as_the_script():
            for name in wanted:
                importlib.import_module(name)
            if "hydra" in sys.modules:
                fill_hydras_caches()

    def have_packages_changed(self) -> bool:
        """Takes a hundredth of the time at most. An import takes longer than the pause does."""
        start = time.monotonic()
        if start < self.next_look:
            return False
        if any(stamp_of(file) != stamp for file, stamp in self.stamps.items()):
            return True
        self.next_look = start + min(100 * (time.monotonic() - start), self.import_seconds)
        return False

    def have_sources_changed(self) -> bool:
        return any(source_of(file) != text for file, text in self.leading.sources.items())

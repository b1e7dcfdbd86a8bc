"""Settles, once for all ranks and attempts, what only the script can resolve.

The config keeps its interpolations, so it still follows the script's own changes to it. What is
settled is each call of a resolver: its result is *pinned* to its place and arguments.
"""

from __future__ import annotations

import ast
import copy
import enum
import hashlib
import inspect
import json
import os
import random
import re
import time
from typing import Any

from _xrun import flow_yaml, job
from _xrun.hooks import drop_own_frames, guarded

MARK = "xrun_job"  # a flag of the job's config, which its copies keep
HIDDEN = re.compile(r"\$\{oc\.env:(XRUN_SECRET_\w+)\}")
# These give the same result wherever they are asked.
PURE = re.compile(r"hydra|python_version|oc\.(?!env$).*")
RANK_VARIABLE = re.compile(r".*(RANK|PROCID|LOCALID|NODEID)|JOB_COMPLETION_INDEX")
# A later attempt may have other values of these.
PLACE_VARIABLE = re.compile(
    r"(SLURM|PBS|LSB|OMPI|PMI|CUDA|MASTER|TORCHELASTIC|XRUN|KUBERNETES)_.*|.*(TMP|SCRATCH|WORLD_SIZE).*|HOSTNAME|PWD"
)


class Pin:
    def __init__(self, key: str, value: object, reads: set[str]) -> None:
        self.key = key
        self.value = value
        self.reads = reads  # the variables that the value may come from


class Settling:
    def __init__(self) -> None:
        self.pins: dict[str, Pin] = {}
        self.known: dict[str, str] | None = None  # those of rank 0 or of an earlier run, as text
        self.reads: set[str] | None = None  # is set while a value is being settled
        self.unset: set[str] = set()
        self.deferred: dict[str, set[str]] = {}  # calls that are pinned when the script makes them
        self.config: Any = None  # as it was before the script could change it

    def load(self) -> dict[str, str]:
        texts = job.records_in(job.scratch + "/settled") or job.records_in(job.scratch + "/pins")
        self.known = json.loads(texts[0]) if texts else {}
        return self.known or {}

    def resolve(self, node: Any, name: str, arguments: object, evaluate: Any) -> Any:
        key = node._get_full_key(None)
        place = repr((key, name, arguments)).encode(errors="replace")
        call = hashlib.sha256(place).hexdigest()[:20]
        known = self.load() if self.known is None else self.known
        pin = self.pins.get(call)
        # The script may set a variable later, and what it then reads must follow.
        if pin and name != "oc.env":
            if self.reads is not None:
                self.reads |= pin.reads
            return pin.value
        if self.reads is None and call in self.deferred:
            self.pins[call] = Pin(key, evaluate(), self.deferred.pop(call))
            guarded(self.report)
            return self.pins[call].value
        if self.reads is None:
            return ast.literal_eval(known[call]) if call in known else evaluate()

        state = random.getstate()
        value = ast.literal_eval(known[call]) if call in known else evaluate()
        if not is_plain(value) or any(map(RANK_VARIABLE.fullmatch, self.reads)):
            return value
        # The script may seed the generator first. With no other rank to agree with, that can wait.
        if job.ranks == 1 and random.getstate() != state:
            random.setstate(state)
            self.deferred[call] = set(self.reads)
            raise LookupError(key)
        if call in known or not reads_config(name) or evaluate() != value:
            self.pins[call] = Pin(key, value, set(self.reads))
        return value

    def describe(self, container: Any, key: Any) -> object:
        """Returns a node as plain data. An interpolation comes with its text and its variables."""
        node = container._get_node(key)
        if not node._is_interpolation():
            return self.describe_tree(node)
        self.reads = set()
        leaf: dict[str, object] = {"xrun.text": node._value()}
        try:
            value = plain(container[key])
            if not any(map(RANK_VARIABLE.fullmatch, self.reads)):
                leaf["xrun.value"] = value
        except Exception:
            pass  # the script may define it later, or never read it
        reads, self.reads = self.reads, None
        self.unset |= {name for name in reads if name not in os.environ}
        return {**leaf, "xrun.reads": sorted(reads)}

    def describe_tree(self, node: Any) -> object:
        content = node._value()
        if isinstance(content, dict) and hasattr(node, "_get_node"):
            return {plain(key): self.describe(node, key) for key in content}
        if isinstance(content, list) and hasattr(node, "_get_node"):
            return [self.describe(node, index) for index in range(len(content))]
        return plain(content)

    def report(self) -> None:
        environment: Any = type(os.environ)

        def read(variables: Any, name: str) -> Any:
            if self.reads is not None:
                self.reads.add(name)
            return environment.__getitem__(variables, name)

        self.unset = set()
        os.environ.__class__ = type("_Environ", (environment,), {"__getitem__": read})
        try:
            tree = self.describe_tree(self.config)
        finally:
            os.environ.__class__ = environment
        pins = [
            {"call": call, "key": pin.key, "value": repr(pin.value), "reads": sorted(pin.reads)}
            for call, pin in self.pins.items()
            if not any(PLACE_VARIABLE.fullmatch(name) or name in self.unset for name in pin.reads)
        ]
        # This is a pipe, since the values may be secrets.
        with job.real_open(job.scratch + "/settling", "wb") as worker:
            worker.write(flow_yaml.dump({"config": tree, "pins": pins}).encode() + b"\0")


def reads_config(resolver: str) -> bool:
    """Whether it takes `_root_`, `_parent_` or `_node_`, and so reads more than its arguments."""
    from omegaconf.basecontainer import BaseContainer

    names = inspect.getclosurevars(BaseContainer._resolvers[resolver]).nonlocals
    return any(names.get(f"pass_{what}") for what in ("root", "parent", "node"))


def is_plain(value: object) -> bool:
    try:
        return bool(ast.literal_eval(repr(value)) == value) and type(value).__module__ == "builtins"
    except Exception:
        return False


def plain(value: Any) -> object:
    if isinstance(value, enum.Enum):
        return value.name
    if hasattr(value, "_get_node"):
        from omegaconf import OmegaConf

        return OmegaConf.to_container(value, resolve=True, enum_to_str=True)
    if getattr(value, "shape", None) == ():
        return value.item()
    if (
        not is_plain(value)
        and not isinstance(value, (float, os.PathLike))
        and " at 0x" in str(value)
    ):
        raise TypeError("an object has no value to record")
    return value


settling = Settling()
main_config: Any = None  # what xrun.config() returns


def reveal_secrets(container: Any) -> None:
    """Puts back the secrets that the user has written out, now that Hydra has saved the config."""
    from omegaconf import flag_override

    content = container._value()
    for key in list(content) if isinstance(content, dict) else range(len(content)):
        node = container._get_node(key)
        if hasattr(node, "_get_node") and isinstance(node._value(), (dict, list)):
            reveal_secrets(node)
        elif node._is_interpolation() and HIDDEN.search(node._value()):
            is_whole = "${" not in HIDDEN.sub("", node._value()).removeprefix("${oc.decode:")
            value = (
                container[key]
                if is_whole
                else HIDDEN.sub(lambda m: os.environ[m[1]], node._value())
            )
            if not is_whole or "${" not in str(value):
                with flag_override(node, "readonly", False):
                    node._set_value(value)


def settle(config: Any) -> None:
    global main_config
    main_config = config
    config._set_flag(MARK, True)
    if os.path.exists(job.scratch + "/settled"):
        settling.load()
    elif job.own_rank() == 0:
        settling.config = copy.deepcopy(config)
        settling.report()
    elif not all(map(PURE.fullmatch, re.findall(r"\$\{\s*([\w.-]+)\s*:", repr(config)))):
        while not os.path.exists(job.scratch + "/settled"):
            time.sleep(0.01)
        settling.load()
    reveal_secrets(config)


def record_late_variables() -> None:
    """Main may have set a variable that the config reads, as load_dotenv() does."""
    if any(name in os.environ for name in settling.unset):
        settling.report()


def hook_resolvers(module: Any) -> None:
    if not job.has("script"):
        return
    evaluate = module.Container._evaluate_custom_resolver

    def pinned(
        self: Any, key: Any, node: Any, inter_type: str, inter_args: Any, **rest: Any
    ) -> Any:
        def ask() -> Any:
            return evaluate(
                self, key=key, node=node, inter_type=inter_type, inter_args=inter_args, **rest
            )

        try:
            if PURE.fullmatch(inter_type) or not self._get_flag(MARK):
                return ask()
            return settling.resolve(node, inter_type, inter_args, ask)
        except BaseException as error:
            drop_own_frames(error)
            raise

    module.Container._evaluate_custom_resolver = pinned

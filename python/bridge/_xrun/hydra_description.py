"""Tells xrun, at submission, what only a script's own Hydra knows of its config tree."""

from __future__ import annotations

import importlib.util
import itertools
import os
import sys
from collections.abc import Iterator
from typing import Any

from _xrun import flow_yaml, job


def write(name: str, text: str) -> None:
    path = f"{job.scratch}/{name}"
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with job.real_open(path, "w", encoding="utf-8") as file:
        file.write(text)


def write_store(entries: dict[str, Any], group: str) -> int:
    """Writes the ConfigStore as a tree of files, and returns their number."""
    from omegaconf import OmegaConf

    count = 0
    for name, entry in entries.items():
        if isinstance(entry, dict):
            count += 0 if (group, name) == ("", "hydra") else write_store(entry, f"{group}{name}/")
        elif entry.provider != "hydra":
            header = "" if entry.package is None else f"# @package {entry.package}\n"
            content = OmegaConf.to_container(entry.node, enum_to_str=True)
            write(f"store/{group}{name}", header + flow_yaml.dump(content))
            count += 1
    return count


def folder_of(scheme: str, path: str) -> str | None:
    if scheme != "pkg":
        return path if scheme == "file" else None
    package, *below = path.replace("/", ".").split(".")
    spec = importlib.util.find_spec(package) if package else None
    folders = spec.submodule_search_locations if spec else None
    return os.path.join(next(iter(folders)), *below) if folders else None


def samples_of(override: Any) -> list[str]:
    """Returns the lines to check for one override: each choice, or the first of many numbers."""
    from hydra.core.override_parser.types import Glob, Transformer

    if not override.is_sweep_override():
        return [override.input_line]
    value = override.value()
    if isinstance(value, Glob):
        return []
    if override.is_interval_sweep():
        values = [str(value.start)]
    else:
        most = 2 if override.is_range_sweep() else 20
        values = list(itertools.islice(override.sweep_iterator(transformer=Transformer.str), most))
    return [f"{override.get_key_element()}={each}" for each in values]


def jobs_to_check(lines: list[str]) -> Iterator[list[str]]:
    """Varies one override at a time."""
    from hydra.core.override_parser.overrides_parser import OverridesParser

    axes = list(filter(None, map(samples_of, OverridesParser.create().parse_overrides(lines))))
    first = [axis[0] for axis in axes]
    yield first
    for place, axis in enumerate(axes):
        for line in axis[1:]:
            yield [*first[:place], line, *first[place + 1 :]]


def describe(hydra: Any, config_name: str | None) -> None:
    from hydra.core.config_store import ConfigStore
    from hydra.types import RunMode

    loader = hydra.config_loader
    sources = [(each.provider, each.scheme(), each.path) for each in loader.get_sources()]
    mistake = ""
    try:
        for overrides in jobs_to_check(job.records_in(job.scratch + "/overrides")):
            config = loader.load_configuration(config_name, overrides, RunMode.RUN)
            sources = [(s.provider, s.schema, s.path) for s in config.hydra.runtime.config_sources]
    except Exception as error:
        mistake = "\n".join(str(each).strip() for each in (error, error.__cause__) if each)
    folders = [(who, folder_of(scheme, path)) for who, scheme, path in sources if who != "hydra"]
    description = {
        "job_name": sys.modules["hydra.core.utils"].JobRuntime().get("name"),
        "config_name": config_name,
        "main": next((folder for who, folder in folders if who == "main"), None),
        "others": [
            folder for who, folder in folders if who != "main" and folder and os.path.isdir(folder)
        ],
        "stored": write_store(ConfigStore.instance().repo, ""),
        "mistake": mistake,
    }
    write("description", flow_yaml.dump(description))
    os._exit(0)

"""Gives `HydraConfig` the config sources that the script has without xrun.

A job's Hydra reads the composed config from the rank's private folder, and has the script's tree as
its --config-dir.
"""

from __future__ import annotations

import os
from typing import Any

from _xrun import job
from _xrun.hooks import Call, function_named


class Sources:
    def __init__(self) -> None:
        self.declared: str | None = None  # what Hydra makes of the decorator's config_path

    def note_decorator(self, call: Call) -> None:
        from hydra._internal import utils

        place = utils.detect_calling_file_or_module_from_task_function(call["task_function"])
        self.declared = utils.compute_search_path_dir(*place, call["config_path"])

    def main_source(self, tree: str | None) -> dict[str, str] | None:
        scheme, _, path = (self.declared or "").rpartition("://")
        if scheme == "pkg" and tree:
            folder = function_named("hydra_description.folder_of")(scheme, path)
            if folder and os.path.realpath(folder) == os.path.realpath(tree):
                tree = None
        if tree:
            scheme, path = "file", os.path.normpath(tree)
        return {"path": path, "schema": scheme or "file", "provider": "main"} if path else None

    def as_without_xrun(
        self, sources: list[Any], added_dir: str, overrides: list[str]
    ) -> list[dict[str, str]]:
        by_provider = {each.provider: each.path for each in sources}
        listed = [dict(each) for each in sources]
        if by_provider.get("main") != job.scratch + "/inputs":
            return listed  # the script composes for itself
        own = [each for each in listed if each["provider"] != "command-line"]
        if added_dir:
            last = ("hydra.searchpath", "schema")
            place = next(i for i, each in enumerate(own) if each["provider"].startswith(last))
            own.insert(place, {"path": added_dir, "schema": "file", "provider": "command-line"})
        if any(line.startswith("hydra.searchpath=") for line in overrides):
            for each in own:
                each["provider"] = each["provider"].replace(" in main", " in command-line")
        main = self.main_source(by_provider.get("command-line"))
        return list(filter(None, (main if each["provider"] == "main" else each for each in own)))


sources = Sources()

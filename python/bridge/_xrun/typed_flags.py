"""Spells `${xrun:flags}` as a jsonargparse program, such as a LightningCLI, needs it.

The flags suit argparse: `true` has no value, `false` and `null` are left out, and a list is several
words. An option with a type hint takes each of those as one value.
"""

from __future__ import annotations

import json
import os
import sys
from typing import Any

from _xrun import job
from _xrun.hooks import Call, around
from _xrun.metrics import leaves


def config_as_flags() -> dict[str, object]:
    """Returns the config's values by their flags, if the job's command has them."""
    import yaml  # jsonargparse needs it too

    with job.real_open(os.environ["XRUN_SPEC"], "rb") as spec:
        if "${xrun:flags}" not in json.load(spec)["recipe"]["command"]:
            return {}
    with job.real_open(os.environ["XRUN_CONFIG"], "rb") as config:
        return {f"--{key}": value for key, value in leaves(yaml.safe_load(config))}


def takes_one_value(parser: Any, flag: str) -> bool:
    """A flag such as --model.init_args.bias belongs to the option --model."""
    while flag and flag not in parser._option_string_actions:
        flag = flag.rpartition(".")[0]
    return bool(flag) and parser._option_string_actions[flag].nargs in (None, "?")


def respell(call: Call) -> None:
    parser = call["self"]
    words = sys.argv[1:] if call["args"] is None else list(call["args"])
    is_command_line = call["args"] is None or sys.argv[len(sys.argv) - len(words) :] == words
    # A subcommand's parser is called with the rest of the words.
    if not is_command_line or getattr(parser, "_subcommands_action", None):
        return
    for flag, value in config_as_flags().items():
        if not isinstance(value, (bool, list, type(None))) or not takes_one_value(parser, flag):
            continue
        word = f"{flag}={json.dumps(value)}"
        if value is False or value is None:
            words += [] if any(each.split("=")[0] == flag for each in words) else [word]
        elif flag in words:
            place = words.index(flag)
            words[place : place + 1 + (len(value) if isinstance(value, list) else 0)] = [word]
        call["args"] = words


def hook(module: Any) -> None:
    around(module.ArgumentParser, "parse_args", respell)

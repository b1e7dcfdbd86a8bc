"""Writes values for xrun to read. JSON would lose NaN and the types of keys."""

from __future__ import annotations

import json
import math


def dump(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{dump(key)}: {dump(item)}" for key, item in value.items()) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(map(dump, value)) + "]"
    if isinstance(value, float):
        text = float.__repr__(value)
        return text if math.isfinite(value) else text.replace("inf", ".inf").replace("nan", ".nan")
    if value is None or isinstance(value, int):
        return json.dumps(value)
    escapes = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in str(value))
    return '"' + "".join(escapes) + '"'

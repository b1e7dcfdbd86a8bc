"""Copies the scalars of a TensorBoard writer outside the job's directory into it.

The copy's folder repeats the original's path, so that its series get the names that they would have
there.
"""

from __future__ import annotations

import os
import struct
import time
from typing import Any

from _xrun import job, metrics
from _xrun.hooks import Call, around


def crc_of_byte(value: int) -> int:
    for _ in range(8):
        value = (value >> 1) ^ (0x82F63B78 if value & 1 else 0)
    return value


CRC_TABLE = [crc_of_byte(byte) for byte in range(256)]


def with_checksum(data: bytes) -> bytes:
    """TFRecord's checksum is a CRC-32C that is rotated and offset."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc = CRC_TABLE[(crc ^ byte) & 0xFF] ^ (crc >> 8)
    crc ^= 0xFFFFFFFF
    return data + struct.pack("<I", (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF)


def copy_for(folder: str) -> str | None:
    path = folder if "://" in folder else os.path.realpath(folder)
    if (path + "/").startswith(os.path.realpath(job.directory) + "/") or job.own_rank() != 0:
        return None
    if (path + "/").startswith(os.getcwd() + "/"):
        path = os.path.relpath(path)
    # The search for metrics passes over these names.
    parts = [part.strip(".:") + ("_" if part == "wandb" else "") for part in path.split("/")]
    name = f"events.out.tfevents.{time.time_ns()}"
    return os.path.join(job.directory, "tensorboard", *filter(None, parts), name)


def hook(module: Any) -> None:
    def choose_copy(call: Call) -> None:
        copy = call["self"]._xrun_copy = None if call.error else copy_for(str(call["logdir"]))
        if copy:
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            job.append(copy, "")

    def take(call: Call) -> None:
        longest_scalars = 1000
        copy, event = getattr(call["self"], "_xrun_copy", None), call["event"]
        if copy and not metrics.muting.depth and event.ByteSize() < longest_scalars:
            data = event.SerializeToString()
            with job.real_open(copy, "ab", buffering=0) as file:
                file.write(with_checksum(struct.pack("<Q", len(data))) + with_checksum(data))

    around(module.EventFileWriter, "__init__", after=choose_copy)
    around(module.EventFileWriter, "add_event", after=take)

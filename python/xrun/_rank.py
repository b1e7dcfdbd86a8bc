"""The program of each rank of `launch`. Its arguments are only for the run's record."""

from __future__ import annotations

import json
import os
import pickle
import sys
import traceback
from pathlib import Path

from . import _call
from ._errors import Error

# The caller's script takes this module's place, which must not free it.
this_module = sys.modules[__name__]
report_file = Path(os.environ["XRUN_REPORT"])
job_directory = Path(os.environ["XRUN_OUTPUT_DIR"])
returned_file = Path(_call.returned_file(str(job_directory), int(os.environ["RANK"])))


def read_call() -> bytes:
    if text := os.environ.pop("XRUN_CALL_SECRET", ""):
        return _call.from_short_text(text)
    return Path(os.environ.pop("XRUN_CALL_FILE")).read_bytes()


def send_value(data: bytes) -> None:
    """Uses a private file where the caller sees that, and otherwise the report if it can."""
    if not (job_directory.parent / "sweep.json").exists():
        text = _call.as_short_text(data)
        if not text and not (job_directory / "job.json").exists():
            raise Error(
                "the function's value takes more than 90 KiB when compressed, and this node does "
                "not see the job's directory. Return less, or share that, as with claim=."
            )
        report_file.write_text(json.dumps({"returned": text}))
        if text:
            return
    with open(returned_file, "wb", opener=lambda name, how: os.open(name, how, 0o600)) as file:
        file.write(data)


def send_failure(error: BaseException) -> None:
    trace = error.__traceback__
    while trace and trace.tb_next and trace.tb_frame.f_globals.get("__package__") == __package__:
        trace = trace.tb_next
    text = "".join(traceback.format_exception(type(error), error, trace))
    report = {"traceback": text if len(text) < 8000 else f"{text[:4000]}\n...\n{text[-4000:]}"}
    try:
        # Protocol 0 is text, in which xrun can mask secrets.
        exception = (sys.modules.get("cloudpickle") or pickle).dumps(error, 0).decode("latin-1")
    except Exception:
        exception = ""
    if 0 < len(exception) < 4000:
        report["exception"] = exception
    report_file.write_text(json.dumps(report))


def main() -> None:
    os.environ[_call.IN_RANK] = "1"
    returned_file.unlink(missing_ok=True)  # an earlier attempt's
    try:
        function, arguments, pickler = _call.unpack(read_call())
        try:
            value = function(*arguments)
        except SystemExit as exit:
            raise Error(
                f"the function called sys.exit({exit.code!r}), and returned nothing"
            ) from exit
        try:
            data = pickler.dumps(value, _call.PROTOCOL)
        except Exception as error:
            raise Error(f"cannot send the function's value back: {error}") from error
        send_value(data)
    except BaseException as error:
        send_failure(error)
        raise


main()

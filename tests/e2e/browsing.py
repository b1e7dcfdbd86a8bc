"""Small real sweeps to browse, and a terminal to browse them in."""

import contextlib
import fcntl
import os
import pty
import struct
import subprocess
import termios

from harness import XRUN, json_lines

# The accuracy is 0.SCORE at step 1, after 0.99 at step 0. A score of 0 fails, and NaN diverges.
PROGRAM = """
    echo '{"step": 0, "val/accuracy": 0.99, "loss": 9}' >> "$XRUN_METRICS"
    [ "$1" = nan ] && accuracy=NaN || accuracy=0.$1
    echo '{"step": 1, "val/accuracy": '$accuracy', "loss": 1}' >> "$XRUN_METRICS"
    echo "score $1"
    [ "$1" != 0 ] || [ -e mended ]
"""


def sweep(xrun, *overrides, score="${score}", status=0):
    """Runs a sweep of PROGRAM, and returns its directory."""
    xrun.write("job.sh", PROGRAM)
    before = set(xrun.root.glob("*/sweep.json"))
    xrun("run", "-m", *overrides, "--", "sh", "job.sh", score, status=status)
    (manifest,) = set(xrun.root.glob("*/sweep.json")) - before
    return manifest.parent


def listed(xrun, column, *options):
    """One column of `xrun ls`."""
    return [
        row[column]
        for row in json_lines(xrun("ls", "--json", "--columns", column, *options).stdout)
    ]


def on_terminal(xrun, *args, columns=80, rows=24, env=None):
    """What xrun prints, on both streams, to a terminal of this size."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
    env = xrun.env | {"TERM": "xterm", "NO_COLOR": "1"} | (env or {})
    with subprocess.Popen([XRUN, *args], cwd=xrun.folder, env=env, stdout=theirs, stderr=theirs):
        os.close(theirs)
        output = b""
        with contextlib.suppress(OSError):  # a terminal ends with EIO
            while chunk := os.read(ours, 65536):
                output += chunk
    os.close(ours)
    return output.decode().replace("\r\n", "\n")

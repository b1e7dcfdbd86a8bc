"""A file system that a test can pause."""

import contextlib
import os
import subprocess

from harness import require, wait_until


@contextlib.contextmanager
def file_server(folder, view):
    """Shows a folder through FUSE, where locks hold only within the view. Yields the server."""
    require("bindfs", "fusermount", root=True)
    for each in (folder, view):
        each.mkdir(exist_ok=True)
    uncached = "attr_timeout=0,entry_timeout=0,negative_timeout=0"
    with subprocess.Popen(["bindfs", "-f", "-o", uncached, folder, view]) as server:
        try:
            wait_until(lambda: os.path.ismount(view), "the mount")
            yield server
        finally:
            server.kill()
            subprocess.run(["umount", "--lazy", "--no-canonicalize", view], check=True)

"""Every command that the README shows, as it stands there."""

import os
import re
import shutil
import signal
import urllib.request

from harness import REPOSITORY, commands_in, require_release_build, wait_until
from slurm_cluster import cluster, slurm  # noqa: F401

THIS_TEST = "./dev test"


def assert_serves_a_page(server):
    url = wait_until(lambda: re.search(r"http://\S+", server.output()), "the page's address")[0]
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
    with urllib.request.build_opener(*handlers).open(url) as page:
        assert b"<title>xrun" in page.read()
    server.send_signal(signal.SIGINT)
    server.wait()


def test_the_commands_run_in_order(xrun, slurm):  # noqa: F811
    require_release_build()
    xrun.write("dev", f'#!/bin/sh\nHOME="$REAL_HOME" exec "{REPOSITORY}/dev" "$@"')
    shutil.copytree(REPOSITORY / "examples", xrun.folder / "examples")
    home = xrun.private / "home"
    env = {"HOME": str(home), "REAL_HOME": os.environ["HOME"]}
    env["PATH"] = f"{home}/.local/bin:{xrun.env['PATH']}"

    commands = commands_in(REPOSITORY / "README.md")
    commands.remove(THIS_TEST)
    assert len(commands) >= 8
    for command in commands:
        process = xrun.start_command(["bash", "-c", f"exec {command}"], env=env)
        if command == "xrun ui":
            assert_serves_a_page(process)
        else:
            assert process.ends_with(0), f"{command} printed nothing"

    assert set(xrun.statuses()) == {"succeeded"}
    assert {run["launcher"] for run in xrun.runs()} == {"local", "slurm"}
    shutil.rmtree(home)

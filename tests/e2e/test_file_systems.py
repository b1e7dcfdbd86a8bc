"""Shared file systems at their worst: locks that are local or fail, pauses, and late errors."""

import json
import shlex
import signal
import time

import pytest
from file_server import file_server
from harness import XRUN, output_of, require, wait_until
from manual_job import ManualJob

SHIM = """
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <errno.h>
    #include <fcntl.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #include <unistd.h>

    static int is_listed(int descriptor, const char* variable) {
      char link[40], path[4096] = "";
      sprintf(link, "/proc/self/fd/%d", descriptor);
      return getenv(variable) && readlink(link, path, 4095) > 0 && strstr(path, getenv(variable));
    }

    int close(int descriptor) {
      int is_lost = is_listed(descriptor, "OVER_QUOTA") && ftruncate(descriptor, 0) == 0;
      int result = ((int (*)(int))dlsym(RTLD_NEXT, "close"))(descriptor);
      return is_lost ? (errno = EDQUOT, -1) : result;
    }

    int control(int descriptor, int command, void* argument) __asm__("fcntl");
    int control64(int, int, void*) __asm__("fcntl64") __attribute__((alias("fcntl")));
    int control(int descriptor, int command, void* argument) {
      int is_lock = (command >= F_GETLK && command <= F_SETLKW) || command / 3 == F_OFD_GETLK / 3;
      if (is_lock && is_listed(descriptor, "NO_LOCKS")) return errno = ENOLCK, -1;
      return ((int (*)(int, int, void*))dlsym(RTLD_NEXT, "fcntl"))(descriptor, command, argument);
    }
"""
COUNTED = ("--", "sh", "-c", "echo $0 >> started; until [ -e go ]; do sleep 0.05; done", "${n}")


@pytest.fixture
def shim(xrun):
    require("cc")
    library = xrun.private / "shim.so"
    output_of("cc", "-shared", "-fPIC", "-o", library, xrun.write("shim.c", SHIM))
    xrun.env["LD_PRELOAD"] = str(library)


def on_other_machine(xrun, view):
    """A prefix that gives a command another host name and /tmp/xrun-UID, and this view."""
    own = xrun.private / "other-tmp"
    own.mkdir(mode=0o700)
    mounts = (
        f"mount --bind {view} {xrun.root}; mkdir -p /tmp/xrun-0; mount --bind {own} /tmp/xrun-0"
    )
    return [
        "unshare",
        "--uts",
        "--mount",
        "sh",
        "-ec",
        f'hostname login2; {mounts}; exec "$@"',
        "sh",
    ]


def starts(xrun):
    return sorted((xrun.folder / "started").read_text().split())


def test_no_job_runs_twice_where_locks_are_local_to_a_machine(xrun):
    with file_server(xrun.root, xrun.private / "view"):
        first = xrun.start("run", "-m", "+n=range(4)", "launcher.parallel=1", *COUNTED)
        xrun.wait_for_files("started")
        other = on_other_machine(xrun, xrun.private / "view")
        second = xrun.start_command([*other, XRUN, "resume", "last"])
        wait_until(lambda: "the sweep's driver is on" in second.output(), "it to see the first")
        xrun.write("go", "")
        first.ends_with(0)
        second.ends_with(0)
    assert starts(xrun) == list("0123")


def test_nothing_hangs_or_runs_twice_where_locks_fail(xrun, shim):
    xrun.env["NO_LOCKS"] = str(xrun.root)
    first = xrun.start("run", "-m", "+n=range(3)", "launcher.parallel=1", *COUNTED)
    xrun.wait_for_files("started")
    second = xrun.start("resume", "last")
    assert xrun.statuses() == ["running", "queued", "queued"]
    xrun("tag", "last/0", "first")
    xrun.write("go", "")
    first.ends_with(0)
    second.ends_with(0)
    assert starts(xrun) == list("012") and not (xrun.root / "xrun.db").exists()


def test_a_quota_that_is_reported_at_close_leaves_no_damaged_sweep(xrun, shim):
    for lost in ("specs/", "sweep.json"):
        refused = xrun("run", "-m", "+n=1,2", "--", "true", status=1, env={"OVER_QUOTA": lost})
        assert "quota" in refused.stderr
    assert "there are no runs" in xrun("ls").stderr and not list(xrun.root.glob("2*"))


def test_a_pause_of_the_file_server_costs_only_time(xrun, hosts):
    chatty = "touch up.$RANK; until [ -e go ]; do echo working; sleep 0.1; done"
    with file_server(xrun.private / "export", xrun.root) as server:
        limits = ("launcher.silence_timeout=5", "launcher.hang_timeout=8")
        job = ManualJob(xrun, hosts, "launcher.nodes=2", *limits, command=("sh", "-c", chatty))
        nodes = job.start(0), job.start(1)
        xrun.wait_for_files("up.*", 2)
        server.send_signal(signal.SIGSTOP)
        time.sleep(12)  # the pause itself
        server.send_signal(signal.SIGCONT)
        job.finish(*nodes)
        assert xrun.show()["attempts"] == 1


@pytest.mark.parametrize("reach", [True, False])
def test_the_doctor_tries_locks_from_another_machine(xrun, reach):
    with file_server(xrun.root, xrun.private / "view"):
        doctor = xrun.start("doctor", "--json", "--backend=tcp", "launcher=manual")
        wait_until(lambda: "--node-rank 0\n" in doctor.output(), "the node's command")
        (command,) = (line for line in doctor.output().splitlines() if "--node-rank" in line)
        other = on_other_machine(xrun, xrun.root if reach else xrun.private / "view")
        xrun.start_command([*other, *shlex.split(command)])
        report = json.loads(doctor.ends_with(0).splitlines()[-1])
    assert report["all_reduce"]["locks_reach_nodes"] == reach

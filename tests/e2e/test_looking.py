"""Commands that only read never start, stop or signal anything, whatever a sweep's lock says."""

import json

import pytest
from harness import wait_until
from test_plugins import plugin  # noqa: F401

HOLD = ["--", "sh", "-c", "echo up; touch started.${n}; until [ -e go ]; do sleep 0.1; done"]
ONE_AT_A_TIME = ["run", "-m", "+n=0,1", "launcher.parallel=1", "--fail-fast"]


def look_in_every_way(xrun):
    xrun("ls")
    xrun("show", "last")
    xrun("diff", "last/0", "last/1")
    xrun("plot", "last", "--metric", "loss", status=None)
    xrun("sql", "SELECT 1")
    xrun("logs", "last/0")
    xrun("run", "--skip-done", "--dry-run", "--", "true")


def lose_all_locks(xrun):
    """To a new command, this is how a file system without locks looks."""
    for lock in [*xrun.root.glob("*/.lock"), *xrun.root.glob("*/0/.lease")]:
        lock.unlink()


def pids(xrun, *words):
    return {process.pid for process in xrun.processes(*words)}


def kill_together(processes):
    for process in processes:
        process.suspend()
    for process in processes:
        process.kill()


def test_a_live_sweep_whose_locks_are_gone_goes_on_and_is_shown_truly(xrun):
    sweep = xrun.start(*ONE_AT_A_TIME, *HOLD)
    xrun.wait_for_files("started.0")
    lose_all_locks(xrun)
    logs = xrun.start("logs", "-f", "last/0")

    look_in_every_way(xrun)

    assert xrun.statuses() == ["running", "queued"]
    xrun.write("go", "")
    sweep.ends_with(0)
    assert logs.ends_with(0) == "up\n"
    assert xrun.statuses() == ["succeeded"] * 2


def test_a_driver_of_another_machine_keeps_its_jobs(xrun):
    sweep = xrun.start(*ONE_AT_A_TIME, *HOLD)
    xrun.wait_for_files("started.0")
    # Under another name, no lock of this machine shows the driver either.
    (folder,) = xrun.root.glob("2*")
    renamed = folder.rename(folder.with_name(folder.name + "0"))
    manifest = json.loads((renamed / "sweep.json").read_text())
    (renamed / "sweep.json").write_text(json.dumps(manifest | {"host": "elsewhere"}))
    lose_all_locks(xrun)

    look_in_every_way(xrun)

    assert "jobs that wait for a driver" in xrun("ls").stderr
    assert xrun.statuses() == ["running", "queued"]
    renamed.rename(folder)
    xrun.write("go", "")
    sweep.ends_with(0)


def test_a_program_that_outlived_all_of_xrun_runs_until_it_is_cancelled(xrun):
    script = "setsid sleep 1000 & wait"
    sweep = xrun.start(*ONE_AT_A_TIME, "--", "sh", "-c", script)
    stray = wait_until(lambda: pids(xrun, "sleep", "1000") - pids(xrun, "setsid"), "the program")
    kill_together(xrun.processes("run") + xrun.processes("node") + xrun.processes("worker"))
    sweep.wait()
    wait_until(lambda: "no supervisor" in xrun("ls").stderr, "word of the stray process")

    look_in_every_way(xrun)

    assert pids(xrun, "sleep", "1000") == stray
    assert xrun.statuses() == ["running", "cancelled"]
    xrun("cancel", "last")
    assert not pids(xrun, "sleep", "1000")


@pytest.mark.parametrize("state", ["succeeded", "failed"])
def test_a_plugin_is_only_polled(xrun, plugin, state):  # noqa: F811
    sweep = xrun.start(*ONE_AT_A_TIME, "launcher=mine", "--", "true")
    wait_until(lambda: plugin.requests("poll"), "the first job to be submitted")
    sweep.kill()
    sweep.wait()
    polls = len(plugin.requests("poll"))
    logs = xrun.start("logs", "-f", "last/0")
    wait_until(lambda: len(plugin.requests("poll")) > polls + 1, "a poll by the follower")
    plugin.job_is(state)
    logs.ends_with(0)

    look_in_every_way(xrun)

    assert xrun.statuses() == [state, "queued"]
    assert len(plugin.requests("submit")) == 1 and not plugin.requests("cancel")
    assert not xrun.processes()

"""How jobs are packed onto one machine. No machine here has a GPU, so nvidia-smi is a stand-in."""

import os
import signal

import pytest
from harness import XRUN, wait_until

CORES = len(os.sched_getaffinity(0))


@pytest.fixture
def hold(xrun):
    """A command whose job NAME shows up as started.NAME, and runs until release.NAME is there."""
    xrun.write(
        "hold.sh",
        """
        echo "$CUDA_VISIBLE_DEVICES" > "gpus.$1"
        touch "started.$1"
        until [ -e "release.$1" ]; do sleep 0.1; done
    """,
    )
    return ["--", "sh", "hold.sh", "${name}"]


@pytest.fixture
def gpus(xrun):
    xrun.write("bin/nvidia-smi", "#!/bin/sh\nprintf 'GPU-aaaa\\nGPU-bbbb\\nGPU-cccc\\n'\n")
    xrun.env["PATH"] = f"{xrun.folder}/bin:{xrun.env['PATH']}"
    xrun.env.pop("CUDA_VISIBLE_DEVICES", None)
    return lambda name: (xrun.folder / f"gpus.{name}").read_text().strip()


def launched(xrun):
    """How many jobs have been handed to a supervisor. A launcher does that before anything else."""
    return len(xrun.processes("node"))


def test_the_next_job_starts_when_a_core_is_free(xrun, hold):
    sweep = xrun.start("run", "-m", f"+name=range({CORES + 2})", *hold)
    xrun.wait_for_files("started.*", CORES)
    assert launched(xrun) == CORES

    xrun.write("release.0", "")
    xrun.wait_for_files(f"started.{CORES}")
    assert launched(xrun) == CORES
    assert xrun.statuses()[0] == "succeeded"
    assert xrun.statuses()[-1] == "queued"
    sweep.terminate()
    sweep.ends_with(130)


def test_parallel_limits_the_jobs_at_once(xrun, hold):
    xrun.start(
        "run", "-m", "+name=a,b,c,d", "launcher.cpus_per_proc=0", "launcher.parallel=3", *hold
    )
    xrun.wait_for_files("started.*", 3)

    assert launched(xrun) == 3


def test_a_job_with_more_ranks_than_cores_runs_alone_and_holds_back_other_commands(xrun, hold):
    first = xrun.start("run", "+name=wide", f"launcher.procs_per_node={CORES + 1}", *hold)
    xrun.wait_for_files("started.wide")
    second = xrun.start("run", "+name=small", *hold)
    wait_until(lambda: "another xrun command holds" in second.output(), "the second to wait")
    assert launched(xrun) == 1

    xrun.write("release.small", "")
    xrun.write("release.wide", "")
    first.ends_with(0)
    second.ends_with(0)


def test_gpus_are_reserved_across_commands_within_the_visible_ones(xrun, hold, gpus):
    free_cores = "launcher.cpus_per_proc=0"
    xrun.start("run", "+name=a", free_cores, *hold, env={"CUDA_VISIBLE_DEVICES": "GPU-bbbb"})
    xrun.wait_for_files("started.a")
    xrun.start("run", "+name=b", free_cores, "launcher.procs_per_node=2", *hold)
    xrun.wait_for_files("started.b")
    last = xrun.start("run", "+name=c", free_cores, *hold, env={"CUDA_VISIBLE_DEVICES": "1,2"})
    wait_until(lambda: "another xrun command holds" in last.output(), "the third to wait")

    xrun.write("release.a", "")
    xrun.wait_for_files("started.c")
    assert [gpus(name) for name in "abc"] == ["GPU-bbbb", "0,2", "1"]


def test_fractions_share_a_gpu(xrun, hold, gpus):
    xrun.start(
        "run",
        "-m",
        "+name=a,b,c,d,e",
        "launcher.cpus_per_proc=0",
        "launcher.gpus_per_proc=0.5",
        *hold,
        env={"CUDA_VISIBLE_DEVICES": "2,0"},
    )
    xrun.wait_for_files("started.*", 4)
    assert launched(xrun) == 4

    xrun.write("release.c", "")
    xrun.wait_for_files("started.e")
    assert [gpus(name) for name in "abcde"] == ["2", "2", "0", "0", "0"]


def test_a_job_that_needs_more_gpus_than_exist_is_refused(xrun, gpus):
    result = xrun("run", "launcher.procs_per_node=4", "--", "true", status=2)

    assert "needs 4 GPU(s), and this machine shows 3" in result.stderr
    assert not xrun.root.exists()


def test_a_job_may_run_xrun_itself(xrun):
    xrun("run", f"launcher.cpus_per_proc={CORES}", "--", XRUN, "run", "--", "true")

    assert xrun.statuses() == ["succeeded"] * 2


def test_detach_survives_the_end_of_the_login_session(xrun, hold):
    login = [
        "env",
        "--default-signal=HUP",
        "sh",
        "-c",
        '"$@"; touch submitted; exec sleep 300',
        "sh",
    ]
    submit = [XRUN, "run", "--detach", "-m", "+name=a,b", "launcher.parallel=1", *hold]
    shell = xrun.start_command([*login, *submit])
    xrun.wait_for_files("submitted")
    xrun.wait_for_files("started.a")
    (driver,) = xrun.processes("drive")
    assert os.getsid(driver.pid) != shell.pid
    os.killpg(shell.pid, signal.SIGHUP)
    shell.ends_with(-signal.SIGHUP)

    xrun.write("release.a", "")
    xrun.write("release.b", "")
    xrun("wait", "last")
    assert xrun.statuses() == ["succeeded"] * 2
    xrun.wait_until_nothing_runs()

"""Failures, restarts, hangs and signals, with real processes."""

import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness import PYTHON, SANITIZED, XRUN, require, wait_until

TWO_RANKS = "launcher.procs_per_node=2"
# Longer than any test waits, so that passing never depends on it running out.
LONG_GRACE = "launcher.grace=1h"


@pytest.fixture
def family(xrun):
    """A command whose ranks have a child, and a grandchild that has left the session."""
    xrun.write(
        "family.sh",
        """
        sleep 1000 &
        (setsid sleep 1000 &)
        trap 'echo saving; touch "saved.$RANK"; exit 0' TERM
        : > "ready.$RANK"
        wait
    """,
    )
    return ["--", "sh", "family.sh"]


@pytest.fixture
def stubborn(xrun):
    xrun.write(
        "stubborn.sh",
        """
        trap 'touch "warned.$RANK"' TERM
        touch "ready.$RANK"
        while :; do sleep 0.2; done
    """,
    )
    return ["--", "sh", "stubborn.sh"]


def test_one_rank_fails_and_the_others_stop(xrun):
    xrun.write(
        "job.sh",
        """
        [ "$RANK" = 1 ] || exec sleep 1000
        seq 100
        echo "ValueError: bad batch" >&2
        exit 7
    """,
    )
    result = xrun(
        "run", "-m", "launcher.procs_per_node=3", LONG_GRACE, "--", "sh", "job.sh", status=1
    )

    run = xrun.show()
    host = socket.gethostname()
    assert (
        run["failure"].items() >= {"rank": 1, "host": host, "exit_code": 7, "signal": None}.items()
    )
    assert (run["status"], run["exit_code"]) == ("failed", 7)
    assert f"rank 1 on {host} exited with status 7\n" in result.stderr
    assert "  | 100\n  | ValueError: bad batch\n" in result.stderr
    assert not xrun.processes()


def test_a_signal_is_named(xrun):
    result = xrun("run", "--", "sh", "-c", "ulimit -c 0; kill -SEGV $$", status=1)

    assert "was killed by SIGSEGV" in result.stderr
    assert xrun.show()["exit_code"] == 139


def test_the_first_cause_wins_over_the_error_that_it_caused(xrun):
    # Rank 1 drops its sockets, and exits only after rank 0 has died of that.
    xrun.write(
        "job.py",
        """
        import atexit, os, signal, time
        import torch, torch.distributed as dist

        dist.init_process_group("gloo")
        pid = torch.tensor(os.getpid())
        dist.broadcast(pid, 0)
        if dist.get_rank() == 0:
            atexit.register(os._exit, 1)  # before Gloo's threads can turn the error into an abort
            dist.all_reduce(torch.ones(1))
        print("the real cause")
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        dist.destroy_process_group()
        while os.path.exists(f"/proc/{pid.item()}"):
            time.sleep(0.05)
        os._exit(5)
    """,
    )
    xrun("run", TWO_RANKS, LONG_GRACE, "--", PYTHON, "job.py", status=1)

    run = xrun.show()
    assert [rank["exit_code"] for rank in run["ranks"]] == [1, 5]
    assert run["failure"]["rank"] == 1
    assert run["failure"]["log"].endswith("the real cause")


def test_restarts_keep_the_directory_and_count_attempts_for_the_whole_group(xrun):
    xrun.write(
        "job.sh",
        """
        echo "attempt $1 $TORCHELASTIC_RESTART_COUNT port $MASTER_PORT"
        touch "$XRUN_OUTPUT_DIR/up.$1.$RANK"
        [ "$1" = 2 ] && exit 0
        [ "$RANK" = "$1" ] || exec sleep 1000
        until [ -e "$XRUN_OUTPUT_DIR/up.$1.$((1 - RANK))" ]; do sleep 0.05; done
        printf '{"torn": ' >> "$XRUN_METRICS"
        exit 1
    """,
    )
    xrun(
        "run",
        "-m",
        TWO_RANKS,
        "launcher.max_restarts=1,2",
        "--",
        "sh",
        "job.sh",
        "${xrun:attempt}",
        status=1,
    )

    assert [(run["status"], run["attempts"]) for run in xrun.runs()] == [
        ("failed", 2),
        ("succeeded", 3),
    ]
    assert len(xrun.job_dirs()) == 2
    lines = [
        line.split() for line in xrun.log("last/1", 1).splitlines() if line.startswith("attempt")
    ]
    assert [line[1:3] for line in lines] == [["0", "0"], ["1", "1"], ["2", "2"]]
    assert lines[0][-1] != lines[1][-1] != lines[2][-1]
    assert (xrun.job_dirs()[1] / "metrics.jsonl").read_text() == '{"torn": \n'


def test_a_hang_names_the_rank_that_went_quiet_first_and_keeps_its_stack(xrun):
    xrun.write(
        "job.py",
        """
        import os, threading, time

        def stuck_in_the_loader():
            open("stuck", "w").close()
            threading.Event().wait()

        if os.environ["RANK"] == "1":
            stuck_in_the_loader()
        while not os.path.exists("stuck"):
            print("step")
            time.sleep(0.1)
        time.sleep(0.5)
        print("waiting for rank 1")
        time.sleep(1000)
    """,
    )
    xrun("run", TWO_RANKS, "launcher.hang_timeout=8", "--", PYTHON, "job.py", status=1)

    failure = xrun.show()["failure"]
    assert failure["reason"].startswith("hung")
    assert failure["rank"] == 1
    assert "in stuck_in_the_loader" in failure["log"]


@pytest.mark.parametrize(
    "sign", ["echo", 'touch "$XRUN_HEARTBEAT"', """echo '{"a":1}' >> "$XRUN_METRICS" """]
)
def test_output_a_heartbeat_or_a_metric_is_a_sign_of_life(xrun, sign):
    script = f"for i in $(seq 35); do {sign}; sleep 0.2; done"
    xrun("run", "launcher.hang_timeout=6", "--", "sh", "-c", script)

    assert xrun.statuses() == ["succeeded"]


@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM", "cancel"])
def test_a_stop_lets_workers_save_and_leaves_nothing(xrun, family, how):
    sweep = xrun.start("run", "-m", "+a=1,2", TWO_RANKS, LONG_GRACE, "launcher.parallel=1", *family)
    xrun.wait_for_files("ready.*", 2)
    if how == "cancel":
        xrun("cancel", "last")
    else:
        sweep.send_signal(getattr(signal, how))
    sweep.ends_with(1 if how == "cancel" else 130)

    assert len(list(xrun.folder.glob("saved.*"))) == 2
    assert [(run["status"], run["attempts"]) for run in xrun.runs()] == [
        ("cancelled", 1),
        ("cancelled", 0),
    ]
    assert xrun.log() == "saving\n"
    assert not xrun.processes()


def test_cancelling_one_run_leaves_the_others(xrun):
    xrun.write("job.sh", 'touch "ready.$1"; until [ -e go ]; do sleep 0.1; done')
    sweep = xrun.start(
        "run", "-m", "+a=0,1", "launcher.cpus_per_proc=0", "--", "sh", "job.sh", "${a}"
    )
    xrun.wait_for_files("ready.*", 2)
    xrun("cancel", xrun.runs()[0]["id"])
    xrun.write("go", "")
    sweep.ends_with(1)

    assert xrun.statuses() == ["cancelled", "succeeded"]


def test_a_second_ctrl_c_kills(xrun, stubborn):
    sweep = xrun.start("run", LONG_GRACE, *stubborn)
    xrun.wait_for_files("ready.0")
    sweep.send_signal(signal.SIGINT)
    xrun.wait_for_files("warned.0")
    assert sweep.poll() is None

    sweep.send_signal(signal.SIGINT)
    sweep.ends_with(130)
    assert xrun.statuses() == ["cancelled"]
    assert not xrun.processes()


def test_the_time_limit_warns_and_then_kills(xrun, stubborn):
    # The warning comes a grace before the limit, and the script must have set its trap by then.
    result = xrun("run", "launcher.time=12", "launcher.grace=4", *stubborn, status=1)

    assert "reached its time limit" in result.stderr
    assert (xrun.folder / "warned.0").exists()
    assert xrun.show()["ranks"][0]["signal"] == signal.SIGKILL


def test_children_do_not_outlive_a_job_that_succeeds(xrun):
    xrun(
        "run",
        "launcher.grace=1",
        "--",
        "sh",
        "-c",
        "trap '' TERM; setsid sleep 1000 & sleep 1000 &",
    )

    assert not xrun.processes()


@pytest.mark.parametrize(("victims", "status"), [
    (["run"], "cancelled"),
    (["node"], "lost"),
    (["worker"], "failed"),
    (["run", "node"], "lost"),
    (["node", "worker", "worker"], "lost"),
])  # fmt: skip
def test_sigkill_leaves_no_descendant_and_no_run_running(xrun, family, victims, status):
    xrun.start(
        "run", "-m", "+a=1,2", TWO_RANKS, LONG_GRACE, "launcher.parallel=1", "--fail-fast", *family
    )
    xrun.wait_for_files("ready.*", 2)
    chosen = [
        process for role in set(victims) for process in xrun.processes(role)[: victims.count(role)]
    ]
    for process in chosen:
        process.suspend()
    for process in chosen:
        process.kill()

    xrun.wait_until_nothing_runs()
    assert xrun.statuses() == [status, "cancelled"]


def test_a_program_that_ignores_sigterm_ends_a_grace_after_its_supervisor(xrun, stubborn):
    sweep = xrun.start("run", "launcher.grace=4", *stubborn)
    xrun.wait_for_files("ready.0")
    xrun.processes("node")[0].kill()

    assert "its supervisor was killed by SIGKILL" in sweep.ends_with(1)
    assert (xrun.folder / "warned.0").exists()
    assert not xrun.processes()
    assert not list((xrun.private / "tmp").iterdir())


def test_a_missing_program_fails_its_job_only(xrun):
    xrun.write("plain.txt", "not a program")
    result = xrun("run", "-m", "+p=no-such-program,./plain.txt,'true'", "--", "${p}", status=1)

    assert xrun.statuses() == ["failed", "failed", "succeeded"]
    assert "cannot start 'no-such-program': it is not on PATH" in result.stderr
    assert "cannot start './plain.txt': Permission denied" in result.stderr


def test_an_unwritable_root_is_named(xrun):
    xrun.write("file", "")
    result = xrun("run", "xrun.root=file/runs", "--", "true", status=1)

    assert f"cannot make a sweep's directory in {xrun.folder}/file/runs" in result.stderr


def test_a_full_disk_fails_the_job_with_the_reason(xrun):
    require("unshare", root=True)
    xrun.root.mkdir()
    script = 'mount -t tmpfs -o size=2m none runs && "$0" run -- yes > /dev/null; echo "status $?"'
    shell = xrun.start_command(["unshare", "--mount", "sh", "-c", script, XRUN])

    output = shell.ends_with(0)
    assert "logs/rank0.log: No space left on device" in output
    assert "status 1" in output
    assert not xrun.processes()


def test_much_binary_output_is_kept_whole_in_little_memory(xrun):
    size = 1 << 30
    xrun.write(
        "job.sh",
        f"""
        head -c {size} /dev/zero
        printf '\\377\\033[2J\\n'
        touch written
        until [ -e go ]; do sleep 0.1; done
        exit 1
    """,
    )
    sweep = xrun.start("run", "-m", "--", "sh", "job.sh")
    xrun.wait_for_files("written")
    status = Path(f"/proc/{xrun.processes('node')[0].pid}/status").read_text()
    xrun.write("go", "")

    assert "\033" not in sweep.ends_with(1)
    assert SANITIZED or int(status.split("VmHWM:")[1].split()[0]) < 100_000  # kB, of a GB
    log = xrun.job_dirs()[0] / "logs" / "rank0.log"
    assert log.stat().st_size == size + 6
    assert xrun.show()["failure"]["log"].endswith("\ufffd\033[2J")
    log.unlink()


def test_a_closed_pipe_does_not_harm_the_job(xrun):
    script = "echo first; until [ -e go ]; do sleep 0.1; done; seq 100000"
    command = [XRUN, "run", "--", "sh", "-c", script]
    with subprocess.Popen(
        command, cwd=xrun.folder, env=xrun.env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        wait_until(lambda: process.stdout.readline() == b"first\n", "the program's output")
        process.stdout.close()
        xrun.write("go", "")

    assert process.returncode == 0
    assert xrun.log().endswith("\n100000\n")


def test_a_single_node_job_listens_nowhere(xrun, stubborn):
    xrun.start("run", TWO_RANKS, *stubborn)
    xrun.wait_for_files("ready.*", 2)

    own = [process for role in ("run", "node", "worker") for process in xrun.processes(role)]
    assert len(own) == 4
    assert not [c for process in own for c in process.net_connections() if c.status == "LISTEN"]


def test_a_wrapped_program_gets_sigterm_once(xrun):
    xrun.write(
        "inner.sh",
        """
        trap 'echo told >> told' TERM
        touch ready
        while kill -0 $PPID 2> /dev/null; do sleep 0.1; done
        until [ -e "$XRUN_OUTPUT_DIR/go" ]; do sleep 0.1; done
    """,
    )
    sweep = xrun.start("run", LONG_GRACE, "--", "sh", "-c", "sh inner.sh; echo after")
    xrun.wait_for_files("ready")
    sweep.terminate()
    events = xrun.job_dirs()[0] / "events.jsonl"
    wait_until(lambda: "rank_ended" in events.read_text(), "the wrapper to end")
    (events.parent / "go").touch()
    sweep.ends_with(130)

    assert (xrun.folder / "told").read_text() == "told\n"


def test_a_file_that_cannot_be_read_harms_no_job(xrun):
    script = 'rm "$XRUN_METRICS"; mkdir "$XRUN_METRICS"; until [ -e go ]; do sleep 0.1; done'
    sweep = xrun.start("run", "-m", "+a=1,2,3", "--", "sh", "-c", script)
    wait_until(lambda: "Is a directory" in sweep.output(), "the notice")
    xrun.write("go", "")

    assert sweep.ends_with(0).count(") succeeded") == 3


def test_a_program_that_clears_its_directory_is_told_so(xrun):
    result = xrun("run", "--", "sh", "-c", 'rm -r "$XRUN_OUTPUT_DIR"', status=1)

    assert "failed: the program removed xrun's own files" in result.stderr


def test_a_reader_that_does_not_read_holds_up_no_request(xrun):
    command = [XRUN, "run", "--", "sh", "-c", "seq 500000; touch written; sleep 1000"]
    with subprocess.Popen(
        command, cwd=xrun.folder, env=xrun.env, stdout=subprocess.PIPE
    ) as process:
        xrun.wait_for_files("written")
        assert process.stdout.readline() == b"1\n"
        xrun("cancel", "last")
        assert b"\n500000\n" in process.stdout.read()


def test_a_low_limit_on_open_files_fails_no_job(xrun):
    xrun.prefix = ["prlimit", "--nofile=50:100"]
    xrun("run", "-m", "+a=range(30)", "launcher.cpus_per_proc=0", "--", "true")
    xrun("run", "launcher.procs_per_node=12", "--", "true")

    assert xrun.statuses() == ["succeeded"] * 31

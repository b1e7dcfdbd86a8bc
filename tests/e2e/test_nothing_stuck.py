"""A full disk, a power cut, a suspended submitter or a stray process loses and blocks nothing."""

import fcntl
import os
import shutil
import signal

import psutil
import pytest
from browsing import sweep
from checkout import GATE, commit
from harness import XRUN, require, wait_until


def test_rm_lists_sizes_and_keeps_a_tagged_run_unless_forced(xrun):
    xrun("run", "-m", "+a=1,2", "--", "sh", "-c", "head -c 3000000 /dev/zero > $XRUN_OUTPUT_DIR/w")
    xrun("tag", "last/1", "paper")

    refusal = xrun("rm", "last", "--yes", status=1).stderr
    assert "(tagged paper)" in refusal
    assert " M" in refusal
    assert len(xrun.runs()) == 2
    xrun("rm", "last", "--yes", "--force")
    assert not xrun.job_dirs()


def test_cancel_and_rm_work_on_a_full_disk(xrun):
    require("unshare", root=True)
    xrun.root.mkdir()
    script = """
        set -e
        mount -t tmpfs -o size=4m none runs
        "$0" run -m +a=1,2 -- sh -c 'head -c 500000 /dev/zero > $XRUN_OUTPUT_DIR/weights'
        old=$(ls -d runs/2*)
        "$0" run -- sh -c 'touch up; exec sleep 600' &
        until [ -e up ]; do sleep 0.02; done
        cat /dev/zero > runs/.filler || true
        "$0" cancel last
        "$0" rm --yes $old/0
        test ! -e $old/0 -a -e $old/1/weights
    """
    xrun.start_command(["unshare", "--mount", "sh", "-c", script, XRUN]).ends_with(0)
    xrun.wait_until_nothing_runs()


def suspend(process):
    process.send_signal(signal.SIGSTOP)
    wait_until(lambda: psutil.Process(process.pid).status() == "stopped", "the suspension")


def test_a_suspended_submitter_blocks_no_cancel(xrun):
    submitter = xrun.start("run", "-m", "+a=1,2", "launcher.parallel=1", "--", "sh", "-c", GATE)
    xrun.wait_for_files("started")
    suspend(submitter)
    xrun("cancel", "last")
    assert xrun.statuses() == ["cancelled"] * 2


def test_a_suspended_submitter_holds_no_cores_of_a_job_that_has_ended(xrun):
    submitter = xrun.start(
        "run", f"launcher.cpus_per_proc={os.cpu_count()}", "--", "sh", "-c", GATE
    )
    xrun.wait_for_files("started")
    suspend(submitter)
    xrun.write("go", "")
    xrun.start("run", "--", "true").ends_with(0)


def test_a_programs_children_end_when_all_of_xrun_is_killed_at_once(xrun):
    xrun.start("run", "--", "sh", "-c", "sleep 600 & touch up; wait")
    xrun.wait_for_files("up")
    own = [process for process in xrun.processes() if process.exe() == os.path.realpath(XRUN)]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for process in own:
            process.send_signal(number)
    xrun.wait_until_nothing_runs()


def test_a_job_whose_worker_is_terminated_before_its_program_starts_has_failed(xrun):
    """While the test holds the job's lease, the workers are ready and no program starts."""
    xrun("run", "launcher.procs_per_node=2", "--", "test", "-e", "mended", status=1)
    (job,) = xrun.job_dirs()
    xrun.write("mended", "")
    with (job / ".lease").open() as lease:
        fcntl.lockf(lease, fcntl.LOCK_SH)
        resumed = xrun.start("resume", "last")
        wait_until(lambda: list(xrun.private.glob("tmp/*/rank1")), "rank 1 to be ready")
        max(xrun.processes("worker"), key=lambda process: process.pid).terminate()
        wait_until(lambda: len(xrun.processes("worker")) < 2, "its end")
    assert "SIGTERM" in resumed.ends_with(1)


def test_a_daemon_that_a_helper_command_leaves_does_not_hang_xrun(xrun):
    xrun.write("tools/git", f'#!/bin/sh\nsleep 600 &\nexec {shutil.which("git")} "$@"\n')
    head = commit(xrun)
    path = f"{xrun.folder / 'tools'}:{xrun.env['PATH']}"
    xrun.start("run", "--", "true", env={"PATH": path}).ends_with(0)
    assert xrun.show()["commit"] == head


@pytest.mark.parametrize("content", [b"", bytes(100)])
def test_files_that_a_power_cut_has_blanked_are_rebuilt_or_reported(xrun, content):
    folder = sweep(xrun, "+score=0,5", status=1)
    for name in ("0/job.json", "0/config.yaml"):
        (folder / name).write_bytes(content)
    (folder / "1/metrics.jsonl").write_bytes(b"")
    xrun.write("mended", "")
    xrun("resume", "last")
    xrun("reindex")

    assert (folder / "0/config.yaml").read_text() == "score: 0\n"
    assert "metrics are missing" in xrun("show", "last/1").stdout


def test_groups_count_what_succeeded_and_name_what_else_varies(xrun):
    sweep(xrun, "+lr=1", "+seed=1,2", "+score=0,5,7", status=1)
    shown = xrun("ls", "--group-by", "lr", "--columns", "val/accuracy")
    assert shown.stdout.splitlines()[1].split()[:3] == ["1", "4", "0.6"]
    said = shown.stdout + shown.stderr
    assert "left out 2 run(s)" in said
    assert "also differ in score\n" in said
    failed = xrun("ls", "--group-by", "lr", "--where", "status=failed").stdout
    assert failed.splitlines()[1].split()[:2] == ["1", "2"]


def test_diff_sees_a_difference_of_type_alone(xrun):
    xrun("run", "-m", "+a=null,'null'", "--", "true")
    rows = [line.split() for line in xrun("diff", "last/0", "last/1").stdout.splitlines()]
    assert ["a", "null", '"null"'] in rows

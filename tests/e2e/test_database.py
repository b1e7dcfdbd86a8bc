"""The run database follows the files, whatever happens to either."""

import contextlib
import json
import shutil
import sqlite3
import subprocess

import pytest
from harness import XRUN, require, wait_until
from results import listed, sweep

WAITS = ["sh", "-c", "touch up; while [ ! -e stop ]; do sleep 0.05; done"]


def run_sql(xrun, script):
    with contextlib.closing(sqlite3.connect(xrun.root / "xrun.db")) as db:
        db.executescript(script)


def overwrite(xrun, start):
    with (xrun.root / "xrun.db").open("r+b") as file:
        size = file.seek(0, 2)
        file.seek(start)
        file.write(b"\xab" * (size - start))


def read_only(xrun):
    """From now on xrun sees the root through a read-only mount."""
    require("unshare", "mount", root=True)
    script = 'mount --bind -o ro "$0" "$0" && exec "$@"'
    xrun.prefix = ["unshare", "--mount", "sh", "-c", script, str(xrun.root)]


DAMAGE = {
    "deleted": lambda xrun: (xrun.root / "xrun.db").unlink(),
    "not a database": lambda xrun: overwrite(xrun, 0),
    "sound header only": lambda xrun: overwrite(xrun, 3 * 4096),
    "other version": lambda xrun: run_sql(xrun, "PRAGMA user_version = 999"),
    "dropped table": lambda xrun: run_sql(xrun, "DROP TABLE column_rows"),
    "garbled row": lambda xrun: run_sql(xrun, "UPDATE run_rows SET summaries = '{'"),
    "missing row": lambda xrun: run_sql(xrun, "DELETE FROM run_rows WHERE idx = 1"),
    "garbled column": lambda xrun: run_sql(xrun, "UPDATE column_rows SET data = x'05ff'"),
    "unusable": lambda xrun: [(xrun.root / "xrun.db").unlink(), (xrun.root / "xrun.db").mkdir()],
}


def test_a_damaged_database_is_rebuilt_with_nothing_lost(xrun, subtests):
    sweep(xrun, "+score=5,nan")
    xrun("tag", "last/1", "odd", "--note", "it diverged")
    before = xrun.runs()
    assert (before[1]["tags"], before[1]["note"]) == (["odd"], "it diverged")

    for name, damage in DAMAGE.items():
        with subtests.test(name):
            damage(xrun)
            assert xrun.runs() == before
            assert name == "unusable" or xrun("ls").stderr == ""


def test_reindex_mends_what_no_query_can_notice(xrun):
    sweep(xrun, "+score=5")
    run_sql(xrun, "UPDATE run_rows SET status = 'failed'")
    assert xrun.statuses() == ["failed"]
    xrun("reindex")
    assert xrun.statuses() == ["succeeded"]


def test_many_commands_at_once_agree_even_about_a_damaged_database(xrun):
    sweep(xrun, "+score=1,2,3")
    overwrite(xrun, 3 * 4096)
    taggers = [xrun.start("tag", "last/0", f"tag{i}") for i in range(6)]
    listers = [xrun.start("ls", "--csv", "--columns", "score") for _ in range(6)]
    for process in [*taggers, xrun.start("reindex")]:
        process.ends_with(0)
    for process in listers:
        assert process.ends_with(0).endswith("score\n1\n2\n3\n")
    assert xrun.runs()[0]["tags"] == [f"tag{i}" for i in range(6)]


def test_an_ended_sweep_is_not_read_again(xrun):
    require("strace")
    folder = sweep(xrun, "+score=1,2")
    xrun.prefix = ["strace", "-f", "-e", "trace=open,openat", "-o", "trace"]
    assert xrun.statuses() == ["succeeded"] * 2
    trace = (xrun.folder / "trace").read_text()
    assert "xrun.db" in trace
    assert folder.name not in trace


def test_a_live_run_is_current_at_each_read(xrun):
    job = xrun.start("run", "--", *WAITS)
    xrun.wait_for_files("up")
    with (xrun.job_dirs()[0] / "metrics.jsonl").open("a", buffering=1) as metrics:
        metrics.write('{"step": 1, "loss": 3}\n{"step": 2, "loss": 1}\n{"step": 3, "lo')
        assert listed(xrun, "loss", "--where", "status=running") == [1]
        metrics.write('ss": 2}\n')
        assert (listed(xrun, "loss"), listed(xrun, "min(loss)")) == ([2], [1])
        metrics.write('{"step": 2, "loss": 2.5}\n')  # as after a restart from a checkpoint
        assert (listed(xrun, "loss"), listed(xrun, "min(loss)")) == ([2], [2])
    xrun.write("stop", "")
    job.ends_with(0)
    assert listed(xrun, "status") == ["succeeded"]


def test_a_moved_root_opens_and_follows_copied_and_deleted_sweeps(xrun):
    first = sweep(xrun, "+score=1")
    xrun("tag", "last", "kept")
    moved = xrun.root.rename(xrun.folder / "moved")
    second = sweep(xrun, "+score=2")
    shutil.copytree(second, moved / second.name)

    assert listed(xrun, "tags", "--root", moved) == [None, "kept"]
    shown = json.loads(xrun("show", first.name, "--json", "--root", moved).stdout)
    assert shown["dir"] == str(moved / first.name / "0")
    assert f"rerun {shown['id']} --root moved\n" in xrun("show", first.name, "--root", moved).stdout
    shutil.rmtree(moved / first.name)
    assert listed(xrun, "score", "--root", moved) == [2]


def test_a_sweep_that_is_read_while_it_is_copied_becomes_whole(xrun):
    source = sweep(xrun, "+score=1,2")
    copy = xrun.folder / "home" / source.name
    shutil.copytree(source, copy, ignore=shutil.ignore_patterns("0", "1"))
    (copy / "1").mkdir()
    assert listed(xrun, "status", "--root", copy.parent) == ["succeeded"] * 2
    shutil.copytree(source / "1", copy / "1", dirs_exist_ok=True)
    assert listed(xrun, "val/accuracy", "--root", copy.parent) == [None, 0.2]
    shutil.copytree(source / "0", copy / "0")
    assert listed(xrun, "val/accuracy", "--root", copy.parent) == [0.1, 0.2]


def test_a_copy_of_a_sweep_shares_its_ids_but_not_its_tags(xrun):
    folder = sweep(xrun, "+score=1")
    shutil.copytree(folder, xrun.root / "copy")
    original, copy = xrun.runs()
    assert original["id"] == copy["id"]
    assert "copy/0" in xrun("show", copy["id"], status=2).stderr
    xrun("tag", "copy/0", "second")
    assert listed(xrun, "run", "--where", "tags=second") == ["copy/0"]


@pytest.mark.parametrize(
    ("file", "text", "left", "complaint"),
    [
        ("specs/0.json", "{", [2, 3], "specs/0.json is damaged"),
        ("specs/0.json", '{"format": 99}', [2, 3], "Upgrade xrun"),
        ("sweep.json", "", [3], "sweep.json is damaged"),
    ],
)
def test_damage_is_reported_and_hides_no_other_run(xrun, file, text, left, complaint):
    path = sweep(xrun, "+score=1,2") / file
    sweep(xrun, "+score=3")
    sound = path.read_text()
    path.write_text(text)
    xrun("reindex")
    assert complaint in xrun("ls").stderr
    assert listed(xrun, "score", "--sort", "score") == left
    path.write_text(sound)
    assert listed(xrun, "score", "--sort", "score") == [1, 2, 3]


def test_a_read_only_root_opens_and_tells_a_dead_job_from_a_live_one(xrun):
    sweep(xrun, "+score=1")
    job = xrun.start("run", "--", *WAITS)
    xrun.wait_for_files("up")
    read_only(xrun)
    assert listed(xrun, "status") == ["running", "succeeded"]
    job.kill()
    xrun.wait_until_nothing_runs()
    assert listed(xrun, "status") in (["lost", "succeeded"], ["cancelled", "succeeded"])
    assert "Read-only file system" in xrun("tag", "last", "x", status=1).stderr


def test_a_read_only_sweep_that_nobody_can_check_says_so(xrun):
    xrun("run", "launcher=manual", "--", "true")
    read_only(xrun)
    result = xrun("ls")
    assert "queued" in result.stdout
    assert "shown as last recorded" in result.stderr


def test_a_root_on_a_network_keeps_its_index_on_the_local_disk(xrun):
    require("bindfs", "fusermount", root=True)
    (xrun.folder / "server").mkdir()
    xrun.root.mkdir()
    subprocess.run(["bindfs", xrun.folder / "server", xrun.root], check=True)  # FUSE, as sshfs is
    try:
        sweep(xrun, "+score=1")
        assert listed(xrun, "score") == [1]
        assert not list(xrun.root.glob("xrun.db*"))
    finally:
        subprocess.run(["fusermount", "-uz", xrun.root], check=True)


def test_a_job_that_is_run_again_by_hand_is_noticed(xrun):
    folder = sweep(xrun, "+score=0", status=1)
    xrun.write("job.sh", WAITS[-1])
    node = xrun.start_command([XRUN, "node", "--spec", folder / "specs/0.json", "--node-rank", 0])
    xrun.wait_for_files("up")
    wait_until(lambda: xrun.show()["status"] == "running", "show to notice")
    xrun.write("stop", "")
    node.ends_with(0)
    assert [(run["status"], run["attempts"]) for run in xrun.runs()] == [("succeeded", 2)]

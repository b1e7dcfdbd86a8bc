"""The run database follows the files, whatever happens to either."""

import contextlib
import json
import shutil
import sqlite3
import subprocess

import pytest
from browsing import listed, sweep
from harness import SANITIZED, XRUN, require, wait_until

WAITS = ["sh", "-c", "touch up; while [ ! -e stop ]; do sleep 0.05; done"]
bounds_memory = pytest.mark.skipif(SANITIZED, reason="the sanitizers cannot run in little memory")
SMALL_MEMORY = ["sh", "-c", 'ulimit -d 16384 && exec "$@"', "sh"]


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
    "dropped table": lambda xrun: run_sql(xrun, "DROP TABLE value_rows"),
    "garbled row": lambda xrun: run_sql(xrun, "UPDATE run_rows SET summaries = '{'"),
    "missing row": lambda xrun: run_sql(xrun, "DELETE FROM run_rows WHERE [index] = 1"),
    "garbled defaults": lambda xrun: run_sql(xrun, "UPDATE default_rows SET spelling = '?'"),
    "garbled values": lambda xrun: run_sql(xrun, "UPDATE value_rows SET spelling = '?'"),
    "unusable": lambda xrun: [(xrun.root / "xrun.db").unlink(), (xrun.root / "xrun.db").mkdir()],
}


def test_a_damaged_database_is_rebuilt_with_nothing_lost(xrun, subtests):
    sweep(xrun, "+score=5,nan")
    xrun("tag", "last/1", "odd", "--note", "it diverged")
    before, table = xrun.runs(), xrun("ls").stdout
    assert (before[1]["tags"], before[1]["note"]) == (["odd"], "it diverged")

    for name, damage in DAMAGE.items():
        with subtests.test(name):
            damage(xrun)
            assert xrun.runs() == before
            assert xrun("ls").stdout == table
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
    unreadable = "echo no,steps > $XRUN_OUTPUT_DIR/metrics.csv; echo {} > $XRUN_METRICS"
    xrun("run", "-m", "+score=1,2", "--", "sh", "-c", unreadable)
    folder = xrun.job_dirs()[0].parent
    xrun.env["LSAN_OPTIONS"] = "detect_leaks=0"  # which needs ptrace for itself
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


@bounds_memory
def test_a_replaced_extreme_takes_no_more_memory_than_any_line(xrun):
    folder = sweep(xrun, "+score=1")
    steps = 1_500_000  # as a curve in memory, 24 MB
    with (folder / "0/metrics.jsonl").open("w") as metrics:
        metrics.writelines(f'{{"step":{step},"x":{step}}}\n' for step in range(steps))
        metrics.writelines(
            f'{{"step":{step},"x":7}}\n' for step in [0, *range(steps - 5000, steps)]
        )
    xrun.prefix = SMALL_MEMORY
    xrun("reindex")
    assert [listed(xrun, key) for key in ("min(x)", "max(x)", "x")] == [[1], [steps - 5001], [7]]


@bounds_memory
def test_long_logs_in_two_formats_are_taken_in_with_little_memory(xrun):
    folder = sweep(xrun, "+score=1")
    with (folder / "0/metrics.csv").open("w") as log:
        log.write("step,a,b,c,d\n")
        log.writelines(f"{step},{step},1,1,1\n" for step in range(500_000))
    with (folder / "0/metrics.jsonl").open("w") as better:
        better.writelines(f'{{"step":{step},"b":2,"c":2,"d":2,"e":2}}\n' for step in range(500_000))
    xrun.prefix = SMALL_MEMORY
    xrun("reindex")
    assert [listed(xrun, key) for key in ("a", "min(b)")] == [[499_999], [2]]


def test_a_sweep_that_is_read_by_several_threads_is_whole_but_for_a_damaged_run(xrun):
    folder = sweep(xrun, "+score=range(11,56)")
    (folder / "specs/23.json").write_text("{")
    assert f"left out the run {folder.name}/23" in xrun("reindex").stderr
    xrun("tag", "last", "all")
    scores = [score for score in range(11, 56) if score != 34]
    assert listed(xrun, "score", "--where", "tags=all") == scores
    assert listed(xrun, "val/accuracy") == [score / 100 for score in scores]


def test_the_keys_of_a_deleted_sweep_go_with_it(xrun):
    sweep(xrun, "+score=1")
    folder = sweep(xrun, "+score=2", "+depth=3")
    assert listed(xrun, "depth") == [3, None]
    shutil.rmtree(folder)
    assert "no run has" in xrun("ls", "--sort", "depth", status=2).stderr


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


@pytest.mark.parametrize("arrived", [None, 20])
def test_metrics_that_are_copied_last_are_waited_for(xrun, arrived):
    source = sweep(xrun, "+score=1")
    copy = xrun.folder / "home" / source.name
    shutil.copytree(source, copy, ignore=shutil.ignore_patterns("metrics.jsonl"))
    metrics = (source / "0/metrics.jsonl").read_text()
    if arrived:
        (copy / "0/metrics.jsonl").write_text(metrics[:-arrived])
    assert listed(xrun, "status", "--root", copy.parent) == ["succeeded"]
    (copy / "0/metrics.jsonl").write_text(metrics)
    assert listed(xrun, "val/accuracy", "--root", copy.parent) == [0.1]


def test_a_copy_of_a_live_sweep_leaves_the_original_alone(xrun):
    job = xrun.start("run", "--", *WAITS)
    xrun.wait_for_files("up")
    [folder] = xrun.job_dirs()
    shutil.copytree(folder.parent, xrun.folder / "backup" / folder.parent.name)
    assert listed(xrun, "status", "--root", "backup") == ["lost"]
    xrun.write("stop", "")
    job.ends_with(0)


def test_a_file_of_metrics_that_is_written_anew_replaces_the_old(xrun):
    xrun.start("run", "--", *WAITS)
    xrun.wait_for_files("up")
    metrics = xrun.job_dirs()[0] / "metrics.jsonl"
    for written in [{"loss": 0.11}, {"loss": 0.99}, {"x": 1}, {"x": 2, "longer": 3}]:
        metrics.write_text(json.dumps(written) + "\n")
        assert xrun.runs()[0]["metrics"] == written
    metrics.unlink()
    assert xrun.runs()[0]["metrics"] == {}


def test_a_last_line_with_no_end_counts_once_the_attempt_is_over(xrun):
    attempt = "$TORCHELASTIC_RESTART_COUNT"
    script = f"""printf '{{"a%s": 1}}' {attempt} >> "$XRUN_METRICS"; [ {attempt} = 1 ]"""
    xrun("run", "launcher.max_restarts=1", "--", "sh", "-c", script)
    assert xrun.runs()[0]["metrics"] == {"a0": 1, "a1": 1}


def test_a_command_says_when_another_holds_the_database(xrun):
    sweep(xrun, "+score=1")
    with contextlib.closing(sqlite3.connect(xrun.root / "xrun.db")) as db:
        db.execute("BEGIN EXCLUSIVE")
        lister = xrun.start("ls")
        wait_until(lambda: "waiting for another xrun command" in lister.output(), "a notice")
    assert "succeeded" in lister.ends_with(0)


def test_a_sweep_that_has_lost_its_manifest_is_reported(xrun):
    folder = sweep(xrun, "+score=1")
    (folder / "sweep.json").unlink()
    (xrun.root / "notes").mkdir()
    for _ in ("in the index", "no longer"):
        [notice, _empty] = xrun("ls").stderr.splitlines()
        assert notice.endswith(f"{folder}/sweep.json is missing")
    assert "Mend it, or delete that folder" in xrun("rm", folder.name, status=2).stderr


def test_a_sweep_that_the_user_may_not_read_is_reported(xrun):
    require("setpriv", root=True)
    sweep(xrun, "+score=1").chmod(0)
    sweep(xrun, "+score=2")
    xrun.prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    xrun("reindex")
    assert "Permission denied" in xrun("ls").stderr
    assert listed(xrun, "score") == [2]


def test_labels_that_another_machine_gives_are_noticed(xrun):
    folder = sweep(xrun, "+score=1")
    elsewhere = xrun.folder / "elsewhere"  # with an index of its own
    elsewhere.mkdir()
    (elsewhere / folder.name).symlink_to(folder)
    assert listed(xrun, "tags") == [None]
    for tag, tags in [("first", "first"), ("second", "first,second")]:
        xrun("tag", "last", tag, "--root", elsewhere)
        assert listed(xrun, "tags") == [tags]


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
    folder = sweep(xrun, "+score=0", "xrun.snapshot=false", status=1)
    xrun.write("job.sh", WAITS[-1])
    node = xrun.start_command([XRUN, "node", "--spec", folder / "specs/0.json", "--node-rank", 0])
    xrun.wait_for_files("up")
    wait_until(lambda: xrun.show()["status"] == "running", "show to notice")
    xrun.write("stop", "")
    node.ends_with(0)
    assert [(run["status"], run["attempts"]) for run in xrun.runs()] == [("succeeded", 2)]

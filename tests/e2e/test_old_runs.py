"""A folder of runs in format 1 opens whole, in a place and for a user that it was not made for."""

import os
import shutil
import subprocess

import pytest
from harness import BUILD, REPOSITORY, json_lines, require

FIXTURE = REPOSITORY / "tests" / "fixtures" / "format-1" / "runs"
TRAINER = BUILD / "bin" / "xrun-train"

TRAINED, FAILED = "2026-12-25_09-40-51_fd3ad1", "2026-12-25_09-40-52_ac71be"
RESTARTED, SEARCH = "2026-12-25_09-40-52_0dbe4e", "2026-12-25_09-40-52_9c9850"
BEST, WORSE = "c96b217f8805", "97d3d7faa208"
# id, sweep, index, status, attempts, exit code
RUNS = [
    (BEST, TRAINED, 0, "succeeded", 1, 0),
    (WORSE, TRAINED, 1, "succeeded", 1, 0),
    ("76a8a3aa4c44", FAILED, 0, "failed", 1, 3),
    ("af220486ccf6", RESTARTED, 0, "succeeded", 2, 0),
    ("a91fdcf80ce7", SEARCH, 0, "succeeded", 1, 0),
    ("f71f2bc370d3", SEARCH, 1, "succeeded", 1, 0),
    ("b6803a169d64", SEARCH, 2, "succeeded", 1, 0),
]


@pytest.fixture(autouse=True)
def moved(xrun):
    shutil.copytree(FIXTURE, xrun.root)


def rows_of(text):
    return [line.split() for line in text.splitlines()]


def sql(xrun, statement):
    return [tuple(row.values()) for row in json_lines(xrun("sql", "--json", statement).stdout)]


def test_every_run_is_listed(xrun):
    # The stored index may be of an older schema. Nothing else may need a word.
    rebuilt = "xrun: rebuilding the run database from the files (it is of another version)\n"
    assert xrun("ls").stderr in ("", rebuilt)
    runs = {run["id"]: run for run in xrun.runs()}
    keys = ("id", "sweep", "index", "status", "attempts", "exit_code")
    assert sorted(tuple(run[key] for key in keys) for run in runs.values()) == sorted(RUNS)
    best = runs[BEST]
    assert best["dir"] == str(xrun.root / TRAINED / "0")
    assert best["overrides"][:2] == ["lr=0.1", "model.hidden=[8]"]
    assert best["config"]["optimizer"]["lr"] == 0.1
    assert best["metrics"]["val/accuracy"] == pytest.approx(219 / 270)
    assert (best["tags"], best["note"]) == (["baseline", "best"], "the higher rate wins")
    found = xrun("ls", "--where", "lr<0.05 or tags=best", "--sort", "lr", "--columns", "id,lr")
    assert rows_of(found.stdout) == [["id", "lr"], [WORSE, "0.01"], [BEST, "0.1"]]


def test_show_and_logs_tell_what_happened(xrun):
    ranks = xrun.show(BEST)["ranks"]
    assert [(rank["host"], rank["param_hash"]) for rank in ranks] == [
        ("workstation", "01541806754bf915")
    ] * 2
    assert f"runs/{TRAINED}/0/checkpoints/best-00000038.pt" in xrun("show", BEST).stdout
    assert xrun.log(BEST).endswith("test/accuracy 0.8579  test/loss 0.429\n")

    failure = xrun.show(FAILED)["failure"]
    assert failure["reason"] == "rank 1 on workstation exited with status 3"
    assert xrun.log(FAILED, rank=1) == failure["log"] + "\n" == "the disk is full\n"

    assert xrun.show(RESTARTED)["metrics"] == {"score": 6, "spread": "NaN"}
    assert (
        xrun.log(RESTARTED) == "attempt 0 of size 5\n--- xrun: restart 1 ---\nattempt 1 of size 5\n"
    )
    search = xrun("show", SEARCH).stdout
    assert "best: run f71f2bc370d3, with error 4 at +x=5" in search
    assert "To repeat it: xrun rerun f71f2bc370d3\n" in search


def test_diff_and_plot(xrun):
    rows = rows_of(xrun("diff", BEST, WORSE).stdout)
    assert ["optimizer.lr", "0.1", "0.01"] in rows
    assert ["val/accuracy", "0.8111", "0.3037", "-0.5074"] in rows
    chart = xrun("plot", BEST, "--metric", "val/loss").stdout
    ticks = [row[0] for row in rows_of(chart) if len(row) > 1 and row[1].startswith("┤")]
    assert ticks == ["0.8", "0.7", "0.6", "0.5"]


def test_sql(xrun):
    trials = """SELECT value, last FROM params JOIN metrics USING (run)
                WHERE params.key = 'x' AND metrics.key = 'error' ORDER BY run"""
    assert sql(xrun, trials) == [(15, 64), (5, 4), (20, 169)]
    assert sql(xrun, "SELECT min, max, max_step FROM metrics WHERE key = 'score'") == [(5, 6, 1)]
    assert sql(xrun, "SELECT DISTINCT user, host FROM sweeps") == [("ada", "workstation")]


def test_tags_can_be_changed(xrun):
    xrun("tag", BEST, "old", "--remove", "best")
    assert sql(xrun, "SELECT tag, note FROM tags JOIN runs USING (run) ORDER BY tag") == [
        ("baseline", "the higher rate wins"),
        ("old", "the higher rate wins"),
    ]


def test_reindex_changes_neither_an_answer_nor_a_file(xrun):
    def answers():
        views = ("runs", "params", "metrics", "tags", "sweeps")
        return xrun.runs(), [sql(xrun, f"SELECT * FROM {view} ORDER BY 1, 2") for view in views]

    def files(root):
        paths = (path for path in root.glob("*/**/*") if path.is_file())
        return {path.relative_to(root): path.read_bytes() for path in paths}

    before = answers()
    assert "7 run(s)" in xrun("reindex").stderr
    assert answers() == before
    assert files(xrun.root) == files(FIXTURE)


def test_rerun_starts_from_the_stored_config(xrun):
    xrun("rerun", RESTARTED, "size=8")
    assert xrun.log().endswith("attempt 1 of size 8\n")
    assert xrun.show()["metrics"]["score"] == 9


def test_a_new_training_run_loads_the_stored_weights(xrun):
    require(str(TRAINER))
    weights = xrun.root / TRAINED / "0" / "checkpoints" / "best-00000038.pt"
    xrun("rerun", WORSE, f"model.weights='{weights}'", "lr=0", "trainer.epochs=1")
    assert xrun.show()["metrics"]["val/loss"] == pytest.approx(0.4332, abs=1e-4)


def test_training_goes_on_from_the_stored_checkpoint(xrun):
    """By hand, since `xrun resume` runs no job that has succeeded or was moved."""
    require(str(TRAINER))
    folder = xrun.root / TRAINED / "0"
    longer = (folder / "config.yaml").read_text().replace("epochs: 2", "epochs: 3")
    env = {"XRUN_CONFIG": str(xrun.write("longer.yaml", longer)), "XRUN_OUTPUT_DIR": str(folder)}
    result = subprocess.run([TRAINER], env=os.environ | env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "resuming from last.pt after step 38" in result.stderr
    last = xrun.show(BEST)["metrics"]
    # What three epochs give without a stop, which takes the optimizer's momentum too.
    assert (last["epoch"], last["val/loss"]) == (3, pytest.approx(0.3149, abs=1e-3))

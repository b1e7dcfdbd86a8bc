"""SWEEP/best, wherever a RUN goes."""

import pytest

# The run with the highest value fails.
JOB = """echo '{"val/acc": '$0'}' >> "$XRUN_METRICS"; echo "has $0"; [ $0 != 9 ]"""
PROGRAM = ["--", "sh", "-c", JOB, "${v}"]


@pytest.fixture
def grid(xrun):
    xrun("run", "-m", "+v=3,9,7,1,'NaN'", *PROGRAM, status=1)
    return [run["id"] for run in xrun.runs()]


def test_a_search_knows_its_best_and_by_overrules_it(xrun):
    goal = ["sweeper.metric=val/acc", "sweeper.direction=maximize"]
    xrun("run", "-m", "+v=3,9,7,1", *goal, *PROGRAM, status=1)

    assert xrun.show("last/best")["config"] == {"v": 7}
    assert xrun.show(f"runs/{xrun.runs()[0]['sweep']}/best/")["config"] == {"v": 7}
    lowest = xrun("logs", "last/best", "--by", "val/acc")
    assert lowest.stdout == "has 1\n"
    assert "with the lowest val/acc: 1" in lowest.stderr


def test_a_grid_has_no_best_until_by_says_how(xrun, grid):
    refusal = xrun("rm", "--yes", "last/best", status=2).stderr
    assert "--by -METRIC for the highest, with one of: val/acc." in refusal
    assert "best:" not in xrun("show", "last").stdout
    assert f"best: run {grid[2]}" in xrun("show", "last", "--by", "-val/acc").stdout
    assert "no run has a metric 'v'" in xrun("show", "last/best", "--by", "v", status=2).stderr
    assert "is one run" in xrun("show", "last/0/best", status=2).stderr


def test_every_command_takes_it(xrun, grid):
    best = ["last/best", "--by", "-val/acc"]
    assert grid[2] in xrun("diff", "last/0", *best).stdout
    xrun("plot", *best)
    xrun("wait", *best)
    xrun("rm", "--yes", *best)
    xrun("tag", *best, "next")
    assert [run["tags"] for run in xrun.runs()] == [["next"], [], [], []]
    xrun("rerun", *best)
    assert xrun.log() == "has 3\n"

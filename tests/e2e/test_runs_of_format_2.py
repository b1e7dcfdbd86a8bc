"""A folder of runs in format 2 opens whole, in a place that it was not made for."""

import shutil

import pytest
from harness import REPOSITORY

FIXTURE = REPOSITORY / "tests" / "fixtures" / "format-2" / "runs"


@pytest.fixture(autouse=True)
def moved(xrun):
    shutil.copytree(FIXTURE, xrun.root)


def test_every_run_is_listed_with_its_metrics_and_labels(xrun):
    runs = xrun.runs()
    assert sorted(run["status"] for run in runs) == ["failed"] + ["succeeded"] * 7
    (best,) = (run for run in runs if run["tags"])
    assert best["metrics"]["val/accuracy"] == pytest.approx(219 / 270)
    (restarted,) = (run for run in runs if "size" in run["config"])
    assert restarted["metrics"] == {"score": 6, "spread": "NaN"}


def test_a_run_has_its_versions_of_the_code_and_its_secret(xrun):
    (run,) = (run for run in xrun.runs() if "db" in run["config"])
    assert run["notices"] == ["the attempts before number 1 ran other code"]
    xrun.write("work.sh", "cat $XRUN_CONFIG")
    xrun("rerun", run["id"])
    assert "password: hunter22" in xrun.log()
    assert xrun.show()["config"] == run["config"]
    assert '-echo "the second version"' in xrun("diff", run["id"], "last").stdout

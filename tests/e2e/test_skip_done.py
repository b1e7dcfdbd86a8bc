"""--skip-done leaves a job out only if all that it depends on is as it was."""

import pytest
from checkout import commit
from harness import PYTHON

SCRIPT = """
import sys
sys.path.append(sys.argv[1])
import far, parts.model
open("opened.yaml").read()
open("result.json", "w").write(str(id(sys)))
"""


@pytest.mark.parametrize("under_git", [False, True])
@pytest.mark.parametrize("changed", [
    "parts/model.py", "far.py", "named.csv", "in_config.txt", "opened.yaml", "SPLIT", "DB_PASSWORD",
    "images/a.txt", "scores.txt",
])  # fmt: skip
def test_a_job_runs_again_when_an_input_changes(xrun, changed, under_git):
    xrun.write("train.py", SCRIPT)
    xrun.write(".gitignore", "parts/\n*.csv\n*.txt\n*.yaml\n*.json\n__pycache__/\n")
    if under_git:
        commit(xrun)
    files = {"far.py": xrun.private / "far.py"}
    for name in (
        "parts/model.py",
        "named.csv",
        "in_config.txt",
        "opened.yaml",
        "result.json",
        "images/a.txt",
        "scores.txt",
    ):
        files[name] = xrun.write(name, "")
    for path in files.values():
        path.write_text("a = 1")
    xrun.env |= {"SPLIT": "a", "DB_PASSWORD": "first"}

    def submit():
        settings = ("+list=in_config.txt", "+a=${oc.env:SPLIT}", "+b=${oc.env:DB_PASSWORD}")
        words = (
            "train.py",
            xrun.private,
            "--data=named.csv",
            "--out",
            "result.json",
            "images",
            "--model-output=scores.txt",
        )
        xrun("run", "--skip-done", *settings, "--", PYTHON, *words)
        return len(xrun.runs())

    assert (submit(), submit()) == (1, 1)
    if changed in files:
        files[changed].write_text("a = 22")
    else:
        xrun.env[changed] = "other"
    assert (submit(), submit()) == (2, 2)


def test_each_repeat_needs_a_success_of_its_own(xrun):
    xrun("run", "+seed=1", "--", "true")
    for _ in range(2):
        xrun("run", "--skip-done", "-m", "+seed=1,1,1", "--", "true")
        assert xrun.statuses() == ["succeeded"] * 3


def test_the_config_that_xrun_writes_for_a_rank_is_no_input(xrun):
    """The script dates the file back, as a slow start of the worker would."""
    code = "import os; c = os.environ['XRUN_CONFIG']; os.utime(c, (1, 1)); open(c).read()"
    for _ in range(2):
        xrun("run", "--skip-done", "+a=1", "--", PYTHON, "-c", code)
    assert xrun.statuses() == ["succeeded"]

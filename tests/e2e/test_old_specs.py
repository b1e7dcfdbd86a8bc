"""Jobs whose specs have format 1's fields for Hydra open, resume and rerun as they did before."""

import json
import os
import shutil
from pathlib import Path

import pytest
from checkout import commit
from harness import PYTHON, REPOSITORY, XRUN

FIXTURE = REPOSITORY / "tests" / "fixtures" / "format-1-scripts"
CONFIG, OVERRIDES = "2026-12-29_13-35-58_8bd7a2", "2026-12-29_13-35-59_c2058c"
SEARCH, MANUAL = "2026-12-29_13-36-00_488d16", "2026-12-29_13-36-01_b72490"


@pytest.fixture(autouse=True)
def restored(xrun):
    """Puts the project and its runs in the test's folder, as if they had been made there."""
    shutil.copytree(FIXTURE / "project", xrun.folder, dirs_exist_ok=True)
    shutil.copytree(FIXTURE / "runs", xrun.root)
    for file in xrun.root.rglob("*"):
        if file.is_file():
            text = file.read_text().replace("/srv/fixture-project", str(xrun.folder))
            file.write_text(text.replace("/srv/xrun/bin/xrun", XRUN))
    xrun.env["PATH"] = f"{Path(PYTHON).parent}{os.pathsep}{xrun.env['PATH']}"


def seen(job, attempt, rank):
    return json.loads((job / f"seen.{attempt}.{rank}.json").read_text())


def test_they_are_listed_with_their_configs(xrun):
    runs = {run["sweep"]: run for run in xrun.runs()}
    statuses = [runs[sweep]["status"] for sweep in (CONFIG, OVERRIDES, SEARCH, MANUAL)]
    assert statuses == ["failed", "failed", "succeeded", "queued"]
    assert xrun.show(f"{CONFIG}/0")["config"]["fail"] is True


@pytest.mark.parametrize("sweep", [CONFIG, OVERRIDES])
def test_a_resumed_script_sees_what_it_saw_before(xrun, sweep):
    spec = xrun.root / sweep / "specs/0.json"
    stored = spec.read_text()
    xrun("resume", sweep)

    job = xrun.root / sweep / "0"
    for rank in (0, 1):
        before, now = seen(job, 0, rank), seen(job, 1, rank)
        before["cfg"]["fail"] = False
        assert now == before | {"arguments": ["app.py"]}
    assert spec.read_text() == stored


@pytest.mark.parametrize("sweep", [CONFIG, OVERRIDES])
def test_a_rerun_script_sees_what_it_saw_before_in_a_new_place(xrun, sweep):
    xrun("rerun", f"{sweep}/0", "launcher.max_restarts=1")

    (again,) = {job.parent.name for job in xrun.job_dirs()} - {CONFIG, OVERRIDES, SEARCH}
    for rank in (0, 1):
        name = f"0/seen.0.{rank}.json"
        before = (xrun.root / sweep / name).read_text().replace(sweep, again)
        assert seen(xrun.root / again / "0", 0, rank) == json.loads(before) | {
            "arguments": ["app.py"]
        }
    assert xrun.show(f"{again}/0")["status"] == "succeeded"


def test_a_search_goes_on_although_its_frozen_xrun_reads_only_format_1(xrun):
    sweep = xrun.root / SEARCH
    xrun.write(sweep / "bin/xrun", "#!/bin/sh\necho 'xrun: Upgrade xrun.' >&2; exit 1")
    snapshot = sweep / "snapshot" / xrun.folder.parent.name / xrun.folder.name
    shutil.copytree(FIXTURE / "project", snapshot)
    (xrun.folder / "app.py").unlink()
    xrun("resume", SEARCH, "sweeper.trials=2")

    trial = xrun.show(f"{SEARCH}/1")
    assert trial["status"] == "succeeded"
    lr = trial["config"]["lr"]
    assert seen(sweep / "1", 0, 0)["cfg"] == {"lr": lr, "double": 2 * lr, "rank": -1, "fail": False}


def test_a_resumed_job_continues_its_curve_although_its_frozen_xrun_notes_no_restart(xrun):
    job, spec = xrun.root / CONFIG / "0", xrun.root / CONFIG / "specs/0.json"
    (job / "metrics.jsonl").write_text('{"step": 1, "m": 91}\n{"step": 5, "m": 95}\n')
    frozen = xrun.write(xrun.root / CONFIG / "bin/xrun", "")
    frozen.write_text(f'#!/bin/sh\necho \'{{"step": 2, "m": 2}}\' >> {job}/metrics.jsonl\n')
    frozen.chmod(0o755)
    spec.write_text(spec.read_text().replace(XRUN, str(frozen)))
    xrun("resume", CONFIG, status=1)  # the stand-in records no end

    assert xrun.show(f"{CONFIG}/0")["metrics"]["m"] == 2


def test_a_manual_job_still_listens_for_cancel(xrun):
    sweep = xrun.root / MANUAL
    (sweep / "token").write_text("a token\n")
    node = xrun.start("node", "--spec", sweep / "specs/0.json")
    xrun.wait_for_files("up")
    xrun("cancel", MANUAL)

    assert "stopped by 'xrun cancel'" in node.ends_with(75)
    assert (sweep / "0/job.json").read_text() == (sweep / "specs/0.json").read_text()


@pytest.mark.parametrize("command", ["resume", "rerun"])
def test_their_code_is_rebuilt_from_git(xrun, command):
    xrun.write(".gitignore", "runs/")
    spec = xrun.root / CONFIG / "specs/0.json"
    spec.write_text(spec.read_text().replace('"commit": ""', f'"commit": "{commit(xrun)}"'))
    xrun.write("app.py", "raise SystemExit('edited')")
    restarts = ["launcher.max_restarts=1"] if command == "rerun" else []
    assert "the run keeps its own" in xrun(command, f"{CONFIG}/0", *restarts).stderr


def test_code_that_cannot_be_rebuilt_is_told_and_recorded(xrun):
    xrun.write(".gitignore", "runs/")
    today = commit(xrun)
    assert "own code cannot be rebuilt" in xrun("resume", CONFIG).stderr
    run = xrun.show(f"{CONFIG}/0")
    assert (run["commit"], run["notices"]) == (
        today,
        ["the attempts before number 1 ran other code"],
    )


def test_a_secret_that_they_stored_is_masked(xrun):
    for file in (xrun.root / CONFIG).glob("**/*.json"):
        stored = json.loads(file.read_text())
        if "overrides" in stored and "config" in stored:
            stored["overrides"].append("+api_key=hunter22")
            stored["config"] += "api_key: hunter22\n"
        stored.get("command_line", []).append("+api_key=hunter22")
        file.write_text(json.dumps(stored))
    everything = ("sql", "SELECT * FROM runs JOIN sweeps USING (sweep)")
    for look in (("ls", "--json"), ("show", CONFIG), everything):
        shown = xrun(*look).stdout
        assert "api_key" in shown
        assert "hunter22" not in shown

"""resume, rerun, --fail-fast, --skip-done, provenance and snapshots."""

import json
import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def job(xrun):
    """A command whose job N notes that it ran, waits for hold.N to go, and fails on fail.N."""
    xrun.write(
        "job.sh",
        """
        echo "$1" >> ran
        touch "started.$1"
        while [ -e "hold.$1" ]; do sleep 0.1; done
        [ ! -e "fail.$1" ]
    """,
    )
    return ["launcher.parallel=1", "--", "sh", "job.sh", "${n}"]


def ran(xrun):
    return (xrun.folder / "ran").read_text().split()


def git(xrun, *arguments):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
    return subprocess.check_output(command, cwd=xrun.folder, text=True).strip()


def commit_all(xrun):
    git(xrun, "init", "-q")
    git(xrun, "add", ".")
    git(xrun, "commit", "-qm", "code")


def test_resume_runs_what_has_not_succeeded_from_its_spec(xrun, job):
    xrun.write("conf/config.yaml", "n: 0\nlr: 1\n")
    xrun.write("fail.1", "")
    xrun.write("hold.2", "")
    sweep = xrun.start("run", "-m", "n=0,1,2,3", *job)
    xrun.wait_for_files("started.2")
    sweep.kill()
    sweep.wait()
    before = [(run["id"], run["dir"]) for run in xrun.runs()]
    xrun.wait_until_nothing_runs()
    xrun.write("conf/config.yaml", "broken: [")
    (xrun.folder / "fail.1").unlink()
    (xrun.folder / "hold.2").unlink()

    xrun("resume", "last")

    assert ran(xrun) == ["0", "1", "2", "1", "2", "3"]
    assert [(run["id"], run["dir"]) for run in xrun.runs()] == before
    assert [(run["status"], run["attempts"]) for run in xrun.runs()] == [
        ("succeeded", n) for n in (1, 2, 2, 1)
    ]
    xrun("resume", "last")
    assert len(ran(xrun)) == 6


def test_resume_leaves_a_live_job_alone(xrun, job):
    xrun.write("fail.0", "")
    xrun.write("hold.1", "")
    sweep = xrun.start(
        "run", "-m", "+n=0,1", "launcher.cpus_per_proc=0", "launcher.parallel=2", *job[1:]
    )
    xrun.wait_for_files("started.1")
    xrun("wait", "last/0", status=1)
    (xrun.folder / "fail.0").unlink()

    xrun("resume", "last/0")
    assert xrun.statuses() == ["succeeded", "running"]
    xrun("resume", "last", "--detach")
    (xrun.folder / "hold.1").unlink()
    sweep.ends_with(0)
    assert sorted(ran(xrun)) == ["0", "0", "1"]


def test_resume_can_detach(xrun, job):
    xrun.write("fail.0", "")
    xrun("run", "+n=0", *job, status=1)
    (xrun.folder / "fail.0").rename(xrun.folder / "hold.0")

    xrun("resume", "last", "--detach")
    (xrun.folder / "hold.0").unlink()
    xrun("wait", "last")
    assert ran(xrun) == ["0", "0"]


def test_a_directory_that_is_not_the_runs_own_is_not_reused(xrun, job):
    xrun.write("fail.0", "")
    xrun("run", "+n=0", *job, status=1)
    manifest = xrun.job_dirs()[0] / "job.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"id": "0" * 12}))

    assert "holds files that are not run" in xrun("resume", "last", status=1).stderr
    assert ran(xrun) == ["0"]


def test_a_format_that_is_too_new_is_refused_by_name(xrun):
    xrun("run", "--", "true")
    spec = next(xrun.root.glob("*/specs/0.json"))
    spec.write_text(json.dumps(json.loads(spec.read_text()) | {"format": 99}))

    assert f"{spec} has format 99" in xrun("node", "--spec", spec, status=1).stderr


def test_rerun_starts_a_new_run_from_the_stored_config(xrun):
    xrun.write(
        "conf/config.yaml",
        """
        lr: 1
        derived: lr is ${lr}
        data: ${oc.env:DATA}
        out: ${hydra:runtime.output_dir}
    """,
    )
    xrun(
        "run",
        "launcher.procs_per_node=2",
        "--",
        "echo",
        "${derived} on ${data}",
        env={"DATA": "old"},
    )
    first = xrun.show()
    (xrun.folder / "conf" / "config.yaml").unlink()

    xrun("rerun", first["id"], "lr=2", "--root", xrun.root, cwd=xrun.private, env={"DATA": "new"})

    second = xrun.show()
    assert second["id"] != first["id"]
    assert second["config"] == {"lr": 2, "derived": "lr is 2", "data": "old", "out": second["dir"]}
    assert xrun.log(rank=1) == "lr is 2 on old\n"
    assert "lrr" in xrun("rerun", first["id"], "lrr=2", status=2).stderr


def test_fail_fast_stops_at_the_first_failure(xrun, job):
    xrun.write("fail.1", "")
    xrun("run", "-m", "+n=0,1,2,3", "--fail-fast", *job, status=1)

    assert xrun.statuses() == ["succeeded", "failed", "cancelled", "cancelled"]
    assert ran(xrun) == ["0", "1"]


@pytest.mark.parametrize("in_git", [False, True])
def test_skip_done_looks_at_config_command_and_code(xrun, job, in_git):
    xrun.write("conf/config.yaml", "n: 0\nout: ${hydra:runtime.output_dir}/${now:%S%f}\n")
    if in_git:
        commit_all(xrun)
    xrun.write("fail.1", "")
    xrun("run", "-m", "n=0,1", *job, status=1)
    (xrun.folder / "fail.1").unlink()

    assert "left out 1 of 3" in xrun("run", "-m", "n=1,0,2", "--skip-done", *job).stderr
    xrun("run", "-m", "n=0,1,2", "--skip-done", *job)
    assert ran(xrun) == ["0", "1", "1", "2"]
    xrun("run", "-m", "n=0", "--skip-done", *job, "another argument")
    with (xrun.folder / "job.sh").open("a") as script:
        script.write("true\n")
    xrun("run", "-m", "n=0", "--skip-done", *job)
    assert ran(xrun)[4:] == ["0", "0"]


def test_a_run_records_the_code_that_it_came_from(xrun):
    xrun.write("train.py", "old = 1\n")
    xrun.write("weights.bin", "\0old")
    commit_all(xrun)
    xrun.write("train.py", "new = 2\n")
    xrun.write("helper.py", "added = 3")
    xrun.write("weights.bin", "\0new")
    xrun("run", "+a=1", "--", "true")

    directory = xrun.job_dirs()[0]
    spec = json.loads((directory / "job.json").read_text())
    assert (spec["code"]["commit"], spec["code"]["dirty"]) == (git(xrun, "rev-parse", "HEAD"), True)
    assert f"xrun {spec['xrun_version']}\n" == xrun("--version").stdout
    assert json.loads((directory.parent / "sweep.json").read_text())["command_line"][1:] == [
        "run",
        "+a=1",
        "--",
        "true",
    ]
    git(xrun, "checkout", "train.py", "weights.bin")
    (xrun.folder / "helper.py").unlink()
    git(xrun, "apply", str(directory.parent / "code.diff"))
    assert [(xrun.folder / name).read_text() for name in ("train.py", "helper.py")] == [
        "new = 2\n",
        "added = 3",
    ]


@pytest.mark.parametrize("in_git", [False, True])
def test_a_snapshot_freezes_code_but_not_data(xrun, in_git):
    outside = xrun.write("beside/table.csv", "above\n")
    xrun.folder = xrun.folder / "project"
    xrun.root = xrun.folder / "runs"
    xrun.write(".gitignore", "data/\n")
    xrun.write("src/lib.sh", "echo old code\n")
    xrun.write(
        "src/job.sh",
        f"""
        touch {xrun.folder}/started
        until [ -e {xrun.folder}/go ]; do sleep 0.1; done
        sh src/lib.sh
        cat data/table.csv ../beside/{outside.name}
    """,
    )
    xrun.write("data/table.csv", "old data\n")
    if in_git:
        commit_all(xrun)
    settings = ("launcher=manual", "xrun.snapshot=true")
    printed = xrun("run", *settings, "--", "sh", xrun.folder / "src" / "job.sh").stdout
    sweep = xrun.start_command(
        next(line for line in printed.splitlines() if "--spec" in line).split()
    )
    xrun.wait_for_files("started")
    assert Path(xrun.processes("node")[0].exe()).is_relative_to(xrun.root)
    xrun.write("src/lib.sh", "echo new code\n")
    xrun.write("data/table.csv", "new data\n")
    xrun.write("go", "")
    sweep.ends_with(0)

    assert xrun.log() == "old code\nnew data\nabove\n"


def test_skip_done_tells_working_directories_apart(xrun):
    xrun.write("a/ok", "")
    xrun.write("b/other", "")
    for _ in range(2):
        xrun("run", "-m", "--skip-done", "launcher.workdir=a,b", "--", "test", "-e", "ok", status=1)

    assert sorted(xrun.statuses()) == ["failed", "failed", "succeeded"]

"""A job runs the code that it was submitted with, and its record says what it ran."""

import os
import shutil
import subprocess

import pytest
from checkout import GATE, PYTHON_GATE, commit, git, printed, sweep_during
from harness import PYTHON, output_of


def notices(xrun):
    return [xrun.show(run["id"])["notices"] for run in xrun.runs()]


@pytest.mark.parametrize("command", [["sh", "work.sh"], ["./work.sh"], ["bash", "-e", "work.sh"]])
def test_an_edit_reaches_neither_a_running_script_nor_a_waiting_one(xrun, command):
    padding = "#" * 20_000 + "\n"  # a shell reads ahead
    script = f"#!/bin/sh\n{GATE}{padding}echo %s; pwd\n"
    xrun.write("work.sh", script % "old")
    sweep_during(xrun, lambda: xrun.write("work.sh", script % "new"), "--", *command)

    assert printed(xrun, "last/0") == printed(xrun, "last/1") == ["old", str(xrun.folder)]
    assert notices(xrun) == [[], []]
    assert xrun("diff", "last/0", "last/1").stdout.endswith("the code is the same\n")


SCRIPT = """
import inspect, multiprocessing, sys
from parts import early

def child():
    import parts.late
    print("child", parts.late.value)

if __name__ == "__main__":
    import gate, parts.late
    print("old", early.value, parts.late.value, inspect.getsource(parts.late).strip())
    print(__file__, sys.argv, sys.path[0], bool(__spec__), parts.late.__file__, flush=True)
    process = multiprocessing.get_context("spawn").Process(target=child)
    process.start()
    process.join()
    raise ValueError("as submitted")
"""


@pytest.mark.parametrize("change", ["edit", "delete"])
@pytest.mark.parametrize("words", [["train.py", "x"], ["-m", "train"]])
def test_python_cannot_tell_that_its_files_have_changed(xrun, words, change):
    xrun.write("train.py", SCRIPT)
    xrun.write("gate.py", PYTHON_GATE)
    for name in ("early", "late"):
        xrun.write(f"parts/{name}.py", "value = 1\n")
    xrun.write("go", "")
    plain = subprocess.run([PYTHON, "-u", *words], cwd=xrun.folder, stdout=subprocess.PIPE,
                           stderr=subprocess.STDOUT, text=True)  # fmt: skip
    for name in ("go", "started"):
        (xrun.folder / name).unlink()

    def edit():
        xrun.write("train.py", "print('new')\n")
        for name in ("early", "late"):
            xrun.write(f"parts/{name}.py", "value = 2\n")
        if change == "delete":
            shutil.rmtree(xrun.folder / "parts")
            (xrun.folder / "train.py").unlink()

    sweep_during(xrun, edit, "--", PYTHON, *words, status=1)

    assert printed(xrun, "last/0") == printed(xrun, "last/1") == plain.stdout.splitlines()
    assert [run["exit_code"] for run in xrun.runs()] == [1, 1]
    assert notices(xrun) == [[], []]


@pytest.mark.parametrize("how", ["pth", "finder", "PYTHONPATH"])
def test_a_package_outside_the_project_is_frozen(xrun, how):
    package = xrun.private / "library" / "shared.py"
    package.parent.mkdir()
    package.write_text("value = 1\n")
    output_of(PYTHON, "-m", "venv", "--without-pip", xrun.private / "env")
    (site,) = (xrun.private / "env").glob("lib/python*/site-packages")
    if how == "pth":
        (site / "library.pth").write_text(f"{package.parent}\n")
    if how == "finder":
        (site / "library.pth").write_text("import __editable___library_finder\n")
        (site / "__editable___library_finder.py").write_text(
            "import sys, importlib.util as u\n"
            f"MAPPING = {{'shared': '{package.with_suffix('')}'}}\n"
            "class Finder:\n"
            "    def find_spec(name, *_):\n"
            "        if name in MAPPING:\n"
            "            return u.spec_from_file_location(name, MAPPING[name] + '.py')\n"
            "sys.meta_path.append(Finder)\n"
        )
    xrun.write("train.py", PYTHON_GATE + "import shared\nprint(shared.value)\n")
    env = {"PYTHONPATH": str(package.parent)} if how == "PYTHONPATH" else {}

    command = ("--", xrun.private / "env" / "bin" / "python", "train.py")
    sweep_during(xrun, lambda: package.write_text("value = 22\n"), *command, env=env)

    assert printed(xrun, "last/0") == printed(xrun, "last/1") == ["1"]


def test_a_users_own_sitecustomize_still_runs(xrun):
    xrun.write("site/sitecustomize.py", "print('mine')\n")
    code = "import sys; print([p for p in sys.path if 'bridge' in p])"
    xrun("run", "--", PYTHON, "-c", code, env={"PYTHONPATH": str(xrun.folder / "site")})
    assert printed(xrun) == ["mine", "[]"]


def test_a_config_that_python_opens_is_frozen(xrun):
    xrun.write("settings.yaml", "old")
    xrun.write("train.py", "print(open('settings.yaml').read())\n" + PYTHON_GATE)
    sweep_during(xrun, lambda: xrun.write("settings.yaml", "new"), "--", PYTHON, "train.py")
    assert printed(xrun, "last/1") == ["old"]


def test_a_file_that_jobs_write_is_never_replaced_by_its_frozen_copy(xrun):
    xrun.write("scores.yaml", "a")
    xrun.write("made.yaml", "stale")
    xrun.write("train.py", """
        import os, pathlib
        pathlib.Path("next").write_text(open("scores.yaml").read() + open("made.yaml").read())
        os.replace("next", "scores.yaml")
    """)  # fmt: skip
    line = f"printf $0 > made.yaml; {PYTHON} train.py"
    xrun("run", "-m", "+x=b,c,d", "launcher.parallel=1", "--", "sh", "-c", line, "${x}")
    assert (xrun.folder / "scores.yaml").read_text() == "abcd"


@pytest.mark.parametrize(("setting", "line", "changed"), [
    ("+a=1", 'eval "$(cat part.sh)"', "part.sh"),
    ("xrun.bridge=false", f"{PYTHON} -c 'import part'", "part.py"),
    ("+data=table.csv", "cat table.csv", "table.csv"),
])  # fmt: skip
def test_what_could_not_be_frozen_and_has_changed_is_told(xrun, setting, line, changed):
    xrun.write("work.sh", GATE + line)
    xrun.write(changed, "a=1\n")
    sweep_during(xrun, lambda: xrun.write(changed, "a=2\n"), setting, "--", "sh", "work.sh")

    for shown in (xrun("show", "last/1").stdout, xrun("diff", "last/0", "last/1").stdout):
        assert f"could not be frozen: {changed}\n" in shown
        assert "the code is the same" not in shown


def test_without_a_snapshot_the_record_follows_the_live_files(xrun):
    xrun.write("train.py", "print(1)\n" + PYTHON_GATE)
    commits = [commit(xrun)]

    def edit():
        xrun.write("train.py", "print(2)\n" + PYTHON_GATE)
        commits.append(commit(xrun))

    sweep_during(xrun, edit, "xrun.snapshot=false", "--", PYTHON, "train.py")

    assert [printed(xrun, f"last/{index}") for index in (0, 1)] == [["1"], ["2"]]
    assert [xrun.show(f"last/{index}")["commit"] for index in (0, 1)] == commits
    assert "-print(1)\n+print(2)\n" in xrun("diff", "last/0", "last/1").stdout


def test_resume_and_rerun_keep_the_runs_code_unless_told(xrun):
    def release(version):
        xrun.write("part.py", f"print({version})\n")
        xrun.write("train.py", "import part\nraise SystemExit(1)\n")
        return commit(xrun)

    def last():
        return printed(xrun)[-1], xrun.show()["commit"]

    old = release(1)
    xrun("run", "--", PYTHON, "train.py", status=1)
    first = xrun.show()["id"]
    assert "has changed" not in xrun("resume", "last", status=1).stderr
    new = release(22)

    assert "the code has changed since (part.py" in xrun("resume", "last", status=1).stderr
    assert last() == ("1", old)
    xrun("rerun", first, status=1)
    assert last() == ("1", old)
    xrun("rerun", first, "--code=current", status=1)
    assert last() == ("22", new)
    xrun("resume", first, "--code=current", status=1)
    assert printed(xrun, first) == ["1", "1", "1", "22"]
    assert xrun.show(first)["commit"] == new
    assert xrun.show(first)["notices"] == ["the attempts before number 3 ran other code"]
    assert "own or current" in xrun("resume", first, "--code=new", status=2).stderr


def test_a_searchs_later_trials_run_its_code(xrun):
    xrun.write("work.sh", "echo old\n")
    xrun(
        "run", "-m", "sweeper=random", "sweeper.trials=1", "+x=interval(0,1)", "--", "sh", "work.sh"
    )
    xrun.write("work.sh", "echo new\n")
    xrun("resume", "last", "sweeper.trials=2")
    xrun("resume", "last", "sweeper.trials=3", "--code=current")
    assert [printed(xrun, f"last/{index}") for index in range(3)] == [["old"], ["old"], ["new"]]


def test_code_that_the_store_has_lost_is_rebuilt_from_git(xrun):
    xrun.write("work.sh", "echo committed; exit 1\n")
    commit(xrun)
    xrun.write("work.sh", "echo submitted; exit 1\n")
    xrun("run", "--", "sh", "work.sh", status=1)
    xrun.write("work.sh", "echo today; exit 1\n")
    shutil.rmtree(xrun.root / f".code-{os.geteuid()}")

    xrun("resume", "last", status=1)
    assert printed(xrun) == ["submitted", "submitted"]
    assert xrun.show()["notices"] == []


@pytest.mark.parametrize("fault", ["filter", "ownership"])
def test_a_checkout_that_git_cannot_read_is_not_recorded_as_clean(xrun, fault):
    xrun.write(".gitattributes", "*.bin filter=large\n")
    xrun.write("weights.bin", "first")
    commit(xrun)
    if fault == "filter":
        git(xrun, "config", "filter.large.clean", "./missing")
        git(xrun, "config", "filter.large.required", "true")
        xrun.write("weights.bin", "other")
    else:
        xrun.env["GIT_TEST_ASSUME_DIFFERENT_OWNER"] = "1"
    for word in ("apples", "pears"):
        xrun.write("work.sh", f"true {word}\n")
        assert "recorded as unknown" in xrun("run", "--", "sh", "work.sh").stderr

    assert "with unknown changes (git " in xrun("show", "last").stdout
    assert "true pears" in xrun("diff", *(run["id"] for run in xrun.runs())).stdout


def test_new_files_are_in_a_diff_that_git_applies_and_environments_are_not(xrun):
    xrun.write("train.py", "")
    commit(xrun)
    for name in ("new one.py", "env/pyvenv.cfg", "env/bin/tool.py", "lib/site-packages/a.py"):
        xrun.write(name, "mine" if name == "new one.py" else "installed")
    xrun.write("pkg/__init__.py", "")
    xrun("run", "--", "true")

    (patch,) = xrun.root.glob("*/code.diff")
    assert not [p for p in xrun.root.rglob("*") if p.is_file() and b"installed" in p.read_bytes()]
    git(xrun, "clean", "-fd")
    git(xrun, "apply", patch)
    assert (xrun.folder / "new one.py").read_text() == "mine"
    assert (xrun.folder / "pkg" / "__init__.py").exists()


def test_equal_files_are_stored_once_and_freed_with_their_last_sweep(xrun):
    def copies(text):
        files = (path for path in xrun.root.rglob("*") if path.is_file())
        return len({path.stat().st_ino for path in files if path.read_bytes() == text})

    xrun.write("kept.py", "# kept")
    for text in ("# first", "# second"):
        xrun.write("edited.py", text)
        xrun("run", "--", "true")
    assert [copies(text) for text in (b"# kept", b"# first", b"# second")] == [1, 1, 1]
    xrun("rm", "last", "--yes")
    assert [copies(text) for text in (b"# kept", b"# first", b"# second")] == [1, 1, 0]


def test_a_changed_script_finds_its_folder_by_its_own_name(xrun):
    line = 'echo "$0" >> "$(dirname "${BASH_SOURCE[0]}")/seen"\n'
    xrun.write("tools/work.sh", "#!/usr/bin/env bash\n" + line)
    xrun("run", "--", "tools/work.sh")
    xrun.write("tools/work.sh", "#!/bin/sh\nexit 1\n")
    xrun("rerun", "last")
    assert (xrun.folder / "tools/seen").read_text() == "tools/work.sh\n" * 2


def test_rm_shows_what_a_job_wrote_into_a_snapshot(xrun):
    xrun.write("work.sh", "echo weights > model.bin\n")
    printed = xrun("run", "launcher=manual", "xrun.snapshot=true", "--", "sh", "work.sh").stdout
    xrun.start_command(
        next(line for line in printed.splitlines() if "--spec" in line).split()
    ).ends_with(0)
    assert "model.bin (written by a job)" in xrun("rm", "last", input="n", status=1).stderr


def test_what_a_jobs_shell_script_edits_or_deletes_is_read_as_it_is(xrun):
    xrun.write("config.py", "LR = 0\n")
    xrun.write("state.json", "9")
    xrun.write("train.py", "import os, config\nprint(config.LR, os.path.exists('state.json'))")
    loop = f'for lr in 1 22; do sed -i "s/= .*/= $lr/" config.py; {PYTHON} -B train.py; done'
    xrun.write("work.sh", f"rm -f state.json\n{loop}\n")
    xrun("run", "--", "bash", "work.sh")
    assert printed(xrun) == ["1 False", "22 False"]


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_the_scripts_that_a_shell_sources_or_starts_are_as_submitted(xrun, shell):
    xrun.write(
        "work.sh",
        """
        . ./lib.sh
        here=$(dirname "$0")
        if true; then X=1 "$here/steps/first.sh" 'a b'; fi
        echo "$(sh -e steps/second.sh)"
        cat <<END
        . ./lib.sh
        END
        """,
    )
    scripts = {
        "lib.sh": "echo lib VERSION",
        "steps/first.sh": '#!/bin/bash\necho "$0 $1 $X"\nsource "${BASH_SOURCE%/*}/deep.sh"',
        "steps/deep.sh": 'echo deep VERSION "$(basename "${BASH_SOURCE[0]}")"',
        "steps/second.sh": "echo second VERSION $0",
    }
    for name, text in scripts.items():
        xrun.write(name, text.replace("VERSION", "1"))
    xrun("run", "--", shell, "work.sh")
    for name, text in scripts.items():
        xrun.write(name, text.replace("VERSION", "22"))
    (xrun.folder / "steps/second.sh").unlink()
    xrun("rerun", "last")
    assert printed(xrun) == [
        "lib 1",
        "./steps/first.sh a b 1",
        "deep 1 deep.sh",
        "second 1 steps/second.sh",
        ". ./lib.sh",
    ]
    assert not xrun.show()["notices"]


def test_only_words_that_start_a_changed_script_are_redirected(xrun):
    xrun.write(
        "work.sh",
        """
        steps=(./step.sh)
        case step.sh in other | step.sh) echo ${#steps[@]} ;; step.sh) ;; esac
        [[ -e work.sh && ./step.sh != x ]] && (cd sub; sh step.sh)
        (return 0 2>/dev/null) || ./step.sh
        """,
    )
    xrun.write("sub/step.sh", "echo sub")
    step = "#!/bin/bash\n(return 0 2>/dev/null) || echo step "
    xrun.write("step.sh", step + "1")
    xrun("run", "--", "bash", "work.sh")
    xrun.write("step.sh", step + "22")
    xrun("rerun", "last")
    assert printed(xrun) == ["1", "sub", "step 1"]


def test_a_script_that_the_job_writes_is_sourced_as_it_is(xrun):
    xrun.write("settings.sh", "LR=0\n")
    xrun.write(
        "work.sh",
        "sleep 0.1; echo LR=$1 | dd status=none of=settings.sh\n. ./settings.sh\necho $LR",
    )
    xrun("run", "-m", "+lr=1,22", "launcher.parallel=1", "--", "sh", "work.sh", "${lr}")
    assert [printed(xrun, f"last/{job}") for job in (0, 1)] == [["1"], ["22"]]


def test_links_json_and_the_names_of_open_files_are_as_submitted(xrun):
    for version in (1, 22):
        xrun.write(f"model{version}.py", f"print({version})")
    (xrun.folder / "model.py").symlink_to("model1.py")
    xrun.write("hp.json", "1")
    xrun.write("train.py", "import model\nfile = open('hp.json')\nprint(file.name, file.read())")
    xrun("run", "--", PYTHON, "train.py")
    (xrun.folder / "model.py").unlink()
    (xrun.folder / "model.py").symlink_to("model22.py")
    xrun.write("hp.json", "22")
    xrun("rerun", "last")
    assert printed(xrun) == ["1", "hp.json 1"]


def test_a_deleted_file_that_a_listing_may_have_missed_is_told(xrun):
    xrun.write("plugins/a.py", "")
    xrun("run", "--", PYTHON, "-c", "import glob; print(glob.glob('plugins/*.py'))")
    (xrun.folder / "plugins/a.py").unlink()
    xrun("rerun", "last")
    assert "plugins/a.py" in xrun.show()["notices"][0]

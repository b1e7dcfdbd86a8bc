"""`xrun rerun` with sweeps, config groups and several runs."""

import shutil

import pytest
from harness import PYTHON, json_lines


@pytest.fixture
def tree(xrun):
    xrun.write(
        "conf/config.yaml",
        """
        defaults: [{model: small}, _self_]
        lr: 1
        seed: 0
        data: ${oc.env:DATA,none}
        """,
    )
    xrun.write("conf/model/small.yaml", "{width: 4, tiny: 1}")
    xrun.write("conf/model/large.yaml", "{width: 64, depth: '${lr}'}")


def configs(xrun, sweep="last"):
    return [run["config"] for run in json_lines(xrun("show", sweep, "--json").stdout)]


def test_a_trial_is_swept_over_options_of_its_frozen_tree(xrun, tree):
    search = ["-m", "sweeper=random", "sweeper.trials=2", "lr=interval(2,3)", "model.tiny=5"]
    xrun("run", "--name", "search", *search, "--", "true", env={"DATA": "then"})
    trial = xrun.show("search/1")
    lr = trial["config"]["lr"]
    shutil.rmtree(xrun.folder / "conf")

    result = xrun("rerun", "search/1", "--name", "final", "-m", "seed=range(2)", "model=glob(*)")
    large, small = {"width": 64, "depth": lr}, {"width": 4, "tiny": 5}
    assert configs(xrun, "final") == [
        {"model": model, "lr": lr, "seed": seed, "data": "then"}
        for seed in (0, 1)
        for model in (large, small)
    ]
    assert "left out the run's override of 'model.tiny'" in result.stderr
    assert xrun.show("final/3")["parent"] == trial["id"]

    xrun("rerun", "final/2", "model=small", "model.width=5")
    assert configs(xrun) == [
        {"model": {"width": 5, "tiny": 1}, "lr": lr, "seed": 1, "data": "then"}
    ]
    assert "large" in xrun("rerun", "final/0", "model=lrage", status=2).stderr
    assert "Add -m" in xrun("rerun", "final/0", "seed=1,2", status=2).stderr


def test_todays_tree_comes_with_todays_code(xrun, tree):
    xrun("run", "--name", "first", "--", "true")
    xrun.write("conf/model/huge.yaml", "width: 999")
    xrun("rerun", "first", "model=huge", status=2)
    xrun("rerun", "first", "model=huge", "--code=current")
    assert configs(xrun)[0]["model"] == {"width": 999}


def test_a_rerun_can_be_a_new_search(xrun, tree):
    xrun("run", "lr=7", "--", "true")
    xrun(
        "rerun",
        "last",
        "-m",
        "sweeper=random",
        "sweeper.trials=3",
        "seed=range(99)",
        "model=small,large",
    )
    assert [config["lr"] for config in configs(xrun)] == [7, 7, 7]


def test_several_runs_each_keep_their_command_code_and_folder(xrun):
    xrun.write("work.sh", 'echo "old $1"')
    xrun("run", "--name", "a", "+x=1", "--", "sh", "work.sh", "${x}")
    xrun.write("work.sh", 'echo "new $1"')
    xrun("run", "--name", "b", "+x=1", "--", "sh", "work.sh", "${x}!")
    other = xrun.write("other/work.sh", 'echo "other $1"').parent
    xrun(
        "run",
        "--name",
        "c",
        "+x=1",
        f"xrun.root={xrun.root}",
        "--",
        "sh",
        "work.sh",
        "${x}",
        cwd=other,
    )
    xrun.write("work.sh", "exit 1")

    xrun("rerun", "a", "b", "a/0", "c", "-m", "x=2,3")
    logs = [xrun.log(f"last/{index}").strip() for index in range(6)]
    assert logs == ["old 2", "old 3", "new 2!", "new 3!", "other 2", "other 3"]
    assert all(run["notices"] == [] for run in xrun.runs())


def test_going_on_takes_the_runs_checkpoint_and_repeating_takes_the_same_again(xrun):
    script = '{ cat "$0"; echo "$1"; } | tee "$XRUN_OUTPUT_DIR/last.pt"; exit $2'
    keys = ["+start=/dev/null", "+stage=1", "+exit=1"]
    xrun(
        "run",
        "--name",
        "one",
        *keys,
        "--",
        "sh",
        "-c",
        script,
        "${start}",
        "${stage}",
        "${exit}",
        status=1,
    )
    xrun("rerun", "one", "--name", "two", "start=${from:checkpoint}", "stage=2", "exit=0")
    xrun("rerun", "two", "--name", "three", "start=${from:checkpoint}", "stage=3")
    xrun("rerun", "three", "--name", "again")

    assert [xrun.log(name).split() for name in ("three", "again")] == [["1", "2", "3"]] * 2
    assert xrun.show("again")["parent"] == xrun.show("three")["parent"] == xrun.show("two")["id"]
    assert xrun.show("two")["config"]["start"] == xrun.show("one")["dir"] + "/last.pt"


@pytest.mark.parametrize("flags", [[], ["--hydra=overrides"]])
def test_a_hydra_script_gets_options_and_its_parents_values(xrun, tree, flags):
    xrun.write(
        "conf/model/tuned.yaml",
        "{width: '${from:config.model.width}', start: '${from:checkpoint}'}",
    )
    xrun.write(
        "train.py",
        """
        import hydra, os, pathlib

        @hydra.main(config_path="conf", config_name="config", version_base="1.3")
        def main(config):
            pathlib.Path(os.environ["XRUN_OUTPUT_DIR"], "model.pt").write_text("x")
            print(config.lr, config.model.width, config.model.get("start"))

        main()
        """,
    )
    xrun("run", *flags, "--name", "first", "lr=3", "model=large", "--", PYTHON, "train.py")
    xrun("rerun", "first", "model=tuned")
    assert xrun.log().split() == ["3", "64", xrun.show("first")["dir"] + "/model.pt"]
    refusal = xrun("run", *flags, "model=tuned", "--", PYTHON, "train.py", status=2)
    assert "--from RUN" in refusal.stderr

"""--from: jobs that follow other runs."""

import shlex

from follow_ups import CHILD, check_children, submit_parents
from harness import json_lines, wait_until

SAVE = 'echo "$0" > "$XRUN_OUTPUT_DIR/model.pt"; echo "{\\"acc\\": $0}" >> "$XRUN_METRICS"'


def train(xrun, *words):
    xrun("run", "--name", "train", "-m", "+lr=1,2", *words, "--", "sh", "-c", SAVE, "${lr}")


def listed(xrun, *words):
    return [tuple(row.values()) for row in json_lines(xrun("ls", "--json", *words).stdout)]


def test_each_child_starts_when_its_parent_has_succeeded(xrun):
    submit_parents(xrun, ["launcher.cpus_per_proc=0"], xrun.folder)
    xrun("run", "--from", "train", "--name", "eval", "--detach", *CHILD)
    wait_until(lambda: "has yet to succeed" in xrun("show", "eval/1").stdout, "the child to wait")
    assert xrun.show("eval/0")["status"] == "queued"

    xrun.write("go", "")
    xrun("wait", "eval", status=1)
    assert check_children(xrun).endswith("exited with status 3")
    assert "epoch2.pt" in xrun("show", "eval/0").stdout

    xrun.write("mended", "")
    xrun("resume", "train")
    xrun("resume", "eval")
    assert xrun.log("eval/1") == "weights of bad\nbad\n"


def test_a_waiting_child_survives_its_driver_and_can_be_cancelled(xrun):
    submit_parents(xrun, ["launcher.cpus_per_proc=0"], xrun.folder, "good,fine")
    driver = xrun.start("run", "--from", "train", "--name", "eval", *CHILD)
    wait_until(lambda: "has yet to succeed" in xrun("show", "eval/1", status=None).stdout, "a wait")
    xrun("cancel", "eval/1")
    driver.kill()
    driver.wait()
    xrun.write("go", "")
    xrun("wait", "train")

    assert "wait for a driver" in xrun("ls").stderr
    assert listed(xrun, "eval", "--columns", "status") == [("queued",), ("cancelled",)]
    xrun("wait", "eval/0")
    assert xrun.log("eval/0") == "weights of good\ngood\n"


def test_a_node_that_is_started_by_hand_waits_for_the_parent(xrun):
    submit_parents(xrun, ["launcher.cpus_per_proc=0"], xrun.folder)
    printed = xrun("run", "--from", "train", "--name", "eval", "launcher=manual", *CHILD).stdout
    nodes = [xrun.start_command(shlex.split(line)) for line in printed.splitlines()[:2]]
    wait_until(lambda: all("waiting for the parent" in node.output() for node in nodes), "a wait")
    xrun.write("go", "")
    nodes[0].ends_with(0)
    assert "does not start" in nodes[1].ends_with(1)
    check_children(xrun)


def test_parents_are_in_product_with_a_sweep_and_are_keys(xrun):
    train(xrun, "+model={name:mlp,sizes:[4,2]}", "+out=${xrun:output_dir}/x")
    own = ["+split=a,b", "+model=${from:config.model}", "+twice='${eval:${from:config.lr}*2}'"]
    words = ["${from:dir}", "${from:config.out}", "${twice}", "\\${from:dir}"]
    xrun(
        "run",
        "--from",
        "train",
        "--from",
        "train/1",
        "--name",
        "eval",
        "-m",
        *own,
        "--",
        "echo",
        *words,
    )

    parent, child = xrun.show("train/1"), xrun.show("eval/2")
    assert xrun.log("eval/2").split() == [parent["dir"], parent["dir"] + "/x", "4", "${from:dir}"]
    assert child["config"] == {"split": "a", "model": parent["config"]["model"], "twice": 4}
    columns = ["--columns", "split,parent.lr,parent.max(acc),parent.parent"]
    assert listed(xrun, "eval", *columns, "--sort", "-parent.acc", "--where", "split=b") == [
        ("b", 2, 2, None),
        ("b", 1, 1, None),
    ]
    assert listed(xrun, "--where", "parent.sweep=train and parent.lr<2", "--columns", "index") == [
        (0,),
        (1,),
    ]
    assert [row[:2] for row in listed(xrun, "eval", "--group-by", "parent.lr")] == [(1, 2), (2, 2)]
    xrun("tag", "train/1", "good")
    assert listed(xrun, "--where", "parent.tags=good", "--columns", "index") == [(2,), (3,)]

    assert f"{parent['id']}  train/1" in xrun("show", "eval/2").stdout
    assert child["id"] in xrun("show", "train/1").stdout
    assert "4 in eval" in xrun("show", "train").stdout
    assert "2 in train" in xrun("show", "eval").stdout

    xrun("run", "--from", "train", "--", "true")
    for form in ([], ["--markdown"]):
        assert parent["id"] in xrun("ls", "last", *form).stdout


def test_a_parent_goes_only_by_force_or_with_its_children(xrun):
    train(xrun)
    xrun("run", "--from", "train/1", "--name", "eval", "--", "cat", "${from:checkpoint}")
    xrun("run", "--from", "eval", "--name", "report", "--", "true")
    assert listed(xrun, "report", "--columns", "parent.parent.lr") == [(2,)]
    assert "is the parent of eval/0" in xrun("rm", "train", "--yes", status=1).stderr
    xrun("rm", "train/0", "--yes")
    xrun("rm", "train", "--yes", "--force")
    assert "(removed)" in xrun("show", "eval").stdout
    assert "is gone" in xrun("rerun", "eval", status=2).stderr
    xrun("rm", "eval", "report", "--yes")
    assert xrun.runs() == []


def test_mistakes_are_refused_before_anything_is_submitted(xrun):
    xrun("run", "--name", "train", "-m", "+lr=1,2", "--", "true")
    for word, message in [
        ("${from:checkpoint}", "no checkpoint of the parent"),
        ("${from:chekpoint}", "Did you mean 'checkpoint'?"),
        ("${from:config.lrr}", "Did you mean 'lr'?"),
    ]:
        assert message in xrun("run", "--from", "train", "--", "echo", word, status=2).stderr
    assert "--from RUN" in xrun("run", "--", "echo", "${from:dir}", status=2).stderr
    for sweep, message in [
        (["+x=range(60000)"], "100000"),
        (["sweeper=random", "+x=1,2"], "one run"),
    ]:
        assert (
            message in xrun("run", "--from", "train", "-m", *sweep, "--", "true", status=2).stderr
        )
    assert len(xrun.runs()) == 2


def test_a_checkpoint_that_never_comes_fails_the_child_before_its_program(xrun):
    xrun(
        "run",
        "--name",
        "train",
        "--detach",
        "--",
        "sh",
        "-c",
        "until [ -e go ]; do sleep 0.1; done",
    )
    xrun("run", "--from", "train", "--detach", "--", "touch", "ran", "${from:checkpoint}")
    xrun.write("go", "")
    xrun("wait", "last", status=1)
    assert "no checkpoint of the parent" in xrun.show()["failure"]["reason"]
    assert not (xrun.folder / "ran").exists()


def test_skip_done_tells_parents_apart_and_a_search_follows_one(xrun):
    train(xrun)
    evaluate = ["--skip-done", "--", "cat", "${from:checkpoint}"]
    xrun("run", "--from", "train/best", "--by", "acc", *evaluate)
    xrun("run", "--from", "train", *evaluate)
    assert listed(xrun, "--where", "parent!=null", "--columns", "parent.lr") == [(2,), (1,)]

    search = [
        "-m",
        "sweeper=random",
        "sweeper.trials=3",
        "+x=interval(0,1)",
        "+w=${from:checkpoint}",
    ]
    xrun("run", "--from", "train/1", *search, "--", "cat", "${w}")
    assert (xrun.log("last/2"), xrun.show("last/2")["parent"]) == (
        "2\n",
        xrun.show("train/1")["id"],
    )


def test_a_parents_secret_reaches_its_child_and_no_record(xrun):
    xrun("run", "--name", "train", "+db.password=hunter2hunter2", "--", "true")
    check = ["sh", "-c", '[ "$0" = hunter2hunter""2 ]', "${from:config.db.password}"]
    xrun("run", "--from", "train", "--", *check)
    for file in xrun.root.rglob("*"):
        if file.is_file() and file.stat().st_mode & 0o044:
            assert b"hunter2hunter2" not in file.read_bytes(), file

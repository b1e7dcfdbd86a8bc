"""The key `size`, `xrun rm --where` and `xrun rm --checkpoints`."""

import json
import subprocess

import pytest
from browsing import listed, sweep
from harness import XRUN, wait_until

# The accuracy is 0.SCORE, and the checkpoints have SCORE times 10,000 bytes.
TRAIN = """
    cd "$XRUN_OUTPUT_DIR" && mkdir -p checkpoints/logs checkpoint-5
    echo '{"val/acc": 0.'$1', "power": '$1'}' >> "$XRUN_METRICS"
    echo '{"kept": 1}' > checkpoints/logs/metrics.jsonl
    head -c ${1}0000 /dev/zero > checkpoints/last.ckpt
    echo weights | tee checkpoint-5/model.safetensors checkpoint-5/trainer_state.json predictions.pt
"""


def train(xrun, *overrides):
    xrun.write("train.sh", TRAIN)
    xrun("run", *overrides, "--", "sh", "train.sh", "${score}")


def with_checkpoints(xrun):
    runs = xrun.runs()
    paths = [xrun.folder / run["dir"] / "checkpoints" / "last.ckpt" for run in runs]
    scores = [
        run["config"]["score"] for run, path in zip(runs, paths, strict=True) if path.exists()
    ]
    return sorted(scores)


def test_size_is_what_the_directory_holds_now(xrun):
    train(xrun, "-m", "+score=2,9,5")
    folders = xrun.job_dirs()
    sizes = [sum(f.stat().st_size for f in each.rglob("*") if f.is_file()) for each in folders]
    (folders[0] / "data").symlink_to(XRUN)
    (folders[0] / "again.ckpt").hardlink_to(folders[0] / "checkpoints" / "last.ckpt")
    assert listed(xrun, "size") == sizes
    assert xrun.show("last/1")["size"] == sizes[1]
    assert listed(xrun, "score", "--where", "size>45K", "--sort", "-size") == [9, 5]
    assert "KiB" in xrun("ls", "--sort", "size").stdout
    group = xrun("ls", "--json", "--group-by", "launcher", "--columns", "size").stdout
    assert json.loads(group)["mean(size)"] == pytest.approx(sum(sizes) / 3)
    (folders[1] / "checkpoints" / "last.ckpt").unlink()
    assert listed(xrun, "score", "--where", "size>45K") == [5]
    assert "is no size" in xrun("ls", "--where", "size>big", status=2).stderr


def test_a_config_key_named_size_keeps_its_name(xrun):
    sweep(xrun, "+size=1,2", score="1")
    assert listed(xrun, "size", "--where", "size>1") == [2]
    assert min(listed(xrun, "run.size")) > 1000


def test_rm_where_lists_what_matches_and_asks(xrun):
    first = sweep(xrun, "+score=1,2,9")
    second = sweep(xrun, "+score=3,8")
    asked = xrun("rm", "--where", "val/accuracy<0.5", status=1, input="n\n").stderr
    assert [line.split()[-1] for line in asked.splitlines()[:3]] in (
        [f"runs/{first.name}/0", f"runs/{first.name}/1", f"runs/{second.name}/0"],
        [f"runs/{second.name}/0", f"runs/{first.name}/0", f"runs/{first.name}/1"],
    )
    for words in ([], ["--where", ""], ["--where", " "], ["--checkpoints"], ["--where", "scor<1"]):
        xrun("rm", "--yes", *words, status=2)
    assert "no run matches" in xrun("rm", "--yes", "--where", "score>9").stderr
    xrun("tag", f"{first.name}/0", "keep")
    assert "tagged" in xrun("rm", "--yes", "--where", "score<5", status=1).stderr
    assert len(xrun.runs()) == 5

    xrun("rm", second.name, "--where", "score<5", input="y\n")
    assert sorted(listed(xrun, "score")) == [1, 2, 8, 9]


def test_rm_where_passes_over_a_sweep_that_goes_on(xrun):
    sweep(xrun, "+score=1")
    xrun.start("run", "+score=2", "--", "sh", "-c", "touch started; sleep 600")
    xrun.wait_for_files("started")
    assert "passed over" in xrun("rm", "--yes", "--where", "score<5").stderr
    assert xrun.statuses() == ["running"]


def test_rm_checkpoints_keeps_the_record_and_spares_what_matters(xrun):
    train(xrun, "-m", "+score=1,2,3,4", "sweeper.metric=val/acc", "sweeper.direction=minimize")
    xrun("tag", "last/1", "paper")
    xrun("run", "--from", "last/2", "+score=0", "--", "true")
    train(xrun, "-m", "+score=5,6")
    train(xrun, "+score=7")
    train(xrun, "+score=9")
    before = xrun.runs()
    words = ["rm", "--checkpoints", "--where", "val/acc<0.8"]
    asked = xrun(*words, status=1).stderr
    for reason in ("sweep's best", "tagged paper", "the parent", "highest val/acc", "6 checkpoint"):
        assert reason in asked
    assert with_checkpoints(xrun) == [1, 2, 3, 4, 5, 6, 7, 9]

    xrun(*words, input="y\n")
    assert with_checkpoints(xrun) == [1, 2, 3, 6, 9]
    assert len(list(xrun.root.glob("*/*/checkpoint-5"))) == 5
    assert len(list(xrun.root.glob("*/*/predictions.pt"))) == 8
    xrun("reindex")
    assert xrun.runs() == before
    assert "no checkpoint to delete" in xrun(*words).stderr

    assert "Did you mean" in xrun(*words, "--yes", "--by", "pover", status=2).stderr
    xrun(*words, "--yes", "--force")
    assert with_checkpoints(xrun) == [9]


def test_rm_checkpoints_spares_a_run_that_is_tagged_while_it_asks(xrun):
    train(xrun, "-m", "+score=1,2,3")
    log = xrun.private / "asked"
    with log.open("w") as output:
        words = [XRUN, "rm", "--checkpoints", "last", "--by", "power"]
        streams = {"stdin": subprocess.PIPE, "stderr": output}
        with subprocess.Popen(words, cwd=xrun.folder, env=xrun.env, **streams) as removal:
            wait_until(lambda: "[y/N]" in log.read_text(), "the question")
            xrun("tag", "last/1", "late")
            removal.communicate(b"y\n")
    assert with_checkpoints(xrun) == [1, 2]

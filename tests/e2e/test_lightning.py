"""The examples under the real PyTorch and Lightning, and the shape that a Trainer gives a job."""

import csv
import json
import re
import shutil

import pytest
from harness import PYTHON, REPOSITORY

PROBE = """
import json, os, pathlib
import lightning

ATTEMPT = os.environ["TORCHELASTIC_RESTART_COUNT"]

class Probe(lightning.Callback):
    def on_train_start(self, trainer, module):
        seen = {
            "lr": trainer.optimizers[0].param_groups[0]["lr"],
            "world": trainer.world_size,
            "dir": trainer.default_root_dir,
            "epoch": trainer.current_epoch,
        }
        name = f"seen.{ATTEMPT}.{trainer.global_rank}.json"
        pathlib.Path(trainer.default_root_dir, name).write_text(json.dumps(seen))

    def on_train_epoch_start(self, trainer, module):
        if os.environ.get("CRASH_IN") == f"{ATTEMPT}:{trainer.current_epoch}":
            os.kill(os.getpid(), 9)
"""
TRAIN = ("--", PYTHON, "src/train.py")
PROBED = ("run", "+callbacks.probe._target_=probe.Probe")


@pytest.fixture
def example(xrun):
    shutil.copytree(REPOSITORY / "examples/lightning", xrun.folder, dirs_exist_ok=True)
    xrun.write("src/probe.py", PROBE)
    return xrun


def seen_by_ranks(job, attempt=0):
    return [json.loads(file.read_text()) for file in sorted(job.glob(f"seen.{attempt}.*.json"))]


def last_in_csv(job, version, key):
    with (job / f"csv/version_{version}/metrics.csv").open() as file:
        return [float(row[key]) for row in csv.DictReader(file) if row[key]][-1]


def test_a_sweep_has_one_directory_a_job(example):
    example(*PROBED, "-m", "trainer.devices=2", "model.optimizer.lr=0.1,0.01", *TRAIN)

    jobs = example.job_dirs()
    assert sorted(path.parent for path in example.folder.rglob(".hydra")) == jobs
    for job, run, lr in zip(jobs, example.runs(), [0.1, 0.01], strict=True):
        assert seen_by_ranks(job) == [{"lr": lr, "world": 2, "dir": str(job), "epoch": 0}] * 2
        assert [path.name for path in job.glob("*/version_*")] == ["version_0"] * 2
        assert "hp_metric" not in run["metrics"]
        for key in ["train/loss", "val/acc", "test/acc"]:
            assert run["metrics"][key] == last_in_csv(job, 0, key)
    assert example.runs()[0]["metrics"]["test/acc"] > 0.8


def test_the_ranks_of_a_shuffled_sweep_agree(example):
    sweep = "model.optimizer.lr=shuffle(0.1,0.01,0.001,0.5)"
    example(*PROBED, "-m", "trainer.devices=2", "trainer.max_epochs=1", sweep, *TRAIN)

    rates = [run["config"]["model"]["optimizer"]["lr"] for run in example.runs()]
    assert sorted(rates) == [0.001, 0.01, 0.1, 0.5]
    trained = [[rank["lr"] for rank in seen_by_ranks(job)] for job in example.job_dirs()]
    assert trained == [[lr, lr] for lr in rates]


def test_each_job_has_the_ranks_that_it_asks_for(example):
    example(*PROBED, "-m", "trainer.devices=2,3", "trainer.max_epochs=1", *TRAIN)
    worlds = [[rank["world"] for rank in seen_by_ranks(job)] for job in example.job_dirs()]
    assert worlds == [[2, 2], [3, 3, 3]]


def test_a_restart_goes_on_from_the_last_checkpoint(example):
    example(
        *PROBED, "trainer.max_epochs=4", "launcher.max_restarts=1", *TRAIN, env={"CRASH_IN": "0:2"}
    )

    (job,) = example.job_dirs()
    assert [seen_by_ranks(job, attempt)[0]["epoch"] for attempt in (0, 1)] == [0, 2]
    assert example.show()["metrics"]["val/loss"] == last_in_csv(job, 1, "val/loss")


def test_the_plain_example_trains_one_model_on_two_ranks(xrun):
    script = [PYTHON, REPOSITORY / "examples/pytorch/train.py"]
    arguments = ["--lr", "${lr}", "--out", "${xrun:output_dir}"]
    xrun("run", "+lr=0.05", "launcher.procs_per_node=2", "--", *script, *arguments)

    sums = [re.search(r"add up to (\S+)", xrun.log(rank=rank))[1] for rank in (0, 1)]
    assert sums[0] == sums[1]
    assert xrun.show()["metrics"]["train/loss"] < 0.05
    assert (xrun.job_dirs()[0] / "model.pt").exists()


def test_a_rank_waits_for_a_thread_of_gloos_that_still_needs_python(xrun):
    """Gloo's thread runs the callback, and aborts the process if Python exits meanwhile."""
    xrun.write("train.py", """
        import os, time, torch, torch.distributed as d
        d.init_process_group("gloo")
        time.sleep(0.5 * int(os.environ["RANK"]))
        started = []

        def work(_):
            started.append(True)
            for _ in range(50):
                time.sleep(0.002)
            print("finished")

        d.all_reduce(torch.ones(1), async_op=True).get_future().then(work)
        while not started:
            time.sleep(0.001)
    """)  # fmt: skip
    xrun("run", "launcher.procs_per_node=2", "--", PYTHON, "train.py")
    assert "finished" in xrun.log()


MANUAL = "launcher=manual launcher.endpoint=127.0.0.1:29400"


def submit(example, overrides, status=0):
    """Writes a job's spec, and starts nothing."""
    return example("run", *MANUAL.split(), *overrides.split(), *TRAIN, status=status)


def resources(example):
    (spec,) = example.root.glob("*/specs/0.json")
    return json.loads(spec.read_text())["resources"]


@pytest.mark.parametrize(
    "overrides, nodes, procs, gpus",
    [
        ("", 1, 1, 0),
        ("trainer=gpu trainer.devices=4 trainer.num_nodes=2", 2, 4, 1),
        ("trainer=gpu trainer.devices=[1,0]", 1, 2, 1),
        ("trainer=gpu trainer.devices='0,1,2'", 1, 3, 1),
        ("trainer=gpu trainer.devices=-1 launcher.procs_per_node=8", 1, 8, 1),
        ("trainer=gpu launcher.gpus_per_proc=0.5", 1, 1, 0.5),
        ("trainer.accelerator=auto trainer.devices=auto", 1, 1, 1),
        ("trainer.devices=auto", 1, 1, 0),
        ("+gpus=3 trainer.devices=${gpus} launcher.procs_per_node=3", 1, 3, 0),
        ("trainer.devices=${own:} launcher.procs_per_node=2", 1, 2, 0),
        ("trainer.num_nodes=${xrun:nodes} launcher.nodes=3", 3, 1, 0),
        ("trainer.devices=${oc.env:LOCAL_WORLD_SIZE,1} launcher.procs_per_node=2", 1, 2, 0),
        ("~trainer._target_ trainer.devices=2", 1, 2, 0),
        ("~trainer +fabric={_target_:lightning.Fabric,devices:2,accelerator:cuda}", 1, 2, 1),
        ("~trainer +trainer={_target_:my.Loop,devices:2}", 1, 1, 0),
        (
            "trainer=gpu trainer.devices=2 +trainer.strategy=ddp_spawn",
            1,
            1,
            2,
        ),
    ],
)
def test_the_shape_comes_from_the_trainer(example, overrides, nodes, procs, gpus):
    submit(example, overrides)
    got = resources(example)
    assert (got["nodes"], got["procs_per_node"], got["gpus_per_proc"]) == (nodes, procs, gpus)


def test_a_trainer_that_names_no_shape_is_told_the_jobs(example):
    submit(
        example, "~trainer.devices ~trainer.num_nodes launcher.nodes=2 launcher.procs_per_node=3"
    )
    assert resources(example)["env"] == {"PL_TRAINER_DEVICES": "3", "PL_TRAINER_NUM_NODES": "2"}


@pytest.mark.parametrize(
    "overrides, remedy",
    [
        ("launcher.procs_per_node=2", "could train alone. Write trainer.devices=2"),
        ("trainer.devices=auto launcher.procs_per_node=2", "could train alone"),
        ("launcher.nodes=2", "Write trainer.num_nodes=2"),
        ("trainer.devices=2 launcher.procs_per_node=3", "Lightning would refuse"),
        ("launcher.rank_env=false launcher.procs_per_node=2", "would train alone"),
        ("+trainer.strategy={start_method:fork} launcher.procs_per_node=2", "would train alone"),
        ("trainer=gpu trainer.devices=[2,3]", "Write trainer.devices=2"),
        ("trainer=gpu trainer.devices=-1", "Write trainer.devices=N"),
        ("trainer.devices=${own:}", "add launcher.procs_per_node=N"),
        ("trainer.devices=0", "trainer.devices must be a number of devices"),
        ("--on-restart trainer.devices=2", "hold for all attempts"),
    ],
)
def test_a_shape_that_lightning_would_not_use_is_refused(example, overrides, remedy):
    assert remedy in submit(example, overrides, status=2).stderr
    assert not example.root.exists()

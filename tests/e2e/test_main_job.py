"""`xrun train`, end to end: the README's command and the design's invariants."""

import re

from harness import json_lines, require

METRICS = {
    "train/loss",
    "train/samples_per_second",
    "val/loss",
    "val/accuracy",
    "test/loss",
    "test/accuracy",
}


def test_a_sweep_of_distributed_training(xrun):
    result = xrun("train", "lr=0.1,0.01", "trainer.gpus=4", "-m")

    runs = xrun.runs()
    assert [run["dir"] for run in runs] == [str(path) for path in xrun.job_dirs()]
    assert [(run["status"], run["config"]["lr"]) for run in runs] == [
        ("succeeded", 0.1),
        ("succeeded", 0.01),
    ]
    assert max(run["metrics"]["test/accuracy"] for run in runs) >= 0.95
    assert result.stderr.count("no GPU") == 1
    for run in runs:
        assert set(run["metrics"]) >= METRICS
        row = rf"{run['id']} +{run['config']['lr']} +succeeded .* runs/{run['sweep']}/"
        assert re.search(f"{row}{run['index']}\n", result.stdout)
        ranks = xrun.show(run["id"])["ranks"]
        assert [rank["rank"] for rank in ranks] == [0, 1, 2, 3]
        assert {rank["device"] for rank in ranks} == {"cpu"}
        assert len({(rank["param_hash"], rank["backend"], rank["host"]) for rank in ranks}) == 1
        assert min(rank["samples"] for rank in ranks) > 0
        assert xrun("show", run["id"][:6]).stdout.count(ranks[0]["param_hash"]) == 4


def test_the_result_does_not_depend_on_the_number_of_ranks(xrun):
    xrun(
        "train",
        "trainer.gpus=1,2,3,4",
        "batch_size=50",
        "trainer.epochs=3",
        "trainer.backend=gloo",
        "-m",
    )

    runs = [xrun.show(f"last/{index}") for index in range(4)]
    losses = [run["metrics"]["val/loss"] for run in runs]
    assert max(losses) - min(losses) < 1e-3
    assert [len(run["ranks"]) for run in runs] == [1, 2, 3, 4]
    (samples,) = {sum(rank["samples"] for rank in run["ranks"]) for run in runs}
    assert samples // 3 % 50 != 0, "the last batch should be uneven"


def test_only_rank_0_makes_the_directory_and_no_child_sees_the_command_line(xrun):
    require("strace")
    trace = xrun.private / "trace"
    xrun.prefix = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-v",
        "-s",
        "999",
        "-o",
        str(trace),
        "-e",
        "trace=execve,mkdir,mkdirat,vfork",
    ]
    xrun("train", "lr=0.125,0.0125", "trainer.gpus=2", "trainer.epochs=1", "--multirun")

    calls = [line.split(maxsplit=1) for line in trace.read_text().splitlines()]
    starts = [(pid, call) for pid, call in calls if call.startswith("execve(")]
    assert "--multirun" in starts[0][1]
    assert not [call for _, call in starts[1:] if "--multirun" in call or "0.125" in call]
    parent = {
        m[1]: pid for pid, call in calls if "vfork" in call and (m := re.search(r"= (\d+)$", call))
    }
    assert len(xrun.job_dirs()) == 2
    for directory in xrun.job_dirs():
        makers = [
            pid for pid, call in calls if call.startswith("mkdir") and f'"{directory}",' in call
        ]
        rank_0 = [
            pid
            for pid, call in starts
            if f'"XRUN_OUTPUT_DIR={directory}"' in call and '"RANK=0"' in call
        ]
        assert makers == [parent[pid] for pid in rank_0]
        assert len(makers) == 1


def test_ten_sweeps_at_once_share_no_directory_and_no_port(xrun):
    # Each job holds its port until all twenty have one.
    xrun.write(
        "job.sh",
        """
        touch "ports/$MASTER_PORT"
        until [ -e go ]; do sleep 0.2; done
    """,
    )
    (xrun.folder / "ports").mkdir()
    sweeps = [
        xrun.start("run", "-m", "+a=1,2", "launcher.cpus_per_proc=0", "--", "sh", "job.sh")
        for _ in range(10)
    ]
    xrun.wait_for_files("ports/*", 20)
    xrun.write("go", "")
    for sweep in sweeps:
        sweep.ends_with(0)

    runs = xrun.runs()
    assert [run["status"] for run in runs] == ["succeeded"] * 20
    assert sorted(run["dir"] for run in runs) == [str(path) for path in xrun.job_dirs()]
    assert len({run["id"] for run in runs}) == 20


def test_a_failing_job_does_not_stop_the_others(xrun):
    result = xrun("train", "-m", "optimizer=sgd", "lr=1e30,0.1", "trainer.epochs=1", status=1)

    assert xrun.statuses() == ["failed", "succeeded"]
    assert "job 0 (lr=1e+30) failed: rank 0 on" in result.stderr


def test_bad_input_names_its_place_and_creates_nothing(xrun):
    typo = xrun("train", "trainer.gpu=2", status=2).stderr
    assert "trainer.gpu=2" in typo
    assert "gpus" in typo
    assert (
        "override 'trainer.accelerator=tpu': trainer.accelerator must be auto, cpu or cuda"
        in xrun("train", "trainer.accelerator=tpu", status=2).stderr
    )
    assert "job 1 (trainer.gpus=0)" in xrun("train", "-m", "trainer.gpus=1,0", status=2).stderr
    assert (
        "needs 2 GPU(s), and this machine shows 0"
        in xrun(
            "train",
            "trainer.gpus=2",
            "trainer.accelerator=cuda",
            env={"CUDA_VISIBLE_DEVICES": ""},
            status=2,
        ).stderr
    )

    xrun.write("conf/model/mlp.yaml", "name: mlp\nhidden: [64\n")
    assert re.search(r"conf/model/mlp\.yaml:\d+:\d+", xrun("train", status=2).stderr)
    assert [path.name for path in xrun.folder.iterdir()] == ["conf"]


def test_the_database_is_only_an_index(xrun):
    xrun(
        "run",
        "-m",
        "+code=0,3",
        "--",
        "sh",
        "-c",
        """echo '{"m": 1}' >> $XRUN_METRICS; exit ${code}""",
        status=1,
    )
    before = xrun.runs()

    (xrun.root / "xrun.db").unlink()
    xrun("reindex")

    assert xrun.runs() == before
    assert [(run["exit_code"], run["metrics"]) for run in before] == [(0, {"m": 1}), (3, {"m": 1})]
    assert len(json_lines(xrun("show", "last", "--json").stdout)) == 2

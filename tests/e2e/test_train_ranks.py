"""How the trainer's ranks find each other and stay equal, and programs of one's own."""

import shlex
from pathlib import Path

import psutil
import pytest
from harness import TRAINER, require
from training import Job, Training, train, write_images


def test_resnet50_trains_on_an_image_folder_on_two_nodes(xrun, hosts, tmp_path):
    write_images(tmp_path / "images/{label}", 22)
    # 17 samples: the last batch leaves one rank a single sample, and the other none.
    data = ("data=image_folder", "data.root=images", "data.size=32", "data.val_fraction=0.15")
    model = ("model=resnet50", "batch_size=8", "lr=1e-4", "trainer.epochs=1")
    nodes = ("trainer.nodes=2", "launcher=manual", f"launcher.endpoint={hosts.address(0)}:29400")
    *commands, _ = xrun(
        "train", *data, *model, *nodes, "trainer.accelerator=cpu"
    ).stdout.splitlines()
    started = [
        xrun.start_command([*hosts.on(node), *shlex.split(command)], env={"OMP_NUM_THREADS": "1"})
        for node, command in enumerate(commands)
    ]
    for node in started:
        node.ends_with(0)

    job = Job(xrun, *xrun.job_dirs())
    assert [rank["host"] for rank in job.ranks] == ["host0", "host1"]
    assert [(rank["backend"], rank["samples"]) for rank in job.ranks] == [("gloo", 9), ("gloo", 8)]
    assert len(job.hashes) == 1
    state = job.checkpoint()["state_dict"]
    assert all(tensor.isfinite().all() for tensor in state.values())
    assert state["bn1.num_batches_tracked"] == 3


@pytest.mark.parametrize("backend", ["auto", "gloo"])
def test_ranks_listen_on_loopback_alone_and_share_memory_that_has_no_name(xrun, backend):
    running = Training(
        xrun, "trainer.gpus=2", "trainer.epochs=100000", f"trainer.backend={backend}"
    )
    running.wait_for_step(1)
    ranks = [running.rank_process(rank) for rank in (0, 1)]
    sockets = [c for rank in ranks for c in rank.net_connections()]
    assert {c.laddr.ip for c in sockets if c.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    shared = [m.path for m in ranks[1].memory_maps() if m.path.startswith("/dev/shm/")]
    assert sum(path.startswith("/dev/shm/#") for path in shared) == (backend == "auto")
    assert not any(Path(path).exists() for path in shared)


def test_shared_memory_gives_way_to_gloo_when_there_is_no_room(xrun):
    require("unshare", "mount", root=True)
    script = 'mount -t tmpfs -o size=1m tmpfs /dev/shm && exec "$0"'
    program = ("unshare", "--mount", "sh", "-c", script, TRAINER)
    job = train(xrun, "trainer.gpus=2", "trainer.epochs=1", program=program)
    assert "No space left on device; using Gloo instead" in job.log
    assert [rank["backend"] for rank in job.ranks] == ["gloo", "gloo"]


def test_a_rank_leaves_nothing_in_shared_memory(xrun):
    before = set(Path("/dev/shm").iterdir())
    train(xrun, "trainer.epochs=1", program=("sh", "-c", 'echo $$ >pid; exec "$0"', TRAINER))
    pid = (xrun.folder / "pid").read_text().strip()
    assert not set(Path("/dev/shm").glob(f"*_{pid}_*")) - before


def test_replicas_that_differ_fail_the_job(xrun):
    script = """
        sed "s/momentum: 0.9/momentum: 0.$RANK/" "$XRUN_CONFIG" >$RANK.yaml
        XRUN_CONFIG=$RANK.yaml exec "$0"
    """
    program = ("sh", "-c", script, TRAINER)
    job = train(xrun, "trainer.gpus=2", "trainer.epochs=1", program=program, succeeds=False)
    assert "the ranks' models differ" in job.log
    assert len(job.hashes) == 2


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("batch_size=0", "batch_size is 0, but must be a whole number of at least 1"),
        (
            "model.hidden=[8,wide]",
            'model.hidden is [8, "wide"], but must be a list of whole numbers',
        ),
        ("model.name=vit", 'model.name is "vit", but must be one of: cnn, mlp, resnet18'),
        ("trainer.backend=nccl", "NCCL needs a whole GPU for each rank"),
        ("trainer.monitor=val/f1", "must be one of: val/accuracy, val/loss"),
        ("model=torchscript model.path=/dev/null", "/dev/null is no TorchScript model"),
    ],
)
def test_a_bad_setting_is_one_line_that_names_it(xrun, overrides, message):
    job = train(xrun, *overrides.split(), succeeds=False)
    assert message in job.log.splitlines()[-1]
    assert job.record["exit_code"] == 2

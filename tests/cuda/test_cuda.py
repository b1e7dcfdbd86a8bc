"""The real CUDA trainer on the stand-in. docs/gpus.md says what that proves."""

import signal

import pytest
import torch
from fake_gpus import fake_gpus
from training import ENDLESS_RUN, Training, train, write_images

AUTO = "trainer.accelerator=auto"
FOUR = (AUTO, "trainer.gpus=4")
SHORT = ("trainer.epochs=2", "trainer.clip_norm=1")


def places(job):
    return [(rank["device"], rank["backend"]) for rank in job.ranks]


def test_four_ranks_over_nccl_learn_what_the_cpu_learns(xrun):
    job = train(xrun, *FOUR, *SHORT)
    assert places(job) == [(f"cuda:{rank}", "nccl") for rank in range(4)]
    assert len(job.hashes) == 1
    on_cpu = train(xrun, *SHORT)
    for metric in ("train/loss", "val/loss", "test/loss"):
        assert job.values(metric) == pytest.approx(on_cpu.values(metric), rel=1e-4)
    torch.testing.assert_close(job.checkpoint()["state_dict"], on_cpu.checkpoint()["state_dict"])


def test_a_stopped_job_resumes_to_the_same_weights(xrun):
    settings = (*FOUR, *ENDLESS_RUN, "trainer.deterministic=true")
    training = Training(xrun, *settings, "launcher.max_restarts=1")
    training.wait_for_step(10)
    training.rank_process(2).send_signal(signal.SIGTERM)
    training.wait_for_log("resuming from last.pt")
    training.wait_for_step(training.wait_for_step(1) + 10)
    xrun("cancel", "last")
    resumed = training.finish(succeeds=False)
    assert resumed.log.count("stopped after step") == 2
    unbroken = train(xrun, *settings, f"trainer.max_steps={resumed.step}")
    weights = [job.checkpoint()["state_dict"] for job in (resumed, unbroken)]
    torch.testing.assert_close(*weights, atol=0, rtol=0)


def test_ranks_do_not_sit_out_the_grace_after_a_peer_has_died(xrun):
    training = Training(xrun, *FOUR, *ENDLESS_RUN, "launcher.grace=1h")
    training.wait_for_step(5)
    training.rank_process(1).kill()
    job = training.finish(succeeds=False)
    assert job.record["failure"]["rank"] == 1
    assert [rank["exit_code"] for rank in job.ranks] == [143, None, 143, 143]


def test_auto_shares_too_few_gpus(xrun):
    fake_gpus(xrun, "A", "B")
    training = Training(xrun, AUTO, "trainer.gpus=3", *SHORT, "trainer.precision=bf16")
    assert places(training.finish()) == [("cuda:0", "gloo"), ("cuda:0", "gloo"), ("cuda:1", "gloo")]
    assert "up to 2 share one" in training.process.output()


def test_an_old_driver_gives_cpu_ranks_or_a_refusal(xrun):
    xrun.env["STAND_IN_OLD_DRIVER"] = "1"
    assert "driver on your system is too old" in xrun("train", *SHORT).stderr
    assert xrun.show()["ranks"][0]["device"] == "cpu"
    assert "too old" in xrun("train", "trainer.accelerator=cuda", status=2).stderr


def test_slurm_is_asked_for_gpus_and_their_cores(xrun):
    xrun.write("driver/sinfo", "#!/bin/sh\necho '64|gpu:4'\n")
    script = xrun("train", *FOUR, "launcher=slurm", "--dry-run").stdout
    assert "--gpus-per-node=4" in script and "--cpus-per-task=56" in script


def test_the_loader_reserves_a_few_batches(xrun):
    write_images(xrun.folder / "images/{label}", 160)
    data = ("data=image_folder", "data.root=images", "data.size=512", "batch_size=4")
    job = train(xrun, AUTO, *data, "model.hidden=[]", "lr=1e-6", *SHORT, "trainer.loader_threads=8")
    batch = 4 * 3 * 512 * 512 * 4
    assert int((job.dir / "reserved0").read_text()) < 10 * batch


def test_a_full_gpu_is_named(xrun):
    job = train(xrun, AUTO, "model.hidden=[600000]", "batch_size=1000", succeeds=False)
    assert "out of GPU memory" in job.record["failure"]["reason"]


class WithAttributes(torch.nn.Module):
    def __init__(self, strays: bool):
        super().__init__()
        self.layer = torch.nn.Linear(64, 10)
        self.scales = [torch.ones(10)]
        self.shift = torch.zeros(10)
        self.strays = strays

    def forward(self, x):
        y = self.layer(x.flatten(1)) * self.scales[0] + self.shift
        return y + torch.zeros(10) if self.strays else y


@pytest.mark.parametrize("strays", [False, True])
def test_a_scripts_attributes_move_and_a_stray_tensor_fails(xrun, strays):
    torch.jit.script(WithAttributes(strays)).save(xrun.folder / "net.pt")
    job = train(xrun, AUTO, "model=torchscript", "model.path=net.pt", *SHORT, succeeds=not strays)
    assert ("on the wrong device" in job.log) == strays


def test_ranks_whose_collectives_differ_fail(xrun):
    job = train(xrun, AUTO, "trainer.gpus=2", "trainer.bucket_mb=${xrun:rank}", succeeds=False)
    assert "collectives differ" in job.log

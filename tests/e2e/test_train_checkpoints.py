"""Checkpoints, stopping and resuming."""

import os
import shutil
import signal

import pytest
import torch
from harness import TRAINER
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from training import ENDLESS_RUN, Training, train

TWO_RANKS = (*ENDLESS_RUN, "trainer.gpus=2")


def continued(xrun, job, *overrides, **options):
    """A new job that finds the checkpoints of `job`, as a later attempt of that one would."""
    program = ("env", f"XRUN_OUTPUT_DIR={job.dir}", TRAINER)
    return train(xrun, *overrides, program=program, **options)


def stop(running, step, by=signal.SIGTERM):
    running.wait_for_step(step)
    running.rank_process(1).send_signal(by)
    return running.finish(succeeds=False)


def test_a_job_that_is_killed_again_and_again_ends_like_one_that_was_not(xrun):
    # With a checkpoint after every step, a kill is likely to fall inside a write.
    running = Training(xrun, *TWO_RANKS, "launcher.max_restarts=3", "trainer.checkpoint_every=1")
    step = 0
    for attempt, rank in enumerate([0, 1, 0]):
        running.wait_for_step(step + 20)
        running.rank_process(rank).kill()
        running.wait_for_log("resuming from last.pt", count=attempt + 1)
        step = running.wait_for_step(1)
    broken = stop(running, step + 20)

    assert broken.hashes == train(xrun, *TWO_RANKS, f"trainer.max_steps={broken.step}").hashes


@pytest.mark.parametrize(("by", "backend"), [(signal.SIGTERM, "shm"), (signal.SIGUSR1, "gloo")])
def test_a_signal_to_one_rank_stops_all_after_the_same_step(xrun, by, backend):
    overrides = (*TWO_RANKS, f"trainer.backend={backend}")
    stopped = stop(Training(xrun, *overrides), 50, by)
    assert f"stopped after step {stopped.step}," in stopped.log
    assert stopped.record["exit_code"] == 143
    assert len(stopped.hashes) == 1

    end = f"trainer.max_steps={stopped.step + 60}"
    resumed, unbroken = continued(xrun, stopped, *overrides, end), train(xrun, *TWO_RANKS, end)
    assert resumed.ranks[0]["samples"] <= 60 * 13
    assert resumed.hashes == unbroken.hashes
    assert resumed.last("test/loss") == unbroken.last("test/loss")


def test_resuming_on_another_number_of_ranks_takes_each_sample_once(xrun):
    # The model is convex, so rounding does not grow, while one wrong sample would show.
    overrides = ("batch_size=7", "lr=0.01", "trainer.epochs=1000000", "model.hidden=[]")
    stopped = stop(Training(xrun, *overrides, "trainer.gpus=2"), 50)
    end = f"trainer.max_steps={stopped.step + 200}"
    resumed = continued(xrun, stopped, *overrides, end, "trainer.gpus=3")
    unbroken = train(xrun, *overrides, end)

    samples = [sum(rank["samples"] for rank in job.ranks) for job in (stopped, resumed, unbroken)]
    assert samples[0] + samples[1] == samples[2]
    weights = [job.checkpoint()["state_dict"] for job in (stopped, unbroken)]
    torch.testing.assert_close(*weights, atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("batch_size=64", "batch_size=8"),
        ("batch_size=8", "batch_size=64"),
        ("trainer.max_steps=5", "trainer.max_steps=50"),
    ],
)
def test_a_checkpoint_whose_step_no_longer_lies_in_its_epoch_is_refused(xrun, before, after):
    job = train(xrun, "trainer.epochs=1", before)
    step = job.step
    refused = continued(xrun, job, "trainer.epochs=3", after, succeeds=False)
    assert f"has done 1 epoch(s) in {step} steps, but an epoch now has" in refused.log
    assert job.step == step


def test_a_checkpoint_whose_data_has_changed_is_refused(xrun):
    rows = "x,kind\n" + "".join(f"{x},{'low' if x < 20 else 'high'}\n" for x in range(40))
    xrun.write("t.csv", rows)
    data = ("data=csv", "data.path=t.csv")
    job = train(xrun, *data, "trainer.epochs=1")
    assert "resuming from last.pt" in continued(xrun, job, *data, "trainer.epochs=2").log
    xrun.write("t.csv", rows.replace("3,low", "3,high").replace("33,high", "33,low"))
    refused = continued(xrun, job, *data, "trainer.epochs=3", succeeds=False)
    assert "the data has changed since" in refused.log


@pytest.mark.parametrize("backend", ["shm", "gloo"])
def test_a_rank_notices_that_its_peer_died(xrun, backend):
    running = Training(xrun, *TWO_RANKS, f"trainer.backend={backend}")
    running.wait_for_step(1)
    running.rank_process(0).send_signal(signal.SIGPIPE)  # as a write to a dead peer may do
    running.rank_process(1).kill()
    job = running.finish(succeeds=False)
    assert "rank 0 lost its peer" in job.log


def cut_short(data):
    return data[: len(data) // 2]


def flip_a_bit(data):
    middle = len(data) // 4
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


@pytest.mark.parametrize("damage", [cut_short, flip_a_bit])
def test_a_damaged_checkpoint_falls_back_to_the_one_before(xrun, damage):
    job = train(xrun, "trainer.epochs=3")
    last = job.dir / "checkpoints/last.pt"
    damaged = damage(last.read_bytes())
    last.write_bytes(damaged)

    again = continued(xrun, job, "trainer.epochs=3")
    assert "last.pt is damaged" in again.log
    assert "resuming from previous.pt after step 38" in again.log
    assert again.hashes == job.hashes
    assert last.with_suffix(".pt.damaged").read_bytes() == damaged


def test_a_failed_write_fails_the_job_and_spares_the_last_checkpoint(xrun):
    job = train(xrun, "trainer.epochs=1")
    os.symlink("/dev/full", job.dir / "checkpoints/writing.tmp")
    failed = continued(xrun, job, "trainer.epochs=2", succeeds=False)
    assert "cannot save a checkpoint" in failed.log
    assert "No space left on device" in failed.log
    assert job.step == 19


def test_the_best_are_kept_the_best_is_tested_and_patience_ends_the_run(xrun, tmp_path):
    job = train(xrun, "lr=0.5", "trainer.epochs=50", "trainer.keep_best=2", "trainer.patience=3")

    results = [(line["val/loss"], line["step"]) for line in job.metrics if "val/loss" in line]
    assert results.index(min(results)) == len(results) - 4
    assert job.last("progress") == 1
    best = [f"best-{step:08}.pt" for _, step in sorted(results)[:2]]
    assert set(os.listdir(job.dir / "checkpoints")) == {*best, "last.pt", "previous.pt"}

    def test_loss_of(name):
        shutil.copy(job.dir / "checkpoints" / name, tmp_path / name)
        return train(xrun, f"model.weights={name}", "trainer.epochs=0").last("test/loss")

    assert job.last("test/loss") == test_loss_of(best[0]) != test_loss_of("last.pt")


def test_a_loss_that_is_not_finite_fails_the_job_and_is_never_saved(xrun):
    job = train(xrun, "lr=1e30", "trainer.checkpoint_every=1", "trainer.gpus=2", succeeds=False)
    assert "train/loss is NaN at step 2" in job.log
    assert job.step == 1


def test_tensorboard_shows_each_step_once_after_a_resume(xrun):
    job = train(xrun, "trainer.epochs=3")
    (job.dir / "checkpoints/last.pt").unlink()
    continued(xrun, job, "trainer.epochs=3")

    events = EventAccumulator(str(job.dir / "tensorboard")).Reload()
    for name in ("train/loss", "val/accuracy"):
        steps = [line["step"] for line in job.metrics if name in line]
        assert [event.step for event in events.Scalars(name)] == steps
        assert [event.value for event in events.Scalars(name)] == pytest.approx(job.values(name))

"""Lightning scripts that make their Trainers in code, and are told nothing of xrun."""

import os
import signal
import textwrap

import pytest
from harness import PYTHON, wait_until

MODEL = """
import os, sys, time
import lightning, torch

class Model(lightning.LightningModule):
    def __init__(self, score=0.0):
        super().__init__()
        self.layer = torch.nn.Linear(2, 1)
        self.score = score

    def training_step(self, batch):
        with open(f"steps{self.global_rank}", "a") as steps:
            print(type(self).__name__, self.global_step, self.trainer.world_size, file=steps)
        if os.environ.get("CRASH") == f"{type(self).__name__} {self.global_step}":
            os.kill(os.getpid(), 9)
        time.sleep(0.02 if os.path.exists("slow") else 0)
        loss = self.layer(batch).sum()
        self.log("loss", loss)
        return loss

    def validation_step(self, batch):
        self.log("score", self.score, batch_size=1)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)

def data(size=4, **options):
    return torch.utils.data.DataLoader(torch.ones(size, 2), **options)

def trainer(**options):
    return lightning.Trainer(accelerator="cpu", enable_progress_bar=False, **options)

"""
SCRIPT = ("--", PYTHON, "train.py")


def write(xrun, main):
    xrun.write(
        "train.py",
        MODEL + 'if __name__ == "__main__":\n' + textwrap.indent(textwrap.dedent(main), "    "),
    )


def steps(xrun, rank=0):
    file = xrun.folder / f"steps{rank}"
    return [line.split() for line in file.read_text().splitlines()] if file.exists() else []


def test_folds_are_repeats_and_later_stages_are_not(xrun):
    write(xrun, """
        for fold, logger in enumerate([False, None]):
            where = os.environ["XRUN_OUTPUT_DIR"]
            model = Model(90.0)
            first = trainer(max_epochs=3, logger=logger, default_root_dir=where)
            first.fit(model, data(), data())
            model.score = 50.0
            second = trainer(max_epochs=1, logger=logger, default_root_dir=where)
            second.fit(model, data(), data())
            path = second.checkpoint_callback.best_model_path
            best = Model.load_from_checkpoint(path, score=fold + 1.0)
            trainer(logger=logger, default_root_dir=where).validate(best, data())
    """)  # fmt: skip
    xrun("run", *SCRIPT)
    run = xrun.show()
    assert {"score": 1.5, "trainer0/score": 1, "trainer1/score": 2}.items() <= run[
        "metrics"
    ].items()
    assert (run["repeats"]["score"], run["notices"]) == (2, [])
    assert "loss" in run["metrics"]  # although no run has reached log_every_n_steps
    assert xrun("ls", "--columns", "max(trainer1/score)").stdout.split()[-1] == "90"


def test_a_stage_that_folds_start_from_is_none_of_them(xrun):
    write(xrun, """
        class Fold2(Model): ...
        def fit(model, name):
            own = trainer(max_epochs=2, default_root_dir=f"{os.environ['XRUN_OUTPUT_DIR']}/{name}")
            own.fit(model, data(), data())
            return own.checkpoint_callback.best_model_path
        pretrained = fit(Model(90.0), "pretraining")
        for fold, kind in enumerate([Model, Model, Fold2]):
            fit(kind.load_from_checkpoint(pretrained, score=fold + 1.0), fold)
    """)  # fmt: skip
    xrun("run", *SCRIPT, env={"CRASH": "Fold2 6"}, status=1)
    columns = ("ls", "--columns", "max(score),max(trainer0/score),min(stage0/score)")
    assert xrun(*columns).stdout.split()[-2:] == ["1", "90"]
    xrun("resume", "last")
    assert xrun(*columns).stdout.splitlines()[1].split() == ["2", "(mean", "of", "3)", "1", "90"]
    assert xrun.show()["notices"] == []


@pytest.mark.parametrize("strategy", ["auto", "ddp_spawn"])
def test_the_devices_in_the_code_give_the_job_its_shape(xrun, strategy):
    write(
        xrun,
        f"trainer(devices=2, strategy='{strategy}', max_epochs=1).fit(Model(3.0), data(), data())",
    )
    xrun("run", *SCRIPT)
    run = xrun.show()
    assert steps(xrun, 0) == steps(xrun, 1) == [["Model", "0", "2"], ["Model", "1", "2"]]
    assert (run["attempts"], len(run["ranks"])) == (1, 2 if strategy == "auto" else 1)
    assert run["metrics"]["score"] == 3


@pytest.mark.parametrize(("devices", "settings", "remedy"), [
    (1, ["launcher.procs_per_node=2"], "each rank would train alone"),
    (3, ["launcher.procs_per_node=1"], "Add launcher.procs_per_node=3 (train.py:"),
])  # fmt: skip
def test_a_shape_that_is_given_and_differs_fails_at_once(xrun, devices, settings, remedy):
    write(xrun, f"trainer(devices={devices}, max_epochs=1).fit(Model(), data())")
    xrun("run", *settings, *SCRIPT, status=1)
    assert remedy in xrun.show()["failure"]["reason"]
    assert not steps(xrun)


@pytest.mark.parametrize(("ranks", "strategy", "workers", "how"), [
    (1, "", 0, "signal"),
    (2, "", 1, "cancel"),
    (1, "devices=2, strategy='ddp_spawn'", 0, "cancel"),
    (1, "devices=2, strategy='ddp_fork'", 0, "signal"),
])  # fmt: skip
def test_a_trainer_that_is_stopped_saves_and_goes_on(xrun, ranks, strategy, workers, how):
    write(xrun, f"""
        open("pid", "w").write(str(os.getpid()))
        own = trainer(max_steps=500, enable_checkpointing=False, logger=False, {strategy})
        own.fit(Model(), data(2000, num_workers={workers}))
        open("finished", "w").close()
    """)  # fmt: skip
    xrun.write("slow", "")
    job = xrun.start("run", f"launcher.procs_per_node={ranks}", *SCRIPT)
    wait_until(lambda: len(steps(xrun)) > 5, "some steps", timeout=240)
    if how == "cancel":
        xrun("cancel", "last")
    else:
        os.kill(int((xrun.folder / "pid").read_text()), signal.SIGTERM)
    job.ends_with(1)
    assert len(steps(xrun)) < 500
    assert not (xrun.folder / "finished").exists()
    (xrun.folder / "slow").unlink()
    xrun("resume", "last")
    assert [int(step) for _, step, _ in steps(xrun)] == list(range(500))


def test_after_a_crash_each_trainer_goes_on_from_its_own_checkpoint(xrun):
    write(xrun, """
        class Second(Model): ...
        where = os.environ["XRUN_OUTPUT_DIR"]
        early = lightning.pytorch.callbacks.EarlyStopping("score", patience=1)
        first = trainer(max_epochs=9, default_root_dir=where, callbacks=[early])
        first.fit(Model(1.0), data(), data())
        trainer(max_epochs=3, default_root_dir=where).fit(Second(3.0), data(), data())
    """)  # fmt: skip
    xrun("run", *SCRIPT, env={"CRASH": "Second 6"}, status=1)
    before = len(steps(xrun))
    xrun("resume", "last")
    assert [line[:2] for line in steps(xrun)[before:]] == [["Second", str(n)] for n in range(4, 12)]
    assert xrun.show()["metrics"]["score"] == 2


def test_fabric_gets_its_shape_and_never_trains_alone(xrun):
    write(xrun, """
        fabric = lightning.Fabric(accelerator="cpu", devices=int(sys.argv[1]))
        fabric.launch()
        fabric.setup_module(torch.nn.Linear(2, 1))
        print("sum", int(fabric.all_reduce(torch.ones(1), reduce_op="sum")))
    """)  # fmt: skip
    xrun("run", *SCRIPT, 2)
    assert "sum 2" in xrun.log(rank=1)
    assert "train alone" in xrun("run", "launcher.procs_per_node=2", *SCRIPT, 1, status=1).stderr

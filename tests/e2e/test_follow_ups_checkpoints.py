"""${from:checkpoint} of real trainers, and going on from it."""

import json
import shutil
from pathlib import Path

from harness import PYTHON, REPOSITORY


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def checkpoint_of(xrun, run):
    xrun("run", "--from", run, "--", "echo", "${from:checkpoint}")
    return Path(xrun.log().strip())


def check_going_on(xrun, script, best, better):
    """The script saves into the folder `saved`, and its second epoch of three is the best."""
    xrun.write("train.py", script)
    xrun(
        "run",
        "--name",
        "first",
        "+epochs=3",
        "+start=''",
        "--",
        PYTHON,
        "train.py",
        "${epochs}",
        "${start}",
    )
    assert checkpoint_of(xrun, "first") == xrun.folder / "saved" / best
    before = contents(xrun.folder / "saved") | contents(xrun.show("first")["dir"])

    xrun("rerun", "first", "--name", "more", "epochs=5", "start=${from:checkpoint}")
    assert all(path.read_bytes() == content for path, content in before.items())
    assert checkpoint_of(xrun, "more").name == better
    assert checkpoint_of(xrun, "first").name == best


def test_lightning(xrun):
    script = """
        import sys, lightning, torch
        from lightning.pytorch.callbacks import ModelCheckpoint

        class Model(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.layer = torch.nn.Linear(1, 1)

            def training_step(self, batch):
                self.log("score", [1, 5, 2, 9, 3][self.current_epoch])
                return self.layer(batch).sum()

            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), lr=0.1)

        keep = ModelCheckpoint(
            "saved", "{epoch}", "score", mode="max", save_top_k=2, save_last=True)
        trainer = lightning.Trainer(
            accelerator="cpu", max_epochs=int(sys.argv[1]), callbacks=[keep], logger=False)
        data = torch.utils.data.DataLoader(torch.ones(1, 1))
        trainer.fit(Model(), data, ckpt_path=sys.argv[2] or None)
    """
    check_going_on(xrun, script, "epoch=1.ckpt", "epoch=3.ckpt")


def test_lightnings_own_folders_are_a_part_of_their_runs(xrun):
    xrun.write("train.py", """
        import sys, lightning, torch

        class Model(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.layer = torch.nn.Linear(1, 1)

            def training_step(self, batch):
                self.log("acc", float(sys.argv[1]))
                return self.layer(batch).sum()

            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), lr=0.1)

        trainer = lightning.Trainer(accelerator="cpu", max_epochs=1)
        trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(1, 1)))
    """)  # fmt: skip
    xrun("run", "-m", "+a=1,2,3", "launcher.parallel=1", "--", PYTHON, "train.py", "${a}")
    assert "no new run" in xrun("import", "lightning_logs").stderr

    freed, changed, best = sorted(xrun.folder.glob("lightning_logs/*/checkpoints/*"))
    changed.write_bytes(b"another program's")
    xrun("rm", "--checkpoints", "last", "--yes")
    assert [each.exists() for each in (freed, changed, best)] == [False, True, True]


def test_hugging_face(xrun):
    script = """
        import sys, torch, transformers

        class Model(torch.nn.Linear):
            def forward(self, x, labels):
                return {"loss": (super().forward(x) - labels).square().mean(), "logits": x}

        data = [{"x": torch.ones(1), "labels": torch.ones(1)}]
        arguments = transformers.TrainingArguments(
            "saved", num_train_epochs=int(sys.argv[1]), report_to=[], use_cpu=True,
            eval_strategy="epoch", save_strategy="epoch", save_total_limit=2,
            metric_for_best_model="score")
        trainer = transformers.Trainer(
            Model(1, 1), arguments, train_dataset=data, eval_dataset=data,
            compute_metrics=lambda _: {"score": [1, 5, 2, 9, 3][trainer.state.global_step - 1]})
        trainer.train(resume_from_checkpoint=sys.argv[2] or None)
    """
    check_going_on(xrun, script, "checkpoint-2", "checkpoint-4")


def test_a_script_does_not_save_over_its_parents_checkpoint(xrun):
    script = "import sys, torch; torch.save({'stage': sys.argv[2]}, sys.argv[1])"
    xrun(
        "run",
        "--name",
        "first",
        "+file=model.pt",
        "+stage=1",
        "--",
        PYTHON,
        "-c",
        script,
        "${file}",
        "${stage}",
    )
    before = (xrun.folder / "model.pt").read_bytes()
    xrun("rerun", "first", "file=${from:checkpoint}", "stage=2", status=1)
    assert "is not to be written over" in xrun.show()["failure"]["reason"]
    assert (xrun.folder / "model.pt").read_bytes() == before

    xrun.write("model.pt", "another run's")
    refusal = xrun("run", "--from", "first", "--", "echo", "${from:checkpoint}", status=2)
    assert "has been written over" in refusal.stderr


def test_the_trainer(xrun):
    xrun("train", "--name", "first", "trainer.epochs=4", "trainer.keep_best=3", "trainer.mode=max")
    folder = Path(xrun.show()["dir"])
    before = contents(folder)
    points = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
    step = max((p for p in points if "val/loss" in p), key=lambda p: p["val/loss"])["step"]
    assert checkpoint_of(xrun, "first").name == f"best-{step:08}.pt"

    xrun("rerun", "first", "model.weights=${from:checkpoint}", "trainer.epochs=0", "optimizer=adam")
    assert xrun.show()["metrics"]["test/loss"] == xrun.show("first")["metrics"]["test/loss"]
    assert contents(folder) == before


def test_a_run_of_the_first_release_can_be_followed(xrun):
    shutil.copytree(REPOSITORY / "tests/fixtures/format-1/runs", xrun.root)
    best = min(xrun.root.glob("*/0/checkpoints/best-*.pt"))
    assert checkpoint_of(xrun, best.parents[1]) == best

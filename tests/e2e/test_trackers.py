"""What a script gives to a tracker is a metric. The real clients are used, offline."""

import pytest
from harness import PYTHON, json_lines


@pytest.fixture(autouse=True)
def offline(xrun):
    xrun.env |= {f"WANDB_{kind}_DIR": str(xrun.private) for kind in ["CACHE", "CONFIG", "DATA"]}
    xrun.env |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "HF_HUB_OFFLINE": "1"}
    xrun.env |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_ALLOW_FILE_STORE": "true"}


def run(xrun, script, *settings):
    xrun.write("train.py", script)
    xrun("run", *settings, "--", PYTHON, "train.py")
    assert "hook" not in xrun.log()
    return xrun.show()


def test_each_wandb_run_is_its_own_and_a_restart_continues_it(xrun):
    script = """
        import os, pathlib, sys, time
        import wandb

        for fold in range(2):
            with wandb.init() as run:
                run.log({"loss": 9, "note": "text"})
                wandb.log({"loss": fold + int(os.environ["RANK"]), "val": {"acc": 0.5}})
                run.summary["best"] = 7
            print("joined", run.id, run.name, run.group)
        attempt = os.environ["TORCHELASTIC_RESTART_COUNT"]
        pathlib.Path(f"done.{attempt}.{os.environ['RANK']}").touch()
        while not all(os.path.exists(f"done.{attempt}.{rank}") for rank in (0, 1)):
            time.sleep(0.1)
        sys.exit(attempt == "0")
    """
    job = run(xrun, script, "launcher.procs_per_node=2", "launcher.max_restarts=1")

    ids = [job["id"] + ending for ending in ("", "-1", "-rank1", "-rank1-1")]
    logs = xrun.log(rank=0) + xrun.log(rank=1)
    assert [logs.count(f"joined {id} {job['sweep']}/0 {job['sweep']}\n") for id in ids] == [2] * 4
    assert {file.stem for file in xrun.root.glob("**/offline-*/*.wandb")} == {
        f"run-{id}" for id in ids
    }
    wanted = {"loss": 0.5, "run0/loss": 0, "run1/loss": 1, "val.acc": 0.5, "best": 7}
    assert wanted.items() <= job["metrics"].items()


def test_a_wandb_run_that_names_its_own_id_or_origin_is_left_alone(xrun):
    script = """
        import os, wandb
        for options in {"id": "mine"}, {"fork_from": f"{os.environ['XRUN_RUN_ID']}?_step=1"}:
            with wandb.init(**options) as run:
                print("id", run.id)
    """
    job = run(xrun, script, "launcher.env.WANDB_NAME=mine")
    assert "id mine\n" in xrun.log()
    assert f"id {job['id']}" not in xrun.log()


def test_defined_summaries_are_those_of_wandb_and_outlast_a_restart(xrun):
    script = """
        import json, os, sys, wandb

        attempt = int(os.environ["TORCHELASTIC_RESTART_COUNT"])
        with wandb.init() as run:
            run.define_metric("acc", summary="max,mean,first")
            run.define_metric("val/*", summary="min")
            run.define_metric("val/f1", summary="max")
            for value in [(2, 8, 5), (1,)][attempt]:
                run.log({key: value for key in ("acc", "val/loss", "val/f1", "late")})
            run.define_metric("late", summary="last")
            json.dump(run.summary._as_dict(), open(f"summary{attempt}", "w"))
        sys.exit(attempt == 0)
    """
    xrun.write("train.py", script)
    xrun("run", "--", PYTHON, "train.py", status=1)
    (theirs,) = json_lines((xrun.folder / "summary0").read_text())
    wanted = {
        f"{key}.{kind}": value
        for key in ("acc", "val/loss", "val/f1", "late")
        for kind, value in theirs[key].items()
    }
    assert {key: value for key, value in xrun.show()["metrics"].items() if "." in key} == wanted
    xrun("resume", "last")
    wanted = {"acc": 1, "acc.max": 8, "acc.mean": 4, "acc.first": 2, "val/loss.min": 1}
    assert wanted.items() <= xrun.show()["metrics"].items()


def test_mlflow(xrun):
    script = """
        import mlflow
        mlflow.set_tracking_uri("./mlruns")
        with mlflow.start_run() as run:
            for loss in 3, 1, 2:
                mlflow.log_metric("loss", loss)
            mlflow.log_metrics({"acc": 0.5}, step=7)
        print(len(mlflow.MlflowClient().get_metric_history(run.info.run_id, "loss")))
    """
    run(xrun, script)
    query = "SELECT key, min, last, last_step FROM metrics WHERE key < 'system/' ORDER BY 1"
    rows = json_lines(xrun("sql", "--json", query).stdout)
    assert [list(row.values()) for row in rows] == [["acc", 0.5, 0.5, 7], ["loss", 1, 2, 2]]
    assert xrun.log().endswith("3\n")


def test_a_summary_writer_anywhere_and_the_same_curve_in_wandb(xrun):
    script = f"""
        import wandb
        from torch.utils.tensorboard import SummaryWriter
        with SummaryWriter("{xrun.private}/.logs") as writer, wandb.init():
            for step in range(3):
                writer.add_scalar("acc", step / 4, 10 * step)
                wandb.log({{"acc": step / 4, "time": 7, "Step": -step}})
                writer.add_scalar("time", 7, step)
                writer.add_scalar("step", 3, step)
                writer.add_scalars("loss", {{"train": step, "val": 2 * step}}, step)
    """
    reserved = {"time": 7, "Step_": -2, "step_": 3}
    assert run(xrun, script)["metrics"] == {"acc": 0.5, "loss/train": 2, "loss/val": 4, **reserved}
    assert list(xrun.private.glob(".logs/*tfevents*"))


def test_hugging_faces_trainer(xrun):
    script = """
        import json, torch, transformers

        class Model(torch.nn.Linear):
            def forward(self, x, labels):
                return {"loss": (super().forward(x) - labels).square().mean()}

        data = [{"x": torch.ones(1), "labels": torch.ones(1)}] * 8
        arguments = transformers.TrainingArguments(
            "out", max_steps=4, logging_steps=2, report_to=[], use_cpu=True, save_strategy="no")
        trainer = transformers.Trainer(Model(1, 1), arguments, train_dataset=data)
        trainer.train()
        json.dump(trainer.evaluate(data), open("result", "w"))
    """
    metrics = run(xrun, script)["metrics"]
    (result,) = json_lines((xrun.folder / "result").read_text())
    assert metrics["eval_loss"] == result["eval_loss"]
    assert {"loss", "learning_rate", "train_loss"} <= metrics.keys()


def test_checkpoints_elsewhere_are_listed_and_a_shared_one_is_told(xrun):
    run(xrun, "import torch; torch.save({}, 'model.pt')", "-m", "+a=1,2", "launcher.parallel=1")
    assert "model.pt\n" in xrun("show", "last/0").stdout
    sweep = xrun.show()["sweep"]
    for index in (0, 1):
        notice = f"it shares the checkpoint file {xrun.folder}/model.pt with {sweep}/{1 - index}"
        assert xrun.show(f"last/{index}")["notices"] == [notice]

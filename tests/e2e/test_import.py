"""`xrun import`, on folders that the real Hydra and Lightning have written."""

import csv
import os
import shutil
import textwrap

import pytest
from browsing import listed
from harness import PYTHON, json_lines, output_of

SECRET = "hunter2-0123456789abcdef"
CONFIG = f"""
    defaults: [{{model: small}}, _self_]
    lr: 0.1
    seed: 0
    twice: ${{lr}}
    out: ${{hydra:runtime.output_dir}}
    home: ${{oc.env:DATA_HOME,none}}/data
    stamp: ${{now:%Y}}
    own: ${{double:2}}
    db: {{password: {SECRET}, url: 'postgres://ada:${{db.password}}@db/runs'}}
    wandb: {{api_key: null}}
"""
# One process writes all the folders, since importing Lightning takes most of the time.
SCRIPT = """
    import argparse, dataclasses, functools, sys
    import hydra, lightning, numpy, torch
    from lightning.pytorch.loggers import CSVLogger
    from omegaconf import OmegaConf

    @dataclasses.dataclass
    class Head:
        width: int

    class Model(lightning.LightningModule):
        def __init__(self, lr, **others):
            super().__init__()
            self.save_hyperparameters()
            self.weight = torch.nn.Parameter(torch.ones(1))

        def training_step(self, batch, index):
            self.log("val/acc", float(self.hparams.lr) * (self.global_step + 1))
            return self.weight.sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    def fit(model, **options):
        trainer = lightning.Trainer(max_steps=3, log_every_n_steps=1, accelerator="cpu", **options)
        trainer.fit(model, torch.utils.data.DataLoader(range(3)))

    @hydra.main(version_base="1.3", config_path="conf", config_name="config")
    def main(config):
        import logging
        logging.info("lr is %s", config.lr)
        fit(Model(config.lr), logger=CSVLogger(config.out))

    OmegaConf.register_new_resolver("double", lambda x: 2 * x)
    sys.argv[1:] = ["lr=0.25", "wandb.api_key=" + sys.argv[1]]
    main()
    sys.argv[1:] = ["-m", "model=small,large", "seed=1,2", "+fixed=1"]
    main()
    fit(Model(0.125, text="${x}"))
    fit(
        Model(
            numpy.float64(0.0625),
            betas=(0.9, 0.99),
            layer=torch.nn.ReLU,
            net=torch.nn.Linear(2, 3),
            head=Head(7),
            args=argparse.Namespace(depth=numpy.int64(4)),
            optimizer=functools.partial(torch.optim.Adam, eps=0.5),
            password="0123456789abcdef",
        ),
        logger=CSVLogger("."),
    )
"""
FOLDERS = ["outputs", "multirun", "lightning_logs"]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    (project / "conf" / "model").mkdir(parents=True)
    (project / "conf" / "config.yaml").write_text(textwrap.dedent(CONFIG))
    (project / "conf" / "model" / "small.yaml").write_text("width: 1\n")
    (project / "conf" / "model" / "large.yaml").write_text("width: 2\n")
    (project / "train.py").write_text(textwrap.dedent(SCRIPT))
    output_of(PYTHON, "train.py", SECRET, cwd=project, env=os.environ | {"DATA_HOME": "/then"})
    return project


@pytest.fixture
def old(xrun, written):
    for name in FOLDERS:
        shutil.copytree(written / name, xrun.folder / name, symlinks=True)
    return xrun


def state_of(folder):
    paths = (path for name in FOLDERS for path in [folder / name, *(folder / name).rglob("*")])
    return {path: (path.lstat().st_ctime_ns, path.lstat().st_size) for path in paths}


def run_in(xrun, pattern):
    (folder,) = xrun.folder.glob(pattern)
    (run,) = (run for run in xrun.runs() if run["dir"] == str(folder))
    return run


def test_runs_have_their_config_overrides_metrics_and_checkpoints(old):
    told = old("import", *FOLDERS, env={"DATA_HOME": "/today"}).stderr
    assert "imported 7 run(s) in 3 sweep(s)" in told
    run = run_in(old, "outputs/*/*")
    assert run["overrides"] == ["lr=0.25", "wandb.api_key=***"]
    assert run["metrics"]["val/acc"] == 0.75
    config = run["config"]
    assert (config["twice"], config["model"], config["out"]) == (0.25, {"width": 1}, run["dir"])
    assert config["home"] == "${oc.env:DATA_HOME,none}/data"
    assert (config["stamp"], config["own"]) == ("${now:'%Y'}", "${double:2}")
    unknown = [run[key] for key in ("status", "attempts", "exit_code", "started", "ended")]
    assert unknown == ["unknown", None, None, None, None]

    shown = old("show", run["id"]).stdout
    assert "epoch=0-step=3.ckpt" in shown
    assert "rerun" not in shown and "no git commit" not in shown
    assert "lr is 0.25" in old("logs", run["id"]).stdout
    assert "last 0.75" in old("plot", run["id"]).stdout

    sweep = run_in(old, "multirun/*/*/2")["sweep"]
    assert listed(old, "model", sweep) == ["small", "small", "large", "large"]
    assert old("show", sweep).stdout.split()[:5] == ["#", "id", "model", "seed", "status"]
    groups = old("ls", sweep, "--group-by", "model", "--json")
    assert [(row["model"], row["runs"]) for row in json_lines(groups.stdout)] == [
        ("large", 2),
        ("small", 2),
    ]
    assert "counted 4 imported run(s)" in groups.stderr
    compared = old("diff", f"{sweep}/0", f"{sweep}/2").stdout
    assert "model.width" in compared and "the code cannot be compared" in compared


def test_lightnings_hyperparameters_may_be_any_object(old):
    old("import", "lightning_logs")
    first, second = old.runs()
    assert (first["config"], first["metrics"]["val/acc"]) == ({"lr": 0.125, "text": "${x}"}, 0.375)
    config = second["config"]
    assert config.pop("net").items() >= {"in_features": 2, "out_features": 3}.items()
    assert config == {
        "lr": 0.0625,
        "betas": [0.9, 0.99],
        "layer": "torch.nn.modules.activation.ReLU",
        "head": {"_target_": "__main__.Head", "width": 7},
        "args": {"depth": 4},
        "optimizer": {"_target_": "torch.optim.adam.Adam", "eps": 0.5},
        "password": "***",
    }
    assert second["notices"] == []


def test_nothing_changes_the_originals_or_copies_them_or_their_secrets(old):
    before = state_of(old.folder)
    old("import", ".")
    runs = old.runs()
    assert len(runs) == 7
    kept = b"".join(path.read_bytes() for path in old.root.rglob("*") if path.is_file())
    assert SECRET.encode() not in kept
    assert not [path for path in old.root.rglob("*") if path.suffix in (".ckpt", ".csv")]
    assert run_in(old, "outputs/*/*")["config"]["db"]["url"] == "postgres://ada:***@db/runs"

    for command in ("resume", "rerun", "pull"):
        assert "it was imported" in old(command, "last", status=2).stderr
    old("cancel", "last", status=None)
    old("wait", "last", status=None)
    old("reindex")
    assert old.runs() == runs
    assert "imported" in old("rm", "--checkpoints", "--where", "lr>0", "--yes", "--force").stderr
    old("rm", "--yes", run_in(old, "multirun/*/*/1")["id"])
    assert "the originals stay" in old("rm", "--yes", "--where", "status=unknown").stderr
    assert old.runs() == []
    assert state_of(old.folder) == before


def test_a_second_import_adds_only_what_is_new(old):
    (last,) = old.folder.glob("multirun/*/*/3")
    late = shutil.move(last, old.private)
    at_once = [old.start("import", *FOLDERS) for _ in range(3)]
    assert sorted("imported 6" in each.ends_with(0) for each in at_once) == [False, False, True]
    runs = old.runs()
    (old.folder / "link").symlink_to("outputs")
    (inside,) = old.folder.glob("outputs/*/*/lightning_logs")
    assert "imported no new run; 6 had" in old("import", ".", "link/", inside).stderr
    assert old.runs() == runs

    shutil.move(late, last)
    assert "imported 1 run(s)" in old("import", "multirun").stderr
    assert run_in(old, "multirun/*/*/3")["sweep"] == run_in(old, "multirun/*/*/0")["sweep"]


def test_a_record_follows_its_folder_and_never_takes_another_runs_metrics(old):
    old("import", "lightning_logs")
    old("tag", "last/0", "paper")
    (old.folder / "lightning_logs").rename(old.folder / "archive")
    gone = old.show("last/0")
    assert gone["metrics"] == {} and "is gone" in gone["notices"][0]

    shutil.copytree(old.folder / "archive/version_1", old.folder / "lightning_logs/version_0")
    assert old.show("last/0")["metrics"] == {}
    assert "2 of those have moved" in old("import", "archive").stderr
    run = run_in(old, "archive/version_0")
    assert (run["tags"], run["metrics"]["val/acc"], run["notices"]) == (["paper"], 0.375, [])

    (old.folder / "deeper").mkdir()
    moved = old.root.rename(old.folder / "deeper" / "runs")
    assert json_lines(old("ls", "--json", "--root", moved).stdout)[0]["dir"] == run["dir"]


def test_files_that_were_saved_again_or_damaged(old):
    version = old.folder / "lightning_logs" / "version_1"
    rows = list(csv.reader((version / "metrics.csv").read_text().splitlines()))
    (version / "metrics.csv").write_text("\ufeff" + "\r\n".join(map(";".join, rows)))
    (version / "hparams.yaml").write_text(f"lr: [1\npassword: {SECRET}\n")
    told = old("import", "lightning_logs").stderr
    assert "version_1: its config is unknown" in told and SECRET not in told
    run = old.show("last/1")
    assert (run["config"], run["metrics"]["val/acc"]) == ({}, 0.1875)
    assert "hparams.yaml:" in run["notices"][0]


def test_bad_folders_are_refused_before_anything_is_written(old):
    (old.folder / "empty").mkdir()
    assert "cannot import nowhere" in old("import", "outputs", "nowhere", status=2).stderr
    assert "no run to import in empty" in old("import", "empty", status=2).stderr
    within = old("import", "lightning_logs", "--root", "lightning_logs/version_0/r", status=2)
    assert "must not change" in within.stderr
    assert not old.root.exists()

    old("run", "--", "sh", "-c", 'cp -r lightning_logs "$(dirname "$XRUN_METRICS")"')
    assert "no run to import" in old("import", "runs", status=2).stderr

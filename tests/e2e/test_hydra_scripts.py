"""`xrun run --hydra` and `--on-restart`, with the real Hydra."""

import json
import shutil

import pytest
import yaml
from checkout import readable_by_others
from harness import PYTHON
from manual_job import ManualJob

# Writes what it was given to seen.ATTEMPT.RANK.json, and fails while cfg.fail is true.
REPORT = """
import json, logging, os, sys
import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf

os.environ["SET_BY_SCRIPT"] = "late"
OmegaConf.register_new_resolver("twice", lambda x: 2 * x)

def report(cfg, **more):
    job = HydraConfig.get()
    logging.getLogger("app").info("hello from %s", os.environ["RANK"])
    seen = {
        "cfg": OmegaConf.to_container(cfg, resolve=True, enum_to_str=True),
        "dir": job.runtime.output_dir,
        "cwd": os.getcwd(),
        "name": job.job.name,
        "num": job.job.num,
        "choices": {k: v for k, v in job.runtime.choices.items() if "/" not in k},
        "overrides": list(job.overrides.task),
        **more,
    }
    print("seen", json.dumps(seen))
    name = "seen.{TORCHELASTIC_RESTART_COUNT}.{RANK}.json".format(**os.environ)
    with open(os.path.join(job.runtime.output_dir, name), "w") as file:
        json.dump(seen, file)
    if cfg.get("fail"):
        sys.exit(3)
"""
APP = f"""{REPORT}
@hydra.main(version_base="1.3", config_path="../configs", config_name="train")
def main(cfg):
    report(cfg, other=hydra.compose("other").answer if cfg.get("composes") else None)

main()
"""
STORE_APP = f"""{REPORT}
import dataclasses, enum
from hydra.core.config_store import ConfigStore

Color = enum.Enum("Color", "red blue")

@dataclasses.dataclass
class Schema:
    lr: float = 0.5
    color: Color = Color.red
    rank: int = -1
    fail: bool = False

ConfigStore.instance().store("schema", Schema)

@hydra.main(version_base=None, config_name="schema")
def main(cfg):
    report(cfg, kind=type(OmegaConf.to_object(cfg)).__name__)

main()
"""
TWO_RANKS = "launcher.procs_per_node=2"
SCRIPT = ("--", PYTHON, "src/app.py")


@pytest.fixture
def project(xrun):
    xrun.write("src/app.py", APP)
    xrun.write("configs/train.yaml", "defaults: [_self_, {model: small}]\nlr: 0.1\nfail: false\n")
    xrun.write("configs/model/small.yaml", "width: 1")
    xrun.write("configs/model/large.yaml", "width: 9")
    xrun.write("configs/other.yaml", "answer: 42")
    return xrun


def extend_config(project, text):
    with (project.folder / "configs/train.yaml").open("a") as file:
        file.write(text)


def seen(job_dir, rank=0, attempt=0):
    return json.loads((job_dir / f"seen.{attempt}.{rank}.json").read_text())


def newest_job(xrun):
    return xrun.root / xrun.show()["sweep"] / "0"


def test_each_job_has_one_config_and_one_directory_on_all_ranks(project):
    extend_config(project, "stamp: at ${now:%f}\nname: ${hydra:job.override_dirname}\n")
    extend_config(project, "hydra: {mode: MULTIRUN, sweeper: {params: {model: 'small,large'}}}\n")
    project.root = project.folder / "a=b, ['c'] d"
    project.env["XRUN_ROOT"] = str(project.root)
    project("run", "--hydra", TWO_RANKS, "lr=1e-05", "+composes=True", *SCRIPT)

    assert len(project.job_dirs()) == 2
    for number, (job, model) in enumerate(zip(project.job_dirs(), ["small", "large"], strict=True)):
        first = seen(job)
        assert seen(job, rank=1) == first
        assert (first["dir"], first["name"], first["num"]) == (str(job), "app", number)
        assert (first["choices"], first["other"]) == ({"model": model}, 42)
        assert first["overrides"] == [f"model={model}", "lr=1e-05", "+composes=True"]
        assert first["cfg"]["lr"] == 1e-05
        assert first["cfg"]["name"] == f"+composes=True,lr=1e-05,model={model}"
        assert project.show(f"last/{number}")["config"] == first["cfg"]
        assert yaml.safe_load((job / ".hydra/config.yaml").read_text()) == first["cfg"]
        assert (job / "app.log").read_text().count("hello") == 1
        assert "hello from 1" in (job / "app.log.rank1").read_text()
    assert not [*project.folder.glob("outputs"), *project.folder.glob("multirun")]


def test_the_script_resolves_its_own_interpolations(project):
    extend_config(
        project,
        "late: ${oc.env:SET_BY_SCRIPT,early}\ndouble: ${twice:${lr}}\nsame: ${lr}\nunset: ???\n"
        "rank: ${xrun:rank}\nmixed: ${xrun:world_size}-${twice:${xrun:rank}}\nliteral: \\${x}\n"
        "log: ${hydra:runtime.output_dir}/${hydra:job.name}\n",
    )
    project("run", "--hydra", TWO_RANKS, *SCRIPT)

    job = newest_job(project)
    wanted = {"late": "late", "double": 0.2, "same": 0.1, "unset": "???", "literal": "${x}"}
    wanted |= {"rank": 1, "mixed": "2-2", "log": f"{job}/app"}
    assert wanted.items() <= seen(job, rank=1)["cfg"].items()
    stored = yaml.safe_load((job / "config.yaml").read_text())
    assert (stored["same"], stored["log"]) == (0.1, f"{job}/app")
    assert (stored["double"], stored["late"], stored["literal"]) == (0.2, "late", "\\${x}")
    refusal = project("run", "-cp", "configs", "-cn", "train", "--", "true", status=2).stderr
    assert "there is no resolver 'twice'" in refusal


def test_hydras_own_settings_hold_and_its_plugins_are_not_needed(project):
    project.write(
        "configs/train.yaml",
        """
        defaults: [_self_, {override hydra/sweeper: optuna}, {override hydra/job_logging: stdout}]
        given: ${oc.env:BY_HYDRA}
        hydra: {job: {chdir: true, name: mine, env_set: {BY_HYDRA: "on ${now:%Y}"}}}
        """,
    )
    result = project("run", "--hydra", "--", PYTHON, "-u", "-m", "src.app")

    job = newest_job(project)
    assert (seen(job)["cwd"], seen(job)["name"]) == (str(job), "mine")
    assert seen(job)["cfg"]["given"].startswith("on 2")
    assert not list(job.glob("*.log"))
    assert "affects only" not in result.stderr


def test_no_secret_is_stored(project):
    extend_config(project, "key: ${oc.env:API_KEY}\nown: ${oc.env:DOTENV_TOKEN}\n")
    project.write(
        "src/app.py",
        """
        import os, hydra
        os.environ["DOTENV_TOKEN"] = "loaded"
        @hydra.main("../configs", "train", "1.3")
        def main(cfg):
            assert (cfg.key[::-1], cfg.url[::-1], cfg.own) == ("2retnuh", "2retnuh/", "loaded")
        main()
        """,
    )
    for mode in ["--hydra", "--hydra=overrides"]:
        project("run", mode, "+url=/${oc.env:API_KEY}", *SCRIPT, env={"API_KEY": "hunter2"})
    assert project.statuses() == ["succeeded"] * 2
    files = [path for path in project.root.rglob("*") if path.is_file()]
    assert [path for path in files if b"hunter2" in path.read_bytes()] == []

    project("run", "--hydra", "+url=/${key}", "+hydra.job.env_set.API_KEY=hunter2", *SCRIPT)
    assert b"hunter2" not in readable_by_others(project.root)


def test_restart_resume_and_rerun_need_no_tree(project):
    extend_config(
        project, "late: ${oc.env:SET_BY_SCRIPT,early}\nout: ${hydra:runtime.output_dir}\n"
    )
    project("run", "--hydra", "fail=true", "--on-restart", "fail=false", *SCRIPT, status=1)
    job = newest_job(project)
    shutil.rmtree(project.folder / "configs")
    project("resume", "last")
    assert [seen(job, attempt=n)["cfg"]["fail"] for n in (0, 1)] == [True, False]

    project("rerun", "last/0", "lr=0.5", "launcher.max_restarts=1")
    again = newest_job(project)
    assert again != job
    wanted = {"lr": 0.5, "fail": False, "late": "late", "out": str(again), "model": {"width": 1}}
    assert seen(again, attempt=1)["cfg"] == wanted


def test_a_snapshot_holds_the_script_and_its_tree(project):
    options = ["xrun.snapshot=true", "+composes=true", "fail=true", "--on-restart", "fail=false"]
    project("run", "--hydra", *options, *SCRIPT, status=1)
    project.write("src/app.py", "raise SystemExit(9)")
    project.write("configs/other.yaml", "answer: 0")
    project("resume", "last")
    assert seen(newest_job(project), attempt=1)["other"] == 42


def test_a_node_needs_neither_the_tree_nor_the_jobs_directory(project, hosts):
    command = (PYTHON, "src/app.py")
    job = ManualJob(project, hosts, "--hydra", "launcher.nodes=2", "lr=0.3", command=command)
    shutil.rmtree(project.folder / "configs")
    elsewhere = project.private / "spec.json"
    shutil.copy(job.spec, elsewhere)
    job.commands[1][3] = str(elsewhere)
    token = {"XRUN_TOKEN": (job.dir.parent / "token").read_text().strip()}
    job.finish(job.start(0), job.start(1, hide=project.root, env=token))

    far = json.loads(project.log(rank=1).split("seen ")[1].splitlines()[0])
    assert far["cfg"] == seen(job.dir)["cfg"] == {"lr": 0.3, "fail": False, "model": {"width": 1}}
    assert far["dir"] != str(job.dir)


def test_a_config_store_project_gets_its_overrides(xrun):
    xrun.write("app.py", STORE_APP)
    script = ("--", PYTHON, "app.py")
    for mistake in ("lrr=1", "lr=1,many", "color=green"):
        assert mistake.split("=")[0] in xrun("run", "-m", mistake, *script, status=2).stderr
    xrun("run", "launcher=nowhere", *script, status=2)

    xrun.root = xrun.folder / "a=b, ['c'] d"
    xrun.env["XRUN_ROOT"] = str(xrun.root)
    sweep = ["-m", "lr=1,2", "color=blue", "rank=${xrun:rank}", TWO_RANKS]
    xrun("run", *sweep, *script)
    for number, job in enumerate(xrun.job_dirs()):
        for rank in (0, 1):
            got = seen(job, rank)
            assert got["cfg"] == {"lr": number + 1.0, "color": "blue", "rank": rank, "fail": False}
            assert (got["kind"], got["dir"], got["num"]) == ("Schema", str(job), number)
        assert (job / "app.log").read_text().count("hello") == 1
    recorded = [(repr(run["config"]["lr"]), run["config"]["fail"]) for run in xrun.runs()]
    assert recorded == [("1.0", False), ("2.0", False)]

    xrun("run", "--hydra=overrides", "fail=true", "--on-restart", "fail=false", *script, status=1)
    xrun("rerun", "last/0", "lr=7", "launcher.max_restarts=1")
    assert seen(newest_job(xrun), attempt=1)["cfg"]["lr"] == 7


def test_overrides_reach_a_tree_that_is_named_by_flags(project):
    project.write("more/model/huge.yaml", "width: 99")
    project.write("own/main.yaml", "defaults: [{model: null}]")
    flags = ["-cp", "own", "-cn", "main", "-cd", "more"]
    project("run", "--hydra=overrides", *flags, "model=huge", *SCRIPT)
    assert seen(newest_job(project))["cfg"] == project.show()["config"] == {"model": {"width": 99}}


def test_a_script_without_a_tree_starts_from_an_empty_config(xrun):
    xrun.write("app.py", REPORT + "hydra.main(version_base=None)(report)()")
    xrun.write("conf/config.yaml", "unrelated: 1")
    xrun("run", "--hydra", "+a=1", "--", PYTHON, "app.py")
    assert seen(newest_job(xrun))["cfg"] == {"a": 1}


@pytest.mark.parametrize(
    "source, place",
    [
        ('@hydra.main(config_path="../configs", config_name="train.yaml")', "configs"),
        (
            "@hydra.main(\n  r'../configs',  # (here\n  '''train''',\n  version_base=V,\n)",
            "configs",
        ),
        ('@hydra.main(config_name="train")', "src"),
        ('@hydra.main(version_base="1.1", config_name="train")', "src"),
        ('@hydra.main(config_path="pkg://configs", config_name="train")', "configs"),
        ('from hydra import compose, main as entry\n@entry("../configs", "train")', "configs"),
        ('import hydra as h\n@h.main("../configs", "train")', "configs"),
        ('"""@hydra.main("a")"""\n# @hydra.main("b")\n@hydra.main(".", "train")', "src"),
    ],
)
def test_the_tree_comes_from_the_decorator(xrun, source, place):
    xrun.write("src/app.py", source + "\ndef main(cfg): ...\n")
    for folder in ["configs", "src"]:
        xrun.write(f"{folder}/train.yaml", f"place: {folder}")
    for command in [
        ["python", "src/app.py"],
        ["env", "A=b.py", "python3", "-X", "dev", "-m", "src.app"],
        ["uv", "run", xrun.folder / "src/app.py"],
    ]:
        printed = xrun("run", "--hydra", "--cfg", "job", "--", *command).stdout
        assert printed == f"place: {place}\n"


@pytest.mark.parametrize(
    "source",
    [
        '@hydra.main(str(ROOT / "configs"), "train")',
        '@hydra.main("../configs", f"{NAME}")',
        "@hydra.main(**OPTIONS)",
        '@hydra.main("a", "train")\ndef f(): ...\n@hydra.main("b", "train")',
        "print('unclosed",
    ],
)
def test_flags_name_a_tree_that_neither_the_source_nor_the_script_tells(project, source):
    project.write("src/app.py", source + "\ndef main(cfg): ...\n")
    assert "Error: " in project("run", "--hydra", *SCRIPT, status=2).stderr
    flags = ["-cp", "configs", "-cn", "other", "--cfg", "job"]
    assert project("run", "--hydra", *flags, *SCRIPT).stdout == "answer: 42\n"


@pytest.mark.parametrize(
    "words, remedy",
    [
        ([*SCRIPT, "lr=1"], "'lr=1' comes after src/app.py"),
        ([*SCRIPT, "~lr"], "before '--'"),
        ([*SCRIPT, "--config-name=other"], "before '--'"),
        (["--", PYTHON, "-m", "src.app", "-m"], "'-m' comes after src.app"),
        (["--", PYTHON, "absent.py"], "Add -cp FOLDER -cn NAME"),
        (["--hydra=yes", *SCRIPT], "--hydra=overrides"),
        (["lrr=1", *SCRIPT], "lr"),
        (["--on-restart", "ckpt=last", *SCRIPT], "--on-restart: "),
        (["--on-restart", "lr=1,2", *SCRIPT], "--on-restart: "),
        (["--on-restart", TWO_RANKS, *SCRIPT], "hold for all attempts"),
    ],
)
def test_refusals_come_before_anything_is_written(project, words, remedy):
    assert remedy in project("run", "--hydra", *words, status=2).stderr
    assert not project.root.exists()


def test_on_restart_changes_any_programs_config_and_arguments(xrun):
    script = 'echo "$0 $(cat "$XRUN_CONFIG")"; [ "$0" = last ]'
    options = ["+start=new", "--on-restart", "start=last", "launcher.max_restarts=1"]
    xrun("run", *options, "--", "sh", "-c", script, "${start}")
    lines = [line for line in xrun.log().splitlines() if "start:" in line]
    assert lines == ["new start: new", "last start: last"]
    assert xrun.show()["config"] == {"start": "new"}

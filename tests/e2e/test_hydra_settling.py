"""What only a Hydra script knows is settled once, and recorded."""

import json
import shutil
from pathlib import Path

import pytest
from checkout import readable_by_others
from harness import PYTHON, output_of, require

APP = """
import json, os, random, sys
import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf

OmegaConf.register_new_resolver("draw", lambda: random.randrange(10**9))
OmegaConf.register_new_resolver("name", lambda: f"run{random.random()}")
OmegaConf.register_new_resolver("twice", lambda x: 2 * x)
OmegaConf.register_new_resolver("gpu", lambda: int(os.environ["LOCAL_RANK"]))
os.environ.update(FROM_DOTENV="early", DOTENV_TOKEN="t0k3n4f9c0a7be1d2")

@hydra.main("conf", "config", "1.3")
def main(cfg):
    os.environ["SET_IN_MAIN"] = "late"
    cfg.a += 1
    job = HydraConfig.get()
    seen = OmegaConf.to_container(cfg, resolve=True)
    seen.update(mode=job.mode.name, dirname=job.job.override_dirname)
    name = "{XRUN_OUTPUT_DIR}/seen.{TORCHELASTIC_RESTART_COUNT}.{RANK}".format(**os.environ)
    json.dump(seen, open(name, "w"))
    if os.environ.get("FAIL"):
        raise KeyError("width")
    return {"loss": [0.5, 2], "text": "no number"}

if __name__ == "__main__":
    main()
"""
SCRIPT = ("--", PYTHON, "app.py")


@pytest.fixture(autouse=True)
def project(xrun):
    xrun.write("app.py", APP)
    xrun.write("conf/config.yaml", "a: 1\n")


def seen(xrun, attempt=0, rank=0):
    return json.loads(Path(xrun.show()["dir"], f"seen.{attempt}.{rank}").read_text())


@pytest.mark.parametrize("flags", [[], ["--hydra=overrides"]])
def test_a_value_is_the_same_on_every_rank_and_attempt_and_in_the_record(xrun, flags):
    xrun.write("conf/config.yaml", """
        a: 1
        seed: ${draw:}
        name: ${name:}
        time: ${now:%f}
        width: ${twice:${a}}
        device: ${gpu:}
        early: ${oc.env:FROM_DOTENV,unset}
        late: ${oc.env:SET_IN_MAIN,unset}
        login: ${oc.env:DOTENV_TOKEN}
    """)  # fmt: skip
    xrun("run", *flags, "launcher.procs_per_node=2", *SCRIPT)
    first, recorded = seen(xrun), xrun.show()["config"]
    assert seen(xrun, rank=1) == first | {"device": 1}
    assert (first["width"], recorded["width"]) == (4, 2)  # the script has changed `a` since
    for key in ("seed", "name", "time", "early", "late"):
        assert recorded[key] == first[key]
    assert b"t0k3n" not in readable_by_others(xrun.root).replace(
        json.dumps(first).encode(), b""
    ).replace(json.dumps(first | {"device": 1}).encode(), b"")

    xrun("rerun", "last", "launcher.procs_per_node=1", env={"FAIL": "1"}, status=1)
    assert xrun.show()["failure"]["reason"].endswith("KeyError: 'width' (app.py:22)")
    assert "_xrun" not in xrun.log()
    xrun("resume", "last")
    assert seen(xrun, attempt=1) == seen(xrun)
    assert (seen(xrun)["seed"] == first["seed"], seen(xrun)["name"] == first["name"]) == (
        True,
        False,
    )


def test_settling_changes_nothing_that_a_script_of_one_rank_sees(xrun):
    xrun.write(
        "conf/config.yaml",
        "{a: 1, scaled: '${scale:}', noise: '${draw:}', db: {password: hunter2}}",
    )
    xrun.write("app.py", """
        import random, sys, hydra
        from omegaconf import OmegaConf
        OmegaConf.register_new_resolver("scale", lambda _root_: 10 * _root_.a)
        OmegaConf.register_new_resolver("draw", lambda: random.random())

        @hydra.main("conf", "config", "1.3")
        def main(cfg):
            cfg.a = 8
            random.seed(0)
            print(sys.argv, cfg.scaled, cfg.noise, OmegaConf.create({"noise": "${draw:}"}).noise)
            job = hydra.core.hydra_config.HydraConfig.get()
            print(OmegaConf.to_container(cfg), sorted(job.runtime.choices.items()))

        main()
    """)  # fmt: skip
    xrun("run", *SCRIPT)
    assert xrun.log() == output_of(PYTHON, "app.py", cwd=xrun.folder)
    assert str(xrun.show()["config"]["noise"]) in xrun.log()


def test_hydra_config_and_the_return_value(xrun):
    xrun("run", "-m", "a=3", "+b=x", *SCRIPT)
    assert seen(xrun) == {"a": 4, "b": "x", "mode": "MULTIRUN", "dirname": "+b=x,a=3"}
    assert xrun.show()["metrics"] == {"return/loss/0": 0.5, "return/loss/1": 2}


@pytest.mark.parametrize(("flags", "start"), [
    ([], "show.py"),
    (["-cp", "{}/other", "-cd", "conf", "hydra.searchpath=[file://{}/more]"], "show.py"),
    ([], "entry"),
])  # fmt: skip
def test_config_sources_are_those_that_hydra_gives(xrun, flags, start):
    xrun.write("show.py", """
        import hydra

        @hydra.main("conf", "config", "1.3")
        def main(cfg):
            print(hydra.core.hydra_config.HydraConfig.get().runtime.config_sources)

        if __name__ == "__main__":
            main()
    """)  # fmt: skip
    xrun.write("entry", f"#!{PYTHON}\nimport sys\nfrom show import main\nsys.exit(main())\n")
    for name in ("conf/__init__.py", "other/config.yaml", "more/x.yaml"):
        xrun.write(name, "")
    command = [PYTHON, start] if start == "show.py" else ["./entry"]
    flags = [flag.format(xrun.folder) for flag in flags]
    xrun("run", *flags, "--", *command)
    assert xrun.log() == output_of(*command, *flags, cwd=xrun.folder)


def test_the_script_is_found_behind_wrappers(xrun):
    xrun.write(
        "train.sh", f"#!/bin/sh\nexport A=1  # python other.py\n{PYTHON} -u app.py 2>&1 | cat\n"
    )
    entry = f"#!{PYTHON}\nimport sys\nfrom app import main\nsys.exit(main())\n"
    xrun.write("bin/train", entry)
    xrun.write("conf/__init__.py", "")
    xrun.env |= {"PYTHONPATH": str(xrun.folder), "PATH": f"{xrun.folder}/bin:{xrun.env['PATH']}"}
    commands = [
        ["./train.sh"],
        ["bash", "-c", f"cd . && {PYTHON} app.py"],
        ["train"],
        ["env", "B=1", PYTHON, "-m", "app"],
    ]
    for value, command in enumerate(commands):
        xrun("run", f"a={value}", "--", *command)
        assert seen(xrun)["a"] == value + 1


@pytest.mark.parametrize("words", [["app.py"], ["-m", "app"], ["--with-editable", "x", "train"]])
def test_the_script_is_found_behind_uv(xrun, words):
    xrun.write("conf/__init__.py", "")
    xrun.write("pyproject.toml", '[project.scripts]\n"train" = "app:main"\n')
    uv = ["uv", "run", "--offline", "--no-cache", "--no-project", "--python", PYTHON]
    if "train" in words:  # which only an installation would make
        assert "\na: 5\n" in "\n" + xrun("run", "--cfg", "job", "a=5", "--", *uv, *words).stdout
        return
    xrun("run", "a=5", "--", *uv, *words)
    assert seen(xrun)["a"] == 6


def test_a_console_script_is_found_in_condas_environment(xrun):
    require("micromamba")
    prefix = xrun.private / "envs" / "mine"
    (prefix / "conda-meta").mkdir(parents=True)
    entry = f"#!{PYTHON}\nimport sys\nfrom app import main\nsys.exit(main())\n"
    xrun.write(prefix / "bin/train", entry)
    xrun.write(xrun.private / ".conda/environments.txt", f"{prefix}\n")
    xrun.write("conf/__init__.py", "")
    xrun.env |= {"HOME": str(xrun.private), "MAMBA_ROOT_PREFIX": str(xrun.private)}
    xrun.env["PYTHONPATH"] = str(xrun.folder)
    for value, words in enumerate([["-n", "mine"], [f"--prefix={prefix}"]]):
        xrun("run", f"a={value}", "--", "micromamba", "run", *words, "train")
        assert seen(xrun)["a"] == value + 1


def test_a_wrapper_that_keeps_the_bridge_out_does_not_succeed(xrun):
    result = xrun("run", "a=5", "--", "sh", "-c", f"PYTHONPATH=. {PYTHON} app.py", status=1)
    assert "did not get the job's config" in result.stderr


def test_a_script_with_arguments_of_its_own_is_a_plain_command(xrun):
    xrun("run", *SCRIPT, "a=7")
    assert seen(xrun)["a"] == 8


def test_a_tree_that_only_the_script_can_find(xrun):
    library = xrun.private / "library" / "zoo"
    (library / "model").mkdir(parents=True)
    (library / "__init__.py").touch()
    (library / "model/big.yaml").write_text("width: 9")
    shutil.rmtree(xrun.folder / "conf")
    xrun.write(
        "my/config.yaml", "defaults: [_self_, model: big]\na: 1\nhydra: {searchpath: [pkg://zoo]}"
    )
    source = APP.replace('"conf"', 'os.path.abspath("my")')
    xrun.write(
        "app.py",
        source.replace("import hydra\n", f"import hydra\nsys.path.append('{library.parent}')\n", 1),
    )
    xrun("run", "model.width=3", *SCRIPT)
    assert xrun.show()["config"] == {"a": 1, "model": {"width": 3}}
    assert seen(xrun)["model"] == {"width": 3}


def test_an_earlier_runs_directory_is_refused_with_the_command_to_use(xrun):
    xrun("run", *SCRIPT)
    refusal = xrun("run", f"hydra.run.dir='{xrun.show()['dir']}'", *SCRIPT, status=2).stderr
    name = refusal.split("'xrun resume ")[1].split("'")[0]
    assert xrun.show(name)["id"] == xrun.show()["id"]

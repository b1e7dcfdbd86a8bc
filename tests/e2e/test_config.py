"""`xrun config`, `init` and `completion`, where they go beyond the recorded Hydra cases."""

import subprocess
from pathlib import Path

import pytest
from config_tree import XRUN, Project

TREE = {
    "config.yaml": "defaults:\n  - net: mlp\n  - _self_\nlr: 0.1\nbatch: 32\nname: n${net.width}\n",
    "net/mlp.yaml": "width: 8\nbias: true\n",
    "net/conv.yaml": "width: 3\n",
    "opt/sgd.yaml": "lr: 1\n",
    "opt/adam.yaml": "lr: 2\n",
}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, TREE)


def settings(project, *words):
    return project.config("--cfg", "xrun", "--resolve", *words)["xrun"]


def test_prints_yaml_with_flags_and_overrides_in_any_order(project):
    assert project.output(
        "config", "lr=1e-5", "-cp", "conf", "~name", "--cfg", "job", "+l=[a,b]"
    ) == ("net:\n  width: 8\n  bias: true\nlr: 1.0e-05\nbatch: 32\nl:\n- a\n- b\n")


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("bacth=1", "there is no key 'bacth'. Did you mean 'batch'? To add it, write +bacth=1"),
        ("nett=conv", "there is no key 'nett'. Did you mean 'net'? To add it, write +nett=conv"),
        (
            "net=cnov",
            "there is no net/cnov.yaml in conf. Did you mean 'conv'? The options are conv, mlp.",
        ),
        ("opt=sgd", "the defaults list has no such entry for 'opt'. To add it, write +opt=sgd."),
        ("lr=range(3)", "this is a sweep. Add -m to run it."),
        ("lr", "an override needs a value. Write lr=VALUE.\n  lr\n    ^"),
        (
            "lr=[1,'é'",
            "the value ends too soon. A value or a closing bracket is missing.\n"
            "  lr=[1,'é'\n           ^",
        ),
        (
            "[a,b]",
            "an override starts with a key. Write KEY=VALUE, +KEY=VALUE or ~KEY.\n  [a,b]\n  ^",
        ),
    ],
)
def test_a_bad_override_gets_its_cause_and_a_remedy(project, word, message):
    assert project.error(word) == f"override '{word}': {message}"


def test_a_comma_without_multirun_says_to_add_it(project):
    assert "Add -m" in project.error("lr=1,2")


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("a: 1\nb: 'x\n", "conf/config.yaml:2:4: this quote is never closed."),
        ("é: 1\né: 2\n", "conf/config.yaml:2:1: the key 'é' is already in this map."),
        ("a:\n\tb: 1\n", "conf/config.yaml:2:2: this line is indented with a tab."),
        (b"a: caf\xe9\n", "conf/config.yaml:1:7: this is not UTF-8 or UTF-16 text."),
        (
            "ab: 1\nc: ${ba}",
            "conf/config.yaml:2:4: cannot resolve '${ba}' at 'c': "
            "there is no key 'ba'. Did you mean 'ab'?",
        ),
        (
            "defaults: [schema]",
            "conf/config.yaml:1:12: there is no schema.yaml in conf. "
            "If Python provides it (ConfigStore",
        ),
        (
            "defaults: [old]",
            "conf/config.yaml:1:12: there is no old.yaml in conf. There is conf/old.yml",
        ),
        (
            "defaults: [config]",
            "conf/config.yaml:1:12: the defaults lists form a cycle: config -> config.",
        ),
        (
            "hydra: {runn: 1}",
            "conf/config.yaml:1:9: Hydra has no setting 'hydra.runn'. Did you mean 'run'?",
        ),
    ],
)
def test_a_bad_file_gets_its_line_and_column(project, text, start):
    project.write({"config.yaml": text, "old.yml": ""})
    assert project.error("--resolve").startswith(start)


def test_no_tree_says_what_to_do(tmp_path):
    message = Project(tmp_path).error()
    assert "--config-path" in message
    assert "xrun init" in message


def test_explain_lists_who_set_a_key(project):
    project.write({"config.yaml": TREE["config.yaml"] + "net:\n  width: 8\n"})
    assert project.output(
        "config", "--explain", "net.width", "~net.width", "+net.width=${batch}"
    ) == (
        "conf/net/mlp.yaml:1:8: 8\n"
        "conf/config.yaml:8:10: 8\n"
        "override '~net.width': deleted\n"
        "override '+net.width=${batch}': ${batch}\n"
        "resolves to 32\n"
    )
    chosen = project.output("config", "--explain", "net", "net=conv")
    assert chosen.startswith("override 'net=conv': option conv\n")
    assert "Did you mean 'width'?" in project.error("--explain", "net.widht")


def test_zip_pairs_values(project):
    jobs = project.jobs(
        "-m", "size=zip(lr=choice(0.1,0.01),batch=choice(256,32),net=glob(*))", "+s=1,2"
    )
    assert [job["overrides"] for job in jobs] == [
        ["lr=0.1", "batch=256", "net=conv", "+s=1"],
        ["lr=0.1", "batch=256", "net=conv", "+s=2"],
        ["lr=0.01", "batch=32", "net=mlp", "+s=1"],
        ["lr=0.01", "batch=32", "net=mlp", "+s=2"],
    ]
    assert "'lr' has 2 and 'batch' has 3" in project.error(
        "-m", "z=zip(lr=range(2),batch=range(3))"
    )


def test_nothing_is_printed_unless_every_job_composes(project):
    message = project.error("-m", "net=mlp,conv", "net.bias=false")
    assert message.startswith("in job 1 (net=conv): override 'net.bias=False': there is no key")


@pytest.mark.parametrize(
    ("words", "key", "values"),
    [
        (["+opt=sgd,adam", "opt.lr=5"], "opt", [{"lr": 5}, {"lr": 5}]),
        (["lr=str(1,2)"], "lr", ["1", "2"]),
        (["lr=sort(range(0,5,2),reverse=true)"], "lr", [4, 2, 0]),
        (["hydra.sweeper.params={lr:'3,4'}"], "lr", [3, 4]),
        (
            ["hydra.sweeper.params.net.width='3,4'", "~net.bias"],
            "net",
            [{"width": 3}, {"width": 4}],
        ),
        (["+opt=glob(['s*'])"], "opt", [{"lr": 1}]),
    ],
)
def test_sweeps_that_hydra_gets_wrong(project, words, key, values):
    assert [job["config"][key] for job in project.jobs("-m", *words)] == values


def test_shuffle_keeps_every_value(project):
    rates = [job["config"]["lr"] for job in project.jobs("-m", "lr=shuffle(range(50))")]
    assert rates != sorted(rates) == list(range(50))


def test_glob_needs_a_group_and_sees_the_search_path(project):
    project.write({"../lib/my/confs/net/rnn.yaml": "width: 5"})
    project.env["PYTHONPATH"] = "nowhere:lib"
    jobs = project.jobs("-m", "net=glob(*)", "hydra.searchpath=[pkg://my.confs]")
    assert [job["config"]["net"]["width"] for job in jobs] == [3, 8, 5]
    assert project.config("net=rnn", "-cd", "pkg://lib.my.confs")["net"] == {"width": 5}
    assert "no group 'lr'" in project.error("-m", "lr=glob(*)")


def test_deleting_works_where_hydra_fails(project):
    project.write(
        {"config.yaml": "defaults: [net: [mlp, conv], opt: sgd]\na:\nb: ???\nc: ${no}\nl: [1, 2]"}
    )
    words = ["~a", "~b", "~c", "~l.0", "~net", "~opt", "+opt=adam"]
    assert project.config(*words) == {"l": [2], "opt": {"lr": 2}}


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("\ufeff# @package p", {"p": {"k": 1}}),
        ("# @package p  # why", {"p": {"k": 1}}),
        ("# @author A. N. Other\n# @package p", {"p": {"k": 1}}),
        ("# @package _group_", {"net": {"k": 1}}),
        ("# @package _group_._name_", {"net": {"mlp": {"k": 1}}}),
    ],
)
def test_package_headers(project, header, expected):
    project.write({"config.yaml": "defaults: [net: mlp]", "net/mlp.yaml": header + "\nk: 1"})
    assert project.config() == expected


def test_a_header_that_does_not_count_is_noted(project):
    project.write({"net/mlp.yaml": "---\n# @package p\nwidth: 1"})
    assert "conf/net/mlp.yaml:2: '# @package' counts only at" in project.run("config").stderr


def test_a_no_break_space_is_named(project):
    project.write({"config.yaml": "a:\xa01\nb: 2"})
    assert project.error().endswith("Line 1 has a no-break space, which is no space to YAML.")


def test_valid_yaml_that_hydra_refuses_and_integer_keys(project):
    text = "a:\t1\t\nop: =\nb: &x 1\nc: &x 2\nd: *x\nl: [x, ???]\nm: {1: u}\nr: ${m.1}"
    project.write({"config.yaml": text})
    assert project.config("--resolve", "m.1=v") == {
        **{"a": 1, "op": "=", "b": 1, "c": 2, "d": 2},
        **{"l": ["x", "???"], "m": {"1": "v"}, "r": "v"},
    }


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_files_as_people_save_them(tmp_path, encoding, newline):
    def saved(text):
        return text.replace("\n", newline).encode(encoding)

    files = {
        "config.yaml": saved("defaults:\n  - 模型: größe\nnote: |\n  🚀\n  b\nr: ${ключ}"),
        "模型/größe.yaml": saved("# @package _global_\nключ: é"),
    }
    expected = {"ключ": "é", "note": "🚀\nb\n", "r": "é"}
    assert Project(tmp_path, files).config("--resolve") == expected


def doubling(line):
    return "k0: &k0 [x]\n" + "".join(line.format(n=n, m=n - 1) + "\n" for n in range(1, 60))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param(doubling("k{n}: &k{n} [*k{m}, *k{m}]"), "expands to more than", id="aliases"),
        pytest.param(
            doubling("k{n}: ['${{k{m}}}', '${{k{m}}}']"), "expands to more than", id="lists"
        ),
        pytest.param(doubling("k{n}: ${{k{m}}}${{k{m}}}"), "expands to more than", id="strings"),
        pytest.param("a: " + "[" * 100_000, "more than 200 levels", id="brackets"),
        pytest.param("a:\n" + "- " * 100_000, "more than 200 levels", id="dashes"),
        pytest.param("a: " + "${" * 100_000, "more than 200 levels", id="interpolations"),
        pytest.param("a: ${eval:'" + "(" * 100_000 + "'}", "more than 200 levels", id="eval"),
        pytest.param("a: ${eval:'9**9**9'}", "too large", id="power"),
        pytest.param("a: ${oc.decode:'${b}'}\nb: ${a}", "depends on itself", id="cycle"),
        pytest.param("a: " + "x" * (16 << 20), "16 MiB at most", id="size"),
    ],
)
def test_input_past_the_limits_is_refused(tmp_path, text, message):
    assert message in Project(tmp_path, {"config.yaml": text}).error("--resolve")


def test_defaults_that_multiply_are_refused(project):
    project.write(
        {f"d{n}.yaml": f"defaults: [d{n + 1}, d{n + 1}]" for n in range(40)} | {"d40.yaml": ""}
    )
    assert "more than 10000 configs" in project.error("-cn", "d0")


def test_sweeps_that_no_grid_can_hold_are_refused(project):
    assert "more than 100000 jobs" in project.error("-m", "lr=range(1000)", "batch=range(101)")
    assert "more than 100000 values" in project.error("-m", "lr=range(1000000000000)")
    assert "continuous" in project.error("-m", "lr=tag(log,interval(0.1,1))")


def test_mode_multirun_needs_no_flag(project):
    project.write({"config.yaml": "a: 0\nhydra: {mode: MULTIRUN, sweeper: {params: {a: '1,2'}}}"})
    assert [job["config"] for job in project.jobs()] == [{"a": 1}, {"a": 2}]


def test_plugins_compose_and_warn_once(project):
    text = """\
defaults:
  - override hydra/job_logging: colorlog
  - override hydra/launcher: submitit_slurm
  - override hydra/sweeper: optuna
  - override hydra/sweeper/sampler: random
nodes: ${hydra:launcher.nodes}
hydra: {sweeper: {n_trials: 3}, run: {dir: out}}
"""
    project.write({"config.yaml": text})
    result = project.run("config", "-m", "--resolve", "+a=1,2", "hydra.launcher.partition=gpu")
    assert result.stdout.count("nodes: 1\n") == 2
    assert len(result.stderr.splitlines()) == result.stderr.count("xrun.root") == 1
    project.write({"config.yaml": "defaults: [{override hydra/sweeper: ax}]"})
    assert project.run("config").stderr == ""
    assert Project(project.root / "plain", TREE).run("config").stderr == ""


def test_output_dir_without_a_job_is_hydras(project):
    config = project.config(
        "--resolve", "name=${hydra:runtime.output_dir}", "hydra.run.dir=o/${lr}"
    )
    assert config["name"] == str(project.root / "o/0.1")


def test_launcher_settings_have_short_forms(project):
    assert settings(project) == {"launcher": {"name": "local"}, "sweeper": {"name": "grid"}}
    words = ["launcher=mine", "launcher.nodes=${batch}", "launcher.env.A=b", "lr=2"]
    assert settings(project, *words)["launcher"] == {"name": "mine", "nodes": 32, "env": {"A": "b"}}
    (job,) = project.jobs(
        "-m",
        "--resolve",
        *words,
        "name=${hydra:job.override_dirname}x",
        "hydra.job.config.override_dirname.exclude_keys=[name]",
    )
    assert job["overrides"][:2] == ["xrun/launcher=mine", "xrun.launcher.nodes=$\\{batch\\}"]
    assert job["config"]["name"] == "lr=2x"


def test_a_users_own_launcher_key_wins_and_is_noted_once(project):
    project.write({"config.yaml": "launcher: torchrun"})
    result = project.run("config", "-m", "launcher=a,b", "--json")
    assert '"config": {"launcher": "b"}' in result.stdout
    assert result.stderr.count("xrun/launcher=NAME") == 1


def test_site_launchers(project):
    project.write(
        {
            "config.yaml": "defaults: [override xrun/launcher: big]\nxrun: {launcher: {nodes: 2}}",
            "xrun/launcher/big.yaml": "defaults: [slurm]\nnodes: 9",
            "../site/xrun/launcher/slurm.yaml": "time: 2h",
            "../site/xrun/xrun/launcher/plugin.yaml": "key: 1",
        }
    )
    assert settings(project)["launcher"] == {"name": "slurm", "time": "2h", "nodes": 2}
    assert settings(project, "launcher=plugin")["launcher"] == {
        "key": 1,
        "nodes": 2,
        "name": "plugin",
    }


def test_only_resolve_prints_a_secret(project):
    project.env["MY_TOKEN"] = "hunter2"
    words = ["name=${oc.env:MY_TOKEN}/${xrun:rank}"]
    assert project.config("--resolve", *words)["name"] == "hunter2/${xrun:rank}"
    assert "hunter2" not in project.output("config", "--explain", "name", *words)


def test_init_writes_the_trainers_tree_and_overwrites_nothing(tmp_path):
    project = Project(tmp_path)
    builtin = project.config("-cn", "train")
    project.output("init")
    assert (tmp_path / "conf/train.yaml").exists()
    assert project.config("-cn", "train") == builtin
    project.write({"train.yaml": "mine: 1"})
    assert "kept  conf/train.yaml" in project.output("init")
    assert project.config("-cn", "train") == {"mine": 1}


def test_the_trainers_groups_stay_out_of_other_trees(project):
    project.write({"train.yaml": "model: mine"})
    assert project.config("-cn", "train", "model=other") == {"model": "other"}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("con", ["config"]),
        ("config --re", ["--resolve"]),
        ("config n", ["name=", "net.", "net="]),
        ("config net=", ["conv", "mlp"]),
        ("config -m +opt=sgd,a", ["sgd,adam"]),
        ("config net.", ["net.bias=", "net.width="]),
        ("config -cp conf net=conv net.", ["net.width="]),
        ("config net.bias=f", ["false"]),
        ("config launcher=sl", ["slurm"]),
        ("config launcher.max", ["launcher.max_restarts="]),
        ("config launcher.part", []),
        ("config launcher=slurm launcher.part", ["launcher.partition="]),
        ("config sweeper=", ["grid", "random", "tpe"]),
        ("config xrun.sweeper.tr", ["xrun.sweeper.trials="]),
        ("config sweeper.pruner=a", ["asha"]),
    ],
)
def test_bash_completes(project, line, expected):
    script = """
        source <(xrun completion bash)
        COMP_LINE="xrun $1" COMP_POINT=$((${#1} + 5)) _xrun
        printf '%s\\n' "${COMPREPLY[@]}"
    """
    env = {**project.env, "PATH": f"{Path(XRUN).parent}:/usr/bin:/bin"}
    command = ["bash", "-c", script, "bash", line]
    assert (
        subprocess.check_output(command, cwd=project.root, env=env, text=True).split() == expected
    )

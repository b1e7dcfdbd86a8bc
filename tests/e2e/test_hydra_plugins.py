"""Trees that are written for Hydra's launchers and sweepers. No plugin is installed."""

import json
import textwrap

import pytest
from harness import PYTHON

SCRIPT = ("--", PYTHON, "app.py")


def tree(xrun, defaults, hydra):
    xrun.write("app.py", """
        import hydra

        @hydra.main("conf", "config", "1.3")
        def main(cfg):
            open("events", "a").write("job ")
            return (cfg.x - 1) ** 2

        main()
    """)  # fmt: skip
    xrun.write(
        "conf/config.yaml", f"defaults: [_self_, {defaults}]\nx: 0.0\nn: 0\nhydra: {hydra}\n"
    )


def test_a_submitit_tree_asks_slurm_for_what_it_says(xrun):
    settings = """{launcher: {partition: learn, timeout_min: 90, mem_gb: 12, gpus_per_node: 4,
        tasks_per_node: 2, cpus_per_task: 3, nodes: "${n}", exclude: bad, name: mine,
        setup: [module load cuda], additional_parameters: {mail_type: END}}}"""
    tree(xrun, "override hydra/launcher: submitit_slurm", settings)
    script = xrun("run", "--dry-run", "-m", "x=1,2", "n=2", *SCRIPT).stdout
    wanted = "--partition=learn --time=90 --mem=12288M --gpus-per-node=4 --cpus-per-task=6"
    wanted += " --nodes=2 --exclude=bad --mail-type=END"
    assert [word for word in wanted.split() if word not in script] == []
    assert "module load cuda" in script
    single = xrun("run", "--dry-run", "n=2", *SCRIPT).stdout
    assert [word for word in wanted.split() if word not in single] == []
    assert "SBATCH" not in xrun("run", "--dry-run", "launcher=local", *SCRIPT).stdout
    assert "SBATCH" not in xrun("run", "--dry-run", "-m", "x=1,2", "launcher=local", *SCRIPT).stdout


@pytest.mark.parametrize(("defaults", "hydra", "parallel"), [
    ("override hydra/launcher: joblib", "{launcher: {n_jobs: 3, backend: loky}}", 3),
    ("override hydra/launcher: submitit_local", "{sweeper: {max_batch_size: 5}}", 5),
])  # fmt: skip
def test_local_plugins_map_to_the_local_launcher(xrun, defaults, hydra, parallel):
    tree(xrun, defaults, hydra)
    xrun("run", "-m", "x=1", *SCRIPT)
    spec = json.loads((xrun.job_dirs()[0] / "job.json").read_text())
    assert (spec["launcher"], spec["resources"]["parallel"]) == ("local", parallel)


SLURM = "override hydra/launcher: submitit_slurm"
OPTUNA = "override hydra/sweeper: optuna"


@pytest.mark.parametrize(("defaults", "hydra", "name"), [
    (SLURM, "{launcher: {srun_args: [-v]}}", "hydra.launcher.srun_args"),
    (SLURM, "{launcher: {partiton: a}}", "hydra.launcher.partiton"),
    ("override hydra/launcher: joblib", "{launcher: {prefer: threads}}", "hydra.launcher.prefer"),
    ("override hydra/launcher: ray", "{}", "hydra/launcher=ray"),
    ("override hydra/sweeper: ax", "{}", "hydra/sweeper=ax"),
    (OPTUNA, "{sweeper: {storage: 'sqlite:///a.db'}}", "hydra.sweeper.storage"),
    (OPTUNA, "{sweeper: {n_trails: 3}}", "hydra.sweeper.n_trails"),
    (OPTUNA + ", override hydra/sweeper/sampler: nsgaii",
     "{sweeper: {sampler: {population_size: 9}}}", "sampler.population_size"),
    (OPTUNA, "{sweeper: {sampler: {prior_weight: 2}}}", "hydra.sweeper.sampler.prior_weight"),
    (OPTUNA + ", override hydra/sweeper/sampler: cmaes", "{}", "sampler=cmaes"),
    (OPTUNA + ", override hydra/sweeper/sampler: grid", "{sweeper: {n_trials: 1}}", "n_trials"),
])  # fmt: skip
def test_what_cannot_be_obeyed_is_refused_by_name(xrun, defaults, hydra, name):
    tree(xrun, defaults, hydra)
    assert name in xrun("run", "-m", "x=1,2", *SCRIPT, status=2).stderr


@pytest.mark.parametrize(("sampler", "space", "values"), [
    ("random", "params: {x: 'range(1,3)'}", {1, 2, 3}),
    ("random", "params: {x: 'range(0,1,0.5)'}", {0, 0.5, 1}),
    ("random", "search_space: {x: {type: int, low: 2, high: 6, step: 2}}", {2, 4, 6}),
    ("random", "search_space: {x: {type: categorical, choices: [a, b]}}", {"a", "b"}),
    ("grid", "params: {x: 'range(0,5,2)'}", {0, 2}),
])  # fmt: skip
def test_optunas_spaces_mean_what_they_mean_there(xrun, sampler, space, values):
    tree(
        xrun,
        f"{OPTUNA}, override hydra/sweeper/sampler: {sampler}",
        f"{{sweeper: {{n_trials: 12, {space}}}}}",
    )
    xrun("run", "-m", "--", "true")
    assert {run["config"]["x"] for run in xrun.runs()} == values


def test_the_return_value_is_the_objective(xrun):
    tree(xrun, OPTUNA, "{sweeper: {n_trials: 3, params: {x: 'interval(-5,5)'}}}")
    assert "best: run" in xrun("run", "-m", *SCRIPT).stdout
    scores = [(run["metrics"]["return"], (run["config"]["x"] - 1) ** 2) for run in xrun.runs()]
    assert len(scores) == 3
    assert all(logged == computed for logged, computed in scores)


@pytest.mark.parametrize("sampler", ["motpe", "nsgaii"])
def test_a_returned_tuple_is_several_objectives(xrun, sampler):
    settings = "n_trials: 3, direction: [minimize, maximize], params: {x: 'interval(2,5)'}"
    tree(
        xrun, f"{OPTUNA}, override hydra/sweeper/sampler: {sampler}", f"{{sweeper: {{{settings}}}}}"
    )
    script = xrun.folder / "app.py"
    script.write_text(script.read_text().replace("** 2", "** 2, cfg.x"))
    result = xrun("run", "-m", *SCRIPT)
    assert "a tpe search of 3 trials to minimize return/0 and maximize return/1" in result.stderr
    assert "Pareto front: the 3 trial(s)" in result.stdout


def test_each_swept_option_has_its_own_params(xrun):
    tree(xrun, "experiment: null", "{}")
    for name, params in {"a": "x: '1,2'", "b": "n: '3,4,5'"}.items():
        xrun.write(
            f"conf/experiment/{name}.yaml",
            f"# @package _global_\nhydra: {{sweeper: {{params: {{{params}}}}}}}",
        )
    xrun("run", "-m", "experiment=a,b", "--", "true")
    jobs = [(run["config"]["x"], run["config"]["n"]) for run in xrun.runs()]
    assert jobs == [(1, 0), (2, 0), (0, 3), (0, 4), (0, 5)]


@pytest.mark.parametrize("flags", [[], ["--detach"]])
def test_callbacks_fire_as_under_hydra(xrun, flags):
    tree(xrun, "", "{callbacks: {notes: {_target_: hooks.Notes}}}")
    events = [
        f"on_{what}_{when}" for what in ("multirun", "run", "job") for when in ("start", "end")
    ]
    methods = (f"def {name}(self, **_): open('events', 'a').write('{name} ')\n" for name in events)
    xrun.write("hooks.py", "class Notes:\n" + textwrap.indent("".join(methods), "    "))
    xrun("run", *flags, "-m", "x=1,2", "launcher.parallel=1", *SCRIPT)
    xrun.wait_until_nothing_runs()
    xrun("wait", "last")
    job = ["on_job_start", "job", "on_job_end"]
    assert (xrun.folder / "events").read_text().split() == [events[0], *job, *job, events[1]]


def test_rerun_refuses_a_plugins_key_that_would_do_nothing(xrun):
    tree(xrun, "", "{}")
    xrun("run", *SCRIPT)
    refused = xrun("rerun", "last", "+hydra.launcher.timeout_min=5", status=2)
    assert "launcher.KEY" in refused.stderr

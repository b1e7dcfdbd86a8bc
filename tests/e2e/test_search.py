"""Sweepers and pruners, with real jobs."""

import json
import math
import signal

import pytest
from harness import PYTHON, SHARED, json_lines, wait_until
from web_page import Ui

NAN = math.nan
SPACE = ["+x=interval(-5,5)", "+n=int(interval(1,4))", "+kind=choice(a,b)"]
TPE = ["run", "-m", "sweeper=tpe", "sweeper.metric=loss"]


@pytest.fixture
def bowl(xrun):
    """A command whose loss is least at x=1. Trial N waits while hold.N is there."""
    xrun.write(
        "bowl.sh",
        """
        trial=$(basename "$XRUN_OUTPUT_DIR")
        touch "started.$trial"
        while [ -e "hold.$trial" ]; do sleep 0.1; done
        awk -v x="$1" 'BEGIN { printf "{\\"loss\\": %.9f}\\n", (x - 1) ^ 2 }' >> "$XRUN_METRICS"
    """,
    )
    return ["--", "sh", "bowl.sh", "${x}"]


@pytest.fixture
def learner(xrun):
    """A command that reports its `quality`. A poor one then waits to be stopped."""
    xrun.write(
        "learner.sh",
        """
        trap 'echo saved; exit 0' TERM
        echo "{\\"step\\": 1, \\"score\\": $1}" >> "$XRUN_METRICS"
        while [ "$1" -lt 50 ]; do sleep 0.1; done
        echo "{\\"step\\": 2, \\"score\\": $(($1 + 1))}" >> "$XRUN_METRICS"
    """,
    )
    return [
        "sweeper.metric=score",
        "sweeper.direction=maximize",
        "launcher.parallel=1",
        "--",
        "sh",
        "learner.sh",
        "${quality}",
    ]


def configs_by_sweep(xrun):
    sweeps = {}
    for run in xrun.runs():
        sweeps.setdefault(run["sweep"], []).append(run["config"])
    return list(sweeps.values())


def test_a_search_ends_with_the_best_run(xrun, bowl):
    result = xrun(*TPE, "sweeper.trials=4", "sweeper.seed=1", "launcher.parallel=1", *SPACE, *bowl)

    runs = xrun.runs()
    assert [run["status"] for run in runs] == ["succeeded"] * 4
    best = min(runs, key=lambda run: run["metrics"]["loss"])
    for text in (result.stdout, xrun("show", "last").stdout):
        ending = text[text.index("best:") :]
        assert best["id"] in ending
        assert f"+x={best['config']['x']}" in ending
        assert "sweeper" not in ending


def test_random_covers_a_log_scale_evenly_and_draws_groups(xrun):
    xrun.write("conf/config.yaml", "defaults: [{opt: a}]\nlr: 1\n")
    for name in "ab":
        xrun.write(f"conf/opt/{name}.yaml", f"name: {name}\nrate: ${{lr}}\n")
    xrun(
        "run",
        "-m",
        "sweeper=random",
        "sweeper.trials=16",
        "sweeper.seed=1",
        "lr=tag(log,interval(1e-4,1))",
        "opt=a,b",
        "--",
        "true",
    )

    (configs,) = configs_by_sweep(xrun)
    assert [sum(10**e <= c["lr"] < 10 ** (e + 1) for c in configs) for e in range(-4, 0)] == [4] * 4
    assert {c["opt"]["name"] for c in configs} == {"a", "b"}
    assert all(c["opt"]["rate"] == c["lr"] for c in configs)


def test_a_killed_search_resumes_to_the_trials_of_an_unbroken_one_and_can_be_extended(xrun, bowl):
    xrun.write("conf/config.yaml", "fixed: 1\ndata: ${oc.env:DATA}\nkey: ${oc.env:A_KEY}\n")
    xrun.env |= {"DATA": "first", "A_KEY": "hunter2"}
    search = [*TPE, "sweeper.seed=7", "sweeper.startup_trials=3", "launcher.parallel=1", *SPACE]
    xrun(*search, "sweeper.trials=12", *bowl)
    (xrun.folder / "started.5").unlink()
    xrun.write("hold.5", "")
    broken = xrun.start(*search, "sweeper.trials=9", *bowl)
    xrun.wait_for_files("started.5")
    broken.kill()
    xrun.wait_until_nothing_runs()
    (xrun.folder / "hold.5").unlink()
    xrun.write("conf/config.yaml", "fixed: edited\n")
    xrun.env["DATA"] = "changed"

    assert "3 trial(s) left" in xrun("wait", "last", status=1).stderr
    xrun("resume", "last")
    assert len(xrun.runs()) == 12 + 9
    xrun("resume", "last", "sweeper.trials=12")

    first, second = configs_by_sweep(xrun)
    assert first == second
    assert not [path for path in xrun.root.glob("*/search.yaml") if "hunter2" in path.read_text()]
    assert sorted(run["attempts"] for run in xrun.runs()) == [1] * 23 + [2]


@pytest.mark.parametrize(
    ("variable", "overrides"),
    [("DB_URL", ["+db=a,b"]), ("A_KEY", ["+db=a", "+hydra.job.env_set.A_KEY=${oc.env:HOME}"])],
)
def test_a_search_stores_no_secret(xrun, bowl, variable, overrides):
    xrun.write("conf/config.yaml", "key: ${oc.env:A_KEY,none}\n")
    xrun.write("conf/db/a.yaml", "url: none\n")
    xrun.write(
        "conf/db/b.yaml", "# @package _global_\nurl: ${oc.env:DB_URL}\nxrun: {secrets: [DB_URL]}\n"
    )
    search = ["run", "-m", "sweeper=random", "sweeper.trials=2", "+x=interval(0,1)"]
    xrun(*search, *overrides, *bowl, env={variable: "hunter2"})
    (stored,) = xrun.root.glob("*/search.yaml")
    assert "hunter2" not in stored.read_text()


def test_the_next_trial_does_not_wait_for_a_slow_one(xrun, bowl):
    xrun.write("hold.0", "")
    xrun(
        *TPE,
        "--detach",
        "sweeper.trials=6",
        "launcher.cpus_per_proc=0",
        "launcher.parallel=2",
        *SPACE,
        *bowl,
    )

    wait_until(lambda: xrun.statuses() == ["running"] + ["succeeded"] * 5, "five to pass the first")
    (xrun.folder / "hold.0").unlink()
    xrun("wait", "last")


@pytest.mark.parametrize("how", ["cancel", "SIGINT"])
def test_a_stopped_search_makes_no_more_trials(xrun, bowl, how):
    xrun.write("hold.1", "")
    search = xrun.start(*TPE, "launcher.parallel=1", *SPACE, *bowl)
    xrun.wait_for_files("started.1")
    xrun("cancel", "last") if how == "cancel" else search.send_signal(signal.SIGINT)

    assert "18 trial(s) left" in search.ends_with(1 if how == "cancel" else 130)
    assert xrun.statuses() == ["succeeded", "cancelled"]
    assert not xrun.processes()


def test_poor_trials_of_a_grid_are_pruned_gracefully(xrun, learner):
    xrun("run", "-m", "+quality=60,10,70,20", "sweeper.pruner=asha", *learner)

    assert xrun.statuses() == ["succeeded", "pruned", "succeeded", "pruned"]
    assert xrun.log("last/1").endswith("saved\n")


@pytest.mark.parametrize(("reduce", "best"), [("last", 1), ("best", 0)])
def test_a_score_is_the_last_value_or_the_best(xrun, reduce, best):
    script = """printf '{"step":1,"m":%s}\\n{"step":2,"m":%s}\\n' $0 >> $XRUN_METRICS"""
    result = xrun(
        "run",
        "-m",
        "+v='1 9','5 4'",
        "sweeper.metric=m",
        f"sweeper.reduce={reduce}",
        "--",
        "sh",
        "-c",
        script,
        "${v}",
    )

    assert xrun.runs()[best]["id"] in result.stdout[result.stdout.index("best:") :]


def test_bad_trials_are_marked_and_the_search_goes_on(xrun):
    xrun.write(
        "job.sh",
        """
        case $(basename "$XRUN_OUTPUT_DIR") in
        0) exit 1 ;;
        1) echo '{"loss": NaN}' ;;
        2) echo '{"other": 1}' ;;
        *) echo '{"loss": 1}' ;;
        esac >> "$XRUN_METRICS"
    """,
    )
    xrun(
        *TPE, "sweeper.trials=8", "sweeper.startup_trials=2", *SPACE, "--", "sh", "job.sh", status=1
    )

    assert xrun.statuses() == ["failed"] * 3 + ["succeeded"] * 5
    assert "loss is not a finite number" in xrun.show("last/1")["failure"]["reason"]
    assert "never reported sweeper.metric 'loss'" in xrun.show("last/2")["failure"]["reason"]


def test_a_restarted_trial_is_scored_by_its_new_attempt(xrun):
    xrun.write(
        "job.sh",
        """
        [ "$1" = 1 ] && exec echo '{"step": 1, "loss": 1}' >> "$XRUN_METRICS"
        printf '{"step": %s, "loss": NaN}\\n' 1 2 >> "$XRUN_METRICS"
        exit 1
    """,
    )
    xrun(
        *TPE,
        "sweeper.trials=1",
        "launcher.max_restarts=1",
        *SPACE,
        "--",
        "sh",
        "job.sh",
        "${xrun:attempt}",
    )

    assert xrun.statuses() == ["succeeded"]


# For each job: what each attempt logs as (step, value), and the curve that results.
HISTORIES = [
    ([[(1, NAN), (2, NAN)], [(1, 7)]], {1: 7}),
    ([[(1, 1), (2, 9), (3, 6)], [(2, 8)]], {1: 1, 2: 8}),
    ([[(1, 0), (1, 9), (2, 0), (2, 5)]], {1: 9, 2: 5}),
    ([[(None, 9), (None, 1)], [(None, 4)]], {0: 9, 1: 1, 2: 4}),
    ([[(5, 3), (2, NAN), (3, 0)]], {2: NAN, 3: 0, 5: 3}),
    ([[(2, NAN), (1, -1)]], {1: -1, 2: NAN}),
]


@pytest.mark.parametrize("reduce", ["last", "best"])
def test_the_search_the_index_and_the_curve_agree(xrun, reduce):
    for job, (attempts, _) in enumerate(HISTORIES):
        for attempt, points in enumerate(attempts):
            lines = [json.dumps({"step": step, "m": value}) + "\n" for step, value in points]
            xrun.write(f"log.{job}.{attempt}", "".join(lines))
    script = 'cat "log.$0.$1" >> "$XRUN_METRICS"; [ ! -e "log.$0.$(($1 + 1))" ]'
    search = ["+job=range(6)", "sweeper.metric=m", f"sweeper.reduce={reduce}"]
    program = ["launcher.max_restarts=1", "--", "sh", "-c", script, "${job}", "${xrun:attempt}"]
    result = xrun("run", "-m", *search, *program, status=1 if reduce == "last" else 0)

    curves = [curve for _, curve in HISTORIES]
    lasts = [curve[max(curve)] for curve in curves]
    lowest = [min(v for v in curve.values() if not math.isnan(v)) for curve in curves]
    runs = xrun.runs()
    assert [float(run["metrics"]["m"]) for run in runs] == pytest.approx(lasts, nan_ok=True)
    minima = json_lines(xrun("ls", "--json", "--columns", "min(m)", "--sort", "index").stdout)
    assert minima == [{"min(m)": value} for value in lowest]
    ui = Ui(xrun, "--port", 0)
    for run, curve in zip(runs, curves, strict=True):
        [drawn] = ui.api("curves", run=run["id"], metric="m")["lines"]
        assert drawn["steps"] == list(curve)
        assert drawn["values"] == [None if math.isnan(v) else v for v in curve.values()]

    scores = lasts if reduce == "last" else lowest
    assert xrun.statuses() == ["failed" if math.isnan(s) else "succeeded" for s in scores]
    best = {"last": 4, "best": 5}[reduce]
    assert f"best: run {runs[best]['id']}, with m {scores[best]} " in result.stdout


def test_a_grid_stops_too_if_its_metric_matches_nothing(xrun, bowl):
    xrun.write("hold.5", "")
    xrun("run", "-m", "+x=range(8)", "sweeper.metric=los", "launcher.parallel=1", *bowl, status=1)

    assert xrun.statuses() == ["failed"] * 5 + ["cancelled"] * 3


def test_a_metric_that_matches_nothing_stops_the_search(xrun, bowl):
    result = xrun(
        "run",
        "-m",
        "sweeper=tpe",
        "sweeper.metric=los",
        "launcher.parallel=1",
        *SPACE,
        *bowl,
        status=1,
    )

    assert "its first 5 trials all failed. Metrics seen: loss" in result.stderr
    assert xrun.statuses() == ["failed"] * 5


@pytest.mark.parametrize(("arguments", "message"), [
    (["sweeper=tpe", *SPACE], "Add sweeper.metric=NAME"),
    (["sweeper=bayes", *SPACE], "must be one of grid, random, tpe"),
    (["sweeper=random", "sweeper.trails=3", *SPACE], "Did you mean 'trials'?"),
    (["sweeper=random", "+x=tag(log,interval(0,1))"], "must lie above 0"),
    (["sweeper=random", "+x=1"], "nothing to search"),
    (["sweeper=random", "launcher.time=choice(1h,soon,2h)"], "launcher.time must be"),
    (["+x=interval(0,1)"], "sweeper"),
])  # fmt: skip
def test_a_bad_search_is_refused_before_anything_is_written(xrun, arguments, message):
    assert message in xrun("run", "-m", *arguments, "--", "true", status=2).stderr
    assert not xrun.root.exists()


def test_a_tree_for_hydras_optuna_sweeper_runs_as_it_is(xrun, bowl):
    xrun.write("conf/config.yaml", "defaults: [_self_, {search: null}]\nx: 0\n")
    xrun.write(
        "conf/search/optuna.yaml",
        """
        # @package _global_
        defaults:
          - override /hydra/sweeper: optuna
        optimized_metric: loss
        hydra:
          mode: MULTIRUN
          sweeper:
            _target_: hydra_plugins.hydra_optuna_sweeper.optuna_sweeper.OptunaSweeper
            storage: null
            n_jobs: 1
            direction: maximize
            n_trials: 7
            sampler: {_target_: optuna.samplers.TPESampler, seed: 1234, n_startup_trials: 3}
            params:
              x: interval(-5, 5)
    """,
    )
    result = xrun("run", "search=optuna", *bowl)

    assert "not used" not in result.stderr
    assert xrun.statuses() == ["succeeded"] * 7
    search = json.loads(next(xrun.root.glob("*/sweep.json")).read_text())["search"]
    wanted = {
        "sweeper": "tpe",
        "metric": "loss",
        "maximize": True,
        "seed": 1234,
        "parallel": 1,
        "startup_trials": 3,
    }
    assert search.items() >= wanted.items()


def test_lightning_hydra_templates_search(xrun):
    cases = SHARED / "conformance" / "lightning-hydra-template.jsonl"
    if not cases.exists():
        pytest.skip(f"the template is third-party, and not at {cases}")
    for name, text in json.loads(cases.read_text().splitlines()[0])["files"].items():
        xrun.write(f"configs/{name}", text)
    # Its own script downloads MNIST. This one logs the same metric as Lightning's CSV logger does.
    xrun.write(
        "src/train.py",
        """
        import pathlib
        import hydra

        @hydra.main(version_base="1.3", config_path="../configs", config_name="train.yaml")
        def main(cfg):
            if cfg.get("logger"):
                folder = pathlib.Path(cfg.logger.csv.save_dir, "csv", "version_0")
                folder.mkdir(parents=True)
                rows = f"step,val/acc_best\\n0,{cfg.model.optimizer.lr}\\n"
                (folder / "metrics.csv").write_text(rows)
            return cfg.model.optimizer.lr

        main()
    """,
    )
    # colorlog, which the template logs with, is not among the test packages.
    search = [
        "run",
        "--hydra",
        "hparams_search=mnist_optuna",
        "hydra/job_logging=default",
        "hydra/hydra_logging=default",
    ]
    program = ["--", PYTHON, "src/train.py"]

    result = xrun(*search, "logger=csv", "sweeper.trials=3", *program)

    assert "a tpe search of 3 trials to maximize val/acc_best" in result.stderr
    runs = xrun.runs()
    assert all(run["config"]["data"]["batch_size"] in (32, 64, 128, 256) for run in runs)
    best = max(runs, key=lambda run: run["config"]["model"]["optimizer"]["lr"])
    assert f"xrun rerun {best['id']}" in result.stdout
    unlogged = xrun(*search, "sweeper.trials=1", *program, status=1)
    assert (
        "never reported sweeper.metric 'val/acc_best'; the metrics seen are return"
        in unlogged.stderr
    )

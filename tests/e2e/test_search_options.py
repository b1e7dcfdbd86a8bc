"""Searches that average, have conditional keys or several objectives, or start from others."""

import json
import statistics

import pytest
from harness import json_lines

TPE = ["run", "-m", "sweeper=tpe", "sweeper.seed=1", "launcher.parallel=1"]
SEEDS = ["+seed=1,2,3", "sweeper.average_over=seed"]


def computes(**metrics):
    """A command that reports each metric by its formula in awk, of the config's keys."""
    lines = "".join(f'printf "{{\\"{k}\\": %.9g}}\\n", {v};' for k, v in metrics.items())
    return ["--", "sh", "-c", 'awk "BEGIN { $0 }" >> "$XRUN_METRICS"', lines]


def configs(xrun, sweep="last"):
    return [run["config"] for run in json_lines(xrun("show", sweep, "--json").stdout)]


def test_the_sampler_and_best_see_the_mean(xrun):
    # Each seed alone has its optimum elsewhere. Their mean is the plain bowl.
    search = [*TPE, "sweeper.metric=loss", "sweeper.startup_trials=3", "+x=interval(-5,5)"]
    xrun(*search, "sweeper.trials=7", *computes(loss="(${x} - 1) ^ 2"))
    plain = [config["x"] for config in configs(xrun)]
    noisy = computes(loss="(${x} - 1) ^ 2 + 20 * (${seed} - 2) * ${x}")
    assert "each the mean of 3 jobs" in xrun(*search, "sweeper.trials=5", *SEEDS, *noisy).stderr
    result = xrun("resume", "last", "sweeper.trials=7")

    assert configs(xrun) == [{"x": x, "seed": seed} for x in plain for seed in (1, 2, 3)]
    best = min(plain, key=lambda x: abs(x - 1))
    assert xrun.show("last/best")["config"]["x"] == best
    assert f"(mean of 3) at +x={best}\n" in result.stdout


def test_a_search_that_is_stopped_within_a_trial_goes_on_with_its_repeats(xrun):
    job = 'echo {\\"m\\": 1} >> $XRUN_METRICS; [ ${seed} != 2 ] || [ -e mended ]'
    search = [*TPE, "sweeper.metric=m", "sweeper.trials=2", "+x=interval(0,1)", *SEEDS]
    stopped = xrun(*search, "--fail-fast", "--", "sh", "-c", job, status=1)
    assert "2 trial(s) left" in stopped.stderr
    assert "in no trial have all repeats" in xrun("show", "last/best", status=2).stderr
    xrun.write("mended", "")
    xrun("resume", "last")

    assert [config["seed"] for config in configs(xrun)] == [1, 2, 3] * 2
    assert len({config["x"] for config in configs(xrun)[:3]}) == 1


def test_a_grid_is_averaged_by_any_metric(xrun):
    xrun("run", "-m", *SEEDS, "+x=1,2", *computes(acc="(${x} == 1 ? 5 : 9 * (${seed} == 3))"))
    assert xrun.show("last/1")["config"] == {"seed": 1, "x": 2}
    best = json.loads(xrun("show", "last/best", "--by", "-acc", "--json").stdout)
    assert best["config"]["x"] == 1


# It reports its arguments. After a 0 or a NaN it waits to be stopped.
REPORTER = """
for value; do echo "{\\"m\\": $value}" >> "$XRUN_METRICS"; done
case $value in 0 | NaN) exec sleep 1000 ;; esac
"""


def test_the_pruner_sees_the_mean(xrun):
    # By its first seed alone, b would be the best and c the worst.
    xrun.write("conf/config.yaml", "values: {a: {p: 5, q: 5}, b: {p: 8, q: 0}, c: {p: 3, q: 9}}\n")
    grid = ["+kind=a,b,c", "+seed=p,q", "sweeper.average_over=seed", "launcher.parallel=1"]
    goal = ["sweeper.metric=m", "sweeper.direction=maximize", "sweeper.pruner=asha"]
    xrun("run", "-m", *grid, *goal, "--", "sh", "-c", REPORTER, "sh", "${values.${kind}.${seed}}")

    assert xrun.statuses() == ["succeeded"] * 3 + ["pruned"] + ["succeeded"] * 2
    assert xrun.show("last/best")["index"] == 5


@pytest.mark.parametrize("pruner", ["asha", "median"])
def test_a_trial_is_stopped_at_the_report_that_is_nan(xrun, pruner):
    goal = ["sweeper.metric=m", f"sweeper.pruner={pruner}", "sweeper.first_report=5"]
    xrun("run", "-m", "+v='NaN',1", *goal, "--", "sh", "-c", REPORTER, "sh", "3", "${v}")

    assert xrun.statuses() == ["pruned", "succeeded"]
    assert "at report 2 of m, which was NaN" in xrun.show()["failure"]["reason"]


def test_the_repeats_of_a_trial_that_has_turned_nan_are_stopped_too(xrun):
    search = [*TPE, "sweeper.metric=m", "sweeper.pruner=median", "sweeper.trials=1", *SEEDS]
    job = f"[ $0 = 1 ] || exec sleep 1000; {REPORTER}"
    xrun(*search, "+x=interval(0,1)", "--", "sh", "-c", job, "${seed}", "NaN")

    assert xrun.statuses() == ["pruned"] * 3


@pytest.fixture
def optimizers(xrun):
    xrun.write("conf/config.yaml", "defaults: [{optimizer: adam}, _self_]\nlr: 0.5\nx: 0\n")
    xrun.write("conf/optimizer/adam.yaml", "name: adam\nbeta: 0.9\n")
    xrun.write("conf/optimizer/sgd.yaml", "defaults: [{decay: step}]\nname: sgd\nmomentum: 0\n")
    for name in ("step", "cosine"):
        xrun.write(f"conf/optimizer/decay/{name}.yaml", f"name: {name}\n")


@pytest.mark.parametrize("order", ["adam,sgd", "sgd,adam"])
def test_a_key_is_drawn_only_for_the_options_that_have_it(xrun, optimizers, order):
    space = ["optimizer.momentum=interval(0.5,1)", f"optimizer={order}", "lr=interval(0,1)"]
    space += ["optimizer/decay=step,cosine", "optimizer.beta=0.7"]
    search = [*TPE, "sweeper.metric=m", "sweeper.startup_trials=8", "sweeper.trials=8"]
    xrun(*search, *space, *computes(m="${lr}"))
    xrun("resume", "last", "sweeper.trials=12")

    chosen = [config["optimizer"] for config in configs(xrun)]
    sgd = [each for each in chosen if each["name"] == "sgd"]
    adam = [each for each in chosen if each["name"] == "adam"]
    assert adam and all(each == {"name": "adam", "beta": 0.7} for each in adam)
    assert all(each["momentum"] >= 0.5 and "beta" not in each for each in sgd)
    assert {each["decay"]["name"] for each in sgd} == {"step", "cosine"}


@pytest.mark.parametrize(("arguments", "message"), [
    (["optimizer.momentun=interval(0,1)"], "there is no key 'optimizer.momentun'"),
    (["optimizer.betta=0.5"], "Did you mean 'beta'?"),
    (["optimizer/decay=step,linear"], "linear"),
    (["optimizer.momentum=choice(1,'${nothing}')"], "nothing"),
    (["sweeper.average_over=sead", "+seed=1,2"], "not swept. Did you mean 'seed'?"),
    (["sweeper.average_over=lr", "lr=interval(0,1)"], "needs a list of values"),
    (["sweeper.average_over=lr", "lr=1,1"], "none twice"),
    (["sweeper.average_over=optimizer"], "nothing to search"),
    (["sweeper.average_over=lr", "lr=range(9000)"], "Lower sweeper.trials"),
    (["sweeper.direction=[minimize,maximize]"], "2 directions and 1 metric(s)"),
    (["sweeper.metric=[a,b]", "sweeper.direction=[minimize,max]"], "one of minimize, maximize"),
    (["sweeper.metric=[a,a]"], "has 'a' twice"),
    (["sweeper.metric=[a,b]", "sweeper.pruner=asha"], "several objectives"),
    (["sweeper.start_from=nowhere"], "there is no run or sweep 'nowhere'"),
    (["sweeper.start_from=last", "sweeper=random"], "Add sweeper=tpe"),
])  # fmt: skip
def test_what_cannot_be_obeyed_is_refused(xrun, optimizers, arguments, message):
    search = [*TPE, "sweeper.metric=m", "optimizer=adam,sgd", *arguments]
    assert message in xrun(*search, "--", "true", status=2).stderr
    assert not xrun.root.exists()


def test_several_objectives_give_a_pareto_front(xrun):
    goals = ["sweeper.metric=[cost,gain]", "sweeper.direction=[minimize,maximize]"]
    space = ["+x=interval(0,1)", "+y=interval(0,1)", "sweeper.trials=14"]
    result = xrun(*TPE, *goals, *space, *computes(cost="${x}", gain="${x} - ${y}"))

    assert "to minimize cost and maximize gain" in result.stderr
    runs = json_lines(xrun("show", "last", "--json").stdout)
    scores = {run["id"]: (run["metrics"]["cost"], run["metrics"]["gain"]) for run in runs}
    front = {
        name
        for name, (cost, gain) in scores.items()
        if not any(c < cost and g > gain for c, g in scores.values())
    }
    assert 1 < len(front) < len(runs)
    assert {run["id"] for run in runs if run["is_best"]} == front
    for text in (result.stdout, xrun("show", "last").stdout):
        assert {name for name in scores if name in text[text.index("Pareto front") :]} == front
    assert "Add --by cost or --by -gain" in xrun("show", "last/best", status=2).stderr
    assert list(runs[0]["importance"]) == ["cost", "gain"]


def test_a_search_starts_from_what_a_grid_has_found(xrun, optimizers):
    bowl = computes(loss="(${x} - 7) ^ 2")
    xrun("run", "-m", "x=range(-2,11)", *bowl)
    grid = xrun.runs()[0]["sweep"]
    search = [*TPE, "sweeper.metric=loss", f"sweeper.start_from={grid}", "sweeper.trials=1"]
    assert "none of its runs lies in" in xrun(*search, "x=interval(20,30)", *bowl, status=2).stderr
    space = ["x=interval(0,100)", "lr=interval(0,1)", "optimizer=sgd,adam"]
    result = xrun(*search, *space, *bowl)

    assert f"starts from 11 scored trial(s) of {grid}" in result.stderr
    (stored,) = xrun.root.glob("*/search.yaml")
    assert stored.read_text().partition("earlier:")[2].count("optimizer=adam") == 11
    xrun("rm", "--yes", grid)
    xrun("resume", "last", "sweeper.trials=7")
    assert statistics.median(config["x"] for config in configs(xrun)) < 20  # 50 at random


def test_show_says_which_keys_of_a_grid_mattered(xrun):
    space = ["+small=0,1", "+big=0,3", "+idle=a,b"]
    xrun("run", "-m", *space, *computes(m="${small} + ${big}"))

    shown = json_lines(xrun("show", "last", "--json").stdout)[0]["importance"]
    assert list(shown["m"].items()) == [("big", 0.9), ("small", 0.1), ("idle", 0)]
    text = xrun("show", "last").stdout
    assert text[text.index("variance of m, over 8 trials") :].split()[6:8] == ["big", "90%"]


def test_a_key_that_makes_trials_diverge_has_mattered(xrun):
    space = ["+wd=interval(0,1)", "+lr=tag(log,interval(1e-6,1))", "sweeper.trials=24"]
    job = 'case $0 in *e-*) m=1 ;; 0.000*) m=1.5 ;; *) m=NaN ;; esac; echo {\\"m\\": $m}'
    job += " >> $XRUN_METRICS"
    program = ["--", "sh", "-c", job, "${lr}"]
    xrun(
        "run",
        "-m",
        "sweeper=random",
        "sweeper.seed=1",
        "sweeper.metric=m",
        *space,
        *program,
        status=1,
    )

    assert "over 24 trials" in xrun("show", "last").stdout
    shares = json_lines(xrun("show", "last", "--json").stdout)[0]["importance"]["m"]
    assert shares["lr"] > 0.8

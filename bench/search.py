"""How well and how fast the TPE sweeper searches, beside Optuna's TPE and random search."""

import statistics
import subprocess
from pathlib import Path

import optuna
from scipy.stats import mannwhitneyu

from bench.measure import XRUN, Report
from bench.search_parts.problems import PROBLEMS, Interval, Problem, Values

ORACLE = str(Path(XRUN).parent.parent / "bench" / "sweeper-oracle")
SEEDS = range(30)
TRIALS = 100


def as_override(key: str, values: Interval | list[str]) -> str:
    if isinstance(values, list):
        return f"{key}={','.join(values)}"
    sweep = f"interval({values.low},{values.high})"
    sweep = f"int({sweep})" if values.whole else sweep
    return f"{key}=tag(log,{sweep})" if values.log else f"{key}={sweep}"


def own_search(problem: Problem, seed: int, trials: int = TRIALS) -> tuple[float, list[float]]:
    """The best loss, and the seconds that each suggestion took."""
    command = [ORACLE, "tpe", str(seed), *(as_override(*entry) for entry in problem.space.items())]
    losses, times = [], []
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as oracle:
        assert oracle.stdin and oracle.stdout
        for _ in range(trials):
            took, *overrides = oracle.stdout.readline().split()
            times.append(float(took))
            losses.append(problem.loss(dict(word.split("=") for word in overrides)))
            print(losses[-1], file=oracle.stdin, flush=True)
    return min(losses), times


def optuna_search(problem: Problem, sampler: optuna.samplers.BaseSampler) -> float:
    def objective(trial: optuna.Trial) -> float:
        drawn: Values = {}
        for key, values in problem.space.items():
            if isinstance(values, list):
                drawn[key] = trial.suggest_categorical(key, values)
            elif values.whole:
                drawn[key] = trial.suggest_int(
                    key, int(values.low), int(values.high), log=values.log
                )
            else:
                drawn[key] = trial.suggest_float(key, values.low, values.high, log=values.log)
        return problem.loss(drawn)

    study = optuna.create_study(sampler=sampler)
    study.optimize(objective, n_trials=TRIALS)
    return float(study.best_value)


def run(report: Report, scratch: Path) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    for problem in PROBLEMS:
        own = [own_search(problem, seed)[0] for seed in SEEDS]
        tpe = [optuna_search(problem, optuna.samplers.TPESampler(seed=seed)) for seed in SEEDS]
        random = [optuna_search(problem, optuna.samplers.RandomSampler(seed)) for seed in SEEDS]
        for name, best in (("xrun's TPE", own), ("Optuna's TPE", tpe), ("random search", random)):
            report.figure(f"{problem.name}: median best of {name}", statistics.median(best), "")
        worse = mannwhitneyu(own, tpe, alternative="greater").pvalue
        better = mannwhitneyu(own, random, alternative="less").pvalue
        report.at_least(f"{problem.name}: p that xrun is worse than Optuna", worse, "", 0.05)
        report.at_most(f"{problem.name}: p that xrun is better than random", better, "", 0.05)
    times = own_search(PROBLEMS[-1], 0, trials=1020)[1][1000:]
    report.at_most("a suggestion at 1,000 trials", statistics.median(times) * 1000, "ms", 10)

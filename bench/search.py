"""How well and how fast the TPE sweeper searches, beside Optuna's TPE and random search."""

import statistics
from pathlib import Path

import optuna
from scipy.stats import mannwhitneyu

from bench.measure import Report
from bench.search_parts.problems import PROBLEMS, Problem
from bench.search_parts.searchers import TRIALS, optuna_study, own_study

SEEDS = range(30)


def own_search(problem: Problem, seed: int, trials: int = TRIALS) -> tuple[float, list[float]]:
    """The best loss, and the seconds that each suggestion took."""
    study = own_study(problem.space, lambda values: [problem.loss(values)], seed, trials)
    return min(study.losses)[0], study.times


def optuna_search(problem: Problem, sampler: optuna.samplers.BaseSampler) -> float:
    return min(optuna_study(problem.space, lambda values: [problem.loss(values)], 1, sampler))[0]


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

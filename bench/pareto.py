"""The hypervolume that TPE reaches with several objectives, beside Optuna's default."""

import statistics
from pathlib import Path

import numpy as np
import optuna
from optuna._hypervolume import compute_hypervolume
from scipy.stats import mannwhitneyu

from bench.measure import Report
from bench.search_parts.problems import TRADE_OFFS, TradeOff
from bench.search_parts.searchers import optuna_study, own_study

SEEDS = range(30)


def hypervolume(problem: TradeOff, losses: list[list[float]]) -> float:
    points, reference = np.array(losses), np.array(problem.reference)
    return float(compute_hypervolume(points[(points < reference).all(axis=1)], reference))


def run(report: Report, scratch: Path) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    for problem in TRADE_OFFS:
        studies = [own_study(problem.space, problem.losses, seed) for seed in SEEDS]
        own = [hypervolume(problem, study.losses) for study in studies]
        report.figure(f"{problem.name}: median of xrun's TPE", statistics.median(own), "")
        arguments = (problem.space, problem.losses, len(problem.reference))
        # This is what create_study() takes for several objectives.
        samplers = [optuna.samplers.NSGAIISampler(seed=seed) for seed in SEEDS]
        peer = [hypervolume(problem, optuna_study(*arguments, each)) for each in samplers]
        report.figure(f"{problem.name}: median of Optuna's NSGA-II", statistics.median(peer), "")
        worse = mannwhitneyu(own, peer, alternative="less").pvalue
        report.at_least(f"{problem.name}: p that xrun is worse than Optuna", worse, "", 0.05)

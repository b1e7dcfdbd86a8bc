"""Runs a search on a function, with xrun's sampler or with one of Optuna's."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import optuna

from bench.measure import XRUN
from bench.search_parts.problems import Interval, Space, Values

ORACLE = str(Path(XRUN).parent.parent / "bench" / "sweeper-oracle")
TRIALS = 100

Function = Callable[[Values], list[float]]


@dataclass
class Study:
    values: list[Values] = field(default_factory=list)
    losses: list[list[float]] = field(default_factory=list)
    times: list[float] = field(default_factory=list)  # the seconds that each suggestion took
    shares: dict[str, float] = field(default_factory=dict)  # each key's importance


def as_override(key: str, values: Interval | list[str]) -> str:
    if isinstance(values, list):
        return f"{key}={','.join(values)}"
    sweep = f"interval({values.low},{values.high})"
    sweep = f"int({sweep})" if values.whole else sweep
    return f"{key}=tag(log,{sweep})" if values.log else f"{key}={sweep}"


def own_study(space: Space, function: Function, seed: int, trials: int = TRIALS) -> Study:
    command = [ORACLE, "tpe", str(seed), *(as_override(*entry) for entry in space.items())]
    study = Study()
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as oracle:
        assert oracle.stdin and oracle.stdout
        for _ in range(trials):
            took, *overrides = oracle.stdout.readline().split()
            study.times.append(float(took))
            study.values.append(dict(word.split("=") for word in overrides))
            study.losses.append(function(study.values[-1]))
            print(*study.losses[-1], file=oracle.stdin, flush=True)
        print(file=oracle.stdin, flush=True)
        shares = oracle.stdout.readlines()[-1].split()
    study.shares = dict(zip(space, map(float, shares), strict=True))
    return study


def optuna_study(
    space: Space, function: Function, objectives: int, sampler: optuna.samplers.BaseSampler
) -> list[list[float]]:
    """The losses of each trial."""

    def objective(trial: optuna.Trial) -> list[float]:
        drawn: Values = {}
        for key, values in space.items():
            if isinstance(values, list):
                drawn[key] = trial.suggest_categorical(key, values)
            elif values.whole:
                drawn[key] = trial.suggest_int(
                    key, int(values.low), int(values.high), log=values.log
                )
            else:
                drawn[key] = trial.suggest_float(key, values.low, values.high, log=values.log)
        return function(drawn)

    study = optuna.create_study(sampler=sampler, directions=["minimize"] * objectives)
    study.optimize(objective, n_trials=TRIALS)
    return [trial.values for trial in study.trials]

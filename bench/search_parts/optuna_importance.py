"""Reads a space and some studies as JSON, and writes the importances that Optuna finds in each.

It runs in an environment of its own, since fANOVA needs scikit-learn.
"""

import json
import math
import sys
import warnings
from typing import Any

import optuna
from optuna import distributions, importance


def distribution_of(values: Any) -> distributions.BaseDistribution:
    if isinstance(values, list):
        return distributions.CategoricalDistribution(values)
    kind = distributions.IntDistribution if values["whole"] else distributions.FloatDistribution
    return kind(values["low"], values["high"], log=values["log"])


def study_of(space: dict[str, Any], trials: dict[str, Any]) -> optuna.Study:
    known = {key: distribution_of(values) for key, values in space.items()}
    study = optuna.create_study()
    for texts, losses in zip(trials["values"], trials["losses"], strict=True):
        params = {k: v if isinstance(space[k], list) else json.loads(v) for k, v in texts.items()}
        study.add_trial(optuna.create_trial(params=params, distributions=known, values=losses))
    return study


def in_logarithms(study: optuna.Study) -> optuna.Study:
    """Optuna's fANOVA averages over a linear scale, even for a key drawn on a log scale."""
    logs = {
        key: distributions.FloatDistribution(math.log(kind.low), math.log(kind.high))
        for key, kind in study.trials[0].distributions.items()
        if isinstance(kind, (distributions.FloatDistribution, distributions.IntDistribution))
        and kind.log
    }
    other = optuna.create_study()
    for trial in study.trials:
        params = trial.params | {key: math.log(trial.params[key]) for key in logs}
        known = trial.distributions | logs
        other.add_trial(optuna.create_trial(params=params, distributions=known, value=trial.value))
    return other


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    question = json.load(sys.stdin)
    studies = [study_of(question["space"], trials) for trials in question["studies"]]
    fanova = importance.FanovaImportanceEvaluator(seed=0)
    methods = {
        "fANOVA": (fanova, studies),
        "fANOVA in logarithms": (fanova, list(map(in_logarithms, studies))),
        "PED-ANOVA": (importance.PedAnovaImportanceEvaluator(), studies),
    }
    answer = {
        name: [importance.get_param_importances(study, evaluator=method) for study in given]
        for name, (method, given) in methods.items()
    }
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    main()

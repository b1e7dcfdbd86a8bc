"""Whether `xrun show` and Optuna find the same key to matter most, in the same trials."""

import json
import subprocess
from dataclasses import asdict
from pathlib import Path

from bench.measure import Report, peer_python
from bench.search_parts.problems import PROBLEMS, Problem
from bench.search_parts.searchers import own_study

SEEDS = range(10)
PEER = Path(__file__).parent / "search_parts" / "optuna_importance.py"


def top_key(*studies: dict[str, float]) -> str:
    return max(studies[0], key=lambda key: sum(shares[key] for shares in studies))


def compare(report: Report, problem: Problem) -> None:
    studies = [own_study(problem.space, lambda v: [problem.loss(v)], seed) for seed in SEEDS]
    question = json.dumps({"space": problem.space, "studies": studies}, default=asdict)
    answer = subprocess.check_output(
        [peer_python("importance.yml"), PEER], input=question, text=True
    )
    peers = json.loads(answer)
    own = [study.shares for study in studies]

    for method, theirs in peers.items():
        same = sum(top_key(own[i]) == top_key(theirs[i]) for i in SEEDS)
        what = f"{problem.name}: agrees with {method} ({top_key(*theirs)})"
        report.figure(what, same, f"of {len(SEEDS)}")
    same = sum(top_key(*own) == top_key(*theirs) for theirs in peers.values())
    what = f"{problem.name}: methods with {top_key(*own)} on top over all seeds"
    report.at_least(what, same, f"of {len(peers)}", 1)


def run(report: Report, scratch: Path) -> None:
    for problem in PROBLEMS:
        compare(report, problem)

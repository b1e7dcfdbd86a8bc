"""Submitting 1,000 jobs to a real Slurm, beside submitit. It needs root, as the tests do."""

import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from bench.measure import XRUN, Report, seconds

CLUSTER = Path(__file__).parents[1] / "tests" / "clusters" / "slurm-cluster"
JOBS = 1000
REPEATS = 5

# The jobs are held, so that they do not take the processors from whoever submits next.
SUBMITIT = f"""
import submitit
executor = submitit.SlurmExecutor("submitit")
executor.update_parameters(array_parallelism={JOBS}, additional_parameters={{"hold": True}})
executor.map_array(abs, range({JOBS}))
"""
COMMANDS = {
    "xrun": [
        *(XRUN, "run", f"+a=range({JOBS})", "-m", "launcher=slurm", "launcher.sbatch.hold=true"),
        *("--detach", "--", "echo", "${a}"),
    ],
    "submitit": [sys.executable, "-c", SUBMITIT],
}


def run(report: Report, scratch: Path) -> None:
    if os.geteuid() != 0 or not shutil.which("slurmctld", path="/usr/sbin"):
        print("  skipped: needs root and Slurm")
        return
    cluster = scratch / "cluster"
    subprocess.run(
        [CLUSTER, "up", cluster, "--nodes", "1", "--conf", "MaxJobCount=20000"], check=True
    )
    try:
        compare(report, scratch, cluster / "bin")
    finally:
        subprocess.run([CLUSTER, "down", cluster], check=True)


def compare(report: Report, scratch: Path, clients: Path) -> None:
    calls = scratch / "calls"
    counter = scratch / "bin" / "sbatch"
    counter.parent.mkdir()
    counter.write_text(f'#!/bin/sh\necho >> {calls}\nexec {clients}/sbatch "$@"\n')
    counter.chmod(0o755)
    on_cluster = ["env", f"PATH={counter.parent}:{clients}:{os.environ['PATH']}"]

    times: dict[str, list[float]] = {name: [] for name in COMMANDS}
    most_calls = dict.fromkeys(COMMANDS, 0)
    for repeat in range(REPEATS):
        for name, command in COMMANDS.items():
            folder = scratch / f"{name}{repeat}" / "project" / "code"
            folder.mkdir(parents=True)
            calls.write_text("")
            os.sync()  # or xrun, which syncs its specs, would also wait for submitit's files
            times[name].append(seconds([*on_cluster, *command], folder))
            most_calls[name] = max(most_calls[name], len(calls.read_text()))
            queued = subprocess.check_output([clients / "squeue", "-hr", "-o%i"]).split()
            if len(queued) != JOBS:
                raise RuntimeError(f"{name} queued {len(queued)} of {JOBS} jobs")
            subprocess.run([clients / "scancel", "--user=root"], check=True)

    ours, theirs = (statistics.median(times[name]) for name in COMMANDS)
    report.figure(f"xrun: compose, freeze and submit {JOBS:,} jobs", ours, "s")
    report.figure(f"submitit: submit {JOBS:,} jobs", theirs, "s")
    report.at_most("xrun: calls of sbatch", most_calls["xrun"], "", 1)
    report.at_least("speed, relative to submitit", theirs / ours, "x", 1)

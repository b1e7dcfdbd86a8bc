"""`xrun import` of 1,000 runs, which are copies of one that Hydra and Lightning have written."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from bench.measure import XRUN, Report, seconds

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "lightning" / "src" / "train.py"
RUNS = 1000
JOBS_A_MULTIRUN = 10


def copy_runs(original: Path, project: Path) -> None:
    """Half of them are single runs, and half are jobs of multiruns. Each has a seed of its own."""
    for number in range(RUNS):
        if number < RUNS // 2:
            folder = project / "outputs" / "2025-03-01" / f"10-{number // 60:02}-{number % 60:02}"
        else:
            sweep, job = divmod(number - RUNS // 2, JOBS_A_MULTIRUN)
            folder = project / "multirun" / "2025-03-02" / f"10-{sweep:02}-00" / str(job)
        shutil.copytree(original, folder)
        if number >= RUNS // 2:
            shutil.copy(folder / ".hydra" / "hydra.yaml", folder.parent / "multirun.yaml")
        for name, sign in (("config.yaml", ": "), ("overrides.yaml", "=")):
            file = folder / ".hydra" / name
            file.write_text(file.read_text().replace(f"seed{sign}7", f"seed{sign}{number}"))


def run(report: Report, scratch: Path) -> None:
    original, project = scratch / "original", scratch / "project"
    seconds([sys.executable, str(EXAMPLE), "seed=7", f"hydra.run.dir={original}"], scratch)
    copy_runs(original, project)
    command = [XRUN, "import", "outputs", "multirun"]
    report.at_most(f"{RUNS:,} runs, imported and indexed", seconds(command, project), "s", 10)
    report.figure("the same again, which adds nothing", seconds(command, project), "s")
    listed = subprocess.check_output([XRUN, "ls", "--json"], cwd=project).splitlines()
    seeds = [run["config"]["seed"] for run in map(json.loads, listed) if run["metrics"]]
    if sorted(seeds) != list(range(RUNS)):
        raise RuntimeError("runs or their metrics are missing")

"""200 short Python jobs on a real Slurm: as packs, and as a submitit array. It needs root."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from bench.measure import XRUN, Report, seconds
from bench.slurm import CLUSTER

JOBS = 200
CORES = len(os.sched_getaffinity(0))

WORK = """
import sys

import numpy


def work(seed):
    matrix = numpy.random.default_rng(seed).normal(size=(100, 100))
    return float(numpy.linalg.eigvalsh(matrix @ matrix.T)[-1])


if __name__ == "__main__":
    print(work(int(sys.argv[1])))
"""
SUBMITIT = f"""
import submitit, work
executor = submitit.SlurmExecutor("submitit")
executor.update_parameters(array_parallelism={CORES}, mem="100M")
assert all(job.result() > 0 for job in executor.map_array(work.work, range({JOBS})))
"""


def run(report: Report, scratch: Path) -> None:
    if os.geteuid() != 0 or not shutil.which("slurmctld", path="/usr/sbin"):
        print("  skipped: needs root and Slurm")
        return
    cluster = scratch / "cluster"
    project = scratch / "home" / "project"
    project.mkdir(parents=True)
    (project / "work.py").write_text(WORK)
    subprocess.run([CLUSTER, "up", cluster, "--nodes", "1"], check=True)
    os.environ["PATH"] = f"{cluster}/bin:{os.environ['PATH']}"
    os.environ["SLURM_CONF"] = f"{cluster}/etc/outside.conf"
    packed = ["launcher=slurm", f"launcher.pack={JOBS}", f"launcher.sbatch.cpus-per-task={CORES}"]
    program = ["--", sys.executable, "work.py", "${seed}"]
    try:
        ours = seconds([XRUN, "run", "-m", f"+seed=range({JOBS})", *packed, *program], project)
        theirs = seconds([sys.executable, "-c", SUBMITIT], project)
    finally:
        subprocess.run([CLUSTER, "down", cluster], check=True)
    report.figure(f"xrun: {JOBS} jobs in a pack, {CORES} at once", ours, "s")
    report.figure(f"submitit: an array of {JOBS}, {CORES} at once", theirs, "s")
    report.at_least("speed, relative to submitit", theirs / ours, "x", 5)

"""Real Slurm for tests: `from slurm_cluster import cluster, slurm  # noqa: F401`.

`cluster` is three nodes that a module's tests share. `slurm` is the same, and also points the
test's `xrun` at it.
"""

import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from harness import REPOSITORY, require, wait_until

SCRIPT = REPOSITORY / "tests" / "clusters" / "slurm-cluster"


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("SLURM")}
        self.env = {
            "PATH": f"{folder}/bin:{inherited['PATH']}",
            "SLURM_CONF": f"{folder}/etc/outside.conf",
        }
        self.client_env = inherited | self.env

    def __call__(self, *argv, check=True):
        """Runs one of Slurm's commands, and returns its output."""
        result = subprocess.run(
            list(map(str, argv)), env=self.client_env, capture_output=True, text=True
        )
        assert not check or result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def control(self, command, *args):
        """node-down, node-up, exec, ...: see tests/clusters/slurm-cluster."""
        return self(SCRIPT, command, self.folder, *args)

    def hide(self, node, *folders):
        """Empties folders for one node, and returns the words that run a command there."""
        pid = (self.folder / "run" / f"{node}.pid").read_text().split()[0]
        on_node = ["nsenter", "--mount", "--target", pid]
        for folder in folders:
            self(*on_node, "mount", "-t", "tmpfs", "none", folder)
        return on_node

    def serve(self, xrun):
        xrun.env |= self.env
        return self

    def jobs(self, xrun):
        """The Slurm jobs that were submitted from this xrun's folder, oldest first."""
        fields = "JobArrayID:|,State:|,RestartCnt:|,NodeList:|,Reason:|,WorkDir:"
        jobs = []
        for line in self("squeue", "-hr", "-tall", "-O", fields).splitlines():
            id, state, requeues, nodes, reason, folder = line.split("|", 5)
            if Path(folder).is_relative_to(xrun.folder):
                job = {"id": id, "state": state, "nodes": nodes, "reason": reason}
                jobs.append(job | {"requeues": int(requeues)})
        return sorted(jobs, key=lambda job: [int(part) for part in job["id"].split("_")])

    def wait_for_states(self, xrun, *states):
        def reached():
            jobs = self.jobs(xrun)
            return jobs if [job["state"] for job in jobs] == list(states) else time.sleep(0.3)

        return wait_until(reached, f"Slurm's states to be {states}")

    def cancel_all(self, xrun):
        if ids := [job["id"] for job in self.jobs(xrun)]:
            self("scancel", "--quiet", *ids, check=False)


@contextlib.contextmanager
def start_cluster(*options):
    """`options` are those of `slurm-cluster up`."""
    accounting = ["slurmdbd", "mariadbd"] if "--accounting" in options else []
    require("slurmctld", "slurmd", "sbatch", "munged", "ip", *accounting, root=True)
    started = Cluster(Path(tempfile.mkdtemp(prefix="xrun-slurm-")))  # short: it holds sockets
    try:
        started.control("up", *options)
        yield started
    finally:
        started.control("down")
        shutil.rmtree(started.folder)


@pytest.fixture(scope="module")
def cluster():
    with start_cluster() as started:
        yield started


@pytest.fixture
def slurm(cluster, xrun):
    yield cluster.serve(xrun)
    cluster.cancel_all(xrun)

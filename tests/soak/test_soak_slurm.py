"""100 jobs on Slurm, with requeues, the loss of a node and pauses of the file server."""

import contextlib
import os
import random
import signal
import time

import pytest
from file_server import file_server
from harness import Xrun
from slurm_cluster import start_cluster

ROUNDS = 4
# Two attempts at once would fail to get the lock. The nodes share one kernel, and so its locks.
JOB = """
    exec 9> "$TEST_MARK/lock.$XRUN_RUN_ID.$RANK"
    flock -n 9 || touch "$TEST_MARK/overlapped"
    setsid sleep 1000 9>&- &
    sleep 3
    echo "{\\"n\\": $1}" >> "$XRUN_METRICS"
"""
SWEEPS = {
    "single": (30, "launcher.parallel=3"),
    "wide": (10, "launcher.parallel=1", "launcher.nodes=2"),
    "packed": (60, "launcher.pack=30", "launcher.sbatch.cpus-per-task=2"),
}


def disturb(xrun, slurm, server, chance, round):
    running = [job for job in slurm.jobs(xrun) if job["state"] == "RUNNING"]
    for job in chance.sample(running, min(2, len(running))):
        how = chance.choice([("scontrol", "requeue"), ("scancel", "--batch", "--signal=USR1")])
        slurm(*how, job["id"], check=False)
    if round % 2 == 0:
        server.send_signal(signal.SIGSTOP)
        time.sleep(25 if round == 0 else 5)  # the first outlasts launcher.silence_timeout
        server.send_signal(signal.SIGCONT)
    elif round == 1:
        slurm.control("node-down", "n1")
        slurm("scontrol", "update", "NodeName=n1", "State=DOWN", "Reason=lost")
    else:
        slurm.control("node-up", "n1")


@pytest.mark.timeout(1800)
def test_every_job_succeeds_once_and_no_process_is_left(tmp_path, tmp_path_factory):
    chance = random.Random(int(os.environ.get("XRUN_SOAK_SEED", "1")))
    xrun = Xrun(tmp_path, tmp_path_factory.mktemp("x"))
    with (
        file_server(xrun.private / "export", xrun.root) as server,
        start_cluster() as slurm,
        contextlib.closing(xrun),
    ):
        slurm.serve(xrun)
        xrun.write("job.sh", JOB)
        for name, (jobs, *shape) in SWEEPS.items():
            site = ("launcher=slurm", "launcher.memory=100M", "launcher.max_requeues=20", *shape)
            sweep = ("--name", name, "-m", f"+n=range({jobs})")
            xrun("run", "--detach", *sweep, *site, "--", "sh", "job.sh", "${n}")
        waiters = [xrun.start("wait", name) for name in SWEEPS]
        for round in range(ROUNDS):
            time.sleep(chance.uniform(3, 6))
            disturb(xrun, slurm, server, chance, round)
        for waiter in waiters:
            assert waiter.wait() == 0, waiter.output()

        runs = xrun.runs()
        wanted = [("succeeded", n) for jobs, *_ in SWEEPS.values() for n in range(jobs)]
        assert sorted((run["status"], run["metrics"]["n"]) for run in runs) == sorted(wanted)
        for folder in xrun.job_dirs():
            assert (folder / "events.jsonl").read_text().count('"status":"succeeded"') == 1
        assert max(run["attempts"] for run in runs) > 1
        assert not (xrun.private / "overlapped").exists()
        xrun.wait_until_nothing_runs()

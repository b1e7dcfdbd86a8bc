"""200 jobs, while submitters, supervisors and workers are killed at random. `./dev soak [SEED]`."""

import contextlib
import os
import random
import time
from pathlib import Path

import psutil
import pytest
from harness import Xrun

JOBS = 200
KILLS = 60
# Two attempts in one directory at once would fail to get the lock.
JOB = """
    exec 9> "$XRUN_OUTPUT_DIR/lock.$RANK"
    flock -n 9 || touch overlapped
    setsid sleep 1000 &
    sleep 0.2
    echo "{\\"n\\": $1}" >> "$XRUN_METRICS"
    touch "$XRUN_OUTPUT_DIR/done.$RANK"
"""


@pytest.mark.timeout(1800)
def test_every_job_ends_with_one_directory_and_one_true_row(tmp_path, tmp_path_factory):
    chance = random.Random(int(os.environ.get("XRUN_SOAK_SEED", "1")))
    with contextlib.closing(Xrun(tmp_path, tmp_path_factory.mktemp("x"))) as xrun:
        xrun.write("job.sh", JOB)
        shape = ["launcher.procs_per_node=2", "launcher.cpus_per_proc=0", "launcher.parallel=4"]
        driver = xrun.start("run", "-m", f"+n=range({JOBS})", *shape, "--", "sh", "job.sh", "${n}")
        xrun.wait_for_files("runs/*/sweep.json")
        for _ in range(KILLS):
            time.sleep(chance.uniform(0, 0.3))
            role = chance.choice(["driver", "node", "node", "worker", "worker"])
            if role == "driver":
                driver.kill()
                driver.wait()
            elif victims := xrun.processes(role):
                with contextlib.suppress(psutil.Error):
                    chance.choice(victims).kill()
            if driver.poll() is not None:
                driver = xrun.start("resume", "last")
        driver.wait()
        for run in xrun.runs():
            assert run["status"] not in ("running", "queued")
            assert run["status"] != "succeeded" or len(list(Path(run["dir"]).glob("done.*"))) == 2
        xrun("resume", "last")

        runs = xrun.runs()
        assert [(run["status"], run["metrics"]) for run in runs] == [
            ("succeeded", {"n": n}) for n in range(JOBS)
        ]
        assert sorted(Path(run["dir"]) for run in runs) == xrun.job_dirs()
        assert max(run["attempts"] for run in runs) > 1
        assert not (tmp_path / "overlapped").exists()
        assert not xrun.processes()
        xrun("reindex")
        assert xrun.runs() == runs

"""The trainer under real Slurm."""

import pytest
from slurm_cluster import slurm, start_cluster  # noqa: F401
from training import assert_exact_resume_on_a_cluster


@pytest.fixture(scope="module")
def cluster():
    with start_cluster("--conf", "KillWait=60") as started:  # time to save, on a busy machine
        yield started


def test_a_requeued_job_goes_on_exactly(xrun, slurm):  # noqa: F811
    def requeue():
        slurm("scontrol", "requeue", slurm.jobs(xrun)[0]["id"])

    assert_exact_resume_on_a_cluster(xrun, ["launcher=slurm"], xrun.job_dirs, requeue)

"""The trainer under real Slurm."""

from slurm_cluster import cluster, slurm  # noqa: F401
from training import assert_exact_resume_on_a_cluster


def test_a_requeued_job_goes_on_exactly(xrun, slurm):  # noqa: F811
    def requeue():
        slurm("scontrol", "requeue", slurm.jobs(xrun)[0]["id"])

    assert_exact_resume_on_a_cluster(xrun, ["launcher=slurm"], xrun.job_dirs, requeue)

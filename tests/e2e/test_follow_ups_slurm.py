"""Follow-up jobs that real Slurm holds back."""

# ruff: noqa: F811

from follow_ups import CHILD, check_children, submit_parents
from slurm_cluster import cluster, slurm  # noqa: F401

SMALL = ["launcher=slurm", "launcher.memory=100M"]


def test_slurm_starts_and_cancels_children_with_no_process_on_the_login_node(xrun, slurm):
    submit_parents(xrun, SMALL, xrun.folder)
    xrun("run", "--from", "train", "--name", "eval", "--detach", *SMALL, *CHILD)
    xrun(
        "run",
        "--from",
        "eval",
        "--name",
        "report",
        "--detach",
        "-m",
        "+x=1,2",
        *SMALL,
        "--",
        "true",
    )
    jobs = slurm.wait_for_states(xrun, "RUNNING", "RUNNING", *["PENDING"] * 6)
    assert all("SLURM_JOB_ID" in process.environ() for process in xrun.processes(str(xrun.root)))
    assert not xrun.processes("wait")

    # A parent that is requeued has not ended.
    slurm("scontrol", "requeue", jobs[0]["id"])
    slurm("scontrol", "update", f"jobid={jobs[0]['id']}", "starttime=now", check=False)
    xrun.write("go", "")
    ends = ["COMPLETED", "FAILED", "COMPLETED", "CANCELLED", "COMPLETED", "COMPLETED"]
    slurm.wait_for_states(xrun, *ends, "CANCELLED", "CANCELLED")

    xrun("wait", "report", status=1)
    assert check_children(xrun).endswith("exited with status 3")
    assert "was cancelled: its parent" in xrun.show("report/3")["failure"]["reason"]
    assert xrun.show("report/1")["status"] == "succeeded"


def test_a_local_child_follows_parents_that_have_no_driver(xrun, slurm):
    submit_parents(xrun, [*SMALL, "launcher.parallel=1"], xrun.folder)
    driver = xrun.start("run", "--from", "train", "--name", "eval", *CHILD)
    jobs = slurm.wait_for_states(xrun, "RUNNING", "PENDING")
    slurm("scancel", jobs[1]["id"])
    xrun.write("go", "")
    driver.ends_with(1)
    assert "was cancelled" in check_children(xrun)

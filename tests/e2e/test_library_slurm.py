"""xrun::main, xrun::launch and Python's xrun.launch under real Slurm."""

import pytest
from library_user import USER, assert_library_works_on_a_cluster
from python_user import assert_ranks_end_with_equal_weights
from slurm_cluster import cluster, slurm  # noqa: F401


def test_both_run_on_two_nodes(xrun, slurm):  # noqa: F811
    assert_library_works_on_a_cluster(xrun, "slurm")


@pytest.mark.parametrize("whole_service", [False, True])
def test_a_callers_death_cancels_its_job(xrun, slurm, whole_service):  # noqa: F811
    caller = xrun.start_command([USER, "launch", "{function: wait, launcher: slurm}"])
    xrun.wait_for_files("runs/*/0/waiting.*")
    if whole_service:
        xrun.processes("xrun-launch")[0].terminate()
    caller.kill()
    xrun.wait_until_nothing_runs()
    assert xrun.statuses() == ["cancelled"]


def test_python_launches_a_ddp_step_on_two_nodes(xrun, slurm):  # noqa: F811
    first, second = assert_ranks_end_with_equal_weights(xrun, launcher="slurm", nodes=2, time="10m")
    assert first["host"] != second["host"]

"""xrun::main and xrun::launch under real Slurm."""

import pytest
from library_user import USER, assert_library_works_on_a_cluster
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

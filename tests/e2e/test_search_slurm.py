"""A search whose trials are Slurm jobs."""

from search_on_cluster import check_a_search_on_a_cluster
from slurm_cluster import cluster, slurm  # noqa: F401


def test_a_detached_search_draws_and_prunes_trials(xrun, slurm):  # noqa: F811
    check_a_search_on_a_cluster(xrun, ["launcher=slurm"])

    assert len(slurm.jobs(xrun)) == 4

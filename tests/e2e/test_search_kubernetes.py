"""A search whose trials are Kubernetes Jobs."""

from kube_cluster import cluster, kube  # noqa: F401
from search_on_cluster import check_a_search_on_a_cluster


def test_a_detached_search_draws_and_prunes_trials(xrun, kube):  # noqa: F811
    check_a_search_on_a_cluster(xrun, kube.settings)

"""The trainer under real Kubernetes."""

import json

from kube_cluster import cluster, kube, manifest  # noqa: F401
from training import assert_exact_resume_on_a_cluster


def test_a_job_whose_pod_is_evicted_goes_on_exactly(xrun, kube):  # noqa: F811
    def evict():
        pod = kube.pod_of(1)
        address = f"/api/v1/namespaces/{kube.name}/pods/{pod}/eviction"
        eviction = json.dumps(manifest("Eviction", pod, "policy/v1"))
        kube.kubectl("create", "--raw", address, "--filename=-", input=eviction)

    assert_exact_resume_on_a_cluster(xrun, kube.settings, kube.job_dirs, evict)

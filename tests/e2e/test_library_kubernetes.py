"""xrun::main and xrun::launch under real Kubernetes."""

from harness import BUILD
from kube_cluster import IMAGE, cluster, kube  # noqa: F401
from library_user import USER, assert_library_works_on_a_cluster


def test_both_run_on_two_pods_whose_path_has_the_program(xrun, kube):  # noqa: F811
    assert_library_works_on_a_cluster(
        xrun,
        "kubernetes",
        namespace=kube.name,
        image=IMAGE,
        xrun_image="localhost/a-sites-plain-xrun:1",
        host_paths=sorted({*kube.host_paths, str(BUILD)}),
        container={"env": [{"name": "PATH", "value": f"{USER.parent}:/usr/bin"}]},
    )

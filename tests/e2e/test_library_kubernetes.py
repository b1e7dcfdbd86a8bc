"""xrun::main, xrun::launch and Python's xrun.launch under real Kubernetes."""

from harness import BUILD, PYTHON, XRUN
from kube_cluster import IMAGE, cluster, kube  # noqa: F401
from library_user import USER, assert_library_works_on_a_cluster
from python_user import result_of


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


def test_python_sends_its_script_to_pods_and_gets_values_of_any_size(xrun, kube):  # noqa: F811
    settings = {"launcher": "kubernetes", "namespace": kube.name, "image": IMAGE, "claim": "runs"}
    settings |= {"xrun": XRUN, "host_paths": sorted({*kube.host_paths, str(BUILD)})}
    sizes, refusal = result_of(xrun, f"""
        import os, xrun
        def work(data):
            assert not os.path.exists(__file__)
            return data + os.urandom(200_000 * int(os.environ["RANK"]))
        settings = {settings | {"python": PYTHON}!r}
        values = xrun.launch(work, os.urandom(80_000), ranks=2, nodes=2, **settings)
        try:
            xrun.launch(work, os.urandom(100_000), **settings)
        except xrun.UsageError as error:
            show([[len(value) for value in values], str(error)])
    """)  # fmt: skip
    assert sizes == [80_000, 280_000] and "more than 90 KiB" in refusal
    assert xrun.statuses() == ["succeeded"]

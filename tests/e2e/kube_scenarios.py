"""Tests that share one cluster and overlap. Import the fixtures `cluster` and `scenarios`."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from harness import Xrun, wait_until
from kube_cluster import Space, manifest

SIDE_BY_SIDE = 8
ONE_METRIC = """echo '{"step": 1, "loss": 0.5}' >> $XRUN_METRICS"""
WAIT_FOR_GO = "until [ -e go ]; do sleep 0.2; done"
# Its first attempt goes on until it is stopped, and then claims success.
TWO_ATTEMPTS = f"""
    trap 'echo stopped; exit 0' TERM
    echo "attempt on rank $RANK"; {ONE_METRIC}
    [ -e again ] && exit 0
    touch started.$RANK; while :; do sleep 0.2; done
"""


def scenario(body):
    """Makes a test of `body(xrun, kube, **parameters)`, which may run before its turn."""

    def test(request, scenarios):
        scenarios[request.node.nodeid].result()

    test.body = body
    return test


def each(**cases):
    """Runs a scenario once for each case, which it gets as its third argument."""

    def expand(body):
        def test(request, scenarios, case):
            scenarios[request.node.nodeid].result()

        test.body = body
        return pytest.mark.parametrize("case", cases.values(), ids=list(cases))(test)

    return expand


@pytest.fixture(scope="module")
def scenarios(request, cluster, tmp_path_factory):
    gpus = {"status": {"capacity": {"nvidia.com/gpu": "6"}}}
    cluster.kubectl("patch", "node/xkb-node", "--subresource=status", "-p", json.dumps(gpus))

    def play(body, xrun, cases):
        kube = Space(cluster, xrun)
        try:
            body(xrun, kube, *cases)
        finally:
            xrun.close()
            kube.close()

    pool = ThreadPoolExecutor(SIDE_BY_SIDE)
    started = {}
    for item in request.session.items:
        if item.module is request.module and hasattr(item.function, "body"):
            xrun = Xrun(
                tmp_path_factory.mktemp(item.originalname[:30]), tmp_path_factory.mktemp("x")
            )
            cases = item.callspec.params.values() if hasattr(item, "callspec") else []
            started[item.nodeid] = pool.submit(play, item.function.body, xrun, cases)
    yield started
    pool.shutdown(cancel_futures=True)


def patiently(condition, what):
    """For a condition that starts a program each time."""
    return wait_until(lambda: condition() or time.sleep(1), what, timeout=240)


def shell(kube, script):
    """The end of a command line. The script starts in the folder that the test shares with pods."""
    return [f"launcher.workdir={kube.shared}", "--", "sh", "-c", script]


def wait_for_marks(kube, pattern, count=1):
    wait_until(lambda: len(list(kube.shared.glob(pattern))) >= count, pattern, timeout=240)


def wait_for_job_to_end(kube):
    """Without xrun, which is to be away meanwhile."""

    def has_ended():
        conditions = kube.get("jobs")[0]["status"].get("conditions", [])
        return any(condition["type"] in ("Complete", "Failed") for condition in conditions)

    patiently(has_ended, "the Job to end")


def look_in(xrun):
    """The run, as the first command shows it that gets the cluster's answer in time."""

    def answered():
        result = xrun("show", "last/0", "--json")
        return "got no answer" not in result.stderr and json.loads(result.stdout)

    return patiently(answered, "an answer")


def mirror_of(xrun):
    [mirror] = xrun.root.glob("*/mirror/0")
    return mirror


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    named = {str(path.relative_to(folder)): path for path in files}
    return {name: path.read_bytes() for name, path in named.items() if not name.startswith(".")}


def changed_kubeconfig(xrun, kube, change):
    """The environment for a user whose settings for the test's cluster differ."""
    settings = yaml.safe_load(kube.cluster.kubeconfig.read_text())
    change(settings)
    file = xrun.private / f"kubeconfig-{time.monotonic_ns()}"
    file.write_text(json.dumps(settings))
    return {"KUBECONFIG": str(file)}


def evict(kube, pod):
    eviction = json.dumps(manifest("Eviction", pod, "policy/v1"))
    address = f"/api/v1/namespaces/{kube.name}/pods/{pod}/eviction"
    kube.kubectl("create", "--raw", address, "--filename=-", input=eviction)


def delete(kube, pod):
    kube.kubectl("delete", "pod", pod, "--wait=false")


def allow_guest(kube, verbs, resources):
    role = f"role-{time.monotonic_ns()}"
    kube.kubectl("create", "role", role, f"--verb={verbs}", f"--resource={resources}")
    kube.kubectl("create", "rolebinding", role, f"--role={role}", "--user=guest")
    resource, _, part = resources.split(",")[0].partition("/")
    question = ["auth", "can-i", verbs.split(",")[0], resource, f"--subresource={part}"]
    as_guest = ["--as=guest", f"--namespace={kube.name}"]
    patiently(lambda: kube.cluster.succeeds(*question, *as_guest), "the role to hold")

"""What real clusters have, and the test cluster lacks unless it is told to."""

import json

import pytest
from harness import BUILD, PYTHON, XRUN, wait_until
from kube_cluster import IMAGE, cluster, manifest  # noqa: F401
from kube_scenarios import (  # noqa: F401
    delete,
    each,
    patiently,
    scenario,
    scenarios,
    shell,
    wait_for_job_to_end,
    wait_for_marks,
)
from kubeflow import TRAINJOB_CRD, install_kubeflow_crd, trainers_objects
from search_on_cluster import TRIAL
from web_page import Ui, text_of_page

IDLE = "trap 'exit 1' TERM; while :; do sleep 0.2; done"
SIDECAR = {"name": "shipper", "image": IMAGE, "command": ["sh", "-c", IDLE]}
WORK = "touch started.$RANK; while :; do sleep 0.2; done"


@scenario
def test_a_users_sidecar_ends_with_the_job(xrun, kube):
    site = {"name": "kubernetes", "pod": {"containers": [SIDECAR]}}
    xrun.write("conf/xrun/launcher/site.yaml", json.dumps(site))
    xrun("run", "--detach", "launcher=site", *kube.settings[1:], "--", "true")
    wait_for_job_to_end(kube)
    xrun("wait", "last")
    assert not kube.live_pods()


@each(success=0, failure=3)
def test_a_sidecar_that_the_site_adds_is_stopped(xrun, kube, status):
    xrun(
        "run", "--detach", *kube.settings, "launcher.queue=held", "--", "sh", "-c", f"exit {status}"
    )
    # As a webhook would, this adds a container that xrun has not seen.
    (job,) = kube.get("jobs")
    name, spec = job["metadata"]["name"], job["spec"]
    spec["template"]["spec"]["containers"].append(SIDECAR)
    del spec["selector"]
    labels = spec["template"]["metadata"]["labels"]
    spec["template"]["metadata"]["labels"] = {k: v for k, v in labels.items() if "uid" not in k}
    kube.kubectl("delete", "job", name, "--cascade=orphan")
    again = manifest("Job", name, "batch/v1", spec=spec | {"suspend": False})
    again["metadata"]["labels"] = job["metadata"]["labels"]
    kube.create(again)
    xrun("wait", "last", status=min(status, 1))
    assert xrun.show()["exit_code"] == status and not kube.live_pods()


@scenario
def test_a_full_quota_means_waiting_and_ended_jobs_make_room(xrun, kube):
    hard = {"services": "1", "count/jobs.batch": "2"}
    kube.create(manifest("ResourceQuota", "team", spec={"hard": hard}))
    patiently(lambda: kube.get("resourcequotas")[0]["status"], "the quota")
    told = xrun("run", "-m", "+n=1,2,3", *kube.settings, "--", "true").stderr
    assert "exceeded quota: team" in told and xrun.statuses() == ["succeeded"] * 3


@scenario
def test_jobs_that_a_list_has_seen_end_make_room(xrun, kube):
    kube.create(manifest("ResourceQuota", "team", spec={"hard": {"count/jobs.batch": "1"}}))
    patiently(lambda: kube.get("resourcequotas")[0]["status"], "the quota")
    xrun("run", "--detach", *kube.settings, "--", "true")
    wait_for_job_to_end(kube)
    patiently(lambda: xrun.statuses() == ["succeeded"], "its end")
    assert "exceeded quota: team" in xrun("run", *kube.settings, "--", "true").stderr


@scenario
def test_cancel_ends_a_job_whatever_defaults_kubectl_has(xrun, kube):
    options = [{"name": "interactive", "default": "true"}, {"name": "cascade", "default": "orphan"}]
    defaults = {"apiVersion": "kubectl.config.k8s.io/v1beta1", "kind": "Preference"}
    defaults["defaults"] = [{"command": "delete", "options": options}]
    xrun.env["KUBERC"] = str(xrun.write("kuberc", json.dumps(defaults)))
    xrun("run", "--detach", *kube.settings, *shell(kube, WORK))
    wait_for_marks(kube, "started.*")
    xrun("cancel", "last")
    assert xrun.statuses() == ["cancelled"] and kube.get("jobs") + kube.live_pods() == []


@scenario
def test_a_kill_returns_though_a_pods_node_is_dead(xrun, kube):
    xrun(
        "run",
        "--detach",
        *kube.settings,
        "launcher.pod.nodeName=dead",
        "launcher.queue=held",
        "--",
        "true",
    )
    # A node that no kubelet serves. Without its object, the cluster would collect the pod.
    kube.create(manifest("Node", "dead", spec={"unschedulable": True}))
    (job,) = kube.get("jobs")
    kube.kubectl("patch", "job", job["metadata"]["name"], '--patch={"spec": {"suspend": false}}')
    patiently(kube.live_pods, "the pod")
    xrun("cancel", "--kill", "last")
    assert xrun.statuses() == ["cancelled"] and not kube.live_pods()
    kube.kubectl("delete", "node", "dead")


@scenario
def test_a_container_that_is_killed_for_memory_is_not_tried_again(xrun, kube):
    # No kill frees this memory, so the whole container goes, as under cgroup v2.
    script = "sleep 1; head -c 400000000 /dev/zero > /dev/shm/full"
    xrun("run", *kube.settings, "launcher.memory=64M", "--", "sh", "-c", script, status=1)
    run = xrun.show()
    assert "memory" in run["failure"]["reason"] and run["attempts"] == 1
    assert not kube.live_pods()


@scenario
def test_kueues_reason_is_shown(xrun, kube):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {
        "name": "v1beta1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": schema},
    }
    names = {"plural": "workloads", "kind": "Workload"}
    spec = {"group": "kueue.x-k8s.io", "scope": "Namespaced", "names": names, "versions": [version]}
    definition = ("CustomResourceDefinition", "workloads.kueue.x-k8s.io", "apiextensions.k8s.io/v1")
    kube.create(manifest(*definition, spec=spec))
    patiently(lambda: kube.cluster.succeeds("get", "workloads"), "Workloads to be served")
    run = xrun.start("run", *kube.settings, "launcher.queue=team", "--", "true")
    (job,) = patiently(lambda: kube.get("jobs"), "the Job")
    waiting = {"type": "QuotaReserved", "status": "False", "message": "insufficient unused quota"}
    workload = manifest("Workload", "w", "kueue.x-k8s.io/v1beta1", status={"conditions": [waiting]})
    workload["metadata"]["labels"] = {"kueue.x-k8s.io/job-uid": job["metadata"]["uid"]}
    kube.create(workload)
    wait_until(lambda: "insufficient unused quota" in run.output(), "Kueue's reason")


@scenario
def test_a_gpu_may_be_another_resource(xrun, kube):
    gpu = ("launcher.gpus_per_proc=2", "launcher.gpu_resource=amd.com/gpu")
    assert "amd.com/gpu: '2'" in xrun("run", "--dry-run", *kube.settings, *gpu, "--", "true").stdout


@each(in_secrets=0, on_the_claim=1_000_000, in_several_secrets=-1_000_000)
def test_pods_run_the_frozen_code(xrun, kube, size):
    xrun.write("lib/words.py", "WORD = 'old'")
    xrun.write("train.py", "import words\nprint(words.WORD, len(open('ballast.py').read()))\n1 / 0")
    xrun.write("ballast.py", "#" * abs(size))
    xrun.env["PYTHONPATH"] = "lib"
    settings = kube.without_claim if size < 0 else kube.settings
    xrun("run", *settings, "--", PYTHON, "train.py", status=1)
    assert (
        f"old {abs(size)}" in xrun.log() and "their own files" not in xrun("show", "last/0").stdout
    )
    assert len(list(kube.volume.glob("*/code-*.tar"))) == (size > 0)
    if size != 0:
        return
    xrun.write("lib/words.py", "WORD = 'new'")
    xrun("resume", "last", status=1)
    assert "new" not in xrun.log()
    xrun("resume", "last", "--code=current", status=1)
    assert "new 0" in xrun.log()


@scenario
def test_a_hydra_script_and_its_tree_are_sent_and_it_keeps_its_workdir(xrun, kube):
    xrun.write("conf/config.yaml", "lr: 1")
    script = """
        import hydra

        @hydra.main("conf", "config", "1.3")
        def main(cfg):
            open("result", "w").write(str(cfg.lr))

        main()
    """
    xrun.write("train.py", script)
    xrun("run", *kube.settings, f"launcher.workdir={kube.shared}", "lr=7", "--", PYTHON, "train.py")
    assert (kube.shared / "result").read_text() == "7"


@each(success=0, failure=3)
def test_a_trainjob_runs_once(xrun, kube, status):
    if not TRAINJOB_CRD.exists():
        pytest.skip(f"needs {TRAINJOB_CRD}")
    install_kubeflow_crd(kube.cluster, TRAINJOB_CRD)
    script = f'echo "$RANK/$WORLD_SIZE$PET_NNODES" >> starts; sleep 1; exit {status}'
    shape = ("launcher.kind=trainjob", "launcher.nodes=2")
    xrun("run", "--detach", *kube.settings, *shape, *shell(kube, script))
    [job] = kube.get("trainjobs")  # kubectl has had the server check it strictly
    assert job["spec"]["runtimeRef"]["name"] == "torch-distributed" and not job["spec"]["suspend"]
    kube.create(*trainers_objects(job))

    def restarts():
        states = [pod["status"].get("containerStatuses", []) for pod in kube.get("pods")]
        return sum(each["restartCount"] for state in states for each in state)

    if status == 0:
        wait_for_job_to_end(kube)
        done = {"type": "Complete", "status": "True", "reason": "Done", "message": ""}
        patch = {"status": {"conditions": [done | {"lastTransitionTime": "2026-01-01T00:00:00Z"}]}}
        words = ("--subresource=status", "--type=merge", "--patch", json.dumps(patch))
        kube.kubectl("patch", "trainjob", job["metadata"]["name"], *words)
    else:
        patiently(lambda: restarts() >= 2, "the kubelet to start the containers again")
    xrun("wait", "last", status=min(status, 1))
    assert sorted((kube.shared / "starts").read_text().split()) == ["0/2", "1/2"]
    assert xrun.show()["exit_code"] == status and not kube.live_pods()


PACKED = """
    n=$(basename $XRUN_OUTPUT_DIR); echo $n >> starts; touch started.$n
    echo "{\\"n\\": $n}" >> $XRUN_METRICS; echo "job $n"
    trap 'exit 1' TERM
    [ $n -lt 2 ] || until [ -e go ]; do sleep 0.2; done
    [ $n != 1 ]
"""


@scenario
def test_a_pod_works_through_a_pack(xrun, kube):
    pack = ("launcher.pack=6", "launcher.container.resources.requests.cpu=2")
    # The test's node has too few cores to grant that.
    manifests = xrun("run", "--dry-run", "-m", "+n=range(6)", *kube.settings, *pack, "--", "true")
    assert "- --side-by-side\n        - '2'" in manifests.stdout
    xrun("run", "--detach", "-m", "+n=range(5)", *kube.settings, pack[0], *shell(kube, PACKED))
    wait_for_marks(kube, "started.2")
    first = ["succeeded", "failed", "running", "queued", "queued"]
    patiently(lambda: xrun.statuses() == first, "each job's own status")
    xrun("cancel", "last/2")
    wait_for_marks(kube, "started.3")
    delete(kube, kube.pod_of(0))
    patiently(lambda: (kube.shared / "starts").read_text().count("3") == 2, "a new pod")
    (kube.shared / "go").touch()
    xrun("wait", "last", status=1)
    assert xrun.statuses() == ["succeeded", "failed", "cancelled", "succeeded", "succeeded"]
    assert (kube.shared / "starts").read_text().split() == list("012334")
    assert [run["metrics"] for run in xrun.runs()] == [{"n": n} for n in range(5)]
    assert xrun.log("last/4") == "job 4\n" and len(kube.get("jobs")) == 1


@scenario
def test_a_pack_that_is_made_anew_runs_no_ended_job_again(xrun, kube):
    pack = ("-m", "+n=range(4)", *kube.settings, "launcher.pack=4")
    xrun("run", "--detach", *pack, *shell(kube, PACKED))
    wait_for_marks(kube, "started.2")
    (job,) = kube.get("jobs")
    kube.kubectl("patch", "job", job["metadata"]["name"], '--patch={"spec": {"suspend": true}}')
    patiently(lambda: not kube.get("pods"), "the pod and its log to go")
    (kube.shared / "go").touch()
    xrun("cancel", "last/3")
    xrun("wait", "last", status=1)
    assert xrun.statuses() == ["succeeded", "failed", "succeeded", "cancelled"]
    assert (kube.shared / "starts").read_text().split() == list("0122")


@scenario
def test_a_kill_for_memory_fails_only_the_packs_running_job(xrun, kube):
    # As under cgroup v2, the container's first process goes too.
    fill = "echo 1000 > /proc/1/oom_score_adj; head -c 400000000 /dev/zero > /dev/shm/full"
    script = f"[ $(basename $XRUN_OUTPUT_DIR) != 1 ] || {{ {fill}; }}"
    pack = ("-m", "+n=range(3)", *kube.settings, "launcher.pack=3", "launcher.memory=100M")
    # These make the pod Guaranteed. In any other, all processes have a score of nearly 1000.
    cores = [f"launcher.container.resources.{part}.cpu=200m" for part in ("requests", "limits")]
    xrun("run", *pack, *cores, *shell(kube, script), status=1)
    assert xrun.statuses() == ["succeeded", "failed", "succeeded"]
    assert "memory" in xrun.show("last/1")["failure"]["reason"]


@scenario
def test_a_job_leaves_a_pack_that_waits(xrun, kube):
    held = ("launcher.pack=3", "launcher.queue=held")
    xrun("run", "--detach", "-m", "+n=range(3)", *kube.settings, *held, "--", "true")
    xrun("cancel", "last/1")
    [job] = patiently(lambda: kube.get("jobs"), "the pack of the others")
    kube.kubectl("patch", "job", job["metadata"]["name"], '--patch={"spec": {"suspend": false}}')
    xrun("wait", "last", status=1)
    assert xrun.statuses() == ["succeeded", "cancelled", "succeeded"]


def with_the_api(xrun, kube):
    """Settings for pods that have kubectl and may use it. The cluster has no proxy for Services."""
    kube.kubectl(
        "create",
        "rolebinding",
        "all",
        "--clusterrole=edit",
        f"--serviceaccount={kube.name}:default",
    )
    variables = {"KUBERNETES_SERVICE_HOST": "10.244.0.1", "KUBERNETES_SERVICE_PORT": "6443"}
    variables["PATH"] = f"{kube.cluster.tools}:/usr/bin:/bin"
    paths = [*kube.host_paths, str(BUILD), kube.cluster.tools]
    site = {"name": "kubernetes", "host_paths": sorted(set(paths)), "claim": "runs"}
    site["container"] = {"env": [{"name": k, "value": v} for k, v in variables.items()]}
    site |= {"namespace": kube.name, "image": IMAGE, "xrun": XRUN}
    return xrun.write("conf/xrun/launcher/site.yaml", json.dumps(site))


@scenario
def test_a_search_is_driven_in_the_cluster(xrun, kube):
    with_the_api(xrun, kube)
    xrun.write("trial.sh", f"touch {kube.shared}/started.$(basename $XRUN_OUTPUT_DIR)\n{TRIAL}")
    search = ["sweeper=tpe", "sweeper.trials=4", "sweeper.metric=loss", "sweeper.pruner=asha"]
    search += ["launcher.parallel=1", "+x=interval(0,1)", "launcher.driver_job=true"]
    xrun("run", "-m", "--detach", "launcher=site", *search, "--", "sh", "trial.sh")
    assert not xrun.processes()
    assert "is driven in its cluster" in xrun("ls").stderr
    wait_for_marks(kube, "started.*", 4)
    xrun("wait", "last")
    assert xrun.statuses() == ["succeeded", "succeeded", "pruned", "succeeded"]
    assert [run["metrics"]["loss"] for run in xrun.runs()] == [10, 9, 99, 7]
    patiently(lambda: not kube.live_pods(), "all pods to end")


@scenario
def test_cancel_takes_a_sweep_back_from_its_driver(xrun, kube):
    with_the_api(xrun, kube)
    search = ["sweeper=random", "launcher.parallel=1", "+x=interval(0,1)"]
    words = ["launcher=site", "launcher.driver_job=true", *search, *shell(kube, WORK)]
    xrun("run", "-m", "--detach", *words)
    wait_for_marks(kube, "started.*")
    xrun("cancel", "last")
    assert xrun.statuses() == ["cancelled"] and not xrun.processes()
    patiently(lambda: not kube.live_pods(), "all pods to end")


@scenario
def test_a_driver_stays_here_if_its_image_lacks_kubectl(xrun, kube):
    search = ["sweeper=random", "sweeper.trials=2", "launcher.parallel=1", "+x=interval(0,1)"]
    bare = "launcher.driver_job.container.env=[{name:PATH,value:/none}]"
    told = xrun("run", "-m", *kube.settings, bare, *search, "--", "true")
    assert "its image has no kubectl" in told.stderr and xrun.statuses() == ["succeeded"] * 2


@scenario
def test_xrun_submits_from_inside_a_pod(xrun, kube):
    site = with_the_api(xrun, kube)
    inner = kube.shared / "conf/xrun/launcher/site.yaml"
    inner.parent.mkdir(parents=True)
    inner.write_text(json.dumps(json.loads(site.read_text()) | {"namespace": None}))
    script = f"env -u XRUN_RUN_ID HOME=/xrun/tmp {XRUN} run launcher=site -- echo from within"
    xrun(
        "run",
        "launcher=site",
        "launcher.pod.automountServiceAccountToken=true",
        *shell(kube, script),
    )
    assert "from within" in xrun.log() and len(kube.get("jobs")) == 2


@scenario
def test_the_page_tells_why_a_job_waits_and_where_its_ranks_run(xrun, kube):
    shape = ("launcher.nodes=2", "launcher.queue=team")
    xrun("run", "--detach", *kube.settings, *shape, *shell(kube, WORK))
    ui = Ui(xrun, "--port", 0)
    text_of_page(ui, "run=last/0", "the queue team has not admitted it")
    name = kube.get("jobs")[0]["metadata"]["name"]
    kube.kubectl("patch", "job", name, '--patch={"spec": {"suspend": false}}')
    words = text_of_page(ui, "run=last/0", "rank 1").split()
    assert [words[words.index(f"{name}-{node}") + 1] for node in (0, 1)] == ["running"] * 2

"""The Kubernetes launcher, on a real cluster. Scenarios mostly wait, so they run side by side."""

import json
import shutil
import signal
import tarfile

import pytest
from harness import XRUN, json_lines, wait_until
from installed import make_image
from kube_cluster import (  # noqa: F401
    TRAINER,
    Space,
    cluster,
    libraries_of,
    manifest,
    running_cluster,
)
from kube_scenarios import (
    ONE_METRIC,
    TWO_ATTEMPTS,
    WAIT_FOR_GO,
    allow_guest,
    changed_kubeconfig,
    delete,
    each,
    evict,
    files_in,
    look_in,
    mirror_of,
    patiently,
    scenario,
    scenarios,  # noqa: F401
    shell,
    wait_for_job_to_end,
    wait_for_marks,
)
from kubeflow import (
    KUBEFLOW_CRD,
    finish_as_the_operator_would,
    install_kubeflow_crd,
    operators_objects,
)

# ---- Running


@scenario
def test_train_sweeps_over_pods(xrun, kube):
    shape = ["trainer.gpus=2", "trainer.nodes=2", "trainer.accelerator=cpu", "trainer.epochs=2"]
    xrun("train", "lr=0.1,0.01", *shape, "-m", *kube.settings)
    runs = xrun.runs()
    assert [run["status"] for run in runs] == ["succeeded"] * 2
    hashes = []
    for run in runs:
        ranks = xrun.show(run["id"])["ranks"]
        assert (len(ranks), len({rank["host"] for rank in ranks})) == (4, 2)
        [param_hash] = {rank["param_hash"] for rank in ranks}
        hashes.append(param_hash)
        assert 0 < run["metrics"]["val/loss"] < 3
    assert hashes[0] != hashes[1]
    assert kube.job_dirs() == [kube.volume / run["sweep"] / str(run["index"]) for run in runs]
    assert all(list(folder.glob("checkpoints/*")) for folder in kube.job_dirs())


@scenario
def test_pods_meet_behind_a_dns_cache_and_a_missing_crd_is_named(xrun, _):
    with running_cluster(dns_cache=30) as other:
        kube = Space(other, xrun)
        refused = xrun("run", *kube.settings, "launcher.kind=pytorchjob", "--", "true", status=1)
        assert "has no PyTorchJob CRD" in refused.stderr
        assert kube.get("secrets,services") == []

        # Node 0 has no address, and so no name, until node 1 has asked for it in vain.
        gate = "launcher.pod.schedulingGates=[{name: test}]"
        run = xrun.start("run", *kube.settings, gate, "launcher.nodes=2", "--", "true")
        patiently(lambda: len(kube.get("pods")) == 2, "both pods")
        first, second = sorted(pod["metadata"]["name"] for pod in kube.get("pods"))
        opened = '--patch={"spec": {"schedulingGates": null}}'
        kube.kubectl("patch", "pod", second, opened)
        kube.kubectl("wait", "pod", second, "--for=condition=Ready", "--timeout=200s")
        patiently(lambda: "waiting for node 0" in kube.kubectl("logs", second), "a failed lookup")
        kube.kubectl("patch", "pod", first, opened)
        run.ends_with(0)
        assert xrun.show()["attempts"] == 1


@scenario
def test_a_sweep_runs_as_any_user_with_its_text_and_secrets_intact(xrun, kube):
    words = ["$(XRUN_POD)", "$$", "$$(HOME)", "a 'b' \"c\"", "one\ntwo", "\\n", "é😀", ""]
    secret = "s3 $(TMPDIR) $$ '\"\n"
    program = """
        import json, os, sys, _xrun
        shm = os.statvfs("/dev/shm")
        print(json.dumps({
            "words": sys.argv[2:], "secret": os.environ["PASSED_KEY"], "uid": os.getuid(),
            "shm": shm.f_blocks * shm.f_frsize, "api": os.path.exists("/var/run/secrets"),
            "world": os.environ["WORLD_SIZE"], "dir": os.environ["XRUN_OUTPUT_DIR"]}))
        with open(os.environ["XRUN_METRICS"], "a") as file:
            print('{"step": 3, "lr": %s, "odd": NaN}' % sys.argv[1], file=file)
    """
    xrun.write(kube.shared / "job.py", program)
    xrun(
        *["run", "+lr=0.1,0.01", "-m", *kube.settings, "launcher.nodes=2"],
        *["launcher.procs_per_node=2", "launcher.env.PASSED_KEY=${oc.env:MY_TOKEN}"],
        "launcher.pod.securityContext={runAsUser: 4321, runAsNonRoot: true}",
        "launcher.container.securityContext.readOnlyRootFilesystem=true",
        *["--", "python3", kube.shared / "job.py", "${lr}", *words],
        env={"MY_TOKEN": secret},
    )
    runs = xrun.runs()
    assert [run["metrics"] for run in runs] == [{"lr": lr, "odd": "NaN"} for lr in (0.1, 0.01)]
    assert kube.job_dirs() == [kube.volume / run["sweep"] / str(run["index"]) for run in runs]
    for run in runs:
        seen = json.loads(xrun.log(run["id"], rank=3))
        assert seen.pop("shm") > 64 << 20
        assert seen.pop("dir") == f"/xrun/runs/{run['sweep']}/{run['index']}"
        assert seen == {"words": words, "secret": secret, "uid": 4321, "api": False, "world": "4"}

    assert not kube.live_pods()
    assert "s3 $" not in json.dumps(kube.get("jobs,configmaps,pods"))
    kept = files_in(xrun.root)
    assert not [name for name in kept if b"s3 $" in kept[name] and "logs/" not in name]
    owners = {job["metadata"]["uid"] for job in kube.get("jobs")}
    parts = kube.get("configmaps,secrets,services", "--selector=xrun/job")
    assert len(parts) == 6
    assert {part["metadata"]["ownerReferences"][0]["uid"] for part in parts} == owners


@scenario
def test_parallel_holds_for_a_detached_sweep(xrun, kube):
    script = "mkdir busy || exit 1; sleep 2; rmdir busy; touch done.${n}"
    xrun(
        "run",
        "+n=1,2",
        "-m",
        "--detach",
        *kube.settings,
        "launcher.parallel=1",
        *shell(kube, script),
    )
    wait_for_marks(kube, "done.*", 2)
    xrun("wait", "last")
    times = sorted(
        (j["status"]["startTime"], j["status"]["completionTime"]) for j in kube.get("jobs")
    )
    assert times[0][1] <= times[1][0]


@scenario
def test_an_init_container_brings_xrun(xrun, kube):
    kube.cluster.add_image("localhost/xrun:1", make_image(xrun.private))
    settings = [*kube.settings, "launcher.host_paths=[/usr]"]  # glibc, for the busybox image
    lacking = xrun("run", *settings, "--", "true", status=1)
    assert "Put xrun in the image, or set launcher.xrun or launcher.xrun_image" in lacking.stderr

    settings += ["launcher.xrun_image=localhost/xrun:1", "launcher.xrun=/opt/xrun/bin/xrun"]
    settings += ["launcher.pod.securityContext.runAsUser=4321"]
    assert "/xrun/tools/bin/xrun" in xrun("run", *settings, "--", "readlink", "/proc/1/exe").stdout
    xrun("pull", "last")

    # The archive's own image has no shell, and this pod sees nothing of the machine.
    alone = [*settings[:2], "launcher.image=localhost/xrun:1", "launcher.xrun=/opt/xrun/bin/xrun"]
    assert "xrun 0." in xrun("run", *alone, "--", "/opt/xrun/bin/xrun", "--version").stdout


@scenario
def test_the_doctor_sums_over_pods_and_names_what_is_wrong(xrun, kube):
    def doctor(*args, status=0, env=None):
        env = {"SLURM_CONF": "/dev/null"} | (env or {})
        result = xrun("doctor", "--json", *kube.settings, *args, status=status, env=env)
        report = json.loads(result.stdout)
        return report["kubernetes"], report["all_reduce"]

    # The pods decide, whatever lies beside the submitter's xrun.
    alone = shutil.copy(XRUN, kube.shared)
    for program, backend in {alone: "tcp", XRUN: "gloo" if TRAINER.exists() else "tcp"}.items():
        seen, summed = doctor("launcher.nodes=2", f"launcher.xrun={program}")
        assert (seen["status"], seen["namespace"], seen["denied"]) == ("ok", kube.name, [])
        assert (summed["backend"], summed["ranks"], len(summed["hosts"])) == (backend, 2, 2)
        assert not xrun.root.exists() and not kube.get("jobs")

    guest = changed_kubeconfig(xrun, kube, lambda c: c["users"][0]["user"].update({"as": "guest"}))
    seen, summed = doctor(status=1, env=guest)
    assert "create jobs" in seen["denied"] and summed["status"] == "skipped"
    seen, _ = doctor("launcher.context=absent", status=1)
    assert "absent" in seen["lines"][-1]
    _, summed = doctor("launcher.node_selector.disk=none", "--timeout=30", status=1)
    assert "did not start within 30" in summed["lines"][0]
    assert xrun.statuses() == ["cancelled"] and not kube.live_pods()


# ---- Lost pods and failures


@each(
    node_1_deleted=(delete, 1, True),
    node_0_evicted=(evict, 0, True),
    node_0_deleted_with_its_disk=(delete, 0, False),
)
def test_the_group_restarts_as_one_when_a_pod_goes(xrun, kube, case):
    remove, node, has_claim = case
    settings = kube.settings if has_claim else kube.without_claim
    run = xrun.start("run", *settings, "launcher.nodes=2", *shell(kube, TWO_ATTEMPTS))
    wait_for_marks(kube, "started.*", 2)
    wait_until(lambda: "attempt on rank 0" in run.output(), "live output")
    (kube.shared / "again").touch()
    remove(kube, kube.pod_of(node))
    assert ("only what is streamed will survive" in run.ends_with(0)) != has_claim
    assert xrun.show()["attempts"] == 2
    for rank in (0, 1):
        assert xrun.log(rank=rank).count(f"attempt on rank {rank}") == 2
    assert "stopped" in xrun.log()
    assert "failed" not in kube.get("jobs")[0]["status"]
    assert len(kube.job_dirs()) == has_claim
    assert (mirror_of(xrun) / "metrics.jsonl").read_text().count('"loss"') == 2


@scenario
def test_a_failure_is_kept_while_nobody_watches_and_can_be_resumed(xrun, kube):
    script = """
        [ -e mended ] && exit 0
        [ $RANK = 1 ] && { echo last words; exit 7; }
        sleep 600
    """
    settings = [*kube.settings, "launcher.nodes=2", "launcher.max_restarts=1"]
    xrun("run", "--detach", *settings, *shell(kube, script))
    wait_for_job_to_end(kube)
    assert not kube.live_pods()
    run = look_in(xrun)
    assert (run["status"], run["attempts"], run["exit_code"]) == ("failed", 2, 7)
    assert (run["failure"]["rank"], run["failure"]["log"]) == (1, "last words")
    assert not kube.get("events", "--field-selector=reason=Started")[2:]  # from the log alone

    xrun("pull", "last")
    (kube.shared / "mended").touch()
    xrun("resume", "last")
    assert (xrun.show()["status"], xrun.show()["attempts"]) == ("succeeded", 3)
    assert len(kube.job_dirs()) == 1


@scenario
def test_a_node_that_never_comes_ends_the_job(xrun, kube):
    kube.create(manifest("ResourceQuota", "one", spec={"hard": {"count/pods": "1"}}))
    patiently(lambda: kube.get("resourcequotas")[0]["status"], "the quota")
    settings = [*kube.settings, "launcher.nodes=2", "launcher.join_timeout=3"]
    assert "only 1 of 2 came" in xrun("run", *settings, "--", "true", status=1).stderr
    assert not kube.live_pods()


@each(gently="gently", at_once="at once", gently_then_at_once="both")
def test_cancel_leaves_no_pod(xrun, kube, how):
    answer = "echo saved; exit 0" if how == "gently" else "touch asked.$RANK"
    script = f"trap '{answer}' TERM; touch started.$RANK; while :; do sleep 0.2; done"
    flags = [] if how == "gently" else ["--kill"]
    shape = ["launcher.nodes=2", "launcher.gpus_per_proc=1", "launcher.grace=1h"]
    xrun("run", "--detach", *kube.settings, *shape, *shell(kube, script))
    wait_for_marks(kube, "started.*", 2)
    limits = [pod["spec"]["containers"][0]["resources"]["limits"] for pod in kube.live_pods()]
    assert limits == [{"nvidia.com/gpu": "1"}] * 2
    if how == "both":
        xrun.start("cancel", "last")
        wait_for_marks(kube, "asked.*", 2)
    xrun.start("cancel", "last", *flags).ends_with(0)
    assert not kube.live_pods()
    assert xrun.statuses() == ["cancelled"]
    assert ("saved" in xrun.log(rank=1)) == (not flags)
    patiently(lambda: not kube.get("jobs,configmaps,secrets,services", "-l", "xrun/job"), "removal")


@scenario
def test_a_job_that_somebody_deletes_has_not_succeeded(xrun, kube):
    run = xrun.start("run", *kube.without_claim, *shell(kube, TWO_ATTEMPTS))
    wait_until(lambda: "attempt on rank 0" in run.output(), "live output", timeout=240)
    kube.kubectl("delete", "jobs", "--all", "--cascade=orphan")
    run.ends_with(1)
    assert not kube.live_pods()
    assert "was deleted from the cluster" in xrun.show()["failure"]["reason"]


# ---- The mirror


@scenario
def test_a_run_of_an_older_xrun_is_pulled_with_another_image(xrun, kube):
    older = kube.shared / "xrun"
    older.write_text(f"""#!/bin/sh
        [ "$2" = pack ] && exec echo 'f 420 8 2 not a tar archive'
        exec {XRUN} "$@"
    """)
    older.chmod(0o755)
    script = "head -c 100000 /dev/urandom > $XRUN_OUTPUT_DIR/weights"
    xrun("run", *kube.settings, f"launcher.xrun={older}", *shell(kube, script))
    assert "add --xrun-image IMAGE" in xrun("pull", "last", status=1).stderr

    with tarfile.open(xrun.private / "newer.tar", "w", dereference=True) as image:
        image.add(XRUN, "bin/xrun")
        for library in libraries_of(XRUN):
            image.add(library)
    kube.cluster.add_image("localhost/newer:1", xrun.private / "newer.tar")
    xrun("pull", "last", "--xrun-image", "localhost/newer:1")
    [home], [folder] = xrun.job_dirs(), kube.job_dirs()
    assert "weights" in files_in(home) and files_in(home) == files_in(folder)


@scenario
def test_the_mirror_catches_up_and_pull_brings_the_rest(xrun, kube):
    script = f"""
        printf 'raw \\377\\0\\r\\\\n'; {ONE_METRIC}
        (cd $XRUN_OUTPUT_DIR; mkdir -p a/b; head -c 3000000 /dev/urandom > a/b/weights; ln -s a/b c)
        touch started; {WAIT_FOR_GO}
        mkdir -p $XRUN_OUTPUT_DIR/lightning_logs/version_0
        printf 'step,accuracy\\n2,0.75\\n' > $XRUN_OUTPUT_DIR/lightning_logs/version_0/metrics.csv
    """
    run = xrun.start("run", *kube.settings, *shell(kube, script))
    wait_until(lambda: kube.job_dirs(), "the job's directory", timeout=240)
    run.send_signal(signal.SIGINT)
    run.ends_with(130)
    wait_for_marks(kube, "started")
    patiently(lambda: '"loss"' in kube.kubectl("logs", kube.pod_of(0)), "the metric")
    row = look_in(xrun)
    assert (row["status"], row["metrics"]) == ("running", {"loss": 0.5})

    [folder] = kube.job_dirs()
    assert "the job goes on" in xrun("pull", "last").stderr
    [home] = xrun.job_dirs()
    assert (home / "c/weights").read_bytes() == (folder / "a/b/weights").read_bytes()

    (kube.shared / "go").touch()
    xrun("wait", "last")
    assert xrun.show()["metrics"] == {"loss": 0.5, "accuracy": 0.75}
    assert (mirror_of(xrun) / "logs/rank0.log").read_bytes() == b"raw \xff\0\r\\n"
    xrun("pull", "last")
    assert files_in(home) == files_in(folder)
    assert (home / "c").is_symlink()
    assert xrun.show()["dir"] == str(home)
    patiently(lambda: not kube.live_pods(), "the short-lived pod to go")


@each(running=(True, False), ended=(True, True), ended_without_volume=(False, True))
def test_a_rotated_log_is_made_up_for(xrun, kube, case):
    has_claim, has_ended = case
    script = f"""
        {ONE_METRIC}; seq -f %01000g 11000; touch started; {WAIT_FOR_GO}
        echo the end; echo '{{"late": 1}}' >> $XRUN_METRICS
    """
    xrun(
        "run",
        "--detach",
        *(kube.settings if has_claim else kube.without_claim),
        *shell(kube, script),
    )
    wait_for_marks(kube, "started")
    logs = kube.cluster.folder / "cluster/log/node/pods"
    wait_until(lambda: list(logs.glob(f"{kube.name}_*/xrun/0.log.*")), "the kubelet to rotate it")
    if not has_ended:
        patiently(lambda: "'xrun wait " in xrun("ls").stderr, "word of the gap")
        driver = xrun.start("wait", "last")
        patiently(lambda: look_in(xrun)["metrics"] == {"loss": 0.5}, "the lost metric")
        driver.send_signal(signal.SIGINT)
        driver.ends_with(130)
    (kube.shared / "go").touch()
    wait_for_job_to_end(kube)
    patiently(lambda: look_in(xrun)["status"] not in ("queued", "running"), "a look that sees it")
    assert look_in(xrun)["status"] == "succeeded"
    assert len(kube.get("events", "--field-selector=reason=Started")) == 1  # looking made no pod
    xrun("wait", "last")
    run = look_in(xrun)
    assert (run["status"], run["attempts"], run["metrics"]["late"]) == ("succeeded", 1, 1)
    log = (mirror_of(xrun) / "logs/rank0.log").read_text()
    if has_claim:
        assert run["metrics"]["loss"] == 0.5
        assert log.splitlines() == [f"{n:01000}" for n in range(1, 11001)] + ["the end"]
    else:
        assert "--- xrun: the cluster dropped" in log
        assert log.endswith("the end\n")
        assert "has no volume" in xrun("pull", "last", status=1).stderr


@scenario
def test_a_job_that_expired_unseen_is_read_from_its_volume(xrun, kube):
    xrun("run", "--detach", *kube.settings, "launcher.ttl=1", *shell(kube, ONE_METRIC))
    patiently(lambda: not kube.get("jobs,pods,secrets,services"), "the Job to expire")
    unseen = look_in(xrun)
    assert unseen["status"] == "lost" and "'xrun wait " in unseen["failure"]["reason"]
    assert len(kube.get("events", "--field-selector=reason=Started")) == 1  # looking made no pod
    xrun("wait", "last")
    run = look_in(xrun)
    assert (run["status"], run["metrics"]) == ("succeeded", {"loss": 0.5})


@scenario
def test_an_unreachable_cluster_or_another_context_ends_no_job(xrun, kube):
    xrun("run", "--detach", *kube.settings, *shell(kube, f"touch started; {WAIT_FOR_GO}"))
    wait_for_marks(kube, "started")

    def close_port(settings):
        settings["clusters"][0]["cluster"]["server"] = "https://127.0.0.1:1"

    def switch_context(settings):
        settings["current-context"] = "elsewhere"

    away = xrun("ls", "--json", env=changed_kubeconfig(xrun, kube, close_port))
    assert "cannot check on the jobs" in away.stderr
    assert json_lines(away.stdout)[0]["status"] == "queued"
    (kube.shared / "go").touch()
    xrun("wait", "last", env=changed_kubeconfig(xrun, kube, switch_context))


# ---- Stuck and refused jobs


@each(
    image=("launcher.image=localhost/absent:1", "the image localhost/absent:1 cannot be pulled"),
    gpus=("launcher.gpus_per_proc=64", "Insufficient nvidia.com/gpu"),
    claim=("launcher.claim=absent", 'persistentvolumeclaim "absent" not found'),
    secret=(
        "launcher.container.envFrom=[{secretRef: {name: absent}}]",
        'secret "absent" not found',
    ),
    account=("launcher.service_account=absent", 'serviceaccount "absent" not found'),
    quota=("launcher.memory=2G", "exceeded quota: small"),
    mount=(
        "launcher.pod.volumes=[{name: xrun-tmp, emptyDir: null, configMap: {name: absent}}]",
        'configmap "absent" not found',
    ),
)
def test_a_stuck_job_says_why(xrun, kube, case):
    setting, cause = case
    if "quota" in cause:
        kube.create(manifest("ResourceQuota", "small", spec={"hard": {"limits.memory": "1Gi"}}))
        patiently(lambda: kube.get("resourcequotas")[0]["status"], "the quota")
    run = xrun.start("run", *kube.settings, setting, "--", "true")
    wait_until(lambda: cause in run.output(), cause)
    assert "job 0 is stuck" in run.output()
    assert xrun.statuses() == ["queued"]
    xrun("cancel", "last")
    run.ends_with(1)
    assert kube.get("jobs") + kube.live_pods() == []


@scenario
def test_a_queue_decides_when_a_job_starts(xrun, kube):
    run = xrun.start("run", *kube.settings, "launcher.queue=team", "--", "true")
    wait_until(lambda: "the queue team has not admitted it" in run.output(), "word of the queue")
    [job] = kube.get("jobs", "--selector=kueue.x-k8s.io/queue-name=team")
    assert kube.get("pods") == []
    kube.kubectl("patch", "job", job["metadata"]["name"], '--patch={"spec": {"suspend": false}}')
    run.ends_with(0)


@scenario
def test_a_refusal_is_explained_and_leaves_nothing(xrun, kube):
    def refusal(*settings, env=None):
        errors = xrun("run", *kube.settings, *settings, "--", "true", status=1, env=env).stderr
        patiently(lambda: not kube.get("jobs,configmaps,secrets", "-l", "xrun/job"), "removal")
        return errors

    assert "kubectl, which is not on PATH" in refusal(env={"PATH": str(xrun.private)})
    assert "kubectl config get-contexts" in refusal("launcher.context=absent")
    assert 'unknown field "spec.template.spec.nonsense"' in refusal("launcher.pod.nonsense=1")

    guest = changed_kubeconfig(xrun, kube, lambda c: c["users"][0]["user"].update({"as": "guest"}))
    assert 'cannot list resource "jobs"' in refusal(env=guest)
    allow_guest(kube, "get,list,create,patch,delete", "jobs")
    allow_guest(kube, "get,list,delete", "pods")
    assert "the permission to 'get pods --subresource=log'" in refusal(env=guest)
    allow_guest(kube, "get", "pods/log")
    allow_guest(kube, "create", "configmaps,services")
    assert 'cannot create resource "secrets"' in refusal(env=guest)
    assert not kube.get("events", "--field-selector=reason=SuccessfulCreate")
    allow_guest(kube, "create", "secrets")
    xrun("resume", "last", env=guest)


# ---- Kubeflow


@each(with_master=([], "master"), elastic=(["launcher.min_nodes=2"], "worker"))
def test_a_pytorchjob_is_valid_and_its_pods_run(xrun, kube, case):
    if not KUBEFLOW_CRD.exists():
        pytest.skip(f"needs Kubeflow's CRD at {KUBEFLOW_CRD}")
    install_kubeflow_crd(kube.cluster)
    settings, first = case
    shape = ["launcher.kind=pytorchjob", "launcher.nodes=3", "launcher.procs_per_node=2", *settings]
    script = 'echo "$RANK of $WORLD_SIZE $PET_NNODES"; [ $WORLD_SIZE = 6 ] || sleep 600'
    run = xrun.start("run", *kube.settings, *shape, *shell(kube, script))
    wait_until(lambda: "operator has not made its pods" in run.output(), "word of the operator")
    [job] = kube.get("pytorchjobs")  # kubectl has had the server check it strictly
    assert job["spec"]["runPolicy"]["suspend"] is False
    kube.create(*operators_objects(job))

    finish_as_the_operator_would(kube, job, first)
    run.ends_with(0)
    assert not kube.live_pods()
    assert [xrun.log(rank=rank).splitlines()[-1] for rank in (0, 5)] == ["0 of 6 ", "5 of 6 "]
    assert len({rank["host"] for rank in xrun.show()["ranks"]}) == 3

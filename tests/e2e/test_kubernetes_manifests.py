"""What --dry-run prints for Kubernetes, and what settings are refused. No cluster is needed."""

import json
import re

import pytest
import yaml

BASE = ["launcher=kubernetes", "launcher.image=example/app:1"]


def dry_run(xrun, *settings, env=None):
    result = xrun("run", "--dry-run", *BASE, *settings, "--", "true", env=env)
    assert not xrun.root.exists()
    return list(yaml.safe_load_all(result.stdout))


def test_the_output_is_manifests_alone_with_no_secret_and_no_owner(xrun):
    secret = "launcher.env.WANDB_API_KEY=${oc.env:WANDB_API_KEY}"
    objects = dry_run(xrun, "+lr=1,2", "-m", secret, env={"WANDB_API_KEY": "hunter2"})
    assert [each["kind"] for each in objects] == ["Job", "ConfigMap", "Secret", "Service"] * 2
    assert set(objects[2]["stringData"]) == {"token", "env.WANDB_API_KEY"}
    assert not re.search("hunter2|ownerReferences", json.dumps(objects))
    spec = json.loads(objects[5]["data"]["spec.json"])
    assert spec["dir"] == f"/xrun/runs/{spec['sweep']}/1"
    assert (spec["xrun"], spec["resources"]["workdir"]) == ("xrun", "")


def test_a_secret_that_only_a_restart_reads_reaches_the_pod(xrun):
    restart = ["--on-restart", "+token=${oc.env:HUB_TOKEN}"]
    objects = dry_run(xrun, *restart, env={"HUB_TOKEN": "hunter2"})
    assert set(objects[2]["stringData"]) == {"token", "env.HUB_TOKEN"}


def test_literal_text_sends_no_variable_to_the_cluster(xrun):
    xrun.write("conf/config.yaml", "help: |\n  Write \\${oc.env:A_KEY}.\n")
    assert set(dry_run(xrun, env={"A_KEY": "hunter2"})[2]["stringData"]) == {"token"}


@pytest.mark.parametrize("mode", ["--hydra", "--hydra=overrides"])
def test_a_secret_that_only_a_hydra_script_resolves_reaches_the_pod(xrun, mode):
    xrun.write("conf/config.yaml", "a: 1\n")
    xrun.write("app.py", '@hydra.main("conf", "config", "1.3")\ndef main(cfg): ...\n')
    reads = [f"+hydra.job.env_set.{name}=${{oc.env:{name}}}" for name in ("A_KEY", "PLAIN")]
    words = ["run", "--dry-run", mode, *BASE, *reads, "--", "python", "app.py"]
    objects = list(yaml.safe_load_all(xrun(*words, env={"A_KEY": "x", "PLAIN": "y"}).stdout))
    assert set(objects[2]["stringData"]) == {"token", "env.A_KEY"}


def test_settings_reach_the_pod(xrun):
    xrun.write(
        "conf/xrun/launcher/site.yaml",
        """
        name: kubernetes
        namespace: lab
        xrun: /a $(b)/xrun
        service_account: trainer
        node_selector: {example.com/fast: true}
        tolerations: [{key: gpu, operator: Exists}]
        image_pull_secrets: [registry]
        labels: {example.com/team: 7}
        ttl: 2h
        pod:
          metadata: {annotations: {note: "no"}}
          enableServiceLinks: null
          volumes: [{name: data, emptyDir: {}}, {name: xrun-shm, emptyDir: {sizeLimit: 1Gi}}]
        container:
          resources: {limits: {cpu: 9}}
          volumeMounts: [{name: data, mountPath: /a}, {name: data, mountPath: /b}]
        """,
    )
    shape = ["procs_per_node=3", "gpus_per_proc=0.5", "cpus_per_proc=2", "memory=2G", "grace=100"]
    settings = ["launcher=site", BASE[1], *(f"launcher.{each}" for each in shape)]
    job = next(yaml.safe_load_all(xrun("run", "--dry-run", *settings, "--", "true").stdout))
    assert (job["metadata"]["namespace"], job["spec"]["ttlSecondsAfterFinished"]) == ("lab", 7200)
    metadata, pod = job["spec"]["template"]["metadata"], job["spec"]["template"]["spec"]
    assert (metadata["labels"]["example.com/team"], metadata["annotations"]) == (
        "7",
        {"note": "no"},
    )
    assert pod["serviceAccountName"] == "trainer"
    assert pod["nodeSelector"] == {"example.com/fast": "true"}
    assert pod["tolerations"] == [{"key": "gpu", "operator": "Exists"}]
    assert pod["imagePullSecrets"] == [{"name": "registry"}]
    assert pod["terminationGracePeriodSeconds"] > 100
    assert "enableServiceLinks" not in pod
    volumes = {volume["name"]: volume.get("emptyDir") for volume in pod["volumes"]}
    assert (volumes["data"], volumes["xrun-shm"]) == ({}, {"medium": "Memory", "sizeLimit": "1Gi"})
    [container] = pod["containers"]
    assert container["command"][0] == "/a $$(b)/xrun"
    assert container["resources"] == {
        "requests": {"cpu": "6", "memory": "2048Mi"},
        "limits": {"memory": "2048Mi", "nvidia.com/gpu": "2", "cpu": 9},
    }
    assert {"/dev/shm", "/a", "/b"} < {mount["mountPath"] for mount in container["volumeMounts"]}


@pytest.mark.parametrize(
    ("nodes", "least", "replicas"),
    [(1, 1, {"Master": 1}), (1000, 1000, {"Master": 1, "Worker": 999}), (4, 2, {"Worker": 4})],
)
def test_a_pytorchjob_keeps_the_rules_of_kubeflows_webhook(xrun, nodes, least, replicas):
    shape = [f"launcher.nodes={nodes}", f"launcher.min_nodes={least}"]
    job = dry_run(xrun, "launcher.kind=pytorchjob", *shape)[0]
    spec = job["spec"]
    groups = spec["pytorchReplicaSpecs"]
    assert {kind: group["replicas"] for kind, group in groups.items()} == replicas
    assert re.fullmatch("[a-z][-a-z0-9]{1,61}[0-9]", f"{job['metadata']['name']}-worker-{nodes}")
    for group in groups.values():
        [container] = group["template"]["spec"]["containers"]
        assert (container["name"], container["image"]) == ("pytorch", "example/app:1")
        assert group["restartPolicy"] == "ExitCode"
    assert spec["runPolicy"]["cleanPodPolicy"] == "Running"
    elastic = {"minReplicas": least, "maxReplicas": nodes} if least < nodes else None
    assert (spec.get("elasticPolicy"), spec["nprocPerNode"]) == (elastic, "1")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("image=null", "needs an image. Add launcher.image=IMAGE"),
        ("kind=mpijob", "launcher.kind must be job, pytorchjob or trainjob, not 'mpijob'"),
        ("host_paths=[data]", "launcher.host_paths must be a list of absolute paths"),
        ("labels.team='a b'", "launcher.labels.team must be up to 63 letters"),
        ("tolerations=[gpu]", "launcher.tolerations must be a list of maps"),
        ("pod=3", "launcher.pod must be a map"),
        ("pod.hostname=${oc.env:A_KEY}", "launcher.pod.hostname must be known at submission"),
        ("pack=4", "launcher.pack keeps its state on a volume. Add launcher.claim"),
        ("driver_job.ttl=1", "launcher.driver_job takes only image, "),
        ("ttl=soon", "launcher.ttl must be seconds"),
        ("rendezvous=etcd://127.0.0.1:1", "leave out launcher.rendezvous"),
    ],
)
def test_a_bad_setting_is_refused(xrun, setting, message):
    words = ["run", "--dry-run", *BASE, f"launcher.{setting}", "--", "true"]
    assert message in xrun(*words, status=2, env={"A_KEY": "x"}).stderr


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("xrun_image=tools:1", "cannot add an init container"),
        ("pod.hostNetwork=true", "no place for launcher.pod.hostNetwork"),
        ("container.env=[{name:PET_NNODES,value:a}]", "Kubeflow sets PET_NNODES"),
        ("runtime=a/b", "launcher.runtime must be NAME, or TrainingRuntime/NAME"),
    ],
)
def test_what_a_trainjob_cannot_hold_is_refused(xrun, setting, message):
    words = ["run", "--dry-run", *BASE, "launcher.kind=trainjob", f"launcher.{setting}"]
    assert message in xrun(*words, "--", "true", status=2).stderr


@pytest.mark.parametrize(
    ("words", "is_sent"),
    [
        ("-- python train.py", True),
        ("-- ./train.py", True),
        ("-- python -m train", True),
        ("-- python /app/train.py", False),
        ("-- tool --output train.py", False),
        ("launcher.upload=true -- tool", True),
        ("launcher.upload=false -- python train.py", False),
        ("xrun.snapshot=false -- python train.py", False),
    ],
)
def test_code_is_sent_if_the_command_names_a_file_of_the_checkout(xrun, words, is_sent):
    xrun.write("train.py", "#!/usr/bin/env python\n")
    objects = yaml.safe_load_all(xrun("run", "--dry-run", *BASE, *words.split()).stdout)
    assert any(each["metadata"]["name"].endswith("-code-0") for each in objects) == is_sent

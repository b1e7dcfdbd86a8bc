"""Kubeflow's real CRDs, and stand-ins for its controllers."""

import json
import threading

from harness import SHARED
from kube_cluster import manifest
from kube_scenarios import patiently

KUBEFLOW_CRD = SHARED / "clusters/kubeflow-crds/kubeflow.org_pytorchjobs.yaml"
TRAINJOB_CRD = KUBEFLOW_CRD.with_name("trainer.kubeflow.org_trainjobs.yaml")
INSTALLING = threading.Lock()


def install_kubeflow_crd(on, crd=KUBEFLOW_CRD):
    """Returns once clients can find its kind. Scenarios may call it side by side."""
    with INSTALLING:
        on.kubectl("apply", "--server-side", "--filename", crd)
    # Not `kubectl wait`, which fails on a new CRD whose conditions are still null.
    kind = crd.stem.split("_")[1]
    patiently(lambda: on.succeeds("get", kind), f"{kind} to be served")


def operators_objects(job):
    """The pods and services that training-operator 1.9 makes of a PyTorchJob."""
    name, spec = job["metadata"]["name"], job["spec"]
    groups = spec["pytorchReplicaSpecs"]
    pods = [(kind, index) for kind in groups for index in range(groups[kind]["replicas"])]
    for rank, (kind, index) in enumerate(pods):
        variables = {"PET_NPROC_PER_NODE": spec["nprocPerNode"], "PET_NNODES": len(pods)}
        if elastic := spec.get("elasticPolicy"):
            variables["PET_NNODES"] = f"{elastic['minReplicas']}:{elastic['maxReplicas']}"
            variables["PET_RDZV_ENDPOINT"] = f"{name}-worker-0:23456"
        else:
            variables |= {"MASTER_ADDR": f"{name}-master-0", "MASTER_PORT": 23456, "RANK": rank}
            variables |= {
                "WORLD_SIZE": len(pods) * int(spec["nprocPerNode"]),
                "PET_NODE_RANK": rank,
            }
        own = {"job-name": name, "replica-type": kind.lower(), "replica-index": str(index)}
        labels = {f"training.kubeflow.org/{key}": value for key, value in own.items()}
        template = json.loads(json.dumps(groups[kind]["template"]))
        pod = manifest("Pod", f"{name}-{kind.lower()}-{index}", spec=template["spec"])
        pod["metadata"]["labels"] = template["metadata"]["labels"] | labels
        pod["spec"]["restartPolicy"] = "Never"
        pod["spec"]["containers"][0]["env"] += [
            {"name": key, "value": str(value)} for key, value in variables.items()
        ]
        yield pod
        yield manifest(
            "Service", pod["metadata"]["name"], spec={"clusterIP": "None", "selector": labels}
        )


def finish_as_the_operator_would(kube, job, first):
    """Marks a job as succeeded once the pod of the replica `first` has."""
    name = job["metadata"]["name"]
    succeeded = "--for=jsonpath={.status.phase}=Succeeded"
    kube.kubectl("wait", f"pod/{name}-{first}-0", succeeded, "--timeout=240s")
    ended = {"conditions": [{"type": "Succeeded", "status": "True"}]}
    patch = json.dumps({"status": ended})
    kube.kubectl("patch", "pytorchjob", name, "--subresource=status", "--type=merge", "-p", patch)


def trainers_objects(job):
    """The Job and Service that Trainer 2.3 and JobSet make of a TrainJob on torch-distributed."""
    name, trainer = job["metadata"]["name"], job["spec"]["trainer"]
    [patch] = job["spec"]["runtimePatches"]
    [nodes] = patch["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"]
    pod = nodes["template"]["spec"]["template"]
    [container] = pod["spec"]["containers"]
    assert (nodes["name"], container["name"]) == ("node", "node") and "env" not in container
    container |= {key: trainer[key] for key in ("image", "command", "args", "env")}
    container["env"].append({"name": "PET_NNODES", "value": str(trainer["numNodes"])})
    pod["spec"] |= {"subdomain": name, "restartPolicy": "OnFailure"}
    shape = {"completions": trainer["numNodes"], "parallelism": trainer["numNodes"]}
    indexed = shape | {"completionMode": "Indexed", "template": pod}
    service = {"clusterIP": "None", "publishNotReadyAddresses": True}
    service["selector"] = {"job-name": f"{name}-node-0"}
    owner = {key: job[key] for key in ("apiVersion", "kind")}
    owner |= {"name": name, "uid": job["metadata"]["uid"]}
    for made in (
        manifest("Job", f"{name}-node-0", "batch/v1", spec=indexed),
        manifest("Service", name, spec=service),
    ):
        made["metadata"]["ownerReferences"] = [owner]
        yield made

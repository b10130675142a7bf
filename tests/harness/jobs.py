"""Manifests for tests."""
from .lab import GPU


def template(gpus=0, container="pytorch", annotations=None, main=None, **spec):
    resources = {"resources": {"limits": {GPU: gpus}}} if gpus else {}
    return {
        "metadata": {"annotations": annotations or {}},
        "spec": {"containers": [{"name": container, "image": "bash", **resources, **(main or {})}], **spec},
    }


def manifest(api_version, kind, name, spec, annotations=None):
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": name, "annotations": annotations or {}},
        "spec": spec,
    }


def pytorch(name, workers=1, gpus=0, pod=None, restart="Never", master=False, annotations=None, **spec):
    pod = pod or template(gpus)
    roles = {"Master": {"restartPolicy": restart, "template": pod}} if master else {}
    roles["Worker"] = {"replicas": workers, "restartPolicy": restart, "template": pod}
    return manifest("kubeflow.org/v1", "PyTorchJob", name, {"pytorchReplicaSpecs": roles, **spec}, annotations)


def elastic(name, workers, low, high, **more):
    return pytorch(name, workers, restart="OnFailure", elasticPolicy={"minReplicas": low, "maxReplicas": high}, **more)


def mpi(name, version, launcher, worker, workers=2, **spec):
    roles = {"Launcher": {"template": launcher}, "Worker": {"replicas": workers, "template": worker}}
    return manifest(f"kubeflow.org/{version}", "MPIJob", name, {"mpiReplicaSpecs": roles, **spec})


def volcano(name, tasks, **spec):
    tasks = [{"template": template(restartPolicy="Never"), **task} for task in tasks]
    return manifest("batch.volcano.sh/v1alpha1", "Job", name, {"tasks": tasks, **spec})


def batch(name, **spec):
    return manifest("batch/v1", "Job", name, {"template": template(restartPolicy="Never"), **spec})


def workers(name, count):
    return [f"{name}-worker-{index}" for index in range(count)]


def variables(pod):
    return {entry["name"]: entry.get("value") for entry in pod["spec"]["containers"][0]["env"]}


def assert_owned(child, owner):
    assert child["metadata"]["ownerReferences"] == [
        {
            "apiVersion": owner["apiVersion"],
            "kind": owner["kind"],
            "name": owner["metadata"]["name"],
            "uid": owner["metadata"]["uid"],
            "controller": True,
            "blockOwnerDeletion": True,
        }
    ]
    assert child["metadata"]["labels"]["muster.dev/job-uid"] == owner["metadata"]["uid"]


def condition(resource, kind):
    conditions = (resource or {}).get("status", {}).get("conditions", [])
    return next((entry for entry in conditions if entry.get("type") == kind and entry["status"] == "True"), None)

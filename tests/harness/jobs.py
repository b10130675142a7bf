"""Manifests for tests."""
from .lab import GPU

CLAIM = {"accessModes": ["ReadWriteOnce"], "storageClassName": "", "resources": {"requests": {"storage": "1Gi"}}}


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


def keeper(name, pod=None, replicas=1, annotations=None, **spec):
    """A job that has a claim made for it."""
    task = {"name": "w", "replicas": replicas, "template": pod or template(1, restartPolicy="Never")}
    spec = {"tasks": [task], "volumes": [{"mountPath": "/ckpt", "volumeClaim": CLAIM}], **spec}
    spec["schedulerName"] = "default-scheduler"
    return manifest("batch.volcano.sh/v1alpha1", "Job", name, spec, annotations)


def lingerer(name, worker, chief=None, annotations=None):
    """A job that ends with its chief, and leaves its worker running."""
    roles = {"Chief": {"template": chief or template(container="tensorflow")}, "Worker": {"template": worker}}
    spec = {"runPolicy": {"cleanPodPolicy": "None"}, "tfReplicaSpecs": roles}
    return manifest("kubeflow.org/v1", "TFJob", name, spec, annotations)


def with_helper(pod):
    pod["spec"]["containers"].append({**pod["spec"]["containers"][0], "name": "proxy", "resources": {}})
    return pod


def needing_secret(name, gpus):
    return template(gpus, main={"envFrom": [{"secretRef": {"name": name}}]})


def pool(name="quad", nodes=8, **more):
    """For an operator's config, and for the simulated autoscaler."""
    return {
        "name": name,
        "maxNodes": nodes,
        "labels": {"pool": name},
        "allocatable": {"cpu": "16", "memory": "64Gi", "pods": "110", GPU: "4"},
        **more,
    }


def is_placeholder(pod):
    return pod["metadata"].get("labels", {}).get("muster.dev/placeholder") == "true"


def mounting(*claims):
    return [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claims]


def pod_rule(kind, key, labels, **more):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": labels}, **more}
    return {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def by_claim(name, **spec):
    claims = [{"name": "gpus", "resourceClaimTemplateName": name}]
    return template(main={"resources": {"claims": [{"name": "gpus"}]}}, resourceClaims=claims, **spec)


def nodes_of(pods):
    return [pods[name]["spec"]["nodeName"] for name in sorted(pods, key=lambda name: (len(name), name))]


def companion(kind, name, metadata=None, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, **(metadata or {})}, **fields}


def replicated(name, replicas=1, pods=1, pod=None, job=None, **more):
    """One replicated job of a JobSet, whose Jobs fail with their first pod."""
    spec = {"parallelism": pods, "completions": pods, "backoffLimit": 0, **(job or {})}
    spec["template"] = pod or template(restartPolicy="Never")
    return {"name": name, "replicas": replicas, "template": {"spec": spec}, **more}


def jobset(name, *jobs, annotations=None, **spec):
    return manifest("jobset.x-k8s.io/v1alpha2", "JobSet", name, {"replicatedJobs": list(jobs), **spec}, annotations)


def step(name, role="trainer", container="node", pod=None, **more):
    """One replicated job of a training runtime."""
    labels = {"trainer.kubeflow.org/trainjob-ancestor-step": role} if role else {}
    spec = {"template": pod or template(container=container)}
    return {"name": name, "template": {"metadata": {"labels": labels}, "spec": spec}, **more}


def runtime(name, policy=None, jobs=None, kind="ClusterTrainingRuntime", **spec):
    jobs = {"replicatedJobs": jobs or [step("node")], **spec}
    spec = {"mlPolicy": {"numNodes": 1, **(policy or {"torch": {}})}, "template": {"spec": jobs}}
    return manifest("trainer.kubeflow.org/v1alpha1", kind, name, spec)


def trainjob(name, runtime, kind="ClusterTrainingRuntime", **spec):
    spec["runtimeRef"] = {"name": runtime, "kind": kind}
    return manifest("trainer.kubeflow.org/v1alpha1", "TrainJob", name, spec)


def ray_group(name, replicas, pod=None, **more):
    return {"groupName": name, "replicas": replicas, "template": pod or template(1, "ray"), **more}


def rayjob(name, *groups, head=None, **spec):
    cluster = {"headGroupSpec": {"template": head or template(container="ray")}, "workerGroupSpecs": list(groups)}
    spec = {"entrypoint": "python train.py", "shutdownAfterJobFinishes": True, "rayClusterSpec": cluster, **spec}
    return manifest("ray.io/v1", "RayJob", name, spec)


def bare_pod(name, gpus=0, **more):
    return manifest("v1", "Pod", name, template(gpus, **more)["spec"])

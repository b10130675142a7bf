"""Other projects' example jobs, unchanged."""
import pytest
import yaml

from harness import eventually, shared

pytestmark = pytest.mark.patient

REFUSED = {
    "invalid_jobs--duplicatedPolicyEvent-webhook-deny.yaml": ("spec.policies[1].event", "duplicate"),
    "invalid_jobs--duplicatedTaskName-webhook-deny.yaml": ("spec.tasks[1].name", "duplicate"),
    "invalid_jobs--minAvailable-webhook-deny.yaml": ("spec.minAvailable", "only 4 replicas"),
    "tf--tf_job_mnist_cache.yaml": ("spec.cacheBackend", "does not support"),
    "tf--tf_job_mnist_modelversion.yaml": ("spec.modelVersion", "does not support"),
}


PRIVILEGED = {
    "tf--tf_job_mnist.yaml",
    "tf--tf_job_mnist_volume.yaml",
    "integrations--paddlepaddle--ctr-paddlepaddle-on-volcano.yaml",
}


def claims_in(value):
    if isinstance(value, dict):
        return {value["claimName"]} if "claimName" in value else claims_in(list(value.values()))
    return set().union(*map(claims_in, value)) if isinstance(value, list) else set()


def supply_claim(lab, namespace, name):
    if lab.get("persistentvolumeclaims", name, namespace):
        return
    volume, size = f"{namespace}-{name}", {"storage": "1Gi"}
    lab.apply(
        {
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {"name": volume},
            "spec": {"capacity": size, "accessModes": ["ReadWriteMany"], "hostPath": {"path": "/simulated"}},
        }
    )
    lab.create(
        "persistentvolumeclaims",
        name,
        namespace,
        spec={"volumeName": volume, "accessModes": ["ReadWriteMany"], "resources": {"requests": size}},
    )


def test_sixty_public_files(fleet, east):
    files = sorted(path for path in shared("public").glob("*/*.yaml") if path.parent.name != "crds")
    assert len(files) == 60
    for number in range(6):
        east.add_node(f"n{number}", 16, allocatable={"cpu": "256", "memory": "2Ti", "ephemeral-storage": "1Ti"})
    fleet.join(east)
    for queue in ("root-eng-dev", "root-eng-prod", "root-sci-dev", "root-sci-prod"):
        fleet.queue(queue)
    jobs, taken, warnings = {}, set(), {}
    for path in files:
        if path.name in REFUSED:
            (error,) = fleet.submit(path.read_text(), 422)["errors"]
            assert error["field"] == REFUSED[path.name][0] and REFUSED[path.name][1] in error["message"]
            continue
        documents = [document for document in yaml.safe_load_all(path.read_text()) if document]
        names = {document["metadata"]["name"] for document in documents}
        namespace = documents[0]["metadata"].get("namespace")
        # Many examples share a name, so those that name no namespace are spread over a few.
        namespace = namespace or next(
            space
            for space in (f"{fleet.namespace}-{n}" for n in range(9))
            if not any((space, name) in taken for name in names)
        )
        taken |= {(namespace, name) for name in names}
        east.add_namespace(namespace)
        if path.name in PRIVILEGED:
            assert (
                "muster namespace allow"
                in fleet.cli("submit", "-f", path, "-n", namespace, "--dry-run", status=1).stderr
            )
        fleet.call(
            "PUT",
            f"/v1/namespaces/{namespace}",
            json={"podSecurity": "privileged" if path.name in PRIVILEGED else "baseline"},
        )
        for claim in claims_in(documents):
            supply_claim(east, namespace, claim)
        warnings[path.name] = fleet.cli("submit", "-f", path, "-n", namespace).stderr
        jobs.update({(path.name, name): fleet.call("GET", f"/v1/jobs/{name}?namespace={namespace}") for name in names})
    try:
        assert len({file for file, _ in jobs}) == 55
        assert "spec.priorityClass: unknown field" in warnings["kubecon-2019-china--task-priority--elastic-job.yaml"]
        eventually(
            lambda: [
                (key, now["message"]) for key, job in jobs.items() if (now := fleet.job(job))["state"] != "Running"
            ],
            lambda waiting: not waiting,
            90,
        )
    finally:
        fleet.operators["east"].stop()
        for namespace in {namespace for namespace, _ in taken}:
            east.clear_namespace(namespace)


NEED_KUBERAY = {
    "ray-job.interactive-mode.yaml": "spec.submissionMode",
    "ray-job.use-existing-raycluster.yaml": "spec.clusterSelector",
}


def supply_grouped(lab):
    """Nodes that these files select, and volumes for their claims."""
    large = {"cpu": "512", "memory": "2Ti"}
    labels = {"node-type": "training", "cloud.google.com/gke-accelerator": "nvidia-tesla-t4"}
    slice = {"gke-tpu-accelerator": "tpu-v6e-slice", "gke-tpu-topology": "4x4", "gke-nodepool": "slice"}
    for number in range(4):
        lab.add_node(f"n{number}", 8, {**labels, "cloud.google.com/gke-nodepool": f"pool-{number}"}, allocatable=large)
        named = {f"cloud.google.com/{key}": value for key, value in slice.items()}
        lab.add_node(f"tpu{number}", 0, named, allocatable={**large, "google.com/tpu": "4"})
    lab.add_volumes(2)


def end_what_works(lab, namespace):
    """Ray's nodes do not end by themselves."""
    lab.namespace = namespace
    for name, pod in lab.pods().items():
        containers = [container["name"] for container in pod["spec"]["containers"]]
        if pod["status"]["phase"] != "Running" or "deletionTimestamp" in pod["metadata"]:
            continue
        if "ray.io/node-type" not in pod["metadata"]["labels"] or "ray-job-submitter" in containers:
            lab.http.patch(
                lab.url("pods", name + "/status"),
                json={"status": {"phase": "Succeeded"}},
                headers={"Content-Type": "application/merge-patch+json"},
            )


def test_every_grouped_file_runs_to_its_end_or_is_refused_for_a_true_reason(fleet, east):
    files = sorted(path for path in shared("grouped").glob("*/*.yaml") if path.parent.name != "crds")
    assert len(files) == 42
    supply_grouped(east)
    fleet.join(east)
    fleet.queue("training")
    spaces, jobs, taken = [f"{fleet.namespace}-{number}" for number in range(6)], {}, set()
    for namespace in spaces:
        east.add_namespace(namespace)
        east.create("serviceaccounts", "training-sa", namespace)
        metadata = {"name": "training-queue", "namespace": namespace}
        local = {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "LocalQueue", "metadata": metadata}
        fleet.call("POST", "/v1/files", 201, json={**local, "spec": {"clusterQueue": "training"}})
    try:
        for path in files:
            if path.name in NEED_KUBERAY:
                (error,) = fleet.submit(path.read_text(), 422)["errors"]
                assert error["field"] == NEED_KUBERAY[path.name] and "needs KubeRay itself" in error["message"]
                continue
            names = {each["metadata"].get("name") for each in yaml.safe_load_all(path.read_text()) if each}
            namespace = next(space for space in spaces if not any((space, name) in taken for name in names))
            taken |= {(namespace, name) for name in names}
            for job in fleet.call("POST", f"/v1/files?namespace={namespace}", 201, data=path.read_bytes())["items"]:
                jobs[job["id"]] = path.name
        assert len(jobs) == 36

        def unfinished():
            for namespace in spaces:
                end_what_works(east, namespace)
            listed = fleet.call("GET", "/v1/jobs")["items"]
            return [(jobs[job["id"]], job["state"], job["message"]) for job in listed if job["state"] != "Succeeded"]

        eventually(unfinished, lambda left: not left, 120)
    finally:
        fleet.gateway.stop()
        fleet.operators["east"].stop()
        for namespace in spaces:
            east.clear_namespace(namespace)

"""A team's Kueue folder, and its labelled jobs, unchanged."""
import pytest
import yaml

from harness import steadily
from harness.jobs import batch, template
from harness.lab import GPU

pytestmark = pytest.mark.patient


def kueue(kind, name, spec=None, version="v1beta1", namespace=None, **fields):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    body = {"spec": spec} if spec is not None else fields
    return {"apiVersion": f"kueue.x-k8s.io/{version}", "kind": kind, "metadata": metadata, **body}


def cluster_queue(name, gpus, limit=None, **spec):
    quota = {"name": GPU, "nominalQuota": gpus, **({"borrowingLimit": limit} if limit is not None else {})}
    groups = [{"coveredResources": [GPU], "flavors": [{"name": "a100", "resources": [quota]}]}]
    return kueue("ClusterQueue", name, {"namespaceSelector": {}, "resourceGroups": groups, **spec})


def labelled(name, gpus, **labels):
    job = batch(name, suspend=True, template=template(gpus, restartPolicy="Never"))
    job["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "user-queue", **labels}
    return job


def apply(fleet, *documents, status=0):
    return fleet.cli("queue", "apply", "-f-", input=yaml.safe_dump_all(documents), status=status)


def limits(fleet, name):
    queue = fleet.call("GET", f"/v1/queues/{name}")
    return queue["parent"], queue["guarantee"].get(GPU), queue["cap"].get(GPU)


def test_a_folder_becomes_queues_and_its_jobs_run(quick, kube, fleet, one):
    result = apply(
        fleet,
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": fleet.namespace}},
        kueue("LocalQueue", "user-queue", {"clusterQueue": "vision"}, namespace=fleet.namespace),
        kueue("LocalQueue", "user-queue", {"clusterQueue": "speech"}, "v1beta2", "elsewhere"),
        cluster_queue("vision", 4, 2, cohort="research", admissionChecks=["multikueue"]),
        cluster_queue("speech", 4, cohortName="research", fairSharing={"weight": 2}),
        kueue("ResourceFlavor", "a100", {"nodeLabels": {"cloud.google.com/gke-accelerator": "nvidia-a100"}}),
        kueue("WorkloadPriorityClass", "rush", value=1000),
        kueue("AdmissionCheck", "multikueue", {"controllerName": "kueue.x-k8s.io/multikueue"}),
    )
    for line in (
        "ClusterQueue vision became queue vision, under research",
        "ResourceFlavor a100 became the model nvidia-a100",
        "WorkloadPriorityClass rush became a name for priority 1000",
        "AdmissionCheck multikueue has no counterpart",
    ):
        assert line in result.stdout
    assert "spec.admissionChecks: has no effect" in result.stderr and "is no queue, and is left out" in result.stderr
    assert [limits(fleet, name) for name in ("research", "vision", "speech")] == [
        (None, "8", "8"),
        ("research", "4", "6"),
        ("research", "4", None),
    ]
    assert fleet.call("GET", "/v1/queues/vision")["modelCaps"] == {"nvidia-a100": 6}

    low = fleet.wait(fleet.submit(labelled("low", 6)), "Running", queue="vision")
    rush = fleet.submit(labelled("rush", 4, **{"kueue.x-k8s.io/priority-class": "rush"}))
    fleet.wait(rush, "Running", priority=1000)
    fleet.wait(low, "Queued")
    assert fleet.call("POST", "/v1/jobs?namespace=elsewhere", 201, json=labelled("far", 1))["queue"] == "speech"

    # What a job's labels meant when it was sent goes on holding, and so does `muster suspend`.
    apply(fleet, kueue("LocalQueue", "user-queue", {"clusterQueue": "speech"}, namespace=fleet.namespace))
    fleet.post(low, "suspend")
    for name in ("rush", "low"):
        kube.kubectl("label", "job", name, "team=vision")
    steadily(lambda: [fleet.job(job)["state"] for job in (rush, low)] == ["Running", "Suspended"], 0.5)
    assert fleet.job(low)["queue"] == "vision"


def test_a_cohort_follows_its_members_from_file_to_file(gateway):
    groups = cluster_queue("", 2)["spec"]["resourceGroups"]
    apply(gateway, kueue("Cohort", "all", {"resourceGroups": groups}), kueue("Cohort", "lab", {"parentName": "all"}))
    apply(gateway, cluster_queue("a", 4, cohort="lab"))
    apply(gateway, cluster_queue("b", 3, cohort="lab"))
    assert (limits(gateway, "all"), limits(gateway, "lab")) == ((None, "9", "9"), ("all", "7", None))
    apply(gateway, cluster_queue("a", 4))
    assert (limits(gateway, "all"), limits(gateway, "a")) == ((None, "5", "5"), (None, "4", "4"))


def test_a_selector_never_lets_in_more_than_kueue_would(gateway):
    picky = cluster_queue("picky", 1, namespaceSelector={"matchLabels": {"team": "a"}})
    result = apply(gateway, cluster_queue("fine", 1), picky, status=1)
    assert "spec.namespaceSelector: selects no namespace by name" in result.stderr
    assert [queue["name"] for queue in gateway.call("GET", "/v1/queues")["items"]] == ["default"]
    apply(gateway, picky, kueue("LocalQueue", "q", {"clusterQueue": "picky"}, namespace="a"))
    assert gateway.call("GET", "/v1/queues/picky")["namespaces"] == ["a"]


def test_a_recipe_with_its_queue_is_for_an_admin_first_and_then_for_its_user(gateway):
    local = kueue("LocalQueue", "user-queue", {"clusterQueue": "nccl"}, namespace=gateway.namespace)
    recipe = yaml.safe_dump_all([cluster_queue("nccl", 8), local, labelled("test", 8)])
    gateway.cli("lint", "-f-", input=recipe)
    gateway.cli("queue", "apply", "-f-", input=recipe)
    gateway.become("researcher", "user", gateway.namespace)
    gateway.send_file(local, expect=403)
    assert "ClusterQueue nccl is left out" in gateway.cli("submit", "-f-", input=recipe).stderr
    assert [(job["queue"], job["state"]) for job in gateway.call("GET", "/v1/jobs")["items"]] == [("nccl", "Queued")]


def test_a_quota_of_slices_is_added_to_that_of_gpus(gateway):
    queue = cluster_queue("mixed", 4)
    slices = {"name": "nvidia.com/mig-1g.10gb", "nominalQuota": 14}
    queue["spec"]["resourceGroups"][0]["flavors"][0]["resources"].append(slices)
    apply(gateway, queue)
    assert gateway.call("GET", "/v1/queues/mixed")["cap"] == {GPU: "6", slices["name"]: "14"}


def test_a_flavors_tolerations_open_its_nodes_to_its_queues_namespaces_alone(fleet, east):
    east.add_node("spot", 8, {"class": "spot"}, taints=[{"key": "spot", "effect": "NoSchedule"}])
    east.add_namespace(east.busy.others)
    fleet.join(east)
    flavor = {"nodeLabels": {"class": "spot"}, "tolerations": [{"key": "spot", "operator": "Exists"}]}
    selector = {"matchLabels": {"kubernetes.io/metadata.name": fleet.namespace}}
    result = apply(
        fleet,
        kueue("ResourceFlavor", "a100", flavor),
        cluster_queue("vision", 4, namespaceSelector=selector),
        kueue("LocalQueue", "user-queue", {"clusterQueue": "vision"}, namespace=fleet.namespace),
    )
    assert "and profile flavor-a100" in result.stdout
    plain = batch("other", template=template(1, restartPolicy="Never"))
    other = fleet.call("POST", f"/v1/jobs?namespace={east.busy.others}", json=plain)
    fleet.run(labelled("job", 1))
    assert [pod["spec"]["nodeName"] for pod in east.pods().values()] == ["spot"]
    assert fleet.job(other)["attempt"] == 0

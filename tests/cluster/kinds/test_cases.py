"""The comment at the top of a file of tests/cases must hold through the gateway and through --serve."""
import pytest

from harness import case, eventually, steadily
from harness.jobs import assert_owned, condition, workers
from harness.lab import SERVED

pytestmark = [pytest.mark.patient, pytest.mark.busy]


class Road:
    """Sends a manifest, and names the object that then owns its pods."""

    def __init__(self, fleet, lab, served):
        self.fleet, self.lab, self.served = fleet, lab, served
        lab.add_node("big", 8)
        if served:
            fleet.start_operator(lab, "--serve", SERVED)
        else:
            fleet.join(lab)

    def send(self, text, resource, name):
        self.resource, self.name = resource if self.served else "musterjobs", name
        if self.served:
            self.lab.apply(text)
        else:
            self.job = self.fleet.submit(text)
        return eventually(self.owner, lambda owner: owner and "status" in owner)

    def owner(self):
        return self.lab.get(self.resource, self.name)


@pytest.fixture(params=["gateway", "own CRDs", "upstream CRDs"])
def road(request, fleet):
    lab = request.getfixturevalue({"gateway": "west", "own CRDs": "east", "upstream CRDs": "upstream"}[request.param])
    return Road(fleet, lab, request.param != "gateway")


def test_bad_name(road):
    text, lab = case("bad-name.yaml"), road.lab
    if not road.served:
        road.fleet.submit(text, 422)
    elif lab.name == "east":
        assert "DNS-1035" in lab.apply(text, check=False).stderr
    else:
        assert "1test-master-0" in condition(road.send(text, "pytorchjobs", "1test"), "Failed")["message"]
    assert not lab.pods() and not lab.all("services")
    road.send(text.replace("name: 1test", "name: test"), "pytorchjobs", "test")
    lab.await_pods("test-master-0")
    lab.end_pod("test-master-0")
    eventually(lambda: condition(road.owner(), "Succeeded"))


def test_elastic_hpa(road):
    lab, name = road.lab, "elastic-resnet"
    owner = road.send(case("elastic-hpa.yaml"), "pytorchjobs", name)

    def hpa():
        return lab.get("horizontalpodautoscalers", name)

    scaler = eventually(hpa, lambda scaler: condition(scaler, "AbleToScale"))
    assert scaler["spec"]["scaleTargetRef"] == {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name}
    assert_owned(scaler, owner)
    eventually(lambda: any("no cpu request" in event["message"] for event in lab.all("events").values()))

    # With no metrics, the HPA acts only on a size that is out of its bounds.
    lab.patch(road.resource, name + "/scale", {"spec": {"replicas": 1}})
    lab.await_pods(*workers(name, 1))
    raised = (
        {"elasticPolicy": {"minReplicas": 3, "maxReplicas": 4}}
        if road.served
        else {"roles": [{**owner["spec"]["roles"][0], "minReplicas": 3, "maxReplicas": 4}]}
    )
    lab.patch(road.resource, name, {"spec": raised})
    eventually(lambda: hpa()["spec"]["maxReplicas"] == 4)
    lab.await_pods(*workers(name, 3))
    steadily(lambda: len(lab.pods()) == 3)

    for suspend in (True, False):
        lab.patch(
            road.resource, name, {"spec": {"runPolicy": {"suspend": suspend}} if road.served else {"suspend": suspend}}
        )
        eventually(lambda: (hpa() is None) == suspend and len(lab.pods()) == (0 if suspend else 3))
    lab.await_pods(*workers(name, 3))
    lab.end_pod(f"{name}-worker-1")
    eventually(lambda: condition(road.owner(), "Succeeded") and hpa() is None)


def test_mpi_podgroup(road):
    lab = road.lab
    owner = road.send(case("mpi-podgroup.yaml"), "training.kubedl.io/v1alpha1/mpijobs", "mpi-ring")
    assert owner["status"]["conditions"] and None not in owner["status"].values()
    if lab.name == "east":
        pods = lab.await_pods("mpi-ring-launcher-0", *workers("mpi-ring", 2))
        assert condition(road.owner(), "GangSchedulerAbsent")
        assert {pod["spec"]["schedulerName"] for pod in pods.values()} == {"default-scheduler"}
        return
    group = eventually(lambda: lab.get("podgroups", "mpi-ring"))
    assert_owned(group, owner)
    # The launcher is made only once the workers run, so Volcano must not wait for it.
    assert group["spec"] == {"minMember": 2, "minResources": {"nvidia.com/gpu": "2", "pods": "3"}, "queue": "default"}
    for name, pod in eventually(lab.pods, lambda pods: len(pods) == 2).items():
        assert pod["metadata"]["annotations"]["scheduling.k8s.io/group-name"] == "mpi-ring"
        assert pod["spec"]["schedulerName"] == "volcano" and "affinity" not in pod["spec"]
        lab.create("bindings", name, target={"name": "big"})
    eventually(lambda: "mpi-ring-launcher-0" in lab.pods())


def test_scale_down(road):
    lab, text = road.lab, case("scale-down.yaml")

    def scale(role, replicas, refusal=None):
        if road.served:
            lab.patch("tfjobs", road.name, {"spec": {"tfReplicaSpecs": {role: {"replicas": replicas}}}})
            told = refusal and eventually(lambda: condition(road.owner(), "ResizeRefused"))["message"]
        else:
            told = road.fleet.post(road.job, "scale", 422 if refusal else 200, replicas=replicas, role=role).get(
                "detail"
            )
        assert not refusal or refusal in told

    road.send(text, "tfjobs", "shrink")
    before = lab.await_pods("shrink-ps-0", *workers("shrink", 3))
    scale("Worker", 2)
    after = lab.await_pods("shrink-ps-0", *workers("shrink", 2))
    eventually(lambda: set(lab.all("services")) == set(after))
    scale("PS", 2, "PS cannot be resized")
    assert all(lab.pods()[name] == before[name] for name in after) and condition(road.owner(), "Running")
    road.send(
        text.replace("name: shrink", "name: fixed").replace("DynamicWorker: true", "DynamicWorker: false"),
        "tfjobs",
        "fixed",
    )
    eventually(lambda: len(lab.pods("fixed")) == 4)
    scale("Worker", 2, "enableDynamicWorker")
    steadily(lambda: len(lab.pods("fixed")) == 4, 0.5)

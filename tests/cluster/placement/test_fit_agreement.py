"""Random nodes and pods, from a seed, given to Muster's fit and to the real kube-scheduler."""
import random

import pytest

from harness import eventually
from harness.jobs import pytorch
from harness.lab import GPU

pytestmark = pytest.mark.patient

# Every pod takes one, so the gateway's count of them tells when its view has caught up.
TALLY = "tally.example/gpu"


def random_node(draw, name):
    labels = {
        key: draw.choice(values)
        for key, values in [("disk", ["ssd", "hdd"]), ("rank", ["1", "5", "9"])]
        if draw.random() < 0.8
    }
    taints = [
        {"key": key, "value": draw.choice("ab"), "effect": draw.choice(["NoSchedule", "NoExecute", "PreferNoSchedule"])}
        for key in ("sku", "team")
        if draw.random() < 0.25
    ]
    allocatable = {
        "cpu": draw.choice(["3920m", "8", "15.5"]),
        "memory": draw.choice(["8Gi", "16e9", "33554432Ki"]),
        "pods": draw.choice(["3", "110"]),
        TALLY: "1000",
    }
    return {
        "gpus": draw.choice([0, 2, 8]),
        "labels": {**labels, "karpenter.sh/nodepool": name},
        "taints": taints,
        "allocatable": allocatable,
        "unschedulable": draw.random() < 0.1,
    }


def random_container(draw, name):
    amounts = {
        key: draw.choice(values)
        for key, values in [
            ("cpu", ["250m", "1", "1.96", "3e0"]),
            ("memory", ["1G", "1.5Gi", "4096Mi"]),
            (GPU, ["1", "2"]),
        ]
        if draw.random() < 0.45
    }
    field = "limits" if GPU in amounts or draw.random() < 0.5 else "requests"
    return {"name": name, "image": "i", "resources": {field: amounts}}


def random_term(draw):
    options = [
        ("disk", "In", ["ssd"]),
        ("disk", "NotIn", ["ssd"]),
        ("disk", "Exists", []),
        ("rank", "DoesNotExist", []),
        ("rank", "Gt", ["4"]),
        ("rank", "Lt", ["9"]),
    ]
    return {
        "matchExpressions": [
            {"key": key, "operator": operator, "values": values}
            for key, operator, values in draw.sample(options, draw.randint(1, 2))
        ]
    }


def random_pod(draw, runtime):
    tally = {"name": "tally", "image": "i", "resources": {"limits": {TALLY: "1"}}}
    spec = {
        "containers": [random_container(draw, "main"), tally],
        "initContainers": [
            {**random_container(draw, f"init-{number}"), **draw.choice([{}, {"restartPolicy": "Always"}])}
            for number in range(draw.randint(0, 2))
        ],
        "tolerations": [
            {
                "key": key,
                **draw.choice([{"operator": "Exists"}, {"value": "a"}]),
                **draw.choice([{}, {"effect": "NoSchedule"}]),
            }
            for key in ("sku", "team")
            if draw.random() < 0.6
        ],
    }
    terms = [random_term(draw) for _ in range(draw.randint(1, 2))]
    for key, value in [
        ("nodeSelector", {"disk": "ssd"}),
        ("runtimeClassName", runtime),
        (
            "affinity",
            {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}},
        ),
    ]:
        if draw.random() < 0.25:
            spec[key] = value
    return spec


@pytest.mark.parametrize("seed", [1, 2])
def test_the_fit_agrees_with_kube_scheduler(fleet, east, seed):
    draw = random.Random(seed)
    names = [f"n{number}" for number in range(8)]
    for name in names:
        east.add_node(name, **random_node(draw, name))
    east.create(
        "limitranges",
        "defaults",
        spec={"limits": [{"type": "Container", "defaultRequest": {"cpu": "120m", "memory": "100M"}}]},
    )
    east.create("runtimeclasses", fleet.namespace, handler="h", overhead={"podFixed": {"cpu": "300m", "memory": "1Gi"}})
    fleet.join(east)
    bound = refused = 0
    for number in range(70):
        spec, node = random_pod(draw, fleet.namespace), draw.choice(names)
        verdicts = fleet.dry_run(pytorch("probe", pod={"spec": spec}))["clusters"][0]["pools"]
        fits = {pool["name"]: pool["fits"] for pool in verdicts}[node]
        spec["nodeSelector"] = {**spec.get("nodeSelector", {}), "karpenter.sh/nodepool": node}
        east.create("pods", f"p{number}", spec=spec)
        pod = eventually(lambda: east.get("pods", f"p{number}"), lambda pod: pod["status"].get("conditions"))
        assert ("nodeName" in pod["spec"]) == fits, (verdicts, node, pod)
        bound, refused = bound + fits, refused + (not fits)
        if not fits:
            east.delete("pods", f"p{number}")
        eventually(
            lambda: [entry["used"] for entry in fleet.cluster(east)["gpus"] if entry["resource"] == TALLY] == [bound]
        )
    assert bound >= 8 and refused >= 8

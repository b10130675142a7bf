"""Where jobs go, and why."""
import os
import signal
import time

import pytest

from harness import eventually, steadily
from harness.jobs import assert_owned, pytorch, template, variables, volcano, workers
from harness.lab import GPU

MODEL = "nvidia.com/gpu.product"


def nodes_of(pods):
    return sorted(pod["spec"]["nodeName"] for pod in pods.values())


def test_a_job_gets_its_pods_services_variables_and_events(fleet, one):
    job = fleet.run(pytorch("train", 2, gpus=2, master=True))
    owner, pods, services = one.get("musterjobs", "train"), one.pods(), one.all("services")
    assert set(pods) == set(services) == {"train-master-0", *workers("train", 2)}
    for child in [*pods.values(), *services.values()]:
        assert_owned(child, owner)
    for name, service in services.items():
        selected = [
            other
            for other, pod in pods.items()
            if service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
        ]
        assert service["spec"]["clusterIP"] == "None" and selected == [name]
    assert (
        variables(pods["train-worker-1"]).items()
        >= {"RANK": "2", "WORLD_SIZE": "3", "MASTER_ADDR": "train-master-0", "MUSTER_ATTEMPT": "1"}.items()
    )
    assert (
        pods["train-master-0"]["metadata"]["annotations"]["cluster-autoscaler.kubernetes.io/safe-to-evict"] == "false"
    )
    one.end_pod("train-master-0")
    fleet.wait(job, "Succeeded")
    states = [event["state"] for event in fleet.job(job, "/events")["items"]]
    assert list(dict.fromkeys(states)) == ["Queued", "Starting", "Running", "Succeeded"]
    eventually(
        lambda: {
            event["reason"]
            for event in one.all("events").values()
            if event["involvedObject"]["uid"] == owner["metadata"]["uid"]
        }
        >= {"Running", "Succeeded"}
    )
    assert "Succeeded" in one.kubectl("get", "mj", "-n", fleet.namespace).stdout


def test_enough_gpus_in_total_but_on_no_node_is_passed_over(fleet, east, west):
    for number in range(4):
        east.add_node(f"small-{number}", 2)
    west.add_node("large", 4)
    fleet.join(east, "--preference", "1")
    fleet.join(west)
    job = fleet.run(pytorch("wide", gpus=4))
    assert (job["cluster"], job["attempt"]) == ("west", 1)
    assert fleet.why(job)["east"] == "needs 4 GPUs on one node, the most free is 2"


def test_two_gangs_with_room_for_one(fleet, one):
    first, second = fleet.submit(pytorch("first", 3, gpus=2)), fleet.submit(pytorch("second", 3, gpus=2))
    fleet.wait(first, "Running")
    steadily(lambda: set(one.pods()) == set(workers("first", 3)))
    assert fleet.wait(second, "Queued", attempt=0)["message"] == "east: has room for 1 of the 3 worker pods"
    for name in workers("first", 3):
        one.end_pod(name)
    fleet.wait(second, "Running", attempt=1)


def test_a_burst_is_promised_no_room_twice(fleet, east, west):
    for lab in (east, west):
        lab.add_node("n", 8)
        fleet.join(lab)
    jobs = [fleet.submit(pytorch(f"burst-{number}", 2, gpus=1)) for number in range(12)]
    for job in jobs[:8]:
        fleet.wait(job, "Running", attempt=1)
    assert [fleet.job(job)["attempt"] for job in jobs[8:]] == [0] * 4


def test_pods_are_made_no_faster_than_the_scheduler_takes_them(fleet, one):
    def bind_one():
        """Plays a slow scheduler, which takes 0.3 s for a pod."""
        name = min(name for name, pod in one.pods("large").items() if "nodeName" not in pod["spec"])
        one.create("bindings", name, target={"name": "big"})
        time.sleep(0.3)

    scheduler = one.pid("kube-scheduler")
    os.kill(scheduler, signal.SIGSTOP)
    try:
        large = fleet.submit(volcano("large", [{"name": "w", "replicas": 330}], schedulerName="default-scheduler"))
        eventually(lambda: one.pods("large"))
        eventually(lambda: bind_one() or len(one.pods("large")) == 320)
        small = fleet.submit(pytorch("small"))
        for _ in range(5):
            bind_one()
        assert len(one.pods()) == 320
        # The scheduler is now gone rather than slow, and is not waited for.
        eventually(lambda: one.pods("small"))
    finally:
        os.kill(scheduler, signal.SIGCONT)
    fleet.wait(large, "Running", attempt=1)
    fleet.wait(small, "Running", attempt=1)


AFFINITY = {
    "nodeAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": {
            "nodeSelectorTerms": [{"matchExpressions": [{"key": "disk", "operator": "In", "values": ["ssd", "nvme"]}]}]
        }
    }
}


@pytest.mark.parametrize(
    "node, spec, fact",
    [
        (
            {"taints": [{"key": "sku", "value": "L4-Quad", "effect": "NoSchedule"}]},
            {},
            "taint sku=L4-Quad is not tolerated",
        ),
        ({"unschedulable": True}, {}, "the nodes that would fit are cordoned"),
        ({"ready": False}, {}, "the nodes that would fit are not ready"),
        ({}, {"nodeSelector": {"disk": "ssd"}}, "no node matches disk=ssd"),
        ({}, {"affinity": AFFINITY}, "no node matches disk in (ssd,nvme)"),
    ],
)
def test_a_job_waits_with_the_reason_until_a_node_fits(fleet, east, node, spec, fact):
    east.add_node("cpu-only")
    east.add_node("wrong", 4, **node)
    fleet.join(east)
    job = fleet.submit(pytorch("picky", pod=template(4, **spec)))
    assert fleet.why(job) == {"east": fact}
    east.add_node("right", 4, {"disk": "ssd"})
    fleet.wait(job, "Running", attempt=1)
    assert nodes_of(east.pods()) == ["right"]


def test_what_a_job_refers_to_must_exist(fleet, one):
    name = fleet.namespace = one.namespace + "-late"
    volumes = [
        {"name": "a", "persistentVolumeClaim": {"claimName": "data"}},
        {"name": "b", "configMap": {"name": "conf"}},
        {"name": "c", "secret": {"secretName": "key"}},
        {"name": "d", "secret": {"secretName": "x", "optional": True}},
    ]
    job = fleet.submit(
        pytorch("needy", pod=template(volumes=volumes, serviceAccountName="bot", priorityClassName=name))
    )
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    for fact, supply in [
        (f"namespace {name}", lambda: one.add_namespace(name)),
        ("ConfigMap conf", lambda: one.create("configmaps", "conf", name)),
        ("PersistentVolumeClaim data", lambda: one.create("persistentvolumeclaims", "data", name, spec=claim)),
        (f"PriorityClass {name}", lambda: one.create("priorityclasses", name, value=1)),
        ("ServiceAccount bot", lambda: one.create("serviceaccounts", "bot", name)),
        ("Secret key", lambda: one.create("secrets", "key", name)),
    ]:
        eventually(lambda: fleet.why(job)["east"], lambda why: why.endswith(f"{fact} does not exist"))
        assert not one.all("pods", name)
        supply()
    eventually(lambda: one.all("pods", name))
    fleet.post(job, "cancel")
    fleet.wait(job, "Cancelled")


def test_a_job_given_back_goes_elsewhere(fleet, east, west):
    east.add_node("n", 4)
    west.add_node("n", 4)
    fleet.join(east, "--preference", "5")
    fleet.join(west)
    # With its operator down, east's report goes stale while someone else takes the GPUs.
    fleet.operators["east"].kill()
    east.create("pods", "squatter", spec=template(4, nodeName="n")["spec"])
    job = fleet.wait(fleet.submit(pytorch("moved", gpus=4)), "Starting", cluster="east")
    fleet.operators["east"].start()
    fleet.wait(job, "Running", cluster="west", attempt=2)
    assert variables(west.pods()["moved-worker-0"])["MUSTER_ATTEMPT"] == "2"
    assert not east.all("musterjobs") and list(east.pods()) == ["squatter"]


@pytest.mark.clean
def test_demand_counts_limit_ranges_and_overhead(fleet, east):
    east.add_node("n", allocatable={"cpu": "4"})
    east.create("limitranges", "defaults", spec={"limits": [{"type": "Container", "defaultRequest": {"cpu": "1500m"}}]})
    east.create("runtimeclasses", fleet.namespace, handler="sandbox", overhead={"podFixed": {"cpu": "600m"}})
    fleet.join(east)
    job = fleet.submit(pytorch("heavy", 2, pod=template(runtimeClassName=fleet.namespace)))
    assert fleet.why(job) == {"east": "has room for 1 of the 2 worker pods"}
    fleet.run(pytorch("plain", 2))


def test_free_nodes_then_preference_then_cost_then_selector_and_drain(fleet, east, west):
    def pool(name, cost):
        return {
            "name": name,
            "maxNodes": 1,
            "allocatable": {"cpu": 8, "memory": "8Gi", GPU: 4},
            "labels": {"pool": name},
            "costPerHour": cost,
        }

    def chosen(**more):
        return fleet.dry_run(pytorch("probe", gpus=4, **more))["cluster"]

    fleet.join(east, "--label", "region=us", pools=[pool("dear", 9.5)])
    fleet.join(west, "--label", "region=eu", pools=[pool("cheap", 2)])
    assert chosen() == "west"
    fleet.add(east, "--replace", "--preference", "1")
    assert chosen() == "east"
    assert chosen(annotations={"muster.dev/clusters": "region in (eu, asia)"}) == "west"
    west.add_node("free", 4)
    eventually(lambda: chosen() == "west")
    fleet.cli("cluster", "drain", "west")
    fleet.gateway.stop()
    fleet.start_gateway()
    eventually(lambda: chosen() == "east")
    assert "Draining" in eventually(lambda: fleet.cli("cluster", "list").stdout, lambda text: "NotReady" not in text)
    fleet.cli("cluster", "undrain", "west")
    assert chosen() == "west"


def test_a_gang_keeps_to_one_model_and_one_domain(fleet, east):
    for name, model, zone in [("a1", "A100", "x"), ("t1", "T4", "x"), ("t2", "T4", "y"), ("t3", "T4", "y")]:
        east.add_node(name, 2, {MODEL: model, "zone": zone})
    fleet.join(east)
    assert not fleet.dry_run(pytorch("four", 4, gpus=2))["cluster"]
    zoned = {"muster.dev/topology": "zone"}
    assert "no one value of zone" in fleet.dry_run(pytorch("three", 3, gpus=2, annotations=zoned))["message"]
    fleet.run(pytorch("two", 2, gpus=2, annotations=zoned))
    assert nodes_of(east.pods()) == ["t2", "t3"]
    mixed = pytorch("mixed", master=True, pod=template(2, nodeSelector={MODEL: "T4"}))
    mixed["spec"]["pytorchReplicaSpecs"]["Master"]["template"] = template(2, nodeSelector={MODEL: "A100"})
    fleet.run(mixed)


def test_any_extended_resource_counts(fleet, east):
    east.add_node("amd", allocatable={"amd.com/gpu": "2"})
    fleet.join(east)
    pod = template(main={"resources": {"limits": {"amd.com/gpu": 2}}})
    fleet.run(pytorch("rocm", pod=pod))
    assert "needs 2 amd.com/gpu on one node, the most free is 0" in fleet.dry_run(pytorch("more", pod=pod))["message"]
    assert fleet.cli("cluster", "list").stdout.split()[-4:] == ["amd.com/gpu", "2", "0", "0"]


@pytest.mark.clean
def test_the_report_follows_variety_and_pages_are_read(fleet, east):
    for number in range(120):
        east.add_node(f"n{number}", 1, {"kubernetes.io/hostname": f"n{number}"})
    fleet.join(east)
    (only,) = east.get("clusterreports", "cluster")["status"]["classes"]
    assert [group["count"] for group in only["nodes"]] == [120]
    fleet.run(pytorch("named", pod=template(1, nodeSelector={"kubernetes.io/hostname": "n77"})))
    assert nodes_of(east.pods()) == ["n77"]

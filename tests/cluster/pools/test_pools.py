"""Pools at zero, grown by a simulated autoscaler that knows nothing of Muster."""
import pytest
import yaml

from harness import case, eventually, steadily
from harness.jobs import assert_owned, condition, is_placeholder, pool, pytorch, template, workers
from harness.lab import GPU, SERVED

ATOMIC = "best-effort-atomic-scale-up.autoscaling.x-k8s.io"


def nothing_left(lab):
    return (
        not lab.pods() and not lab.all("podtemplates") and not (lab.name == "west" and lab.all("provisioningrequests"))
    )


@pytest.mark.busy
@pytest.mark.parametrize("road", ["gateway", "serve", "volcano"])
def test_pool_at_zero_grows_the_right_pool_by_exactly_one(request, fleet, road):
    lab = request.getfixturevalue("west" if road == "volcano" else "east")
    (right,) = yaml.safe_load(case("pool-at-zero.operator.yaml"))["pools"]
    text, decoy = case("pool-at-zero.yaml"), pool("other", allocatable={"cpu": "99", GPU: "8"})
    decoy["allocatable"]["memory"] = "1Ti"
    decoy["taints"] = [{"key": "sku", "value": "A100", "effect": "NoSchedule"}]
    lab.add_node("cpu-only")
    lab.autoscale(
        *[
            {**each, "allocatable": {"pods": "110", **{key: str(value) for key, value in each["allocatable"].items()}}}
            for each in (decoy, right)
        ]
    )
    if road == "serve":
        fleet.start_operator(lab, "--serve", SERVED, pools=[decoy, right])
        lab.apply(text)
    else:
        fleet.join(lab, pools=[decoy, right])
        assert {entry["name"]: entry["message"] for entry in fleet.dry_run(text)["clusters"][0]["pools"]} == {
            "default": "needs 4 GPUs on one node, the most free is 0",
            "other": "taint sku=A100 is not tolerated",
            "l4-quad": "fits after growing by 1 node",
        }
        job = fleet.submit(text)
        assert "selects no node" in job["warnings"][0]["message"]
    name = "trainer-k3v9q2-trainer-0-0"
    if road == "volcano":
        # The lab has Volcano's CRDs but not its scheduler, so the pod stops short of a node.
        assert eventually(lab.pods, lambda pods: list(pods) == [name])[name]["spec"]["schedulerName"] == "volcano"
        assert lab.get("podgroups", "trainer-k3v9q2")
    else:
        assert lab.await_pods(name)[name]["spec"]["nodeName"].startswith("l4-quad-")
    steadily(lambda: sorted(node[:7] for node in lab.all("nodes")) == ["cpu-onl", "l4-quad"])


@pytest.mark.parametrize("provisioning_class", [None, ATOMIC])
def test_a_four_node_gang(fleet, west, provisioning_class):
    lab = west
    fleet.join(lab, pools=[pool(provisioningClass=provisioning_class)])
    created = lab.record_pods()
    job = fleet.submit(pytorch("four", 4, gpus=4, annotations={"provreq.kueue.x-k8s.io/maxRunDurationSeconds": "600"}))
    fleet.wait(job, "Provisioning", message="0 of 4 nodes ready in pool quad")
    if provisioning_class:
        asked = eventually(lambda: lab.get("provisioningrequests", "four-0"))
        assert asked["spec"]["provisioningClassName"] == ATOMIC and asked["spec"]["podSets"][0]["count"] == 4
        assert asked["spec"]["parameters"] == {"maxRunDurationSeconds": "600"}
        assert_owned(asked, lab.get("musterjobs", "four"))
    else:
        lab.autoscale(pool(stock=3, silent=True))
        fleet.wait(job, "Provisioning", message="3 of 4 nodes ready in pool quad")
    assert all(map(is_placeholder, lab.pods().values()))
    fleet.operators["west"].kill()
    fleet.operators["west"].start()
    lab.autoscale(pool(bootFor="500ms"))
    fleet.wait(job, "Running", attempt=1, recoveries=0)
    pods = lab.await_pods(*workers("four", 4))
    assert len({pod["spec"]["nodeName"] for pod in pods.values()}) == len(lab.all("nodes")) == 4
    assert sum(map(is_placeholder, created())) == (0 if provisioning_class else 4)
    consumed = pods["four-worker-0"]["metadata"]["annotations"].get("autoscaling.x-k8s.io/consume-provisioning-request")
    assert consumed == ("four-0" if provisioning_class else None)
    eventually(lambda: not lab.all("provisioningrequests") and not lab.all("podtemplates"))


@pytest.mark.parametrize("signal", ["event", "time-out", "request"])
def test_a_stock_out_after_two_of_four_nodes_sends_the_job_elsewhere(fleet, west, east, signal):
    short = west
    short.autoscale(pool(stock=2, silent=signal == "time-out"))
    east.autoscale(pool())
    fleet.join(
        short,
        "--preference",
        "1",
        pools=[pool(provisioningClass=ATOMIC if signal == "request" else None)],
        provisioningTimeout="3s" if signal == "time-out" else "10m",
        scaleUpGrace="1s",
    )
    fleet.join(east, pools=[pool()])
    created = short.record_pods()
    job = fleet.wait(fleet.submit(pytorch("four", 4, gpus=4)), "Running", cluster="east", attempt=2, restarts=0)
    assert all(map(is_placeholder, created())) and len(short.all("nodes")) == (0 if signal == "request" else 2)
    eventually(lambda: nothing_left(short) and not short.all("musterjobs"))
    assert "StockOut" in [event["reason"] for event in fleet.job(job, "/events")["items"]]
    fleet.operators["west"].kill()
    fleet.start_operator(short, pools=[pool()])
    steadily(lambda: fleet.cluster(short)["pools"][0].get("restingUntil"), 0.5)


def test_the_next_pool_is_tried_and_the_rest_grows(fleet, east):
    east.autoscale(pool("cheap", stock=0), pool("dear"))
    fleet.start_operator(
        east, "--serve", SERVED, pools=[pool("dear", 1, costPerHour=9), pool("cheap", costPerHour=1)], poolRest="2s"
    )
    east.apply(pytorch("one", gpus=4))
    assert east.await_pods("one-worker-0")["one-worker-0"]["spec"]["nodeName"].startswith("dear-")
    east.apply(pytorch("two", gpus=4))
    eventually(lambda: "rests for 4s" in fleet.operators["east"].log.read_text())
    east.autoscale(pool("cheap"), pool("dear"))
    eventually(lambda: condition(east.get("pytorchjobs", "two"), "Running"))


def test_two_jobs_never_count_on_the_same_headroom_and_cancel_leaves_nothing(fleet, east):
    fleet.join(east, pools=[pool(nodes=7)])
    first, second = fleet.submit(pytorch("first", 4, gpus=4)), fleet.submit(pytorch("second", 4, gpus=4))
    eventually(lambda: len(east.pods()) == 4)
    steadily(lambda: fleet.why(second) == {"east": "can grow by 3 nodes, needs 4"})
    assert fleet.cli("cluster", "list").stdout.split()[-3:] == ["0", "0", "12"]
    fleet.post(first, "cancel")
    fleet.wait(second, "Provisioning", attempt=1)
    fleet.post(second, "cancel")
    fleet.wait(second, "Cancelled")
    assert nothing_left(east)


def test_free_room_that_appears_first_is_taken(fleet, east, west):
    fleet.join(east, pools=[pool()])
    fleet.join(west)
    for name, lab, attempt in [("near", east, 1), ("far", west, 2)]:
        job = fleet.wait(fleet.submit(pytorch(name, gpus=4)), "Provisioning", reason="Provisioning")
        lab.add_node("spare", 4)
        fleet.wait(job, "Running", cluster=lab.name, attempt=attempt)
    assert list(east.pods()) == ["near-worker-0"]


@pytest.mark.clean
def test_free_nodes_are_used_before_new_ones_and_quota_is_checked_first(fleet, east):
    east.add_node("have", 4, {"pool": "quad"})
    east.autoscale(pool())
    east.create("resourcequotas", "team", spec={"hard": {"requests.nvidia.com/gpu": "8"}})
    eventually(lambda: east.get("resourcequotas", "team")["status"].get("used"))
    fleet.join(east, pools=[pool()])
    fleet.wait(fleet.submit(pytorch("greedy", 3, gpus=4)), "Queued", reason="QuotaExceeded")
    fleet.run(pytorch("modest", 2, gpus=4))
    assert len(east.all("nodes")) == 2


@pytest.mark.clean
def test_daemonsets_and_real_nodes_correct_what_a_pool_offers(fleet, east):
    def verdict(cpu):
        job = pytorch("probe", 2, pod=template(main={"resources": {"limits": {"cpu": cpu}}}))
        return fleet.dry_run(job)["cluster"]

    def daemon(name, cpu, **spec):
        pod = template(main={"resources": {"requests": {"cpu": cpu}}}, **spec)
        east.create(
            "daemonsets",
            name,
            spec={"selector": {"matchLabels": {"d": name}}, "template": {**pod, "metadata": {"labels": {"d": name}}}},
        )

    daemon("lands", "500m")
    daemon("elsewhere", "4", nodeSelector={"pool": "other"})
    fleet.join(east, pools=[pool()])
    assert verdict("15500m") and not verdict("15501m")
    east.add_node("real", 4, {"pool": "quad"}, allocatable={"cpu": "15"})
    eventually(lambda: not verdict("14501m"))
    east.delete("nodes", "real")
    eventually(lambda: fleet.cluster(east)["nodes"] == 0)
    assert verdict("14500m") and not verdict("14501m")


def test_nothing_that_asks_for_a_spot_node_asks_for_extended_run_time(fleet, west):
    mark, stated = "cluster-autoscaler.kubernetes.io/safe-to-evict", yaml.safe_load(case("autopilot-spot.yaml"))
    labels = stated["spec"]["template"]["spec"]["nodeSelector"]
    pools = [pool(name, labels={**labels, "pool": name}) for name in ("plain", "booked")]
    west.autoscale(*pools)
    fleet.join(west, pools=[pools[0], {**pools[1], "provisioningClass": ATOMIC}])
    created = west.record_pods()
    fleet.submit(pytorch("silent", pod=template(4, nodeSelector=pools[0]["labels"])))
    stated["spec"]["template"]["spec"]["nodeSelector"] = pools[0]["labels"]
    fleet.submit(stated)
    west.await_pods("silent-worker-0", "spot-worker-0")
    assert {(pod["metadata"]["name"], pod["metadata"]["annotations"].get(mark)) for pod in created()} == {
        ("silent.placeholder-0", None),
        ("silent-worker-0", None),
        ("spot.placeholder-0", "true"),
        ("spot-worker-0", "true"),
    }
    west.autoscale()
    fleet.submit(pytorch("booked", pod=template(4, nodeSelector=pools[1]["labels"])))
    (asked,) = eventually(lambda: west.all("podtemplates")).values()
    assert mark not in asked["template"]["metadata"].get("annotations", {})

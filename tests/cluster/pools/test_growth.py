"""What autoscalers say and do beyond the plain cases. The autoscaler is simulated."""
from harness import eventually, steadily
from harness.jobs import condition, elastic, is_placeholder, pool, pytorch, template, workers
from harness.lab import GPU, SERVED

ATOMIC, QUEUED = "best-effort-atomic-scale-up.autoscaling.x-k8s.io", "queued-provisioning.gke.io"


def has_event(lab, reason):
    return reason in [event["reason"] for event in lab.all("events").values()]


def test_not_trigger_scale_up_is_no_stock_out_while_nodes_start(fleet, east):
    east.autoscale(pool(nodes=2, bootFor="3s"))
    fleet.join(east, pools=[pool(nodes=2)], scaleUpGrace="500ms")
    job = fleet.run(pytorch("two", 2, gpus=4))
    assert has_event(east, "NotTriggerScaleUp") and job["attempt"] == 1
    assert "rests" not in fleet.operators["east"].log.read_text()


def test_not_trigger_scale_up_with_nothing_on_its_way_is_one(fleet, east):
    east.autoscale(pool("cheap", 0), pool("dear"))
    fleet.join(east, pools=[pool("cheap", costPerHour=1), pool("dear", costPerHour=9)], scaleUpGrace="500ms")
    fleet.run(pytorch("one", gpus=4))
    assert "pool cheap failed to grow" in fleet.operators["east"].log.read_text()


def test_a_request_that_stays_unmet_gives_way_to_another_pool(fleet, west):
    west.autoscale(pool("cheap", stock=1), pool("dear"))
    pools = [pool(name, costPerHour=cost, provisioningClass=ATOMIC) for name, cost in [("cheap", 1), ("dear", 9)]]
    fleet.join(west, pools=pools, scaleUpGrace="500ms")
    fleet.run(pytorch("two", 2, gpus=4))
    assert [node[:4] for node in west.all("nodes")] == ["dear"] * 2


def test_an_expired_booking_fails_no_job_whose_nodes_are_slow(fleet, west):
    west.autoscale(pool(bootFor="4s", bookFor="200ms"))
    fleet.join(west, pools=[pool(provisioningClass=ATOMIC)])
    job = fleet.submit(pytorch("slow", gpus=4))
    eventually(lambda: condition(west.get("provisioningrequests", "slow-0"), "BookingExpired"))
    fleet.wait(job, "Running", attempt=1)


def test_retries_let_the_nodes_of_a_pool_that_cannot_be_filled_go(fleet, east):
    east.autoscale(pool(stock=1, unneededFor="4s"))
    fleet.start_operator(east, "--serve", SERVED, pools=[pool()], poolRest="1s")
    created = east.record_pods()
    east.apply(pytorch("two", 2, gpus=4))
    (first,) = eventually(lambda: east.all("nodes"))
    eventually(lambda: first not in east.all("nodes"))
    assert len(created()) <= 4 and fleet.operators["east"].log.read_text().count("failed to grow") == 1
    east.autoscale(pool())
    east.await_pods(*workers("two", 2))


def test_a_queued_request_is_as_gke_wants_it_and_its_nodes_outlast_a_restart(fleet, west):
    gpu = {"key": GPU, "value": "present", "effect": "NoSchedule"}
    queued = {"key": "cloud.google.com/gke-queued", "value": "true", "effect": "NoSchedule"}
    west.autoscale(pool(taints=[gpu, queued], bootFor="2s"))
    config = {"pools": [pool(taints=[gpu], provisioningClass=QUEUED)], "extendedResourceToleration": True}
    fleet.join(west, scaleUpGrace="200ms", **config)
    # The lab has no admission plugin to add this one to pods.
    pod = template(4, tolerations=[{"key": GPU, "operator": "Equal", "value": "present"}])
    job = fleet.submit(pytorch("three", 2, pod=pod, master=True, restart="OnFailure"))
    (pod_set,) = eventually(lambda: west.get("provisioningrequests", "three-0"))["spec"]["podSets"]
    asked = eventually(lambda: west.get("podtemplates", pod_set["podTemplateRef"]["name"]))
    assert pod_set["count"] == 3 and {"key": GPU, "operator": "Exists"} in asked["template"]["spec"]["tolerations"]
    fleet.wait(job, "Running", attempt=1)
    eventually(lambda: not west.all("provisioningrequests"))
    pods = west.pods()
    west.autoscale()
    west.delete("pods", "three-worker-0", gracePeriodSeconds=0)
    west.await_pods(*pods, unlike=[pods["three-worker-0"]])
    fleet.wait(job, "Running", attempt=1)


def test_nodes_that_an_autoscaler_makes_up_are_asked_for_by_trial_within_the_limits(fleet, east):
    model = {"cloud.google.com/gke-accelerator": "nvidia-l4"}
    east.autoscale(pool("made-up", labels=model))
    fleet.join(east, autoProvisioning={"limits": {GPU: 8}})
    pod = template(4, nodeSelector=model)
    assert fleet.dry_run(pytorch("probe", 2, pod=pod))["clusters"][0]["reason"] == "Unproven"
    assert fleet.dry_run(pytorch("probe", 3, pod=pod))["clusters"][0]["reason"] == "NoRoom"
    created = east.record_pods()
    fleet.run(pytorch("two", 2, pod=pod))
    assert list(map(is_placeholder, created())) == [True, True, False, False]
    waiting = fleet.submit(pytorch("more", pod=pod))
    steadily(lambda: fleet.job(waiting)["state"] == "Queued")


def test_extra_pods_grow_a_pool_only_if_the_job_says_so(fleet, east):
    east.autoscale(pool())
    fleet.join(east, pools=[pool()])
    fleet.run(elastic("modest", 3, 1, 3, gpus=4))
    steadily(lambda: len(east.all("nodes")) == 1)
    fleet.submit(elastic("eager", 3, 1, 3, gpus=4, annotations={"muster.dev/grow-pools": "true"}))
    eventually(lambda: sum(pod["status"]["phase"] == "Running" for pod in east.pods("eager-worker").values()) == 3)

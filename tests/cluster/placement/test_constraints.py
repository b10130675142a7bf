"""Volumes, ports, affinity and spread in the fit, and the trial of what is left."""
import pytest

from harness import case, eventually, steadily
from harness.jobs import (
    condition,
    is_placeholder,
    keeper,
    mounting,
    nodes_of,
    pod_rule,
    pool,
    pytorch,
    template,
    workers,
)
from harness.lab import DISKS, HOST, SERVED, ZONE

pytestmark = pytest.mark.patient

URGENT = {"muster.dev/priority": "9"}


def verdict(fleet, pod, count=1):
    return fleet.dry_run(pytorch("probe", count, pod=pod))["clusters"][0]


def is_pinned(pod):
    return "requiredDuringSchedulingIgnoredDuringExecution" in pod["spec"].get("affinity", {}).get("nodeAffinity", {})


def test_one_per_node_asks_for_the_second_node_before_any_worker_starts(fleet, east):
    east.add_node("only", 8)
    fleet.join(east, pools=[pool()])
    created = east.record_pods()
    job = fleet.submit(case("one-per-node.yaml"))
    fleet.wait(job, "Provisioning", message="0 of 1 nodes ready in pool quad")
    eventually(lambda: len(east.pods()) == 2)
    steadily(lambda: all(map(is_placeholder, east.pods().values())))
    assert fleet.job(job)["message"] == "0 of 1 nodes ready in pool quad"
    east.autoscale(pool())
    fleet.wait(job, "Running", attempt=1, recoveries=0)
    pods = east.await_pods(*workers("apart", 2))
    assert len(set(nodes_of(pods))) == len(east.all("nodes")) == 2 and all(map(is_pinned, pods.values()))
    assert [is_placeholder(pod) for pod in created()] == [True, True, False, False]


def test_only_the_job_on_the_volume_s_node_is_preempted(quick, east):
    for name in "ab":
        east.add_node(name, 8)
    east.add_bound_claim("data", HOST, "b")
    quick.join(east)
    # The job on a is the younger, and so the cheaper to stop.
    on_b, on_a = (quick.run(pytorch(f"on-{name}", pod=template(8, nodeSelector={HOST: name}))) for name in "ba")
    assert "where volume data can be reached" in verdict(quick, template(8, volumes=mounting("data")))["message"]
    quick.run(pytorch("urgent", pod=template(8, volumes=mounting("data")), annotations=URGENT))
    quick.wait(on_b, "Queued")
    quick.wait(on_a, "Running", attempt=1)


def test_the_job_that_has_the_port_is_preempted_though_there_is_room(quick, one):
    def listening(name, **more):
        return pytorch(name, pod=template(1, main={"ports": [{"containerPort": 80, "hostPort": 8080}]}), **more)

    quick.allow_privilege()
    holder, bystander = quick.run(listening("holder")), quick.run(pytorch("bystander", gpus=1))
    waiting = quick.wait(quick.submit(listening("waiting")), "Queued", reason="NoRoom")
    assert quick.why(waiting) == {"east": "the host port 8080/TCP leaves no room for all the worker pods"}
    quick.run(listening("urgent", annotations=URGENT))
    quick.wait(holder, "Queued")
    quick.wait(bystander, "Running", attempt=1)


def test_why_names_the_constraint_that_decided(fleet, east):
    for name, zone in zip("abc", "xxy"):
        east.add_node(name, 2, {ZONE: zone})
        east.limit_attachments(name, 1)
    for name in ("one", "two"):
        east.add_bound_claim(name)
    east.add_bound_claim("far", ZONE, "z")
    east.add_bound_claim("single", mode="ReadWriteOncePod")
    shy = template(nodeName="a", affinity=pod_rule("podAntiAffinity", ZONE, {"loud": "yes"}))
    east.create("pods", "shy", metadata={"labels": {"app": "shy"}}, spec=shy["spec"])
    fleet.join(east)
    own = {"muster.dev/job-name": "probe"}
    loud = {**template(1), "metadata": {"labels": {"loud": "yes"}}}
    spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    for pod, most, words in [
        (template(1, volumes=mounting("one", "two")), 0, f"the attach limit of {DISKS}"),
        (template(1, volumes=mounting("far")), 0, "volume far can be reached only from nodes with"),
        (template(1, volumes=mounting("single")), 1, "the claim single, which one pod may use at a time"),
        (template(1, affinity=pod_rule("podAntiAffinity", HOST, own)), 3, f"its pod anti-affinity on {HOST}"),
        (template(1, affinity=pod_rule("podAffinity", HOST, {"app": "shy"})), 2, f"its pod affinity on {HOST}"),
        (template(1, affinity=pod_rule("podAffinity", ZONE, own)), 4, f"its pod affinity on {ZONE}"),
        (loud, 2, f"other pods' anti-affinity on {ZONE}"),
        (template(1, topologySpreadConstraints=[{**spread, "labelSelector": {"matchLabels": own}}]), 5, "its spread"),
    ]:
        assert words in verdict(fleet, pod, most + 1)["message"]
        assert not most or verdict(fleet, pod, most)["fits"]


def test_a_fit_does_not_count_on_the_order_in_which_pods_are_bound(fleet, east):
    for name, gpus in [("a", 4), ("b", 1)]:
        east.add_node(name, gpus)
    fleet.join(east)
    own = {"muster.dev/job-name": "probe"}

    def fits(first, second):
        manifest = pytorch("probe", pod=second, master=True)
        manifest["spec"]["pytorchReplicaSpecs"]["Master"]["template"] = first
        return fleet.dry_run(manifest)["clusters"][0]["fits"]

    joining = template(4, affinity=pod_rule("podAffinity", HOST, own))
    spread = {"maxSkew": 1, "topologyKey": HOST, "whenUnsatisfiable": "DoNotSchedule", "nodeAffinityPolicy": "Ignore"}
    spreading = template(2, topologySpreadConstraints=[{**spread, "labelSelector": {"matchLabels": own}}])
    assert not fits(joining, template(1)) and fits(joining, template(nodeSelector={HOST: "a"}))
    assert not fits(spreading, template(2)) and fits(spreading, template(1))


def test_a_storage_class_s_topology_holds_for_a_claim_that_is_not_bound_yet(fleet, east):
    for name, zone in zip("ab", "xy"):
        east.add_node(name, 1, {ZONE: zone})
    allowed = [{"matchLabelExpressions": [{"key": ZONE, "values": ["y"]}]}]
    late = {"volumeBindingMode": "WaitForFirstConsumer", "allowedTopologies": allowed}
    east.create("storageclasses", "zonal", provisioner=DISKS, **late)
    asked = {"accessModes": ["ReadWriteOnce"], "storageClassName": "zonal", "resources": {"requests": {"storage": "1"}}}
    east.create("persistentvolumeclaims", "later", spec=asked)
    fleet.join(east)
    fleet.submit(pytorch("job", pod=template(1, volumes=mounting("later"))))
    notes = eventually(lambda: east.get("persistentvolumeclaims", "later")["metadata"].get("annotations"))
    assert notes["volume.kubernetes.io/selected-node"] == "b" and is_pinned(east.pods()["job-worker-0"])


def beside_our_cache(gpus=1):
    """Namespaces' labels are not known to the fit."""
    rule = pod_rule("podAffinity", HOST, {"app": "cache"}, namespaceSelector={"matchLabels": {"team": "ours"}})
    return template(gpus, affinity=rule)


def test_an_unproven_gang_starts_no_pod_until_its_trial_is_passed(quick, east):
    east.add_node("a", 2)
    east.create("pods", "cache", metadata={"labels": {"app": "cache"}}, spec=template(nodeName="a")["spec"])
    quick.join(east, gangTimeout="1s")
    told = verdict(quick, beside_our_cache(), 2)
    assert (told["fits"], told["reason"]) == (False, "Unproven") and "namespaces' labels" in told["message"]
    created = east.record_pods()
    job = quick.submit(pytorch("tried", 2, pod=beside_our_cache()))
    quick.wait(job, "Queued", attempt=1)
    assert "TrialFailed" in str(quick.job(job, "/events"))
    steadily(lambda: quick.job(job)["attempt"] == 1, 2)
    assert list(map(is_placeholder, created())) == [True, True]

    # A node that comes is a new fact.
    east.patch("namespaces", east.namespace, {"metadata": {"labels": {"team": "ours"}}})
    east.add_node("b")
    quick.wait(job, "Running", attempt=2)
    assert all(is_pinned(pod) for pod in east.pods("tried-worker").values())


def test_an_unproven_gang_preempts_nothing(quick, one):
    one.create("pods", "cache", metadata={"labels": {"app": "cache"}}, spec=template(nodeName="big")["spec"])
    low = quick.run(pytorch("low", gpus=8))
    job = quick.wait(quick.submit(pytorch("urgent", pod=beside_our_cache(), annotations=URGENT)), "Queued")
    eventually(lambda: "it preempts nothing on a guess" in quick.why(job)["east"])
    steadily(lambda: quick.job(low)["state"] == "Running")


def test_a_gang_s_own_claim_is_tried_first_and_then_known(fleet, east):
    for name in "ab":
        east.add_node(name, 2)
    east.add_volumes(1)
    fleet.start_operator(east, "--serve", SERVED)
    created = east.record_pods()
    east.apply(keeper("own", replicas=2))
    east.await_pods("own-w-0", "own-w-1")
    assert list(map(is_placeholder, created())) == [True, True, False, False]


def test_a_failed_trial_is_told_on_a_served_job(fleet, east):
    east.add_node("a", 2)
    east.create("pods", "cache", metadata={"labels": {"app": "cache"}}, spec=template(nodeName="a")["spec"])
    fleet.start_operator(east, "--serve", SERVED, gangTimeout="1s")
    east.apply(pytorch("tried", pod=beside_our_cache()))
    eventually(lambda: "failed its trial" in str(east.get("pytorchjobs", "tried")))
    east.patch("namespaces", east.namespace, {"metadata": {"labels": {"team": "ours"}}})
    eventually(lambda: condition(east.get("pytorchjobs", "tried"), "Running"))


def test_a_served_job_starts_when_the_pod_that_it_joins_has_come(fleet, east):
    east.add_node("a", 2)
    fleet.start_operator(east, "--serve", SERVED)
    beside = pod_rule("podAffinity", HOST, {"muster.dev/job-name": "first"})
    east.apply(pytorch("second", pod=template(affinity=beside)))
    eventually(lambda: "its pod affinity" in str(east.get("pytorchjobs", "second")))
    east.apply(pytorch("first"))
    east.await_pods("first-worker-0", "second-worker-0")

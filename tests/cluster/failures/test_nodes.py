"""Bad nodes, cordons and evacuation. The tests play the kubelets that fail."""
import json

import pytest

from harness import eventually, steadily
from harness.jobs import batch, keeper, nodes_of, pytorch, template, workers
from harness.lab import GPU, HOST

pytestmark = pytest.mark.patient


def nodes(fleet, lab):
    return {node["name"]: node for node in fleet.call("GET", f"/v1/clusters/{lab.name}/nodes")["items"]}


def await_states(fleet, lab, **states):
    def reached(now):
        return all(name in now and now[name]["state"] == state for name, state in states.items())

    return eventually(lambda: nodes(fleet, lab), reached)


def held_on_bad(name, **more):
    return pytorch(name, pod=template(4, annotations={"lab/hold-on": "bad"}, **more))


def reject(lab, name, reason="UnexpectedAdmissionError"):
    pod = eventually(lambda: lab.get("pods", name), lambda pod: pod and pod["spec"].get("nodeName"))
    assert pod["spec"]["nodeName"] == "bad"
    status = {"phase": "Failed", "reason": reason, "message": "Allocate failed: no healthy devices"}
    lab.patch("pods", f"{name}/status", {"status": status})


def set_condition(lab, node, kind, status="True", **more):
    condition = {"type": kind, "status": status, "message": "<b>task hung", **more}
    lab.patch("nodes", f"{node}/status", {"status": {"conditions": [{"type": "Ready", "status": "True"}, condition]}})


def await_gpus(fleet, lab, node, count):
    return eventually(lambda: nodes(fleet, lab)[node], lambda now: now["gpus"] == count)


def join(fleet, lab, gpus, **config):
    for name, count in gpus.items():
        lab.add_node(name, count)
    fleet.join(lab, **config)


def test_one_rejection_moves_a_job_and_the_node_is_used_last_even_after_a_restart(fleet, east):
    join(fleet, east, {"bad": 4, "sound": 8})
    created = east.record_pods()
    job = fleet.submit(held_on_bad("first"))
    reject(east, "first-worker-0")
    job = fleet.wait(job, "Running", recoveries=1)
    assert (job["restarts"], len(created()), nodes_of(east.pods())) == (0, 2, ["sound"])
    assert await_states(fleet, east, bad="Suspect", sound="Ready")["bad"]["reason"] == "UnexpectedAdmissionError"
    assert "east/bad" in fleet.cli("node", "list").stdout
    assert fleet.metric('muster_cluster_marked_nodes{cluster="east",state="Suspect"}') == 1
    eventually(lambda: "NodeSuspect" in [event["reason"] for event in east.all("events", "default").values()])
    fleet.cli("delete", job["id"])
    eventually(lambda: not east.pods())

    fleet.operators["east"].stop()
    fleet.start_operator(east)
    for name in ("a", "b", "c"):
        fleet.run(pytorch(name, gpus=4))
    assert nodes_of(east.pods()) == ["sound", "sound", "bad"]
    assert nodes(fleet, east)["bad"]["faults"] == 1


def test_a_rejected_job_goes_to_another_cluster(fleet, east, west):
    east.add_node("bad", 4)
    fleet.join(east, "--preference", "1")
    join(fleet, west, {"sound": 8})
    job = fleet.submit(held_on_bad("first"))
    reject(east, "first-worker-0")
    assert fleet.wait(job, "Running", cluster="west")["restarts"] == 0
    await_states(fleet, east, bad="Suspect")
    assert fleet.run(held_on_bad("second"))["cluster"] == "west"


def test_it_takes_two_tenants_to_have_a_node_left_out_and_then_only_for_a_time(fleet, east):
    join(fleet, east, {"bad": 4, "sound": 8}, nodeHealth={"leftOutFor": "3s"})

    def meet_rejection(name):
        job = fleet.submit(held_on_bad(name, nodeSelector={HOST: "bad"}))
        reject(east, f"{name}-worker-0")
        eventually(lambda: fleet.job(job)["recoveries"] or fleet.job(job)["state"] == "Queued")
        fleet.cli("delete", job["id"])
        eventually(lambda: not east.pods())

    for name in ("a", "b", "c"):
        meet_rejection(name)
        assert await_states(fleet, east, bad="Suspect")
    own = fleet.namespace
    east.add_namespace(f"{own}-other")
    east.namespace = fleet.namespace = f"{own}-other"
    try:
        job = fleet.submit(held_on_bad("d", nodeSelector={HOST: "bad"}))
        reject(east, "d-worker-0")
        assert await_states(fleet, east, bad="LeftOut")["bad"]["until"]
        await_states(fleet, east, bad="Suspect")
        fleet.cli("delete", job["id"])
        eventually(lambda: not east.pods())
    finally:
        east.namespace = fleet.namespace = own


def test_what_a_pod_can_bring_about_or_meets_anywhere_blames_no_node(fleet, east):
    join(fleet, east, {"bad": 4, "b": 8, "c": 8})
    job = fleet.submit(held_on_bad("greedy"))
    reject(east, "greedy-worker-0", "OutOfcpu")
    fleet.wait(job, "Running", recoveries=1, restarts=0)
    fleet.cli("delete", job["id"])
    eventually(lambda: not east.pods())

    job = fleet.submit(pytorch("buggy", gpus=4, restart="ExitCode", runPolicy={"backoffLimit": 3}))
    pods = {}
    for code in (137, 137, 0):
        pods = east.await_pods("buggy-worker-0", unlike=pods.values())
        east.end_pod("buggy-worker-0", code)
    fleet.wait(job, "Succeeded", restarts=2)
    steadily(lambda: {node["faults"] for node in nodes(fleet, east).values()} == {0})


def test_the_node_that_failed_first_is_blamed_once_the_job_has_done_well_without_it(fleet, east):
    join(fleet, east, dict.fromkeys("abcd", 8))
    job = fleet.run(pytorch("train", 3, gpus=8, restart="ExitCode"))
    pods = east.await_pods(*workers("train", 3))
    before = nodes_of(pods)
    east.end_pod("train-worker-1", 137)
    after = nodes_of(east.await_pods(*workers("train", 3), unlike=[pods["train-worker-1"]]))
    assert (after[0], after[2]) == (before[0], before[2]) and after[1] not in before
    assert nodes(fleet, east)[before[1]]["state"] == "Ready"
    for name in workers("train", 3):
        east.end_pod(name)
    fleet.wait(job, "Succeeded")
    assert await_states(fleet, east, **{before[1]: "Suspect"})[before[1]]["reason"] == "FailedFirst"


def test_conditions_leave_out_no_more_than_a_share_of_a_pool(fleet, east):
    join(fleet, east, dict.fromkeys("abcd", 8), nodeHealth={"maxLeftOutPercent": 50, "conditions": ["GpuFellOff"]})
    for node, kind in zip("abcd", ("KernelDeadlock", "GpuFellOff", "ReadonlyFilesystem", "MemoryPressure")):
        set_condition(east, node, kind)
    await_states(fleet, east, a="LeftOut", b="LeftOut", c="Suspect", d="Ready")
    job = fleet.submit(pytorch("three", 3, gpus=8))
    fleet.wait(job, "Queued")
    set_condition(east, "a", "KernelDeadlock", "False")
    set_condition(east, "b", "GpuFellOff", "False")
    fleet.wait(job, "Running")
    assert sorted(nodes_of(east.pods())) == ["a", "b", "d"]
    await_states(fleet, east, a="Suspect", b="Suspect", c="LeftOut")


def test_some_conditions_are_bad_when_false(fleet, east):
    health = {"maxLeftOutPercent": 100, "conditionsBadWhenFalse": ["FabricReady"]}
    join(fleet, east, dict.fromkeys("abcd", 8), nodeHealth=health)
    set_condition(east, "a", "AcceleratedHardwareReady", "True")
    set_condition(east, "b", "KernelReady", "Unknown")
    set_condition(east, "c", "AcceleratedHardwareReady", "False")
    set_condition(east, "d", "FabricReady", "False")
    await_states(fleet, east, a="Ready", b="Ready", c="LeftOut", d="LeftOut")


def test_xid_63_alone_is_no_fault(fleet, east):
    def report(node, *xids):
        set_condition(east, node, "XidCriticalError", reason=json.dumps(dict.fromkeys(xids, True)), message="boot-id")

    join(fleet, east, dict.fromkeys("abc", 8), nodeHealth={"maxLeftOutPercent": 100})
    report("a", 63)
    report("b", 63, 79)
    set_condition(east, "c", "XidCriticalError", reason="InAnotherForm")
    now = await_states(fleet, east, a="Ready", b="LeftOut", c="LeftOut")
    assert now["b"]["message"].endswith("Xid 63, 79") and not now["a"]["faults"]
    report("b", 48, 63, 79)
    assert eventually(lambda: nodes(fleet, east)["b"], lambda node: "Xid 48, 63, 79" in node["message"])["faults"] == 1
    job = fleet.run(pytorch("train", gpus=8))
    east.end_pod("train-worker-0", 1)
    fleet.wait(job, "Failed", recoveries=0)


def test_a_node_that_offers_no_device_has_a_fault_only_once_that_lasts(fleet, east):
    join(fleet, east, {"a": 8}, nodeHealth={"devicesMissingAfter": "3s"})
    east.busy.restart_device_plugin("a")
    assert await_gpus(fleet, east, "a", 0)["state"] == "Ready"
    assert "0 of its 8" in await_states(fleet, east, a="Suspect")["a"]["message"]


def test_a_restart_of_the_device_plugin_does_not_count_a_lost_device_again(fleet, east):
    join(fleet, east, {"a": 8})
    east.patch("nodes", "a/status", {"status": {"allocatable": {GPU: "7"}}})
    await_states(fleet, east, a="Suspect")
    with east.busy.restart_device_plugin("a"):
        await_gpus(fleet, east, "a", 0)
    now = await_gpus(fleet, east, "a", 7)
    assert (now["state"], now["faults"]) == ("Suspect", 1)


@pytest.mark.parametrize("pod_tells_first", [False, True])
def test_a_rejection_while_the_device_plugin_restarts_marks_no_node(fleet, east, pod_tells_first):
    join(fleet, east, {"bad": 4, "sound": 8})
    job = fleet.submit(held_on_bad("first"))
    eventually(lambda: east.get("pods", "first-worker-0")["spec"]["nodeName"])
    if pod_tells_first:
        reject(east, "first-worker-0")
        await_states(fleet, east, bad="Suspect")
    with east.busy.restart_device_plugin("bad"):
        await_gpus(fleet, east, "bad", 0)
        if not pod_tells_first:
            reject(east, "first-worker-0")
        fleet.wait(job, "Running", restarts=0)
    now = await_gpus(fleet, east, "bad", 4)
    assert (now["state"], now["faults"]) == ("Ready", 0)


@pytest.mark.parametrize("kind", ["pytorch", "batch"])
def test_a_failure_on_a_node_that_lost_a_device_spends_no_retry(fleet, east, kind):
    join(fleet, east, {"a": 8, "b": 8})
    if kind == "batch":
        job = fleet.run(batch("train", backoffLimit=0, template=template(4, restartPolicy="Never")))
    else:
        job = fleet.run(pytorch("train", gpus=4, runPolicy={"backoffLimit": 0}))
    ((name, pod),) = east.pods().items()
    node = pod["spec"]["nodeName"]
    east.patch("nodes", f"{node}/status", {"status": {"allocatable": {GPU: "7"}}})
    assert "7 of its 8" in await_states(fleet, east, **{node: "Suspect"})[node]["message"]
    east.end_pod(name, 1)
    assert fleet.wait(job, "Running", recoveries=1)["restarts"] == 0
    eventually(lambda: [pod for pod in east.pods().values() if pod["spec"].get("nodeName", node) != node])


def test_a_gang_leaves_a_node_that_announces_its_end_and_keeps_the_others(fleet, east):
    join(fleet, east, dict.fromkeys("abc", 8))
    pod = template(8, annotations={"lab/stop-for": "2s"}, terminationGracePeriodSeconds=77)
    job = fleet.run(pytorch("train", 3, pod=pod))
    pods = east.await_pods(*workers("train", 3))
    before = nodes_of(pods)
    later = fleet.submit(pytorch("later", 2, gpus=8))
    east.add_node("spare", 8)
    taint = {"key": "cloud.google.com/impending-node-termination", "effect": "NoSchedule"}
    east.patch("nodes", before[0], {"spec": {"taints": [taint]}})
    eventually(lambda: {pod["metadata"].get("deletionGracePeriodSeconds") for pod in east.pods().values()} == {77})
    assert nodes_of(east.await_pods(*workers("train", 3), unlike=pods.values())) == ["spare", *before[1:]]
    fleet.wait(job, "Running", recoveries=1, restarts=0, attempt=1)
    assert fleet.job(later)["state"] == "Queued"
    await_states(fleet, east, **{before[0]: "Ending"})


def test_a_cordon_keeps_new_pods_away_and_an_uncordon_forgives(fleet, east):
    join(fleet, east, {"a": 8})
    running = fleet.run(pytorch("running", gpus=1))
    fleet.cli("node", "cordon", "east/a")
    await_states(fleet, east, a="Cordoned")
    job = fleet.submit(pytorch("new", gpus=1))
    eventually(lambda: "cordoned" in fleet.why(job)["east"])
    assert "has no node" in fleet.cli("node", "cordon", "east/b", status=1).stderr
    assert "CLUSTER/NODE" in fleet.cli("node", "cordon", "a", status=2).stderr
    fleet.call("POST", "/v1/clusters/east/uncordon", 403, fleet.new_token("u", "user", "x"), json={"node": "a"})
    set_condition(east, "a", "KernelDeadlock")
    eventually(lambda: nodes(fleet, east)["a"]["faults"])
    fleet.cli("node", "uncordon", "east/a")
    fleet.wait(job, "Running")
    await_states(fleet, east, a="Ready")
    assert fleet.job(running)["recoveries"] == 0
    actions = [record["action"] for record in fleet.call("GET", "/v1/audit")["items"]]
    assert {"node.cordon", "node.uncordon"} <= set(actions)


def test_evacuation_moves_what_can_move_and_lists_the_rest(fleet, east, west):
    east.add_volumes(1)
    join(fleet, east, {"big": 16})
    free, large, bound = map(fleet.run, (pytorch("free", gpus=2), pytorch("large", gpus=10), keeper("bound")))
    join(fleet, west, {"small": 8})
    lines = fleet.cli("cluster", "drain", "east", "--evacuate").stdout
    assert "free is being stopped" in lines and "bound stays: its volumes are here" in lines
    assert "large stays: no other cluster could hold it: west: " in lines
    fleet.wait(free, "Running", cluster="west", restarts=0)
    assert fleet.incidents(free, "reason", "cluster", "action") == [("Evacuated", "east", "Requeue")]
    assert [(fleet.job(job)["state"], fleet.job(job)["attempt"]) for job in (large, bound)] == [("Running", 1)] * 2
    again = fleet.call("POST", "/v1/clusters/east/drain?evacuate=true")["evacuation"]
    assert (len(again["moving"]), len(again["staying"])) == (0, 2)

"""Each condition of the busy lab does what it says to plain pods, with no part of Muster running."""
import pytest

from harness import eventually, steadily
from harness.busy import MIG, NETWORK_CARDS, TIME_SLICED, TOLERATION, node_affinity
from harness.jobs import template
from harness.lab import GPU, HOST

pytestmark = pytest.mark.patient


@pytest.fixture
def lab(east):
    for node in "ab":
        east.add_node(node, 2)
    return east


def start(lab, name="p", *arguments, **more):
    return lab.create("pods", name, **template(*arguments, **more))


def attempt(lab, query="", **more):
    return lab.http.post(lab.url("pods" + query), json={**template(**more), "metadata": {"generateName": "p-"}})


def status(lab, name="p"):
    return lab.get("pods", name)["status"]


def reaches(lab, phase, name="p"):
    return eventually(lambda: lab.get("pods", name), lambda pod: pod["status"]["phase"] == phase)


def test_policies_add_up(lab):
    lab.busy.select_nodes({HOST: "b"})
    lab.busy.tolerate()
    lab.busy.default_requests({"cpu": "3", "memory": "1Gi"})
    lab.busy.replace_affinity(node_affinity(HOST, "Exists"))
    start(lab, main={"resources": {"requests": {"cpu": "1"}}}, affinity=node_affinity(HOST, "In", "a"))
    spec = reaches(lab, "Running")["spec"]
    assert spec["nodeName"] == "b" and TOLERATION in spec["tolerations"]
    assert spec["containers"][0]["resources"]["requests"] == {"cpu": "1", "memory": "1Gi"}


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_proxy_outlives_the_main_container(lab, by_hand):
    lab.busy.inject_proxy()
    start(lab, annotations={} if by_hand else {"lab/run-for": "1ms"}, restartPolicy="Never")
    reaches(lab, "Running")
    if by_hand:
        lab.end_pod("p")
    now = eventually(lambda: status(lab), lambda now: "terminated" in now["containerStatuses"][0]["state"])
    assert now["phase"] == "Running" and "running" in now["containerStatuses"][1]["state"]


def test_a_sidecar_restarts_alone(lab):
    lab.busy.inject_sidecar(restarts_every="50ms")
    start(lab)
    now = eventually(lambda: status(lab), lambda now: now["initContainerStatuses"][0]["restartCount"] > 1)
    assert now["phase"] == "Running" and now["containerStatuses"][0]["restartCount"] == 0


def test_a_slow_webhook_holds_up_each_pod(lab):
    lab.busy.webhook(delay=0.3)
    assert attempt(lab).elapsed.total_seconds() >= 0.3


def test_a_webhook_that_is_down_admits_no_pod_until_it_is_back(lab):
    with lab.busy.webhook(down=True):
        assert "failed calling webhook" in attempt(lab).text
    assert attempt(lab).ok


def test_a_webhook_refuses_only_dry_runs(lab):
    webhook = lab.busy.webhook(refuses_dry_runs=True).subject
    assert "does not support dry runs" in attempt(lab, "?dryRun=All").text and attempt(lab).ok
    assert [request["dryRun"] for request in webhook.requests] == [True, False]


def test_a_quota_counts_what_a_limit_range_adds(lab):
    lab.busy.limit_range(defaultRequest={"cpu": "2"})
    lab.busy.quota({"requests.cpu": "1"})
    eventually(lambda: attempt(lab).text, lambda text: "exceeded quota" in text and "requests.cpu=2" in text)


def test_pod_security_refuses_what_is_beyond_its_level(lab):
    lab.busy.pod_security()
    eventually(lambda: "violates PodSecurity" in attempt(lab, "?dryRun=All", hostPID=True).text)
    assert attempt(lab).ok


def test_other_peoples_pods_take_room_until_they_go(lab):
    lab.busy.daemon_set("monitor", gpus=1)
    assert {pod["spec"]["nodeName"] for pod in lab.busy.await_others("monitor", 2).values()} == {"a", "b"}
    with lab.busy.inference(2, "model", gpus=1):
        lab.busy.await_others("model", 2)
        start(lab, gpus=1)
        eventually(lambda: f"Insufficient {GPU}" in status(lab)["conditions"][0]["message"])
    reaches(lab, "Running")


def test_a_plain_pod_displaces_a_filler_and_is_displaced_in_turn(lab):
    lab.busy.fillers(2, "idle", gpus=2)
    lab.busy.await_others("idle", 2)
    start(lab, gpus=2)
    reaches(lab, "Running")
    lab.busy.await_others("idle", 1)
    lab.busy.outranking_pods(2, "rush", gpus=2)
    lab.busy.await_others("rush", 2)
    assert not lab.pods()


def test_nodes_offer_other_devices(lab):
    offered = {**NETWORK_CARDS, **MIG, **TIME_SLICED}
    lab.busy.devices(offered)
    lab.add_node("c")
    start(lab, main={"resources": {"limits": offered}})
    assert reaches(lab, "Running")["spec"]["nodeName"] == "c"


def test_a_node_has_no_gpu_while_its_device_plugin_restarts(lab):
    start(lab, "old", 1, nodeName="a")
    reaches(lab, "Running", "old")
    restart = lab.busy.restart_device_plugin("a")
    assert lab.get("nodes", "a")["status"]["allocatable"][GPU] == "0"
    restart.lasting(0.1)
    start(lab, gpus=1, nodeSelector={HOST: "a"})
    reaches(lab, "Running")
    assert status(lab, "old")["phase"] == "Running"


def test_a_kubelet_under_disk_pressure_evicts_and_rejects(lab):
    start(lab, "old", nodeName="a")
    reaches(lab, "Running", "old")
    with lab.busy.disk_pressure("a", evicts=True):
        assert (status(lab, "old")["phase"], status(lab, "old")["reason"]) == ("Failed", "Evicted")
        start(lab, "new", nodeSelector={HOST: "a"}, tolerations=[{"operator": "Exists"}])
        assert reaches(lab, "Failed", "new")["status"]["reason"] == "Evicted"
    start(lab, nodeSelector={HOST: "a"})
    reaches(lab, "Running")


def test_a_pull_is_slow_on_one_node(lab):
    with lab.busy.slow_pulls("a", "1h"):
        for node in "ab":
            start(lab, node, nodeSelector={HOST: node})
        reaches(lab, "Running", "b")
        waiting = eventually(lambda: status(lab, "a")["containerStatuses"][0]["state"]["waiting"])
        assert waiting["reason"] == "ContainerCreating"
    reaches(lab, "Running", "a")


def test_a_pod_fails_until_the_name_of_its_peer_resolves(lab):
    needs = {"annotations": {"lab/looks-up": "peer"}}
    with lab.busy.late_names("a", "1h"):
        start(lab, "peer", nodeSelector={HOST: "a"})
        reaches(lab, "Running", "peer")
        start(lab, "once", restartPolicy="Never", **needs)
        start(lab, restartPolicy="OnFailure", **needs)
        reaches(lab, "Failed", "once")
        eventually(lambda: status(lab)["containerStatuses"][0]["restartCount"])
    eventually(lambda: "running" in status(lab)["containerStatuses"][0]["state"])


def test_a_drained_pod_hangs_in_terminating(lab):
    with lab.busy.hang_in_terminating("a"):
        start(lab, nodeSelector={HOST: "a"})
        reaches(lab, "Running")
        lab.busy.drain("a")
        steadily(lambda: lab.get("pods", "p")["metadata"]["deletionTimestamp"], 0.5)
    eventually(lambda: not lab.pods())
    assert lab.get("nodes", "a")["spec"]["unschedulable"]


def test_a_spot_node_leaves_its_pod_behind(lab):
    start(lab, nodeName="a")
    reaches(lab, "Running")
    lab.busy.vanish("a")
    assert list(lab.all("nodes")) == ["b"] and status(lab)["phase"] == "Running"


def test_a_silent_scheduler_touches_no_pod(lab):
    with lab.busy.silence_scheduler():
        start(lab)
        steadily(lambda: "conditions" not in status(lab), 0.5)
    reaches(lab, "Running")


@pytest.mark.busy
def test_the_marker_turns_on_the_usual_conditions(lab):
    start(lab)
    spec = reaches(lab, "Running")["spec"]
    assert spec["nodeSelector"] and spec["initContainers"] and spec["containers"][0]["resources"]["requests"]
    assert lab.all("resourcequotas") and lab.busy.await_others("agent", 2)

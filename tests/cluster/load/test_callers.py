"""One caller's work is bounded, and delays neither control traffic nor other callers."""
import contextlib
import json
import threading

import pytest

from harness import eventually, steadily
from harness.calls import Caller
from harness.jobs import pytorch
from harness.kubeapi import TORCH
from harness.link import Throttle
from harness.noise import compact, large_config_map, send_unread
from harness.streams import await_idle, open_watches, peak_megabytes, submit_large_jobs


@pytest.fixture
def relay(fleet, east):
    """Notes the gateway's reads of pods, but for those that collect logs, and holds them while `open` is clear."""
    relay = Throttle(east)
    relay.reads, relay.open = [], threading.Event()

    def note(method, path, body):
        if "/pods" in path and "limit=" not in path and "/log?" not in path:
            relay.reads.append(path)
            relay.open.wait(30)

    relay.before = note
    east.add_node("n", 8)
    fleet.start_operator(east)
    fleet.add(east, through=relay.url)
    yield relay
    relay.open.set()
    relay.shutdown()


def ask_for_pods(fleet, token, times):
    callers = [Caller(fleet, token) for _ in range(times)]
    for caller in callers:
        caller.begin("GET", f"/api/v1/namespaces/{fleet.namespace}/pods")
    return callers


def test_a_pod_list_is_one_request_and_ends_with_its_caller(fleet, east, relay):
    fleet.run(pytorch("wide", 60))
    fleet.run(pytorch("narrow"))
    flood = ask_for_pods(fleet, fleet.new_token("viewer", "viewer"), 50)
    eventually(lambda: relay.reads)
    steadily(lambda: len(relay.reads) <= 2)
    meanwhile = fleet.wait(fleet.submit(pytorch("meanwhile")), "Running", timeout=8)
    (other,) = ask_for_pods(fleet, fleet.new_token("other", "viewer"), 1)
    eventually(lambda: len(relay.reads) == 3)
    for caller in reversed(flood):
        caller.http.close()
    # This goes through the gateway and the relay behind the hang-ups, and behind any read that they let begin.
    east.end_pod("meanwhile-worker-0")
    fleet.wait(meanwhile, "Succeeded")
    before = len(relay.reads)
    relay.open.set()
    assert len(other.finish()[1]["items"]) == 62
    assert before < 10
    steadily(lambda: len(relay.reads) == before)


def test_a_list_of_pods_warns_of_a_cluster_that_refuses_it(fleet, one):
    rules = one.get("clusterroles", "muster-gateway")["rules"]
    fleet.run(pytorch("job", 3))
    one.patch("clusterroles", "muster-gateway", {"rules": [*rules[:2], {**rules[2], "verbs": ["get"]}, *rules[3:]]})
    try:
        url, headers = f"{fleet.url}/api/v1/pods", {"Authorization": f"Bearer {fleet.token}"}
        warning = eventually(lambda: fleet.http.get(url, headers=headers).headers.get("Warning"))
        assert "cluster east" in warning and "forbidden" in warning
        assert "list pods" in fleet.cli("doctor", status=1).stdout
    finally:
        one.patch("clusterroles", "muster-gateway", {"rules": rules})


@pytest.mark.release
def test_watches_do_not_each_hold_a_page_of_manifests_and_miss_nothing(gateway):
    fleet = gateway
    submit_large_jobs(fleet, 100)
    watches = open_watches(fleet, 40, "&labelSelector=no%3Dsuch") + open_watches(fleet, 40)
    await_idle(fleet.gateway)
    assert peak_megabytes(fleet.gateway) < 200
    with watches[-1].makefile("rb") as lines:
        names = (json.loads(line)["object"]["metadata"]["name"] for line in lines if line.startswith(b"{"))
        assert [next(names) for _ in range(100)] == [f"job-{number}" for number in range(100)]
    listed = Caller(fleet).ok("GET", TORCH.format(fleet.namespace))["items"]
    assert len({item["metadata"]["name"] for item in listed}) == len(listed) == 100
    for watch in watches:
        watch.close()


@pytest.mark.threads
def test_stalled_readers_give_way_to_a_teammate_and_may_leave_at_any_point(gateway):
    for number in range(8):
        gateway.send_file(large_config_map(f"c{number}"))
    tokens = [gateway.new_token(f"t{number}", "user", gateway.namespace) for number in range(7)]
    with contextlib.ExitStack() as stack:
        for token in tokens[1:] * 30:
            stack.enter_context(send_unread(gateway, token, "GET", "/api/v1/configmaps"))
        await_idle(gateway.gateway)
        assert len(Caller(gateway, tokens[0]).ok("GET", "/api/v1/configmaps")["items"]) == 8
        for number in range(20):
            send_unread(gateway, tokens[0], "POST", "/v1/files", compact(large_config_map(f"d{number}"))).close()
    assert Caller(gateway, tokens[0]).ok("POST", "/v1/jobs", pytorch("j"))["state"] == "Queued"

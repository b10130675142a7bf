"""What takes another way when it is large: jobs, clusters and reports of use. tests/bench has their times."""
import collections
import concurrent.futures
import json
import random
import sqlite3
import time

import pytest

from harness import eventually
from harness.jobs import pytorch, template, workers
from harness.kubeapi import TORCH

HOUR = 3_600_000


def large(name, **more):
    env = [{"name": f"VARIABLE_{number}", "value": "x" * 50} for number in range(600)]
    return pytorch(name, pod=template(1, main={"env": env}), **more)


@pytest.mark.threads
def test_a_large_job_is_edited_listed_and_deleted_as_a_small_one_is(fleet, kube, one):
    def patch(name, body, expect=200):
        headers = {"Content-Type": "application/merge-patch+json"}
        return call("PATCH", f"/{name}", expect, json=body, headers=headers)

    def call(method, suffix="", expect=200, headers=None, **more):
        headers = {"Authorization": f"Bearer {fleet.token}", **(headers or {})}
        reply = fleet.http.request(method, fleet.url + TORCH.format(fleet.namespace) + suffix, headers=headers, **more)
        assert reply.status_code == expect, reply.text
        return reply.json()

    def selected(selector):
        return [each["metadata"]["name"] for each in call("GET", params={"labelSelector": selector})["items"]]

    waiting = call("POST", expect=201, json=large("waits", runPolicy={"suspend": True}))
    running = fleet.submit(large("runs"))
    # These meet its placement and its start.
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: patch("runs", {"metadata": {"labels": {f"n{number}": "a"}}}), range(8)))
    fleet.wait(running, "Running", attempt=1)
    assert len(call("GET", "/runs")["metadata"]["labels"]) == 8
    assert (selected("n7=a"), selected("n7!=a"), selected("none")) == (["runs"], ["waits"], [])
    refusal = patch("waits", {"metadata": {"annotations": {"muster.dev/queue": "none"}}}, 422)
    assert 'there is no queue "none"' in refusal["message"]
    patch("waits", {"spec": {"runPolicy": {"suspend": False}}})
    one.await_pods("runs-worker-0", "waits-worker-0")
    call("DELETE", "/waits")
    version = waiting["metadata"]["resourceVersion"]
    eventually(lambda: selected("") == ["runs"])
    query = {"watch": 1, "resourceVersion": version, "timeoutSeconds": 1, "fieldSelector": "metadata.name=waits"}
    event = call("GET", params=query)
    assert event["type"] == "DELETED" and event["object"]["spec"]["pytorchReplicaSpecs"]


def test_a_large_cluster_reports_only_what_has_changed(fleet, east):
    for number in range(70):
        east.add_node(f"n{number}", 8 if number < 2 else 1)
    fleet.join(east)
    fleet.run(pytorch("warm"))
    first, second = (fleet.submit(pytorch(name, 2, gpus=8)) for name in ("first", "second"))
    fleet.wait(first, "Running")
    changes = eventually(lambda: east.get("clusterreports", "changes"))["status"]
    assert changes["base"] and len(changes["gone"].split(",")) <= 3
    assert fleet.why(second) == {"east": "needs 8 GPUs on one node, the most free is 1"}
    nodes = fleet.call("GET", "/v1/clusters/east/nodes")["items"]
    assert len(nodes) == 70 and sum(node["used"] for node in nodes) == 16
    for pod in workers("first", 2):
        east.end_pod(pod)
    fleet.wait(second, "Running", attempt=1)

    # A gateway that restarts finds the two in either order.
    fleet.gateway.kill()
    fleet.start_gateway()
    eventually(lambda: fleet.cluster(east)["gpus"], lambda of: of and (of[0]["used"], of[0]["free"]) == (16, 68))


@pytest.mark.sqlite
def test_use_is_summed_as_its_records_say(gateway):
    draw, start = random.Random(3), (int(time.time()) // 86400 - 3) * 24 * HOUR
    records = []
    for _ in range(300):
        begin = start + draw.randrange(-20, 60) * HOUR // 2 + draw.choice((0, 0, 1234))
        end = draw.choice((None, *(begin + halves * HOUR // 2 for halves in (0, 1, 2, 8, 70))))
        records.append((f"j{draw.randrange(40)}", draw.choice("abc"), draw.randrange(9), begin, end))
    gateway.gateway.stop()
    with sqlite3.connect(gateway.folder / "data/muster.db") as store:
        columns = "job_id, queue, milli_gpus, started_at, ended_at, namespace, model, cost"
        store.executemany(f"INSERT INTO usage ({columns}) VALUES (?, ?, 1000 * ?, ?, ?, 'n', 'm', 1500000)", records)
    store.close()
    gateway.start_gateway()
    hours, jobs = collections.Counter(), collections.defaultdict(set)
    for job, queue, gpus, begin, end in records:
        for at in range(start, start + 24 * HOUR, 5 * HOUR):
            held = min(end or 1 << 60, at + 5 * HOUR, start + 24 * HOUR) - max(begin, at)
            if held > 0:
                hours[at, queue] += gpus * held / HOUR
                jobs[at, queue].add(job)
    first, last = (time.strftime("%F", time.gmtime(at / 1000)) for at in (start, start + 24 * HOUR))
    rows = gateway.call("GET", f"/v1/usage?by=queue&step=5h&from={first}&to={last}")["items"]
    expected = [(key[1], pytest.approx(hours[key]), len(jobs[key])) for key in sorted(jobs)]
    assert [(row["queue"], row["gpuHours"], row["jobs"]) for row in rows] == expected


@pytest.mark.release
def test_a_quiet_namespace_is_found_among_many_changes(fleet, kube):
    fleet.submit(pytorch("mine"))
    others = "\n---\n".join(json.dumps(pytorch(f"other-{number}")) for number in range(600))
    for namespace in ("a", "z"):
        fleet.call("POST", f"/v1/files?namespace={namespace}", data=others)
    headers = {"Authorization": f"Bearer {fleet.token}"}

    def get(path, **query):
        return fleet.http.get(fleet.url + path, params=query, headers=headers).json()

    assert get(TORCH.format(fleet.namespace), watch=1, timeoutSeconds=1)["object"]["metadata"]["name"] == "mine"
    events = get(f"/api/v1/namespaces/{fleet.namespace}/events")["items"]
    assert [event["involvedObject"]["name"] for event in events] == ["mine"]
    everything = [each["metadata"] for each in get("/apis/kubeflow.org/v1/pytorchjobs")["items"]]
    names = [(each["namespace"], each["name"]) for each in everything]
    assert len(names) == 1201 and names == sorted(set(names))

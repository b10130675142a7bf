"""Crashes of the gateway and of the operator."""
import collections
import concurrent.futures
import json
import random
import threading
import time

import requests

from harness import eventually, steadily
from harness.jobs import pytorch, template
from harness.link import Throttle

BRIEF = template(annotations={"lab/run-for": "200ms"})


def assert_each_pod_made_once(created, expected):
    counts = collections.Counter(pod["metadata"]["name"] for pod in created)
    assert len(counts) == expected and set(counts.values()) == {1}, counts


def test_kill_9_of_the_gateway_loses_no_job_and_runs_none_twice(fleet, one):
    created = one.record_pods()

    def submit(number):
        """As a careful client does: the same key until there is an answer."""
        for _ in range(600):
            try:
                with requests.Session() as http:
                    http.trust_env = False
                    reply = http.post(
                        f"{fleet.url}/v1/jobs?namespace={fleet.namespace}",
                        timeout=20,
                        data=json.dumps(pytorch(f"job-{number}", pod=BRIEF)),
                        headers={"Authorization": f"Bearer {fleet.token}", "Idempotency-Key": str(number)},
                    )
                assert reply.status_code == 201, reply.text
                # The pace spreads the submissions over all four kills.
                time.sleep(0.1)
                return reply.json()
            except requests.RequestException:
                time.sleep(0.03)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        pending = [pool.submit(submit, number) for number in range(80)]
        for after in (8, 25, 45, 65):
            pending[after].result()
            fleet.gateway.kill()
            fleet.start_gateway()
    for job in pending:
        fleet.wait(job.result(), "Succeeded", attempt=1)
    assert len(fleet.call("GET", "/v1/jobs")["items"]) == 80
    assert_each_pod_made_once(created(), 80)


def test_the_operator_survives_kills_at_any_moment(fleet, one):
    created, draw = one.record_pods(), random.Random(7)
    jobs = []
    for number in range(10):
        jobs += [fleet.submit(pytorch(f"job-{number}-{part}", 4, pod=BRIEF)) for part in "ab"]
        until_the_kill = draw.uniform(0.05, 0.6)
        time.sleep(until_the_kill)
        fleet.operators["east"].kill()
        fleet.operators["east"].start()
    for job in jobs:
        fleet.wait(job, "Succeeded", attempt=1, restarts=0, recoveries=0)
    assert_each_pod_made_once(created(), 80)


def test_an_end_while_the_gateway_is_down_is_stored_before_its_ttl_removes_it(fleet, one):
    job = fleet.run(pytorch("brief", runPolicy={"ttlSecondsAfterFinished": 0}))
    fleet.gateway.kill()
    one.end_pod("brief-worker-0")
    eventually(lambda: one.get("musterjobs", "brief")["status"]["phase"] == "Succeeded")
    fleet.start_gateway()
    fleet.wait(job, "Succeeded")
    eventually(lambda: not one.all("musterjobs") and not one.pods())


def test_a_cancel_outlives_a_crash(fleet, one):
    job = fleet.run(pytorch("slow", pod=template(annotations={"lab/stop-for": "1s"})))
    assert fleet.post(job, "cancel")["state"] == "Stopping"
    fleet.gateway.kill()
    fleet.start_gateway()
    fleet.wait(job, "Cancelled")
    assert not one.pods() and not one.all("musterjobs")


def test_a_job_deleted_in_the_cluster_is_reported_and_not_run_again(fleet, one):
    job = fleet.run(pytorch("meddled"))
    one.delete("musterjobs", "meddled")
    fleet.wait(job, "Failed", reason="DeletedInCluster", attempt=1)
    assert ("DeletedInCluster", "Cluster", "FailJob") in fleet.incidents(job, "reason", "culprit", "action")


def test_a_restart_gives_away_no_room_of_a_job_that_runs_before_it_is_reported(fleet, east):
    relay, may_report = Throttle(east), threading.Event()
    east.add_node("n", 2)
    fleet.join(east, kubeconfig=east.kubeconfig_through(relay.url, fleet.folder))
    fleet.run(pytorch("reported", gpus=1))
    eventually(lambda: fleet.cluster(east)["gpus"][0]["free"] == 1)
    relay.before = lambda method, path, body: method != "GET" and "clusterreports" in path and may_report.wait(30)
    first, second = fleet.run(pytorch("first", gpus=1)), fleet.submit(pytorch("second", gpus=1))
    fleet.gateway.kill()
    fleet.start_gateway()
    eventually(lambda: fleet.cluster(east), lambda cluster: cluster["ready"])
    steadily(lambda: [event["reason"] for event in fleet.job(second, "/events")["items"]] == ["Submitted"])
    may_report.set()
    fleet.post(first, "cancel")
    fleet.wait(second, "Running")
    relay.shutdown()

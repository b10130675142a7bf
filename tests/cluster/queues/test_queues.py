"""Queues, quotas and preemption, on real control planes."""
import csv
import json
import time

import pytest
import yaml

from harness import CASES, eventually, steadily
from harness.jobs import elastic, pool, pytorch, template, volcano, workers
from harness.lab import GPU
from harness.queues import books, events, gpus_held, into

MODEL = "nvidia.com/gpu.product"
SLOW_TO_STOP = {"lab/stop-for": "2s"}


def test_a_cap_of_40_holds_over_two_clusters_and_through_a_crash(fleet, east, west):
    for lab in (east, west):
        for number in range(4):
            lab.add_node(f"n{number}", 8)
        fleet.join(lab)
    assert "configured" in fleet.cli("queue", "apply", "-f", CASES / "pool-at-zero.queue.yaml").stdout
    huge = fleet.submit(pytorch("huge", 6, gpus=8))
    jobs = [fleet.submit(pytorch(f"job-{number}", 2, gpus=4)) for number in range(8)]
    eventually(lambda: gpus_held(east, west) == 40)
    assert gpus_held(east) and gpus_held(west)
    fleet.wait(huge, "Queued", reason="LargerThanCap", message="needs 48 GPUs, and the cap of queue default is 40")
    assert "number 3 of 4 waiting in queue default" in fleet.cli("why", "job-6").stdout
    assert "uses 40 of its cap of 40" in fleet.job(jobs[6])["message"]

    fleet.gateway.kill()
    for name in workers("job-0", 2):
        (east if east.get("pods", name) else west).end_pod(name)
    fleet.start_gateway()
    assert books(fleet, "default")[0] <= 40
    fleet.wait(jobs[5], "Running")
    steadily(lambda: gpus_held(east, west) == 40 and books(fleet, "default") == (40, 5, 3))
    assert fleet.cli("queue", "list").stdout.splitlines()[1].split()[4:10] == ["40", "0", "40", "40", "5", "3"]


def test_a_borrower_is_shrunk_then_preempted_and_resumes_elsewhere(quick, east, west):
    fleet = quick
    east.add_node("a", 8)
    fleet.join(east)
    fleet.join(west)
    fleet.queue("owner", guarantee={GPU: 8})
    fleet.queue("guest")
    pod = template(2, annotations=SLOW_TO_STOP)
    guest = fleet.run(elastic("guest", 4, 2, 4, pod=pod, annotations=into("guest"), runPolicy={"backoffLimit": 0}))
    east.await_pods(*workers("guest", 4))
    assert fleet.call("GET", "/v1/queues/guest")["gpus"]["borrowed"] == 8

    first = fleet.run(pytorch("first", 1, gpus=4, annotations=into("owner")))
    east.await_pods(*workers("guest", 2), "first-worker-0")
    assert f"shrunk to 2 pods for job {fleet.namespace}/first ({first['id']})" in events(fleet, guest)["Shrunk"]
    assert fleet.incidents(guest, "reason", "action", "spent") == [("Shrunk", "Shrink", "Nothing")]
    assert books(fleet, "guest") == (4, 1, 0)

    # It would fit in what the victim leaves, and is older than the job that it leaves it for.
    bystander = fleet.submit(pytorch("bystander", 1, gpus=4))
    second = fleet.submit(pytorch("second", 1, gpus=4, annotations=into("owner")))
    fleet.wait(guest, "Stopping", reason="Preempted")
    fleet.gateway.kill()
    fleet.start_gateway()
    assert fleet.job(second)["reason"] == "Preempting" and books(fleet, "guest")[0] == 4
    fleet.wait(second, "Running", attempt=1)
    assert f"stopped for job {fleet.namespace}/second" in fleet.wait(guest, "Queued", reason="Preempted")["message"]
    assert fleet.job(bystander)["attempt"] == 0
    assert (books(fleet, "owner"), books(fleet, "guest")) == ((8, 2, 0), (0, 0, 1))

    fleet.post(bystander, "cancel")
    west.add_node("b", 8)
    fleet.wait(guest, "Running", cluster="west", attempt=2, restarts=0, recoveries=0)
    west.await_pods(*workers("guest", 4))


def test_a_priority_class_preempts_only_on_the_node_that_it_frees(quick, east):
    fleet = quick
    east.add_node("a", 4)
    east.add_node("b", 4)
    fleet.join(east)
    sizes = {"three": 3, "one": 1, "two": 2, "safe": 2}
    jobs = {
        name: fleet.run(pytorch(name, gpus=gpus, annotations=into("default", 9 * (name == "safe"))))
        for name, gpus in sizes.items()
    }
    urgent = fleet.run(pytorch("urgent", gpus=4, runPolicy={"schedulingPolicy": {"priorityClass": "urgent"}}))
    assert urgent["priority"] == 7
    assert {name for name, job in jobs.items() if "Preempted" in events(fleet, job)} == {"three", "one"}


def test_a_waiting_gang_is_not_overtaken(quick, one):
    fleet = quick
    fleet.run(pytorch("early", gpus=1))
    gang = fleet.submit(pytorch("gang", 8, gpus=1))
    small = fleet.submit(pytorch("small", gpus=1))
    fleet.wait(gang, "Queued", reason="Reserved")
    assert "kept for a job that waits ahead" in fleet.wait(small, "Queued", attempt=0)["message"]
    fleet.run(pytorch("no-gpu"))
    one.end_pod("early-worker-0")
    fleet.wait(gang, "Running")


def test_growth_by_any_road_stays_within_the_cap(fleet, one):
    fleet.queue("default", cap={GPU: 3})
    job = fleet.run(elastic("flex", 2, 1, 8, gpus=1))
    # The HPA writes this same subresource.
    one.kubectl("scale", "musterjob/flex", "--replicas=8", "-n", fleet.namespace)
    one.await_pods(*workers("flex", 3))
    steadily(lambda: gpus_held(one) == 3)
    fleet.gateway.kill()
    fleet.start_gateway()
    assert books(fleet, "default") == (3, 1, 0)
    fleet.queue("default", cap={GPU: 5})
    one.await_pods(*workers("flex", 5))
    fleet.post(job, "scale", replicas=1)
    eventually(lambda: books(fleet, "default")[0] == 1)


def test_no_pool_grows_for_a_job_over_its_cap(fleet, east):
    fleet.join(east, pools=[pool(nodes=7)])
    fleet.queue("default", cap={GPU: 4})
    fleet.wait(fleet.submit(pytorch("first", gpus=4)), "Provisioning")
    second = fleet.submit(pytorch("second", gpus=4))
    fleet.wait(second, "Queued", reason="QueueFull")
    steadily(lambda: not east.pods("second") and set(east.all("musterjobs")) == {"first"})


@pytest.mark.clean
def test_caps_by_model_and_usage_by_model(fleet, east):
    east.add_node("a", 8, {MODEL: "a100", "pool": "dear"})
    fleet.join(
        east,
        pools=[{"name": "dear", "maxNodes": 1, "labels": {"pool": "dear"}, "allocatable": {GPU: 8}, "costPerHour": 16}],
    )
    fleet.queue("lab", modelCaps={"a100": 4})
    began = time.time()
    first = fleet.run(pytorch("first", gpus=4, annotations=into("lab")))
    running = time.time()
    assert east.get("pods", "first-worker-0")["spec"]["nodeSelector"] == {MODEL: "a100"}
    second = fleet.submit(pytorch("second", gpus=2, annotations=into("lab")))
    assert (
        "needs 2 a100, and queue lab uses 4 of its cap of 4"
        in fleet.wait(second, "Queued", reason="QueueFull")["message"]
    )
    east.add_node("b", 8, {MODEL: "l4"})
    fleet.wait(second, "Running")
    assert fleet.call("GET", "/v1/queues/lab")["usedByModel"] == {"a100": 4, "l4": 2}
    # The job runs for a second more, so that there is a time to be charged for.
    time.sleep(1)
    least = time.time() - running
    east.end_pod("first-worker-0")
    fleet.wait(first, "Succeeded")
    most = time.time() - began
    fleet.call("DELETE", f"/v1/jobs/{first['id']}")

    a100, l4 = json.loads(fleet.cli("usage", "--since", "1h", "-o", "json").stdout)["items"]
    assert (a100["queue"], a100["namespace"], a100["model"], l4["cost"]) == ("lab", fleet.namespace, "a100", 0)
    assert least - 0.01 <= a100["gpuHours"] * 3600 / 4 <= most
    assert a100["cost"] == pytest.approx(a100["gpuHours"] * 2)
    rows = list(csv.DictReader(fleet.cli("usage", "--by", "queue", "-o", "csv").stdout.splitlines()))
    assert [(row["queue"], row["jobs"]) for row in rows] == [("lab", "2")]
    assert "a100" in fleet.cli("usage").stdout
    assert fleet.call("GET", "/v1/usage?from=2020-01-01&to=2020-02-01")["items"] == []
    assert len(fleet.call("GET", "/v1/usage?from=x&by=colour&format=xml", 400)["errors"]) == 3


def test_who_may_use_a_queue(fleet):
    fleet.start_gateway()
    specs = {
        "team": {"parent": "org"},
        "org": {"maxPriority": 5},
        "shut": {"state": "Closed"},
        "theirs": {"namespaces": ["x"]},
    }
    documents = [
        {"apiVersion": "muster.dev/v1", "kind": "Queue", "metadata": {"name": name}, "spec": spec}
        for name, spec in specs.items()
    ]
    assert fleet.cli("queue", "apply", "-f-", input=yaml.safe_dump_all(documents)).stdout.count("created") == 4

    def refusal(manifest):
        (error,) = fleet.submit(manifest, 422)["errors"]
        return f"{error['field']}: {error['message']}"

    labelled = pytorch("a")
    labelled["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "shut"}
    assert refusal(labelled).startswith("metadata.labels.kueue.x-k8s.io/queue-name: queue shut is closed")
    unknown = refusal(volcano("a", [{"name": "w", "replicas": 1}], queue="taem"))
    assert unknown.startswith("spec.queue: there is no queue") and 'did you mean "team"' in unknown
    assert 'no queue "theirs" that takes jobs from namespace' in refusal(pytorch("a", annotations=into("theirs")))
    assert "only groups other queues" in refusal(pytorch("a", annotations=into("org")))
    assert "org allows at most 5" in refusal(pytorch("a", annotations=into("team", 6)))

    job = fleet.submit(pytorch("a", annotations=into("team", 5)))
    assert "below itself" in fleet.queue("org", 422, parent="team")["detail"]
    assert "apply it first" in fleet.queue("new", 422, parent="absent")["detail"]
    for name, why in {"team": "1 unfinished job", "org": "parent of team", "default": "always exists"}.items():
        assert why in fleet.cli("queue", "delete", name, status=1).stderr
    fleet.post(job, "cancel")
    fleet.cli("queue", "delete", "team")
    fleet.gateway.kill()
    fleet.start_gateway()
    assert [queue["name"] for queue in fleet.call("GET", "/v1/queues")["items"]] == ["default", "org", "shut", "theirs"]

"""A success is true of every pod that the user waited for, and a number is right or says what it leaves out."""
import csv
import json
import time

import pytest

from harness import eventually, steadily
from harness.jobs import batch, companion, mpi, needing_secret, pytorch, template
from harness.lab import GPU

pytestmark = pytest.mark.patient


def counts(job, role):
    (found,) = (each for each in job["roles"] if each["name"] == role)
    return found["succeeded"], found["failed"], found["stopped"]


def reasons(fleet, job):
    return [event["reason"] for event in fleet.job(job, "/events")["items"]]


@pytest.mark.parametrize("code", [0, 3])
def test_a_run_ends_as_its_last_pod_does(fleet, one, code):
    run = fleet.start_cli("run", "-n", fleet.namespace, "--name", "r", "--image", "i", "--nodes", 2, "--", "train")
    one.await_pods("r-master-0", "r-worker-0")
    one.end_pod("r-master-0")
    path = f"/v1/jobs/r?namespace={fleet.namespace}"
    job = eventually(lambda: fleet.call("GET", path), lambda job: counts(job, "master") == (1, 0, 0))
    assert job["state"] == "Running"
    one.end_pod("r-worker-0", code)
    assert run.wait(30) == code, run.output()


def test_peers_that_outlast_the_deciding_role_are_accounted_for(fleet, one):
    job = fleet.run(pytorch("j", 3, master=True))
    one.end_pod("j-master-0")
    fleet.wait(job, "Succeeded", reason="Succeeded")
    one.end_pod("j-worker-0")
    one.end_pod("j-worker-1", 1)
    fleet.wait(job, "Succeeded", reason="PeerFailed")
    fleet.post(job, "cancel")
    ended = eventually(lambda: fleet.job(job), lambda job: counts(job, "worker") == (1, 1, 1))
    (warning,) = ended["warnings"]
    assert "pod j-worker-1 failed, and pod j-worker-2 was stopped" in warning["message"]
    assert reasons(fleet, job)[-3:] == ["PeerFailed", "Cancelling", "PeerFailed"]


def test_a_worker_that_is_cut_short_shows_and_one_that_only_serves_does_not(fleet, one):
    cut = fleet.run(pytorch("cut", master=True, runPolicy={"cleanPodPolicy": "Running"}))
    served = fleet.run(mpi("mpi", "v2beta1", template(), template(), 1, runPolicy={"cleanPodPolicy": "Running"}))
    one.end_pod("cut-master-0")
    one.end_pod("mpi-launcher-0")
    ended = fleet.wait(cut, "Succeeded", reason="PeerStopped")
    assert counts(ended, "worker") == (0, 0, 1) and "cut-worker-0 was stopped" in ended["warnings"][0]["message"]
    assert "PeerStopped" in reasons(fleet, cut)
    eventually(lambda: fleet.job(served), lambda job: counts(job, "worker") == (0, 0, 1))
    steadily(lambda: fleet.job(served)["reason"] == "Succeeded", 0.5)


def asking(limits, **spec):
    return template(main={"resources": {"limits": limits}}, **spec)


def test_a_jobs_gpus_are_the_accelerators_of_the_pods_that_run_at_once(fleet):
    fleet.config = {"accelerators": ["example.com/npu"]}
    fleet.start_gateway()
    sweep = batch("sweep", completions=250, parallelism=2, template=template(1, restartPolicy="Never"))
    for manifest, gpus in [
        (sweep, 2),
        (pytorch("fabric", 2, pod=asking({GPU: 8, "nvidia.com/roce_gdr": 2})), 16),
        (pytorch("configured", pod=asking({"example.com/npu": 3, "example.com/nic": 1})), 3),
        (pytorch("slices", 8, pod=asking({"nvidia.com/mig-1g.10gb": 1})), 2),
    ]:
        job = fleet.submit(manifest)
        assert job["gpus"] == fleet.job(job)["gpus"] == gpus


@pytest.mark.parametrize("name, pods", [("mig-7g.80gb", 2), ("gpu.shared", 2), ("mig-1g.10gb", 14)])
def test_slices_and_shares_count_towards_a_cap_on_gpus(fleet, east, name, pods):
    limits = {f"nvidia.com/{name}": "1"}
    east.add_node("n", allocatable=dict.fromkeys(limits, "24"))
    fleet.join(east)
    fleet.queue("default", cap={GPU: 2})
    pod = asking(limits, restartPolicy="Never")
    sweep = batch("sweep", completions=24, parallelism=24, template=pod)
    sweep["metadata"]["annotations"] = {"muster.dev/gang": "false"}
    fleet.run(sweep)
    eventually(east.pods, lambda now: len(now) == pods)
    waiting = fleet.wait(fleet.submit(pytorch("more", pod=pod)), "Queued", reason="QueueFull")
    assert "uses 2 of its cap of 2" in waiting["message"] and len(east.pods()) == pods
    assert fleet.call("GET", "/v1/queues/default")["gpus"] == {"used": 2, "guaranteed": 0, "borrowed": 2, "cap": 2}
    (offered,) = (each for each in fleet.cluster(east)["gpus"] if each["resource"] in limits)
    assert round(offered["used"] * offered.get("part", 1)) == 2


def usage(fleet, query):
    return fleet.call("GET", f"/v1/usage?{query}")["items"]


@pytest.mark.clean
def test_an_unpriced_pool_is_not_free_and_its_hours_are_told(fleet, east):
    for name in ("bare", "dear", "owned"):
        east.add_node(name, 4, {"pool": name})
    costs = [{"name": "dear", "costPerHour": 8}, {"name": "owned", "costPerHour": 0}]
    fleet.join(east, poolLabel="pool", pools=costs)
    fleet.run(pytorch("free", gpus=4))
    probe = fleet.run(pytorch("paid", gpus=4))
    assert [east.get("pods", f"{name}-worker-0")["spec"]["nodeName"] for name in ("free", "paid")] == ["owned", "dear"]
    fleet.post(probe, "cancel")
    fleet.wait(probe, "Cancelled")
    fleet.run(pytorch("mixed", 2, gpus=4))

    since = time.strftime("%FT%TZ", time.gmtime(time.time() + 1))
    eventually(lambda: time.strftime("%FT%TZ", time.gmtime(time.time() - 0.1)) >= since)
    rows = {row["jobName"]: row for row in usage(fleet, f"by=job&from={since}")}
    assert (rows["free"]["cost"], rows["free"]["unpricedGpuHours"]) == (0, 0)
    assert rows["mixed"]["unpricedGpuHours"] == pytest.approx(rows["mixed"]["gpuHours"] / 2)
    assert rows["mixed"]["cost"] == pytest.approx(rows["mixed"]["gpuHours"])
    (total,) = csv.DictReader(fleet.cli("usage", "-o", "csv").stdout.splitlines())
    assert 0 < float(total["unpricedGpuHours"]) < float(total["gpuHours"])
    assert "UNPRICED-GPU-HOURS" in fleet.cli("usage").stdout


def test_a_slice_costs_its_part_of_a_gpu_and_a_network_card_nothing(fleet, east):
    east.add_node("n", 3, allocatable={"nvidia.com/mig-1g.10gb": "7", "nvidia.com/roce_gdr": "1"})
    fleet.join(east, pools=[{"name": "default", "costPerHour": 400}])
    for limits in ({GPU: 1}, {"nvidia.com/mig-1g.10gb": 7}, {GPU: 1, "nvidia.com/roce_gdr": 1}):
        job = pytorch("j", pod=template(main={"resources": {"limits": limits}}))
        assert "at 100.00 an hour" in fleet.dry_run(job)["clusters"][0]["message"]


def test_usage_tells_of_unpriced_pods_that_have_no_gpu(fleet, one):
    fleet.run(pytorch("loader", 2, gpus=0))
    (row,) = eventually(lambda: usage(fleet, "by=job"))
    assert row["unpricedCpuPodHours"] > 0 == row["gpuHours"] == row["cost"]


def test_pods_that_a_success_policy_cuts_short_are_told_of(fleet, one):
    policy = {"rules": [{"succeededIndexes": "0"}]}
    job = fleet.run(batch("led", completions=3, parallelism=3, completionMode="Indexed", successPolicy=policy))
    one.end_pod("led-worker-0")
    eventually(lambda: fleet.job(job)["roles"][0]["stopped"] == 2)
    fleet.wait(job, "Succeeded", reason="PeerStopped")


def test_moving_or_deleting_a_queue_leaves_its_parents_past(fleet, one):
    def hours(queue):
        return sum(row["gpuHours"] for row in usage(fleet, f"queue={queue}"))

    for name, parent in [("old", None), ("new", None), ("group", "old"), ("leaf", "group")]:
        fleet.queue(name, parent=parent)
    job = fleet.run(pytorch("j", gpus=1, annotations={"muster.dev/queue": "leaf"}))
    assert eventually(lambda: hours("old")) and not hours("new")
    fleet.queue("group", parent="new")
    before = hours("old")
    eventually(lambda: hours("new"))
    one.end_pod("j-worker-0")
    fleet.wait(job, "Succeeded")
    fleet.call("DELETE", "/v1/queues/leaf")
    assert hours("old") == before > 0
    assert hours("old") + hours("new") == pytest.approx(hours("group")) == hours("leaf")


def test_a_dry_run_places_only_what_would_start(fleet, one):
    def outcome(**more):
        job = fleet.dry_run(pytorch("probe", **more))
        return job["reason"], job["cluster"]

    assert outcome(runPolicy={"suspend": True}) == ("Suspended", None)
    first = fleet.run(pytorch("first"))
    assert outcome(annotations={"muster.dev/after": "first:ended"}) == ("WaitingForJobs", None)
    one.end_pod("first-worker-0", 1)
    fleet.wait(first, "Failed")
    assert outcome(annotations={"muster.dev/after": "first:ended"}) == ("DryRun", "east")
    assert outcome(annotations={"muster.dev/after": "first"}) == ("DependencyFailed", None)
    assert outcome(pod=needing_secret("key", 0)) == ("MissingObject", None)
    one.create("secrets", "key")
    assert fleet.dry_run(pytorch("probe", pod=needing_secret("key", 0)))["message"] == "would be placed on east"


def test_a_dry_run_of_a_file_promises_room_once(fleet, one):
    brought = companion("Secret", "key", stringData={"a": "b"})
    after = pytorch("c", annotations={"muster.dev/after": "a"})
    jobs = [pytorch("a", pod=needing_secret("key", 8)), pytorch("b", gpus=8), after]
    text = "\n---\n".join(map(json.dumps, [brought, *jobs]))
    told = fleet.call("POST", f"/v1/files?namespace={fleet.namespace}&dryRun=true", 200, data=text)["items"]
    assert [job["reason"] for job in told] == ["DryRun", "NoRoom", "WaitingForJobs"]
    assert fleet.call("GET", "/v1/queues/default")["used"] == {}
    fleet.run(pytorch("real", gpus=8))

"""JobSet: the names that its pods are told, and its policies."""
import hashlib
import json

import pytest

from harness import eventually, steadily
from harness.jobs import companion, condition, jobset, nodes_of, pytorch, replicated, template, variables

pytestmark = pytest.mark.patient

PREFIX = "jobset.sigs.k8s.io/"
LEADER, WORKERS = "set-leader-0-0", ["set-workers-0-0", "set-workers-0-1", "set-workers-1-0", "set-workers-1-1"]


def pair(pod=None, job=None, **spec):
    return jobset("set", replicated("leader"), replicated("workers", 2, 2, pod, job), **spec)


def attempts(pod):
    return tuple(int(pod["metadata"]["labels"][PREFIX + key]) for key in ("restart-attempt", "job-restart-attempt"))


def test_pods_have_jobsets_own_names(kube, fleet, one):
    manifest = pair(coordinator={"replicatedJob": "leader"})
    manifest["spec"]["replicatedJobs"][1]["groupName"] = "slices"
    kube.apply(manifest)
    pod = one.await_pods(LEADER, *WORKERS)["set-workers-1-0"]
    told = {
        "jobset-name": "set",
        "replicatedjob-name": "workers",
        "replicatedjob-replicas": "2",
        "job-index": "1",
        "global-replicas": "3",
        "job-global-index": "2",
        "group-name": "slices",
        "group-replicas": "2",
        "job-group-index": "1",
        "restart-attempt": "0",
        "coordinator": "set-leader-0-0.set",
        "job-key": hashlib.sha1(f"{fleet.namespace}/set-workers-1".encode()).hexdigest(),
    }
    for where in ("labels", "annotations"):
        assert {key: pod["metadata"][where][PREFIX + key] for key in told} == told
        assert pod["metadata"][where]["batch.kubernetes.io/job-completion-index"] == "0"
    assert (pod["spec"]["hostname"], pod["spec"]["subdomain"]) == ("set-workers-1-0", "set")
    assert variables(pod)["JOB_COMPLETION_INDEX"] == "0"
    service = one.get("services", "set")["spec"]
    assert service["clusterIP"] == "None" and service["publishNotReadyAddresses"]

    for selector, count in [("job-name=set-workers-1", 2), (f"{PREFIX}replicatedjob-name=workers", 4)]:
        eventually(lambda: len(kube.get("pods", "-l", selector)["items"]) == count)
    for flags in (("--role", "workers", "--index", "3"), ("--role", "workers-1", "--index", "1")):
        assert "set-workers-1-1" in fleet.cli("logs", "set", "-n", fleet.namespace, *flags).stdout
    for name in WORKERS[:2]:
        one.end_pod(name)
    counts = {"name": "workers", "ready": 1, "active": 1, "succeeded": 1}
    eventually(lambda: counts.items() <= kube.get("jobset", "set")["status"]["replicatedJobsStatus"][1].items())
    for name in (LEADER, *WORKERS[2:]):
        one.end_pod(name)
    kube.kubectl("wait", "--for=condition=Completed", "jobset/set")
    assert kube.get("jobset", "set")["status"]["terminalState"] == "Completed"


def test_failure_rules_are_tried_in_order_and_restarts_are_bounded(fleet, one):
    codes = {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [3, 4]}}
    rules = [
        {"action": "RestartJobSetAndIgnoreMaxRestarts", "onJobFailureMessagePatterns": [r"exit code 3\b"]},
        {"action": "RestartJob", "targetReplicatedJobs": ["workers"], "onJobFailureReasons": ["PodFailurePolicy"]},
    ]
    policy = {"maxRestarts": 2, "rules": rules}
    job = fleet.run(pair(job={"podFailurePolicy": {"rules": [codes]}}, failurePolicy=policy))
    before = one.pods()

    one.end_pod("set-workers-1-0", 4)
    pods = one.await_pods(LEADER, *WORKERS, unlike=[before[name] for name in WORKERS[2:]])
    assert [pods[name]["metadata"]["uid"] == before[name]["metadata"]["uid"] for name in WORKERS] == [1, 1, 0, 0]
    assert attempts(pods["set-workers-1-1"]) == (0, 1)
    for name, code, restarts, attempt in [(WORKERS[0], 3, 1, 1), (LEADER, 1, 2, 2)]:
        one.end_pod(name, code)
        pods = one.await_pods(LEADER, *WORKERS, unlike=pods.values())
        assert attempts(pods[LEADER]) == (attempt, 0)
        fleet.wait(job, "Running", restarts=restarts)
    one.end_pod(LEADER, 9)
    message = fleet.wait(job, "Failed", reason="BackoffLimitExceeded")["message"]
    assert "set-leader-0-0 failed: container pytorch exited with code 9" in message


def test_a_lost_pod_restarts_the_set_and_spends_no_restart(fleet, one):
    job = fleet.run(pair())
    pods = one.pods()
    one.delete("pods", WORKERS[1])
    one.await_pods(LEADER, *WORKERS, unlike=pods.values())
    fleet.wait(job, "Running", restarts=0, recoveries=1)
    one.end_pod(WORKERS[1], 1)
    assert "workers-0 failed with BackoffLimitExceeded" in fleet.wait(job, "Failed")["message"]


def test_a_job_of_a_set_has_its_own_retries_and_deadline(fleet, east):
    east.add_node("n", 8)
    fleet.join(east, jobBackoff="100ms")
    policy = {"maxRestarts": 5, "rules": [{"action": "FailJobSet", "onJobFailureReasons": ["DeadlineExceeded"]}]}
    job = fleet.run(pair(job={"backoffLimit": 1, "activeDeadlineSeconds": 6}, failurePolicy=policy))
    pods = east.pods()
    for name in (WORKERS[0], WORKERS[2]):
        east.end_pod(name, 1)
    now = east.await_pods(LEADER, *WORKERS, unlike=[pods[WORKERS[0]], pods[WORKERS[2]]])
    assert now[WORKERS[1]]["metadata"]["uid"] == pods[WORKERS[1]]["metadata"]["uid"]
    assert "deadline of 6 s" in fleet.wait(job, "Failed", reason="FailedByRule", restarts=0)["message"]


def test_steps_keep_their_order_their_room_and_their_results(fleet, one):
    after = [{"name": "fetch", "status": "Complete"}]
    steps = [replicated("fetch"), replicated("train", 2, 1, template(4), dependsOn=after), replicated("watch")]
    job = fleet.run(jobset("set", *steps, successPolicy={"operator": "Any", "targetReplicatedJobs": ["train"]}))
    one.await_pods("set-fetch-0-0", "set-watch-0-0")
    other = fleet.submit(pytorch("other", gpus=1))
    steadily(lambda: fleet.job(other)["state"] == "Queued", 1)
    fleet.post(other, "cancel")
    one.end_pod("set-fetch-0-0")
    eventually(lambda: len(one.pods("set-train")) == 2)
    fleet.post(job, "suspend")
    fleet.wait(job, "Suspended")
    fleet.post(job, "resume")
    one.await_pods("set-train-0-0", "set-train-1-0", "set-watch-0-0")
    one.end_pod("set-train-1-0")
    fleet.wait(job, "Succeeded")
    eventually(lambda: list(one.pods()) == ["set-train-1-0"])


def test_in_order_waits_for_readiness(fleet, one):
    held = template(annotations={"lab/hold": "true"})
    order = {"startupPolicyOrder": "InOrder"}
    fleet.submit(jobset("set", replicated("driver", pod=held), replicated("workers"), startupPolicy=order))
    eventually(lambda: one.pods().get("set-driver-0-0", {}).get("spec", {}).get("nodeName"))
    steadily(lambda: len(one.pods()) == 1, 1)
    one.set_container("set-driver-0-0", "Running", {"running": {}}, ready=True)
    one.await_pods("set-driver-0-0", "set-workers-0-0")


def test_each_job_has_a_domain_to_itself(fleet, east):
    for rack in "abc":
        for node in "12":
            east.add_node(rack + node, 4, {"rack": rack})
    fleet.join(east)
    exclusive = {"alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"}
    first = fleet.run(jobset("set", replicated("workers", 2, 2, template(1)), annotations=exclusive))
    racks = [node[0] for node in nodes_of(east.pods())]
    assert racks[0] == racks[1] != racks[2] == racks[3]
    second = fleet.submit(jobset("next", replicated("workers", 2, 2, template(1)), annotations=exclusive))
    steadily(lambda: not east.pods("next"), 1.5)
    assert fleet.job(second)["state"] == "Queued"
    fleet.post(first, "cancel")
    fleet.wait(second, "Running")


def test_each_of_many_jobs_gets_a_rack_until_none_is_left(fleet, east):
    """A rack has room for three pods, so the pods alone would fit."""
    for rack in range(66):
        for node in (1, 2):
            east.add_node(f"r{rack}-{node}", node, {"rack": str(rack)})
    fleet.join(east)
    pod = template(1, annotations={"kueue.x-k8s.io/podset-required-topology": "rack"})
    refused = fleet.dry_run(jobset("more", replicated("workers", 67, 2, pod)))
    assert "too few values of rack with room for the 67 roles or groups" in refused["message"]
    fleet.run(jobset("set", replicated("workers", 66, 2, pod)))
    pairs = {(name.split("-")[2], pod["spec"]["nodeName"].split("-")[0]) for name, pod in east.pods().items()}
    assert len(pairs) == len({job for job, _ in pairs}) == len({rack for _, rack in pairs}) == 66


def test_a_set_is_preempted_whole_and_keeps_its_logs(quick, fleet, one):
    low = fleet.run(pair(template(2)))
    urgent = jobset("urgent", replicated("w", 1, 1, template(8)), annotations={"muster.dev/priority": "5"})
    fleet.run(urgent)
    fleet.wait(low, "Queued")
    assert list(one.pods()) == ["urgent-w-0-0"]
    eventually(lambda: "set-workers-1-1" in fleet.job(low, "/logs?role=workers&index=3&attempt=1"))


def test_its_service_may_come_with_it(fleet, one):
    spec = {"clusterIP": "None", "selector": {PREFIX + "jobset-name": "set"}}
    (job,) = fleet.send_file(companion("Service", "set", spec=spec), pair())["items"]
    fleet.wait(job, "Running")
    assert one.get("services", "set")["spec"]["selector"] == spec["selector"]


def test_claims_follow_their_retention(fleet, one):
    def policy(name, retention):
        spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": "", "resources": {"requests": {"storage": "1Gi"}}}
        templates = [{"metadata": {"name": name}, "spec": spec}]
        return {"templates": templates, "retentionPolicy": {"whenDeleted": retention}}

    one.add_volumes(3)
    pod = template(main={"volumeMounts": [{"name": name, "mountPath": "/" + name} for name in ("scratch", "kept")]})
    policies = [policy("scratch", "Delete"), policy("kept", "Retain")]
    manifest = jobset("set", replicated("w", pod=pod), volumeClaimPolicies=policies)
    job = fleet.run(manifest)
    claims = one.claims()
    assert set(claims) == {"scratch-set", "kept-set"}
    fleet.call("DELETE", f"/v1/jobs/{job['id']}")
    eventually(lambda: list(one.all("persistentvolumeclaims")) == ["kept-set"])
    fleet.run(manifest)
    assert one.claims()["kept-set"] == claims["kept-set"]


def test_a_served_set_has_upstreams_status_and_goes_after_its_ttl(fleet, west):
    west.add_node("n", 8)
    fleet.start_operator(west, "--serve", "jobsets.jobset.x-k8s.io")
    west.apply(pair(suspend=True, ttlSecondsAfterFinished=2))
    eventually(lambda: condition(west.get("jobsets", "set"), "Suspended"))
    assert west.get("jobsets", "set")["status"]["replicatedJobsStatus"][1]["suspended"] == 2
    west.patch("jobsets", "set", {"spec": {"suspend": False}})
    west.await_pods(LEADER, *WORKERS)
    west.end_pod(LEADER, 1)
    assert eventually(lambda: condition(west.get("jobsets", "set"), "Failed"))["reason"] == "FailedJobs"
    eventually(lambda: not west.get("jobsets", "set"))


def test_names_are_checked_at_the_largest_size(fleet):
    def errors(name, *jobs, **spec):
        text = json.dumps(jobset(name, *jobs, **spec))
        return fleet.cli("lint", "-f-", input=text, status=1).stderr

    assert f'host name "{"a" * 50}-workers-10-10"' in errors("a" * 50, replicated("workers", 11, 11))
    assert f"label {PREFIX}coordinator" in errors("a" * 30, replicated("w"), coordinator={"replicatedJob": "w"})
    assert "its Service" in errors("1st", replicated("w"))
    fleet.cli("lint", "-f-", input=json.dumps(jobset("a" * 50, replicated("workers", 10, 11))))


@pytest.mark.parametrize(
    "spec, field",
    [
        ({"coordinator": {"replicatedJob": "workers", "podIndex": 2}}, "coordinator.podIndex"),
        ({"coordinator": {"replicatedJob": "workers", "jobIndex": 7}}, "coordinator.jobIndex"),
        ({"successPolicy": {"operator": "All", "targetReplicatedJobs": ["worker"]}}, "targetReplicatedJobs[0]"),
        ({"failurePolicy": {"restartStrategy": "InPlaceRestart"}}, "failurePolicy.restartStrategy"),
        (
            {"failurePolicy": {"rules": [{"action": "FailJobSet", "onJobFailureMessagePatterns": ["("]}]}},
            "rules[0].onJobFailureMessagePatterns[0]",
        ),
        ({"network": {"subdomain": "a.b"}}, "network.subdomain"),
        ({"job": {"maxFailedIndexes": 1}}, "replicatedJobs[1].template.spec.maxFailedIndexes"),
        ({"job": {"completions": 5001}}, ".template.spec.completions"),
    ],
)
def test_a_fault_is_told_at_its_field(fleet, spec, field):
    report = json.loads(fleet.cli("lint", "-f-", "-ojson", input=json.dumps(pair(**spec)), status=1).stdout)
    (error,) = report["items"][0]["errors"]
    assert error["field"].startswith("spec.") and error["field"].endswith(field)

"""batch/v1 Job, held against Kubernetes's own Job controller. BATCH_SCENARIOS says how many seeded ones."""
import concurrent.futures
import os
import random
import time

import pytest

from harness import eventually, steadily
from harness.jobs import batch, companion, condition, template, workers

pytestmark = pytest.mark.patient

JOBS, INDEX = "batch/v1/jobs", "batch.kubernetes.io/job-completion-index"
SCENARIOS = int(os.environ.get("BATCH_SCENARIOS", 24))


def draw_spec(draw):
    size, sort = draw.randint(2, 3), draw.choice(["queue", "plain", "indexed", "by-index", "by-index"])
    spec = {"parallelism": size, **({} if sort == "queue" else {"completions": size})}
    rules = [
        {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [42], "containerName": "pytorch"}},
        {"action": "Ignore", "onExitCodes": {"operator": "In", "values": [7]}},
        {"action": "Count", "onExitCodes": {"operator": "NotIn", "values": [3, 42]}},
    ]
    if sort == "by-index":
        spec["backoffLimitPerIndex"] = draw.randint(0, 1)
        spec.update({"maxFailedIndexes": draw.randint(0, 1)} if draw.random() < 0.4 else {})
        rules.append({"action": "FailIndex", "onExitCodes": {"operator": "In", "values": [3]}})
    else:
        spec["backoffLimit"] = draw.randint(0, 2)
    if sort in ("indexed", "by-index"):
        spec["completionMode"] = "Indexed"
        rule = draw.choice([None, None, {"succeededIndexes": "0"}, {"succeededCount": 2}])
        spec.update({"successPolicy": {"rules": [rule]}} if rule else {})
    if draw.random() < 0.7:
        spec["podFailurePolicy"] = {"rules": draw.sample(rules, draw.randint(1, len(rules)))}
    return spec


class Played:
    """One Job, whose pods are ended one at a time, each once the last end has had its effect."""

    def __init__(self, lab, name):
        self.lab, self.name, self.ended = lab, name, set()

    def look(self):
        """Dozens of Jobs are polled at once, so each is polled more slowly than `eventually` would."""
        time.sleep(0.25)
        self.job = self.lab.get(JOBS, self.name)
        self.status = self.job.get("status", {})
        self.end = condition(self.job, "FailureTarget") or condition(self.job, "SuccessCriteriaMet")
        pods = self.lab.all(f"pods?labelSelector=job-name={self.name}")
        self.running = {
            pod["metadata"]["uid"]: (pod["metadata"].get("annotations", {}).get(INDEX, ""), name)
            for name, pod in pods.items()
            if pod["status"]["phase"] == "Running" and pod["metadata"]["uid"] not in self.ended
        }
        return self

    def counts(self):
        return self.status.get("succeeded", 0), self.status.get("failedIndexes", "")

    def play(self, seed):
        draw, retried = random.Random(seed), 0
        eventually(lambda: len(self.look().running) == self.job["spec"]["parallelism"], timeout=120)
        while self.running and not self.end:
            uid = draw.choice(sorted(self.running, key=self.running.get))
            # The real controller waits 10 s for the first retry, and twice as long for each after it.
            code = draw.choice([0, 0, 1, 1, 3, 7, 42]) if retried < 2 else 0
            counts, size, failed = self.counts(), len(self.running), self.status.get("failed", 0)
            closed = "completions" not in self.job["spec"] and counts[0]
            if closed and code == 7:
                code = 1
            self.ended.add(uid)
            self.lab.end_pod(self.running[uid][1], code)

            def has_effect():
                self.look()
                counted = closed and self.status.get("failed", 0) > failed
                return self.end or self.counts() != counts or len(self.running) == size or counted

            eventually(has_effect, timeout=120)
            retried += len(self.running) == size
        eventually(lambda: self.look().end, timeout=120)
        indexes = [self.status.get(field, "") for field in ("completedIndexes", "failedIndexes")]
        return self.end["type"], self.end["reason"], self.status.get("succeeded", 0), *indexes


def test_the_same_failures_give_the_same_outcome_as_under_the_job_controller(fleet, east):
    east.add_node("n")
    fleet.start_operator(east, "--serve", "jobs.batch", jobBackoff="100ms")

    def play(seed, manager):
        spec, name = draw_spec(random.Random(seed)), f"{'ours' if manager else 'theirs'}-{seed}"
        east.create(JOBS, name, spec={**batch(name, **spec)["spec"], **manager})
        return Played(east, name).play(seed)

    with concurrent.futures.ThreadPoolExecutor(48) as pool:
        managers = ({}, {"managedBy": "muster.dev/operator"})
        runs = {seed: [pool.submit(play, seed, manager) for manager in managers] for seed in range(SCENARIOS)}
        outcomes = {seed: [run.result() for run in both] for seed, both in runs.items()}
    assert {seed: both for seed, both in outcomes.items() if both[0] != both[1]} == {}
    reasons = {theirs[1] for theirs, _ in outcomes.values()}
    print(f"{SCENARIOS} scenarios agree, and ended with {sorted(reasons)}")
    assert len(reasons) >= 5


def test_the_first_retry_waits_ten_seconds(fleet, one):
    job = fleet.run(batch("slow"))
    one.end_pod("slow-worker-0", 1)
    status = eventually(lambda: one.get("musterjobs", "slow")["status"], lambda status: status.get("retryAt"))
    due = time.mktime(time.strptime(status["retryAt"][:19], "%Y-%m-%dT%H:%M:%S")) - time.mktime(time.gmtime())
    assert 5 < due <= 11 and fleet.wait(job, "Starting")["restarts"] == 1


def test_an_index_that_waits_for_its_retry_holds_up_no_other(fleet, east):
    east.add_node("n")
    fleet.join(east, gangTimeout="1s", jobBackoff="4s")
    job = fleet.run(batch("sweep", completions=2, completionMode="Indexed", backoffLimitPerIndex=1))
    first = east.pods()["sweep-worker-0"]
    east.end_pod("sweep-worker-0", 1)
    eventually(lambda: east.pods().get("sweep-worker-1", {}).get("status", {}).get("phase") == "Running")
    assert east.pods()["sweep-worker-0"]["metadata"]["uid"] == first["metadata"]["uid"]
    east.end_pod("sweep-worker-1")
    again = eventually(
        lambda: east.get("pods", "sweep-worker-0"), lambda pod: pod and pod["status"]["phase"] == "Running"
    )
    assert again["metadata"]["annotations"]["batch.kubernetes.io/job-index-failure-count"] == "1"
    east.end_pod("sweep-worker-0", 1)
    assert "1 of 2 indexes failed" in fleet.wait(job, "Failed", reason="FailedIndexes", recoveries=0)["message"]


def test_a_disruption_counts_only_if_a_rule_says_so(fleet, one):
    rule = {"action": "FailJob", "onPodConditions": [{"type": "DisruptionTarget"}]}
    strict = fleet.run(batch("strict", podFailurePolicy={"rules": [rule]}))
    plain = fleet.run(batch("plain", backoffLimit=0))
    one.evict("strict-worker-0")
    one.evict("plain-worker-0")
    assert "has condition DisruptionTarget" in fleet.wait(strict, "Failed", reason="PodFailurePolicy")["message"]
    fleet.wait(plain, "Running", recoveries=1, restarts=0)


@pytest.mark.parametrize("spec", [{"completions": 5, "completionMode": "Indexed"}, {}])
def test_parallelism_can_change_and_be_zero(kube, fleet, one, spec):
    def set_parallelism(count):
        kube.kubectl("patch", "job", "wide", "-p", f'{{"spec": {{"parallelism": {count}}}}}')

    fleet.queue("default", cap={"nvidia.com/gpu": 4})
    job = fleet.submit(batch("wide", parallelism=0, template=template(1, restartPolicy="Never"), **spec))
    assert job["state"] == "Suspended"
    set_parallelism(2)
    first = one.await_pods(*workers("wide", 2))["wide-worker-0"]
    set_parallelism(5)
    one.await_pods(*workers("wide", 4))
    steadily(lambda: len(one.pods()) == 4, 0.5)
    set_parallelism(1)
    assert one.await_pods("wide-worker-0")["wide-worker-0"]["metadata"]["uid"] == first["metadata"]["uid"]
    # A gateway that is restored from a backup reads the parallelism from these. A work queue's is its size.
    sent = one.get("musterjobs", "wide")["spec"]
    assert (sent["orders"]["limits"][0] if spec else sent["replicas"]) == 1
    set_parallelism(0)
    fleet.wait(job, "Suspended", restarts=0)


def test_a_served_job_follows_its_parallelism(fleet, east):
    east.add_node("n")
    fleet.start_operator(east, "--serve", "jobs.batch")
    east.apply(batch("wide", completions=4, parallelism=0, managedBy="muster.dev/operator"))
    for count in (3, 1, 0, 2):
        east.patch(JOBS, "wide", {"spec": {"parallelism": count}})
        east.await_pods(*workers("wide", count))
        eventually(lambda: east.get(JOBS, "wide")["status"].get("ready") == count)


def test_no_completions_is_a_success(fleet, one):
    fleet.wait(fleet.submit(batch("none", completions=0)), "Succeeded")
    assert not one.pods()


def test_a_subdomain_brings_its_service(fleet, one):
    pod = template(restartPolicy="Never", subdomain="peers")
    service = companion("Service", "peers", spec={"clusterIP": "None", "selector": {"job-name": "ring"}})
    fleet.send_file(service, batch("ring", completions=1, completionMode="Indexed", template=pod))
    spec = one.await_pods("ring-worker-0")["ring-worker-0"]["spec"]
    assert (spec["hostname"], spec["subdomain"]) == ("ring-0", "peers") and one.get("services", "peers")

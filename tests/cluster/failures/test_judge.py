"""What happens every day in a real cluster does a healthy job no harm, and what does end a job has a cause."""
import time

import pytest

from harness import eventually, steadily
from harness.jobs import batch, elastic, jobset, mpi, nodes_of, pod_rule, pytorch, ray_group, rayjob, replicated
from harness.jobs import template, workers
from harness.lab import GPU, HOST
from harness.queues import books, into

pytestmark = pytest.mark.patient
NO_SUCH_IMAGE = (
    'rpc error: code = NotFound desc = failed to pull and unpack image "x": '
    'failed to resolve reference "x": x: not found'
)


def join(fleet, lab, nodes="ab", **config):
    for name in nodes:
        lab.add_node(name, 8)
    fleet.join(lab, **config)


def uids(pods):
    return {name: pod["metadata"]["uid"] for name, pod in pods.items() if "deletionTimestamp" not in pod["metadata"]}


def incidents(lab, name):
    return lab.get("musterjobs", name)["status"].get("incidents", [])


def spent(job):
    return job["restarts"], job["recoveries"]


def await_event(fleet, job, words):
    eventually(lambda: fleet.job(job, "/events"), lambda events: words in str(events), 15)


def restart_in_place(lab, name):
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    last = {"terminated": {"exitCode": 1, "reason": "Error", "finishedAt": now}}
    lab.set_container(name, "Running", {"running": {"startedAt": now}}, ready=True, restartCount=1, lastState=last)


def test_a_restart_of_the_device_plugin_stops_no_pod(fleet, east):
    def nodes():
        return {(node["gpus"], node["state"]) for node in fleet.call("GET", "/v1/clusters/east/nodes")["items"]}

    join(fleet, east)
    job = fleet.run(pytorch("train", 2, gpus=8, restart="OnFailure"))
    before = uids(east.await_pods(*workers("train", 2)))
    restart_in_place(east, "train-worker-0")
    fleet.wait(job, "Running", restarts=1)
    with east.busy.restart_device_plugin("a"), east.busy.restart_device_plugin("b"):
        eventually(lambda: {gpus for gpus, _ in nodes()} == {0})
        steadily(lambda: uids(east.pods()) == before)
    assert eventually(nodes, lambda now: {gpus for gpus, _ in now} == {8}) == {(8, "Ready")}
    assert uids(east.pods()) == before and spent(fleet.job(job)) == (1, 0)


def test_peers_that_restart_after_an_eviction_belong_to_it(fleet, east):
    join(fleet, east)
    job = fleet.run(elastic("train", 8, 4, 8, gpus=1))
    evicted, *peers = names = workers("train", 8)
    before = east.await_pods(*names)
    east.evict(evicted)
    fleet.wait(job, "Running", recoveries=1)
    for name in peers:
        restart_in_place(east, name)
    steadily(lambda: spent(fleet.job(job)) == (0, 1))
    after = east.await_pods(*names, unlike=[before[evicted]])
    assert [name for name in names if uids(after)[name] != uids(before)[name]] == [evicted]
    assert [each["spent"] for each in incidents(east, "train")] == ["Recovery"]


def test_the_restarts_of_a_sidecar_never_count(fleet, east):
    def has_restarted_often():
        assert spent(fleet.job(job)) == (0, 0)
        return east.get("pods", "train-worker-0")["status"]["initContainerStatuses"][0]["restartCount"] > 5

    east.busy.inject_sidecar(restarts_every="100ms")
    join(fleet, east)
    job = fleet.submit(pytorch("train", restart="OnFailure", runPolicy={"backoffLimit": 1}))
    eventually(has_restarted_often)
    fleet.wait(job, "Running", restarts=0, recoveries=0)


def test_a_new_submitter_takes_over_from_one_that_ran_out_of_memory(fleet, east):
    join(fleet, east)
    job = fleet.run(rayjob("ray", ray_group("gpu", 2)))
    submitter, *cluster = names = ["ray-submitter-0", "ray-head-0", "ray-gpu-0", "ray-gpu-1"]
    before = east.await_pods(*names)
    east.end_pod(submitter, 137, "OOMKilled")
    eventually(lambda: fleet.job(job)["finishedAt"] or uids(east.pods())[submitter] != uids(before)[submitter])
    fleet.wait(job, "Running", restarts=0)
    after = east.await_pods(*names, unlike=[before[submitter]])
    assert all(uids(after)[name] == uids(before)[name] for name in cluster)


def test_the_gang_clock_stands_while_the_scheduler_is_silent(fleet, east):
    join(fleet, east, gangTimeout="1s")
    with east.busy.silence_scheduler():
        job = fleet.submit(pytorch("train", 2, gpus=8))
        before = uids(eventually(east.pods, lambda pods: len(pods) == 2))
        steadily(lambda: uids(east.pods()) == before, 2.5)
    fleet.wait(job, "Running", attempt=1, recoveries=0)
    assert uids(east.pods()) == before and "GangTimeout" not in str(fleet.job(job, "/events"))


@pytest.mark.parametrize("restart", ["OnFailure", "Never"])
@pytest.mark.parametrize("trouble", ["slow_pulls", "late_names"])
def test_a_launcher_that_cannot_yet_resolve_a_worker_spends_nothing(fleet, east, trouble, restart):
    join(fleet, east)
    getattr(east.busy, trouble)("b", "2s")
    launcher = template(0, "mpi", {"lab/looks-up": "ring-worker-0", "lab/run-for": "100ms"}, nodeSelector={HOST: "a"})
    manifest = mpi("ring", "v2beta1", launcher, template(1, "mpi", nodeSelector={HOST: "b"}))
    manifest["spec"]["mpiReplicaSpecs"]["Launcher"]["restartPolicy"] = restart
    assert spent(fleet.wait(fleet.submit(manifest), "Succeeded")) == (0, 0)


@pytest.mark.parametrize("reason", ["Evicted", "SomethingNew"])
def test_a_rejected_pod_goes_elsewhere_whatever_the_reason(fleet, east, reason):
    east.add_node("snug", 4)
    east.busy.reject_pods("snug", reason)
    join(fleet, east, ["roomy"])
    created = east.record_pods()
    fleet.wait(fleet.submit(pytorch("train", gpus=4)), "Running", 10, restarts=0)
    assert (len(created()), nodes_of(east.pods())) == (2, ["roomy"])


def test_a_rejected_pod_with_nowhere_else_to_go_waits(fleet, east):
    join(fleet, east, "a")
    with east.busy.reject_pods("a", "Evicted"):
        created = east.record_pods()
        job = fleet.submit(pytorch("train", gpus=4))
        eventually(lambda: fleet.job(job)["recoveries"])
        steadily(lambda: not fleet.job(job)["finishedAt"], 2)
        # The waits of 1 s and 2 s leave time for no more than this.
        assert len(created()) <= 3
    fleet.wait(job, "Running", restarts=0)


def change_the_second_pod(lab, path, value):
    """The operator's dry run is of a role's first pod, and so does not foresee this."""
    patch = [{"op": "add", "path": path, "value": value}]
    return lab.busy.webhook(lambda pod: patch if pod["metadata"]["name"].endswith("-1") else [])


def test_a_refusal_for_quota_spends_no_recovery(fleet, east):
    join(fleet, east, maxRecoveries=0)
    east.busy.quota({"requests.cpu": "2"})
    east.busy.limit_range()
    with change_the_second_pod(east, "/spec/containers/0/resources/requests/cpu", "3"):
        job = fleet.submit(pytorch("train", 2, gpus=1))
        await_event(fleet, job, "exceeded quota")
    fleet.wait(job, "Running", recoveries=0)


def test_a_gang_that_times_out_spends_no_recovery(fleet, east):
    join(fleet, east, gangTimeout="1s", maxRecoveries=0)
    with change_the_second_pod(east, "/spec/nodeSelector", {HOST: "absent"}):
        job = fleet.submit(pytorch("train", 2, gpus=1))
        await_event(fleet, job, "had a node after")
    fleet.wait(job, "Running", recoveries=0)


def test_a_failed_trial_spends_no_recovery(fleet, east):
    join(fleet, east, gangTimeout="1s", maxRecoveries=0)
    east.create("pods", "cache", metadata={"labels": {"app": "cache"}}, spec=template(nodeName="a")["spec"])
    # Muster does not know the labels of namespaces, so only a trial can show that this rule is not met.
    rule = pod_rule("podAffinity", HOST, {"app": "cache"}, namespaceSelector={"matchLabels": {"team": "ours"}})
    job = fleet.submit(pytorch("train", 2, pod=template(1, affinity=rule)))
    await_event(fleet, job, "failed its trial")
    fleet.wait(job, "Queued", recoveries=0)


def test_a_restart_does_not_wait_for_ever_for_a_pod_that_hangs_in_terminating(fleet, east):
    join(fleet, east, "abcd", stuckAfter="1s")
    job = fleet.run(pytorch("train", 2, pod=template(8, terminationGracePeriodSeconds=1)))
    before = east.await_pods(*workers("train", 2))
    stuck_on = nodes_of(before)[1]
    east.busy.hang_in_terminating(stuck_on)
    east.evict("train-worker-0")
    eventually(lambda: uids(east.pods())["train-worker-1"] != uids(before)["train-worker-1"], timeout=15)
    assert stuck_on not in nodes_of(east.await_pods(*workers("train", 2), unlike=before.values()))
    fleet.wait(job, "Running", restarts=0)
    (stuck,) = [each for each in incidents(east, "train") if each["reason"] == "PodStuck"]
    assert (stuck["action"], stuck["node"], stuck["pods"]) == ("ForceDelete", stuck_on, ["train-worker-1"])


def test_a_resumed_job_does_not_wait_for_ever_for_a_pod_that_hangs_in_terminating(fleet, east):
    join(fleet, east, "ab", stuckAfter="200ms")
    job = fleet.run(pytorch("train", pod=template(8, terminationGracePeriodSeconds=1)))
    (stuck_on,) = nodes_of(east.pods())
    east.busy.hang_in_terminating(stuck_on)
    fleet.post(job, "suspend")
    fleet.wait(job, "Stopping")
    fleet.post(job, "resume")
    fleet.wait(job, "Running", attempt=2)
    assert fleet.incidents(job, "reason", "node", "action") == [("PodStuck", stuck_on, "ForceDelete")]
    assert stuck_on not in nodes_of(east.pods())


def test_a_job_that_a_finalizer_holds_is_charged_only_for_that_pod(fleet, east):
    join(fleet, east, "ab", stuckAfter="1s")
    fleet.queue("q", cap={GPU: 16})
    job = fleet.run(pytorch("train", 2, pod=template(8, terminationGracePeriodSeconds=1), annotations=into("q")))
    east.patch("pods", "train-worker-1", {"metadata": {"finalizers": ["example.org/keep"]}})
    try:
        east.evict("train-worker-0")
        other = fleet.run(pytorch("other", gpus=8, annotations=into("q")))
        assert books(fleet, "q")[0] == 16
    finally:
        east.patch("pods", "train-worker-1", {"metadata": {"finalizers": None}})
    fleet.post(other, "cancel")
    fleet.wait(job, "Running", attempt=2)


def test_a_drain_costs_a_sweep_one_recovery_and_each_of_its_pods_has_recoveries(fleet, east):
    def replace(name, remove):
        before = east.await_pods(*workers("sweep", 4))
        remove(name)
        eventually(east.pods, lambda now: uids(now).get(name) not in (None, uids(before)[name]))

    join(fleet, east, "a", maxRecoveries=1)
    sweep = batch("sweep", completionMode="Indexed", completions=4, parallelism=4)
    sweep["metadata"]["annotations"] = {"muster.dev/gang": "false"}
    job = fleet.run(sweep)
    east.add_node("b", 8)
    east.patch("nodes", "a", {"spec": {"unschedulable": True}})
    for name in workers("sweep", 4):
        replace(name, east.evict)
    eventually(lambda: sum(count for (count,) in fleet.incidents(job, "podCount")) == 4)
    assert fleet.job(job)["recoveries"] == 1
    for name in workers("sweep", 3):
        replace(name, lambda name: east.delete("pods", name))
    fleet.wait(job, "Running", recoveries=4)
    east.await_pods(*workers("sweep", 4))
    east.delete("pods", "sweep-worker-3")
    fleet.wait(job, "Failed", reason="RecoveryLimitExceeded")


def test_an_elastic_job_that_is_not_down_between_two_losses_and_names_the_quota_in_its_way(fleet, east):
    join(fleet, east, "a")
    job = fleet.run(elastic("e", 4, 2, 4, gpus=1))
    east.await_pods(*workers("e", 4))
    east.evict("e-worker-3")
    (recovered,) = eventually(lambda: fleet.incidents(job, "recoveredAt"), lambda now: now and now[0][0])
    east.await_pods(*workers("e", 4))
    with east.busy.quota({f"requests.{GPU}": "3"}):
        east.evict("e-worker-2")
        eventually(lambda: fleet.job(job)["message"], lambda message: "for the rest: " in message)
        assert "ResourceQuota" in fleet.job(job)["message"]
    east.await_pods(*workers("e", 4))
    first, second = fleet.incidents(job, "recoveredAt", "spent")
    assert first == (*recovered, "Recovery") and second[1] == "Nothing"


def test_an_injected_proxy_keeps_no_job_alive(fleet, east):
    east.busy.inject_proxy()
    join(fleet, east)
    pod = template(1, annotations={"lab/run-for": "100ms"}, restartPolicy="Never")
    jobs = [fleet.submit(batch("job", template=pod)), fleet.submit(jobset("set", replicated("w", pod=pod)))]
    for job in jobs:
        fleet.wait(job, "Succeeded", 15)
    eventually(lambda: not east.pods(), timeout=15)


def test_an_image_that_does_not_exist_fails_the_job_at_once(fleet, east):
    join(fleet, east)
    job = fleet.submit(pytorch("train", pod=template(1, annotations={"lab/hold": "1"})))
    eventually(lambda: east.get("pods", "train-worker-0")["spec"]["nodeName"])
    east.set_container("train-worker-0", "Pending", {"waiting": {"reason": "ErrImagePull", "message": NO_SUCH_IMAGE}})
    assert "x: not found" in fleet.wait(job, "Failed", 10)["message"]
    eventually(lambda: not east.pods())


@pytest.mark.parametrize("is_suspended", [False, True])
def test_a_failed_sweep_names_an_index_that_failed_for_good(fleet, east, is_suspended):
    ended = set()

    def end(index, code):
        def is_new(pod):
            return pod["status"]["phase"] == "Running" and pod["metadata"]["uid"] not in ended

        ended.add(eventually(lambda: east.get("pods", f"sweep-worker-{index}"), is_new)["metadata"]["uid"])
        east.end_pod(f"sweep-worker-{index}", code)

    join(fleet, east, jobBackoff="100ms")
    job = fleet.run(batch("sweep", completionMode="Indexed", completions=3, parallelism=3, backoffLimitPerIndex=1))
    end(1, 41)
    end(1, 41)
    end(0, 7)
    end(0, 0)
    eventually(lambda: fleet.job(job)["roles"][0]["succeeded"])
    if is_suspended:
        fleet.post(job, "suspend")
        fleet.wait(job, "Suspended")
        fleet.post(job, "resume")
    end(2, 0)
    message = fleet.wait(job, "Failed")["message"]
    assert "sweep-worker-1" in message and "41" in message and "sweep-worker-0" not in message

"""Sweeps, and jobs that wait for others."""
import json

import pytest

from harness import case, eventually, steadily
from harness.jobs import batch, pytorch, template
from harness.lab import GPU

pytestmark = pytest.mark.patient


def after(name, others, **more):
    return pytorch(name, annotations={"muster.dev/after": others}, **more)


def running(lab):
    """By index."""
    return {
        int(pod["metadata"]["annotations"]["batch.kubernetes.io/job-completion-index"]): name
        for name, pod in lab.pods("sweep").items()
        if pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]
    }


def test_a_sweep_runs_as_its_quota_allows_and_names_what_failed(fleet, east):
    manifest = case("sweep.yaml")
    east.add_node("n", 32)
    fleet.join(east, jobBackoff="100ms")
    fleet.queue("default", cap={GPU: 8})
    job = fleet.submit(manifest)
    eventually(lambda: len(running(east)) == 8)
    runs = []

    def end_those_that_run():
        now = running(east)
        assert len(now) <= 8
        for index, name in now.items():
            runs.append(index)
            east.end_pod(name, int(index == 2))
        return fleet.job(job)["finishedAt"]

    eventually(end_those_that_run)
    job = fleet.job(job)
    assert sorted(runs) == sorted([2, *range(20)])
    assert (job["state"], job["roles"][0]["succeeded"], job["roles"][0]["failedIndexes"]) == ("Failed", 19, "2")
    assert "1 of 20 indexes failed (2)" in job["message"]
    assert "19 have succeeded and 1 have failed, with the indexes 2" in fleet.cli("why", job["id"]).stdout


def sweep_of(completions, annotations, pod_notes=None):
    pod = template(1, annotations=pod_notes, restartPolicy="Never")
    sweep = batch("sweep", completionMode="Indexed", completions=completions, parallelism=4, template=pod)
    sweep["metadata"]["annotations"] = annotations
    return sweep


@pytest.mark.parametrize("annotations", [{"muster.dev/gang": "false"}, {}])
def test_a_sweep_of_brief_pods_lets_another_teams_gang_start(quick, east, annotations):
    east.add_node("n", 4)
    quick.join(east)
    quick.queue("other")
    sweep = quick.run(sweep_of(5000, annotations, {"lab/run-for": "300ms"}))
    eventually(lambda: quick.job(sweep)["roles"][0]["succeeded"] > 4)
    gang = quick.run(pytorch("gang", 2, gpus=2, annotations={"muster.dev/queue": "other"}))
    done = quick.wait(sweep, "Queued")["roles"][0]["succeeded"]
    assert "GaveWay" in [event["reason"] for event in quick.job(sweep, "/events")["items"]]
    created = east.record_pods()
    quick.post(gang, "cancel")
    eventually(lambda: quick.job(sweep)["roles"][0]["succeeded"] > done + 4)
    assert min(int(pod["metadata"]["name"].split("-")[-1]) for pod in created() if "sweep" in str(pod)) == done


def test_a_sweep_that_makes_way_loses_no_pod_and_keeps_what_is_not_needed(quick, east):
    east.add_node("n", 4)
    quick.join(east)
    quick.queue("other")
    sweep = quick.run(sweep_of(100, {"muster.dev/gang": "false"}))
    first = eventually(lambda: running(east), lambda pods: len(pods) == 4)
    gang = quick.submit(pytorch("gang", gpus=2, annotations={"muster.dev/queue": "other"}))
    eventually(lambda: east.get("musterjobs", "sweep")["spec"]["roles"][0]["parallelism"] == 0)
    assert quick.job(sweep, "/why")["growth"]["reason"] == "MakingWay"
    east.end_pod(first[0])
    eventually(lambda: quick.call("GET", "/v1/queues/default")["gpus"]["used"] == 3)
    steadily(lambda: sorted(running(east)) == [1, 2, 3] and quick.job(gang)["state"] == "Queued", 0.5)
    east.end_pod(first[1])
    quick.wait(gang, "Running", attempt=1)
    east.end_pod(first[2])
    eventually(lambda: sorted(running(east)) == [3, 4])
    quick.wait(sweep, "Running", attempt=1, restarts=0)


def test_a_sweep_that_makes_way_can_still_be_preempted(quick, east):
    east.add_node("n", 4)
    quick.join(east)
    quick.run(sweep_of(100, {"muster.dev/gang": "false"}))
    eventually(lambda: len(running(east)) == 4)
    quick.submit(pytorch("gang", gpus=3))
    eventually(lambda: east.get("musterjobs", "sweep")["spec"]["roles"][0]["parallelism"] == 0)
    quick.run(pytorch("urgent", gpus=1, runPolicy={"schedulingPolicy": {"priorityClass": "urgent"}}))
    assert sorted(running(east)) == [0, 1, 2]


def test_a_sweep_gives_way_one_index_at_a_time(quick, one):
    pod = template(1, restartPolicy="Never")
    sweep = batch("sweep", completionMode="Indexed", completions=12, parallelism=12, backoffLimit=0, template=pod)
    sweep["metadata"]["annotations"] = {"muster.dev/gang": "false"}
    job = quick.run(sweep)
    eventually(lambda: len(running(one)) == 8)
    before = {pod["metadata"]["uid"] for pod in one.pods().values()}
    quick.run(pytorch("urgent", gpus=2, runPolicy={"schedulingPolicy": {"priorityClass": "urgent"}}))
    assert len(before & {pod["metadata"]["uid"] for pod in one.pods().values()}) == 6
    one.end_pod("urgent-worker-0")
    eventually(lambda: len(running(one)) == 8)
    quick.wait(job, "Running", attempt=1, restarts=0)
    assert "are peers" in str(quick.submit(pytorch("peers", annotations={"muster.dev/gang": "false"}), 422))


def test_a_job_waits_holding_nothing_through_a_restart_and_a_deletion(quick, one):
    fleet = quick
    first, second = fleet.run(pytorch("first", gpus=1)), fleet.run(pytorch("second", gpus=1))
    job = fleet.submit(after("last", f"first, {second['id']}", gpus=8))
    assert "for first" in fleet.wait(job, "Queued", reason="WaitingForJobs")["message"]
    small = fleet.run(pytorch("small", gpus=6))
    one.end_pod("first-worker-0")
    fleet.wait(first, "Succeeded")
    for each in (first, small):
        fleet.cli("delete", each["id"])
    eventually(lambda: len(one.pods()) == 1)
    fleet.submit(pytorch("first", runPolicy={"suspend": True}))
    fleet.gateway.stop()
    fleet.start_gateway()
    assert fleet.wait(job, "Queued", reason="WaitingForJobs")["message"].count(" to succeed") == 1
    one.end_pod("second-worker-0")
    fleet.wait(job, "Running")


def test_a_chain_fails_with_its_cause_and_a_cleanup_runs_after_any_end(fleet, one):
    fleet.send_file(after("tidy", "c:ended"), after("c", "b"), after("b", "a"), pytorch("a"))
    jobs = {job["name"]: job for job in fleet.call("GET", "/v1/jobs")["items"]}
    fleet.wait(jobs["a"], "Running")
    steadily(lambda: len(one.pods()) == 1, 0.3)
    one.end_pod("a-worker-0", 1)
    for name, cause in ("ba", "cb"):
        message = fleet.wait(jobs[name], "Failed", reason="DependencyFailed")["message"]
        assert f"job {cause} ({jobs[cause]['id']}) to succeed, and that job has ended as Failed" in message
    fleet.wait(jobs["tidy"], "Running")
    fleet.wait(fleet.submit(after("late", "a")), "Failed", reason="DependencyFailed")

    waiting = fleet.submit(after("waiting", "tidy"))
    fleet.cli("delete", jobs["tidy"]["id"])
    fleet.wait(waiting, "Failed", reason="DependencyFailed")


def test_unknown_names_other_tenants_and_cycles_are_refused(gateway):
    foreign = gateway.submit(pytorch("foreign"))
    gateway.namespace = "elsewhere"
    for name in ("nobody", "foreign", foreign["id"]):
        assert f'has no job "{name}"' in str(gateway.submit(after("a", name), 422))
    assert "cycle" in str(gateway.submit(after("a", "a"), 422))
    assert "NAME:ended" in str(gateway.submit(after("a", "b:failed"), 422))
    assert "cycle" in str(gateway.send_file(after("a", "b"), after("b", "c"), after("c", "a"), expect=422))
    assert len(gateway.call("GET", "/v1/jobs")["items"]) == 1


def long_file(first, last):
    """It has one job more than a request may."""
    return "\n".join(map(json.dumps, [first, *(batch(f"j{number}") for number in range(999)), last]))


@pytest.mark.release
@pytest.mark.parametrize("ends", [(pytorch("a"), after("b", "a")), (after("b", "a"), pytorch("a"))])
def test_a_job_may_wait_for_one_in_another_part_of_a_long_file(gateway, ends):
    said = gateway.cli("submit", "-f-", "--dry-run", input=long_file(*ends)).stdout
    assert "default/b would wait: waits for a to succeed" in said
    assert gateway.cli("submit", "-f-", input=long_file(*ends)).stdout.count("submitted as") == 1001
    assert gateway.job({"id": "b"})["reason"] == "WaitingForJobs"


@pytest.mark.release
@pytest.mark.parametrize(
    "ends, words",
    [
        ((after("a", "b"), after("b", "a")), "cycle"),
        ((pytorch("a"), after("b", "a, nobody")), 'no job "nobody"'),
        ((pytorch("a"), pytorch("a")), "has this name too"),
    ],
)
def test_a_long_file_is_checked_across_its_parts(gateway, ends, words):
    assert words in gateway.cli("submit", "-f-", input=long_file(*ends), status=1).stderr
    assert not gateway.call("GET", "/v1/jobs")["items"]

"""Sweeps, and jobs that wait for others."""
import pytest

from harness import eventually, shared, steadily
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
    manifest = shared("cases/sweep.yaml").read_text()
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

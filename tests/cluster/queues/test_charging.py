"""Whatever holds room is charged for it, and every wait that holds room ends."""
import pytest

from harness import case, eventually, steadily
from harness.jobs import lingerer, pytorch, template, with_helper, workers
from harness.lab import GPU
from harness.queues import books, events, gpus_held, into
from harness.webhook import Webhook

pytestmark = pytest.mark.patient

PULL_FAILS = {"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}}


def linger(fleet, lab, manifest):
    job = fleet.run(manifest)
    lab.end_pod(f"{job['name']}-chief-0")
    return fleet.wait(job, "Succeeded")


def test_workers_that_run_on_stay_charged_and_can_be_cancelled(fleet, east):
    for name in "ab":
        east.add_node(name, 8)
    fleet.join(east)
    fleet.queue("default", cap={GPU: 8})
    text = case("workers-run-on.yaml")
    job = linger(fleet, east, text)
    assert "cancel it" in job["warnings"][-1]["message"] and job["roles"][1]["active"] == 1
    second = fleet.submit(text)
    fleet.gateway.kill()
    fleet.start_gateway()
    eventually(lambda: fleet.cluster(east)["ready"])
    steadily(lambda: gpus_held(east) == 8 and books(fleet, "default") == (8, 1, 1))

    fleet.cli("cancel", job["id"])
    fleet.wait(second, "Running")
    after = fleet.job(job)
    assert all(after[key] == job[key] for key in ("state", "finishedAt"))
    assert list(east.pods(job["name"])) == [f"{job['name']}-chief-0"] and fleet.job(job, "/logs")
    assert after["reason"] == "PeerStopped" and [each["field"] for each in after["warnings"]] == ["pods"]
    fleet.post(job, "cancel", 409)


def test_leftovers_are_let_go_when_they_end_or_their_job_is_deleted_or_replaced(fleet, one):
    jobs = [linger(fleet, one, lingerer(name, template(2, "tensorflow"))) for name in ("ends", "deleted", "replaced")]
    assert books(fleet, "default")[0] == 6
    one.end_pod("ends-worker-0")
    eventually(lambda: books(fleet, "default")[0] == 4)
    fleet.cli("delete", "deleted", "-n", fleet.namespace)
    eventually(lambda: books(fleet, "default")[0] == 2 and not one.pods("deleted"))
    eventually(lambda: jobs[1]["id"] not in str(fleet.call("GET", "/v1/jobs")))
    fleet.run(pytorch("replaced", gpus=1))
    eventually(lambda: books(fleet, "default") == (1, 1, 0) and gpus_held(one) == 1)


def test_leftovers_are_the_first_victims(fleet, east):
    fleet.config = {"minRunTime": "1ms"}
    east.add_node("n", 8)
    fleet.join(east)
    leftover = linger(fleet, east, lingerer("done", template(6, "tensorflow"), annotations=into("default", 3)))
    running = fleet.run(pytorch("running", gpus=2))
    fleet.run(pytorch("urgent", gpus=2, annotations=into("default", 5)))
    assert "urgent" in events(fleet, leftover)["Preempted"]
    assert fleet.job(leftover)["state"] == "Succeeded" and "Preempted" not in events(fleet, running)


@pytest.mark.parametrize(
    "resources, field, advice",
    [
        ({"requests": {GPU: 0}}, f"requests.{GPU}", "move it to a container"),
        ({"limits": {"ephemeral-storage": "1Gi"}}, "limits.ephemeral-storage", "move it to a container"),
        ({"requests": {"cpu": "1"}}, "requests.cpu", "below the 4 that the containers ask for"),
        ({"limits": {"cpu": "2"}}, "limits.cpu", "below the 4 that the containers ask for"),
    ],
)
def test_pod_level_resources_are_refused_as_kubernetes_refuses_them(gateway, east, resources, field, advice):
    pod = template(main={"resources": {"limits": {GPU: 8, "cpu": 4}}}, resources=resources)
    theirs = east.http.post(east.url("pods") + "?dryRun=All", json={**pod, "metadata": {"name": "a"}})
    assert theirs.status_code == 422
    (refusal,) = gateway.submit(pytorch("cheap", pod=pod), 422)["errors"]
    assert refusal["field"] == f"spec.pytorchReplicaSpecs.Worker.template.spec.resources.{field}"
    assert advice in refusal["message"]


def test_a_queue_is_charged_for_the_pods_that_really_exist(fleet, one):
    fleet.queue("default", cap={GPU: 6})
    dearer = [{"op": "add", "path": "/spec/containers/0/resources", "value": {"limits": {GPU: "4"}}}]
    with Webhook(one, dearer):
        first = fleet.run(pytorch("first", gpus=1))
        eventually(lambda: books(fleet, "default")[0] == 4)
        second = fleet.submit(pytorch("second", gpus=1))
        assert "needs 4 GPUs" in fleet.wait(second, "Queued")["message"]
        # No job of this template has been admitted yet, so only its own pods show what they ask for.
        third = fleet.submit(pytorch("third", gpus=2))
        eventually(lambda: "OverCap" in events(fleet, third))
        assert "needs 4 GPUs" in fleet.wait(third, "Queued")["message"]
        steadily(lambda: gpus_held(one) == 4 and [fleet.job(job)["attempt"] for job in (second, third)] == [0, 1])
        fleet.post(first, "cancel")
        fleet.wait(second, "Running", attempt=1)
        assert books(fleet, "default")[0] == 4


def test_a_gang_that_does_not_start_in_time_is_released_and_tries_other_nodes(fleet, east):
    for name, gpus in (("a", 8), ("b", 8), ("slow", 8), ("spare", 12)):
        east.add_node(name, gpus)
    fleet.join(east)
    pod = template(8, annotations={"lab/hold-on": "slow"})
    job = fleet.submit(pytorch("pulls", 3, pod=pod, runPolicy={"schedulingPolicy": {"scheduleTimeoutSeconds": 2}}))
    fleet.wait(job, "Running", attempt=2, restarts=0)
    assert "did not start within 2s on node slow" in events(fleet, job)["StartTimeout"]
    assert {pod["spec"]["nodeName"] for pod in east.pods().values()} == {"a", "b", "spare"}


def test_a_job_whose_image_can_be_pulled_nowhere_fails_with_that_cause(fleet, east):
    def fail_pulls():
        for name, pod in east.pods().items():
            if pod["spec"].get("nodeName") and "containerStatuses" not in pod["status"]:
                east.set_container(name, "Pending", PULL_FAILS)
        return fleet.job(job)

    east.add_node("n", 8)
    fleet.join(east, startTimeout="1s")
    job = fleet.submit(pytorch("typo", pod=template(8, annotations={"lab/hold": "true"})))
    failed = eventually(fail_pulls, lambda now: now["finishedAt"])
    assert (failed["state"], failed["reason"], failed["attempt"]) == ("Failed", "ImagePullBackOff", 3)
    assert "no such image" in failed["message"]
    eventually(lambda: not east.pods() and books(fleet, "default")[0] == 0)


def test_the_main_containers_exit_decides_whatever_its_helpers_do(fleet, one):
    def exit_main(name, code):
        statuses = one.get("pods", name)["status"]["containerStatuses"]
        statuses[0].update(ready=False, state={"terminated": {"exitCode": code}})
        one.patch("pods", name + "/status", {"status": {"containerStatuses": statuses}})

    pod = with_helper(template(2))
    good, bad = fleet.run(pytorch("good", pod=pod)), fleet.run(pytorch("bad", pod=pod))
    again = fleet.run(pytorch("again", pod=pod, restart="ExitCode"))
    before = one.pods("again")
    for name, code in (("good", 0), ("bad", 3), ("again", 137)):
        exit_main(workers(name, 1)[0], code)
    fleet.wait(good, "Succeeded")
    assert "exited with code 3" in fleet.wait(bad, "Failed")["message"]
    fleet.wait(again, "Running", restarts=1)
    assert one.pods("again") != before
    assert books(fleet, "default")[0] == gpus_held(one) == 6

"""Every interruption of a job is told once, with its cause and its cost, and a failure in its own words."""
import json
import signal

import pytest

from harness import eventually
from harness.jobs import batch, pytorch, template
from harness.lab import GPU
from harness.queues import into

NO_PYTHON = 'exec: "python": executable file not found in $PATH'


@pytest.fixture
def one(east, fleet):
    """Its operator hardly waits before a retry."""
    east.add_node("big", 8)
    fleet.join(east, jobBackoff="100ms")
    return east


def fail_and_await_retry(lab, name):
    uid = lab.get("pods", name)["metadata"]["uid"]
    lab.end_pod(name, 1)
    eventually(lambda: lab.pods().get(name), lambda pod: pod and pod["metadata"]["uid"] != uid)
    eventually(lambda: lab.get("pods", name)["status"]["phase"] == "Running")


def test_each_of_an_operators_incidents_is_one_event_across_a_restart(fleet, one):
    job = fleet.run(batch("j"))
    (pod,) = one.pods()
    fail_and_await_retry(one, pod)
    eventually(lambda: fleet.incidents(job), lambda now: now and now[0]["recoveredAt"])
    fleet.gateway.kill()
    fail_and_await_retry(one, pod)
    fleet.start_gateway()
    first, second = eventually(lambda: fleet.incidents(job), lambda now: len(now) > 1 and now[1]["recoveredAt"])
    assert (first["culprit"], first["spent"], first["pods"]) == ("Job", "Retry", [pod])
    assert first["reason"] == second["reason"] and second["downSeconds"] >= 0
    assert [event["reason"] for event in fleet.job(job, "/events")["items"]].count(first["reason"]) == 2


def test_a_preemption_is_an_incident_that_the_fleets_history_has_once(fleet, quick, one):
    fleet.queue("owner", guarantee={GPU: 8})
    borrower = fleet.run(pytorch("borrower", gpus=8))
    owner = fleet.run(pytorch("owner", gpus=8, annotations=into("owner")))
    (incident,) = fleet.incidents(borrower)
    assert (incident["reason"], incident["action"], incident["spent"]) == ("Preempted", "Requeue", "Nothing")
    assert incident["recoveredAt"] is None and incident["cluster"] == one.name
    fleet.post(owner, "cancel")
    fleet.wait(borrower, "Running")
    assert fleet.incidents(borrower)[0]["downSeconds"] >= 0 and not fleet.incidents(owner)
    assert "Requeue" in fleet.cli("describe", borrower["id"]).stdout
    (line,) = fleet.cli("events", "--reason", "Preempted", "--since", "1h").stdout.splitlines()[1:]
    assert "borrower" in line and owner["id"] in line


def test_the_fleets_history_is_paged_and_shows_a_tenant_only_its_own(gateway):
    for namespace, name in [("a", "one"), ("b", "two"), ("a", "three")]:
        gateway.call("POST", f"/v1/jobs?namespace={namespace}", json=pytorch(name))

    def page(*flags):
        reply = json.loads(gateway.cli("events", "-o", "json", *flags).stdout)
        return [event["job"]["name"] for event in reply["items"]], reply["next"]

    names, cursor = page("--limit", 2)
    assert names == ["three", "two"] and page("--cursor", cursor) == (["one"], None)
    assert page("-n", "b") == (["two"], None) and page("--since", "2999-01-01T00:00:00Z") == ([], None)
    gateway.call("GET", "/v1/history?since=yesterday", 400)
    assert "--since" in gateway.cli("events", "--since", "yesterday", status=2).stderr
    assert "no JOB" in gateway.cli("events", "one", "--reason", "Submitted", status=2).stderr
    gateway.become("tenant", "viewer", "a")
    assert page() == (["three", "one"], None) and page("-n", "b") == ([], None)


@pytest.mark.parametrize("statuses, container", [("containerStatuses", "pytorch"), ("initContainerStatuses", "set-up")])
def test_a_container_that_cannot_start_fails_in_the_kubelets_words(fleet, one, statuses, container):
    pod = template(annotations={"lab/hold": "true"}, initContainers=[{"name": "set-up", "image": "bash"}])
    job = fleet.submit(pytorch("j", pod=pod, runPolicy={"backoffLimit": 0}))
    eventually(lambda: one.pods().get("j-worker-0", {}).get("spec", {}).get("nodeName"))
    ending = {"terminated": {"exitCode": 128, "reason": "StartError", "message": NO_PYTHON}}
    status = {"name": container, "image": "i", "imageID": "", "ready": False, "restartCount": 0, "state": ending}
    one.patch("pods", "j-worker-0/status", {"status": {"phase": "Failed", statuses: [status]}})
    assert f"  > {NO_PYTHON}" in fleet.cli("wait", job["id"], status=1).stdout
    failure = fleet.job(job, "/why")["failure"]
    assert (failure["container"], failure["message"]) == (container, NO_PYTHON)


def test_a_termination_message_keeps_its_letters_and_what_follows_a_nul(fleet, one):
    job = fleet.run(pytorch("j"))
    ending = {"exitCode": 1, "reason": "Error", "message": "é" * 400 + "\0échec\u202e<b>数据</b>"}
    one.set_container("j-worker-0", "Failed", {"terminated": ending})
    assert fleet.wait(job, "Failed")["message"].endswith("éé?échec   <b>数据</b>")
    assert "é?échec   <b>数据</b>\n" in fleet.cli("wait", job["id"], status=1).stdout.split("The kubelet says:")[1]


def test_pytorchs_full_shared_memory_is_no_full_disk(fleet, one):
    job = fleet.run(pytorch("j"))
    said = "RuntimeError: unable to write to file </torch_82_606_0>: No space left on device (28)"
    one.set_container("j-worker-0", "Failed", {"terminated": {"exitCode": 1, "message": said}})
    assert "SharedMemoryFull" in fleet.cli("wait", job["id"], status=1).stdout


def test_known_last_words_are_explained_and_an_admin_adds_to_them(fleet, one):
    def reload(rows, says):
        (fleet.folder / "gateway.json").write_text(json.dumps({**fleet.config, "lastWords": rows}))
        fleet.gateway.process.send_signal(signal.SIGHUP)
        eventually(lambda: says in fleet.gateway.log.read_text())

    # A simulated pod's log has its variables, and then as many lines as torchrun writes after an error.
    said = {"env": [{"name": "SAID", "value": "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB"}]}
    job = fleet.run(pytorch("j", pod=template(main=said, annotations={"lab/log-lines": "45"})))
    one.end_pod("j-worker-0", 1)
    assert "batch size" in fleet.cli("wait", job["id"], status=1).stdout
    assert fleet.job(job, "/why")["failure"]["diagnosis"]["name"] == "GPUOutOfMemory"
    reload([{"name": "Ours", "phrases": [""], "meaning": "m"}], "lastWords[0].phrases[0]: must have")
    reload([{"name": " ", "phrases": ["abc"], "meaning": "m"}], "lastWords[0]: has a blank")
    reload([{"name": "Ours", "phrases": ["TRIED to allocate"], "meaning": "Ask %s in #gpus."}], "reloaded")
    assert "Ask %s in #gpus." in fleet.cli("why", job["id"]).stdout


def test_a_resumed_sweep_keeps_its_finished_indexes_logs_and_its_failure(fleet, one):
    sweep = batch("s", completionMode="Indexed", completions=3, parallelism=3, backoffLimitPerIndex=1)
    sweep["metadata"]["annotations"] = {"muster.dev/gang": "false"}
    job = fleet.run(sweep)
    good, bad, flaky = sorted(eventually(one.pods, lambda pods: len(pods) == 3))
    one.await_pods(good, bad, flaky)
    one.end_pod(good)
    fail_and_await_retry(one, bad)
    one.end_pod(bad, 7)
    eventually(lambda: fleet.job(job)["roles"][0].get("failedIndexes") == "1")
    fleet.post(job, "suspend")
    fleet.wait(job, "Suspended")
    fleet.post(job, "resume")
    fleet.wait(job, "Running", attempt=2)
    fail_and_await_retry(one, flaky)
    one.end_pod(flaky)
    fleet.wait(job, "Failed")
    failure = fleet.job(job, "/why")["failure"]
    assert (failure["pod"], failure["exitCode"], failure.get("others")) == (bad, 7, None)
    log = fleet.job(job, "/logs?all=true")
    assert [log.count(f"[{pod}] (simulated) ended") for pod in (good, bad, flaky)] == [1, 2, 2]

"""What people and their scripts do with the CLI all day."""
import json

from harness import eventually
from harness.jobs import pytorch, template


def labelled(name, **more):
    manifest = pytorch(name, **more)
    manifest["metadata"]["labels"] = {"sweep": "a"}
    return json.dumps(manifest)


def test_a_script_can_tell_every_ending_apart_and_rides_out_a_restart(fleet, one):
    fleet.become("ada", "user", fleet.namespace)
    detailed = ("wait", "--detailed-exit-code")
    for name in ("good", "bad", "dropped"):
        fleet.cli("submit", "-f-", input=labelled(name))
    one.await_pods("good-worker-0", "bad-worker-0", "dropped-worker-0")
    fleet.cli(*detailed, "good", "--timeout", "300ms", status=4)
    waiter, token = fleet.start_cli(*detailed, "good"), fleet.token
    eventually(waiter.output)
    fleet.gateway.kill()
    fleet.cli(*detailed, "good", "--timeout", "300ms", status=4)
    eventually(lambda: "still trying" in waiter.output())
    fleet.start_gateway()
    fleet.token = token
    one.end_pod("good-worker-0")
    one.end_pod("bad-worker-0", 9)
    assert waiter.wait(30) == 0
    fleet.cli("cancel", "dropped")
    fleet.cli(*detailed, "good", "dropped", status=3)
    fleet.cli("wait", "dropped", status=1)
    assert "on node big" in fleet.cli(*detailed, "-l", "sweep=a", status=1).stdout
    early = fleet.cli("submit", "-f-", "--wait", "--timeout", "300ms", "-o", "json", input=labelled("slow"), status=1)
    assert json.loads(early.stdout)["id"] in early.stderr.splitlines()[0]
    fleet.cli("delete", "-l", "sweep=a")
    eventually(lambda: not fleet.call("GET", "/v1/jobs")["items"])


def test_edit_and_retry(fleet, one):
    fleet.become("ada", "user", fleet.namespace)
    slow = json.dumps(pytorch("s", pod=template(annotations={"lab/stop-for": "2s"})))
    fleet.cli("submit", "-f-", input=slow)
    fleet.cli("wait", "s", "--for", "Running")
    fleet.cli("submit", "-f-", "--replace", input=json.dumps(pytorch("s", -1)), status=1)
    assert fleet.call("GET", "/v1/jobs/s")["state"] == "Running"
    fleet.cli("cancel", "s")
    assert "still stopping" in fleet.cli("submit", "-f-", input=slow, status=1).stderr
    assert "is Cancelled" in fleet.cli("cancel", "--wait", "s").stdout
    fleet.cli("apply", "-f-", input=json.dumps(pytorch("s")))
    fleet.cli("submit", "-f-", "--replace", input=json.dumps(pytorch("s", 2)))
    one.await_pods("s-worker-0", "s-worker-1")
    assert "Submitted" in fleet.cli("describe", "s").stdout


def test_a_waiting_job_moves_and_is_told_the_truth(fleet, east):
    fleet.config = {"minRunTime": "1h"}
    east.add_node("n", 16)
    fleet.join(east)
    fleet.queue("default", cap={"nvidia.com/gpu": 4})
    fleet.queue("research")
    fleet.become("ada", "user", fleet.namespace)
    running = fleet.run(pytorch("first", gpus=4))
    said = fleet.cli("submit", "-f-", "--queue", "research", input=json.dumps(pytorch("huge", gpus=64))).stderr
    assert "never" in said and "16" in said
    fleet.cli("submit", "-f-", "--priority", "5", input=json.dumps(pytorch("urgent", gpus=4)))
    eventually(lambda: fleet.cli("why", "urgent").stdout, lambda why: "minRunTime" in why)
    fleet.cli("move", "first", "--priority", "1", status=1)
    fleet.cli("move", "urgent", "--queue", "absent", status=1)
    fleet.cli("move", "urgent", "--queue", "research", "--priority", "2")
    moved = fleet.wait(fleet.call("GET", "/v1/jobs/urgent"), "Running", queue="research", priority=2)
    assert "Moved" in [event["reason"] for event in fleet.job(moved, "/events")["items"]]
    assert fleet.job(running)["state"] == "Running"


def test_get_shows_what_runs_and_what_leaves(fleet, one):
    def row(*flags):
        header, line = fleet.cli("get", "j", *flags).stdout.splitlines()
        return dict(zip(header.split(), line.split()))

    fleet.become("ada", "user", fleet.namespace)
    job = fleet.run(pytorch("j", restart="OnFailure"))
    eventually(row, lambda now: now["PODS"] == "1/1")
    watcher = fleet.start_cli("get", "-w", "--state", "running")
    eventually(watcher.output)
    one.set_container("j-worker-0", "Running", {"waiting": {"reason": "CrashLoopBackOff"}}, restartCount=2)
    one.patch("pods", "j-worker-0/status", {"status": {"conditions": [{"type": "Ready", "status": "False"}]}})
    eventually(row, lambda now: (now["PODS"], now["RESTARTS"]) == ("0/1", "2"))
    assert row("-o", "wide")["QUEUE"] == "default"
    fleet.post(job, "cancel")
    eventually(watcher.output, lambda output: "Stopping" in output or "Cancelled" in output)


def test_names_and_filters_do_what_was_meant(gateway):
    gateway.cli("submit", "-f-", input=json.dumps(pytorch("hello")))
    gateway.cli("cancel", "--wait", "hello")
    gateway.cli("submit", "-f-", "-n", "vision", input=json.dumps(pytorch("hello")))
    assert "vision" in gateway.cli("get", "--state", "Pending").stdout
    assert "vision/hello is" in gateway.cli("cancel", "hello").stdout
    assert 'did you mean "default"' in gateway.cli("get", "--queue", "defualt").stderr
    gateway.become("ada", "user", "speech")
    assert "it has speech" in gateway.cli("get", "-n", "vision").stderr
    gateway.token = ""
    assert "set MUSTER_TOKEN" in gateway.cli("get", status=1).stderr


def test_kubectl_watches_pods_and_events(kube, fleet, one):
    watches = [kube.follow(name, "get", name, "-w") for name in ("pods", "events")]
    fleet.clients += [process for process, _ in watches]
    job = fleet.run(pytorch("seen"))
    for (_, output), word in zip(watches, ("seen-worker-0", "Placed")):
        eventually(output.read_text, lambda text: word in text and "Running" in text)
    one.end_pod("seen-worker-0")
    fleet.wait(job, "Succeeded")
    eventually(watches[0][1].read_text, lambda text: "Completed" in text or "Succeeded" in text)

"""An admin allows a namespace just what its jobs need."""
import json
import re

import pytest

from harness import CASES, case, eventually
from harness.busy import NETWORK_CARDS
from harness.jobs import companion, pytorch, runtime, step, template, trainjob, workers
from harness.kubeapi import MERGE

FABRIC = CASES / "fast-network.yaml"
PRIVILEGED = {"securityContext": {"privileged": True}}


def granted(fleet):
    items = fleet.call("GET", "/v1/namespaces")["items"]
    return next((item.get("grants", []) for item in items if item["name"] == fleet.namespace), [])


def allow(fleet, *flags, **more):
    return fleet.cli("namespace", "allow", fleet.namespace, *flags, **more)


def allow_for(fleet, *documents, flags=(), **more):
    return allow(fleet, "--for", "-", *flags, input="\n---\n".join(map(json.dumps, documents)), **more)


@pytest.mark.busy
def test_the_command_that_a_refusal_prints_allows_just_that_job(fleet, east):
    for node in "ab":
        east.add_node(node, 8, allocatable=NETWORK_CARDS)
    fleet.join(east)
    admin = fleet.become("ada", "user", fleet.namespace)
    refusal = fleet.cli("submit", "-f", FABRIC, status=1).stderr
    assert "capability IPC_LOCK" in refusal and "path /dev/infiniband" in refusal and "control" not in refusal
    (command,) = set(re.findall(r"`muster ([^`]*)` or", refusal))
    fleet.cli(*command.split(), status=1)
    user, fleet.token = fleet.token, admin
    fleet.cli(*command.split())
    fleet.token = user
    job = fleet.submit(case("fast-network.yaml"))
    fleet.submit(pytorch("root", pod=template(main=PRIVILEGED)), 422)

    # The cluster enforces the baseline standard too.
    message = fleet.wait(job, "Queued", reason="AdmissionRefused")["message"]
    east.kubectl(*re.search(r"`kubectl ([^`]*)`", message)[1].split())
    fleet.post(job, "suspend")
    fleet.post(job, "resume")
    assert fleet.wait(job, "Running")["gpus"] == 16
    east.await_pods(*workers("fabric", 2))


def test_grants_add_up_and_outlast_a_restart(gateway):
    assert "--host-path /dev/infiniband --capability IPC_LOCK" in allow(gateway, "--for", FABRIC).stdout
    assert "control of a node" in allow(gateway, "--host-network", "--host-path", "/data/:ro").stderr
    gateway.cli("namespace", "allow", gateway.namespace + "-b", "--host-ipc")
    gateway.gateway.kill()
    gateway.start_gateway()
    wanted = {"capability=IPC_LOCK", "host-network", "host-path=/data:ro", "host-path=/dev/infiniband"}
    assert set(granted(gateway)) == wanted
    assert "--host-path /data:ro" in gateway.cli("namespace", "list").stdout
    assert "allow host-path=/data:ro, allow host-network" in gateway.cli("audit").stdout
    gateway.dry_run(case("fast-network.yaml"))
    gateway.submit(pytorch("a", pod=template(hostIPC=True)), 422)
    gateway.call("POST", f"/v1/jobs?namespace={gateway.namespace}-b", 422, data=case("fast-network.yaml"))


def test_grants_are_withdrawn_singly_or_all_at_once(gateway):
    restrict = ("namespace", "restrict", gateway.namespace)
    allow(gateway, "--for", FABRIC, "--host-ipc")
    gateway.cli("namespace", "allow", gateway.namespace + "-b", "--host-ipc")
    gateway.cli(*restrict, "--capability", "ipc_lock")
    assert "IPC_LOCK" in gateway.submit(case("fast-network.yaml"), 422)["detail"]
    assert "has no grant host-pid" in gateway.cli(*restrict, "--host-ipc", "--host-pid", status=1).stderr
    allow(gateway)
    assert granted(gateway) == ["host-ipc", "host-path=/dev/infiniband"]
    assert "may still do anything" in gateway.cli(*restrict, "--host-ipc").stderr
    gateway.cli(*restrict)
    gateway.gateway.stop()
    gateway.start_gateway()
    assert [item["name"] for item in gateway.call("GET", "/v1/namespaces")["items"]] == [gateway.namespace + "-b"]


def test_bad_input_grants_nothing(gateway):
    assert "absolute path" in allow(gateway, "--host-path", "/data/../etc", status=2).stderr
    allow(gateway, "--capability", "", status=2)
    allow(gateway, "--for", gateway.folder / "absent.yaml", status=1)
    assert "needs no grant" in allow_for(gateway, pytorch("plain")).stdout
    escapes = pytorch("a", pod=template(hostIPC=True, volumes=[{"name": "v", "hostPath": {"path": "/data/.."}}]))
    assert "no grant can allow" in allow_for(gateway, escapes, flags=["--yes"], status=1).stderr
    spaced = pytorch("a", pod=template(volumes=[{"name": "v", "hostPath": {"path": "/my data"}}]))
    assert "only letters, digits and" in gateway.submit(spaced, 422)["detail"]
    path = f"/v1/namespaces/{gateway.namespace}"
    for wrong in ("*", "host-path=data", 1):
        (error,) = gateway.call("PATCH", path, 422, json={"allow": ["host-ipc", wrong]})["errors"]
        assert error["field"] == "allow[1]"
    gateway.call("PATCH", path, 422, json={})
    gateway.call("PATCH", path, 422, json={"allow": [f"host-port={port}" for port in range(1, 300)]})
    assert gateway.call("GET", "/v1/namespaces")["items"] == []


def test_a_file_that_would_control_a_node_needs_yes(gateway):
    def job(*command):
        return pytorch("a", pod=template(main={**PRIVILEGED, "command": command}, hostIPC=True))

    door = companion("Service", "door", spec={"type": "NodePort", "ports": [{"port": 1}], "selector": {"a": "b"}})
    assert "control of a node" in gateway.submit(job("train"), 422)["detail"]
    told = allow_for(gateway, job("train"), door, status=1).stderr
    assert "amounts to control of a node" in told and "--yes" in told and not granted(gateway)
    allow_for(gateway, job("train"), door, flags=["--yes"])
    gateway.submit(job("sh"), 422)
    gateway.send_file(job("train"), door)


def test_grants_hold_on_every_way_in(kube, fleet):
    def stored(name, **pod):
        return runtime(name, jobs=[step("node", pod=template(container="node", **pod))], kind="TrainingRuntime")

    def sharing(name):
        return pytorch(name, pod=template(hostIPC=True), runPolicy={"suspend": True})

    fleet.send_file(stored("own", hostIPC=True), {**stored("shared", hostIPC=True), "kind": "ClusterTrainingRuntime"})
    trained = trainjob("t", "own", "TrainingRuntime")
    assert "--host-ipc" in fleet.submit(trained, 422)["detail"]
    assert "--host-ipc" in kube.apply(sharing("a"), status=1).stderr
    for manifest in (trained, trainjob("t", "shared")):
        assert allow_for(fleet, manifest).stdout.endswith("granted --host-ipc\n")
    fleet.dry_run(trained)
    kube.apply(sharing("a"))
    wider = {"spec": {"pytorchReplicaSpecs": {"Worker": {"template": {"spec": {"hostPID": True}}}}}}
    assert "--host-pid" in kube.call("PATCH", kube.jobs + "/a", 422, json=wider, headers=MERGE)["message"]
    fleet.cli("namespace", "restrict", fleet.namespace, "--host-ipc")
    assert "--host-ipc" in fleet.cli("rerun", "a", "-n", fleet.namespace, status=1).stderr


def test_no_user_enters_a_pod_that_is_privileged_by_its_image(kube, fleet, one):
    def entries():
        return [item["actor"] for item in fleet.call("GET", "/v1/audit")["items"] if item["action"] == "job.exec"]

    allow(fleet, "--privileged-image", "bash")
    fleet.run(pytorch("daemon", pod=template(main=PRIVILEGED)))
    one.await_pods("daemon-worker-0")
    admin = fleet.become("ada", "user", fleet.namespace)
    kube.sign_in()
    assert "only an admin may enter" in fleet.cli("exec", "daemon", "--", "sh", status=1).stderr
    assert "only an admin may enter" in kube.kubectl("exec", "daemon-worker-0", "--", "sh", status=1).stderr
    user, fleet.token = fleet.token, admin
    assert not entries()

    # A simulated pod has no shell, so the audit log tells who was let through.
    fleet.cli("exec", "daemon", "-n", fleet.namespace, "--", "sh", status=1)
    allow(fleet, "--privileged")
    fleet.token = user
    fleet.cli("exec", "daemon", "--", "sh", status=1)
    fleet.token = admin
    eventually(lambda: set(entries()) == {"admin", "ada"})

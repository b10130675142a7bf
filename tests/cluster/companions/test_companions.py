"""The ConfigMaps, Secrets and other objects that go with jobs."""
import base64
import json
import os

import pytest

from harness import eventually, steadily
from harness.jobs import CLAIM, by_claim, companion, mounting, needing_secret, pytorch, template
from harness.lab import GPU_DRIVER

pytestmark = pytest.mark.patient

VALUE = "not-a-real-token"
ENCODED = base64.b64encode(VALUE.encode()).decode()
SECRET = companion("Secret", "hub", stringData={"token": VALUE})


def user_of_secret(name="train", gpus=1):
    return pytorch(name, pod=needing_secret("hub", gpus))


def service(**spec):
    return companion("Service", "s", spec={"selector": {"a": "b"}, "ports": [{"port": 1}], **spec})


def names(fleet, headers=None):
    return [f"{each['kind']}/{each['name']}" for each in fleet.call("GET", "/v1/companions", headers=headers)["items"]]


@pytest.mark.threads
def test_companions_follow_their_job_and_a_secret_shows_nowhere(fleet, east, west):
    for lab, preference in ((east, 1), (west, 0)):
        lab.add_node("n", 1)
        fleet.join(lab, "--preference", preference)
    pod = needing_secret("hub", 1)
    pod["metadata"]["labels"] = {"app": "train"}
    pod["spec"].update(serviceAccountName="trainer", volumes=[{"name": "v", "configMap": {"name": "settings"}}])
    taken = fleet.send_file(
        SECRET,
        companion("ConfigMap", "settings", data={"lr": "1"}),
        companion("ConfigMap", "unused"),
        companion("ServiceAccount", "trainer"),
        companion("Service", "board", spec={"selector": {"app": "train"}, "ports": [{"port": 6006}]}),
        pytorch("train", pod=pod),
    )
    job = fleet.wait(taken["items"][0], "Running", cluster="east")

    def copies(lab):
        wanted = {"secrets": "hub", "configmaps": "settings", "serviceaccounts": "trainer", "services": "board"}
        return [bool(lab.get(*each)) for each in wanted.items()]

    assert all(copies(east)) and not any(copies(west)) and not east.get("configmaps", "unused")
    fleet.send_file(companion("ConfigMap", "settings", data={"lr": "2"}))
    eventually(lambda: east.get("configmaps", "settings")["data"] == {"lr": "2"})
    fleet.cli("cluster", "drain", "east")
    fleet.post(job, "suspend")
    fleet.wait(job, "Suspended")
    fleet.gateway.kill()
    fleet.start_gateway()
    fleet.post(job, "resume")
    fleet.wait(job, "Running", cluster="west")
    assert all(copies(west)) and west.get("secrets", "hub")["data"] == {"token": ENCODED}
    eventually(lambda: not any(copies(east)))

    replies = [fleet.job(job, suffix) for suffix in ("/manifest", "/events", "/why")]
    replies += [taken, fleet.call("GET", "/v1/audit"), west.all("musterjobs"), west.pods()]
    files = [path for path in fleet.folder.rglob("*") if path.is_file()]
    everything = json.dumps(replies).encode() + b"".join(path.read_bytes() for path in files)
    assert VALUE.encode() not in everything and ENCODED.encode() not in everything


@pytest.mark.parametrize(
    "document, field, words",
    [
        (companion("Secret", "s", data={"k": VALUE + "!"}), "data.k", "base64"),
        (companion("ConfigMap", "c", data={"lr": 0.1}), "data.lr", "quotes"),
        (service(type="NodePort"), "spec.type", "namespace allow"),
        (service(externalIPs=["192.0.2.1"]), "spec.externalIPs", "outside"),
        (companion("Secret", "s", type="kubernetes.io/service-account-token"), "type", "outlives"),
        (companion("PersistentVolumeClaim", "c", spec={**CLAIM, "volumeName": "v"}), "spec.volumeName", "another's"),
        (companion("ServiceAccount", "a", {"annotations": {"iam.gke.io/a": "a"}}), "metadata.annotations", "grant"),
        ({**companion("Role", "r"), "apiVersion": "rbac.authorization.k8s.io/v1"}, "kind", "admin"),
        (SECRET, "metadata.name", "earlier document"),
    ],
)
def test_a_file_with_one_bad_document_is_refused_whole(gateway, document, field, words):
    problem = gateway.send_file(SECRET, user_of_secret(), document, expect=422)
    (error,) = [error for error in problem["errors"] if error["field"].startswith(field)]
    assert error["document"] == 3 and words in error["message"] and VALUE not in json.dumps(problem)
    assert names(gateway) == gateway.call("GET", "/v1/jobs")["items"] == []


def test_an_allowed_namespace_may_open_a_port_and_a_conflict_undoes_the_file(gateway):
    gateway.allow_privilege()
    gateway.send_file(service(type="NodePort"), pytorch("taken"))
    gateway.send_file(SECRET, pytorch("new"), pytorch("taken", 2), expect=409)
    assert names(gateway) == ["Service/s"] and len(gateway.call("GET", "/v1/jobs")["items"]) == 1
    gateway.cli("companion", "delete", "svc/s", "-n", gateway.namespace)
    assert names(gateway) == []


def test_kubectl_manages_them_and_only_a_user_of_the_namespace_reaches_a_secret(kube, fleet, one):
    kube.kubectl("create", "secret", "generic", "hub", f"--from-literal=token={VALUE}")
    kube.kubectl("create", "configmap", "settings", "--from-literal=lr=1")
    assert "configured" in kube.apply(companion("ConfigMap", "settings", data={"lr": "2"})).stdout
    assert kube.get("cm", "settings")["data"] == {"lr": "2"} and "hub" in kube.kubectl("get", "secrets").stdout
    kube.apply({**SECRET, "stringData": {"token": VALUE, "more": VALUE}})
    shown = kube.get("secret", "hub")
    assert set(shown["data"]) == {"token", "more"} and VALUE not in str(shown) and ENCODED not in str(shown)
    kube.apply(user_of_secret())
    one.await_pods("train-worker-0")
    assert one.get("secrets", "hub")["data"] == {"token": ENCODED, "more": ENCODED}

    viewer, stranger = fleet.new_token("v", "viewer", fleet.namespace), fleet.new_token("s", "user", "elsewhere")
    secrets = f"/api/v1/namespaces/{fleet.namespace}/secrets"
    for caller in (viewer, stranger):
        for method, path in (("GET", "/hub"), ("GET", ""), ("DELETE", "/hub"), ("POST", "")):
            kube.call(method, secrets + path, 403, headers=caller, json=SECRET if method == "POST" else None)
        fleet.send_file(SECRET, expect=403, headers=caller)
        pod = f"/api/v1/namespaces/{fleet.namespace}/pods/train-worker-0"
        upgrade = {**caller, "Connection": "Upgrade", "Upgrade": "websocket"}
        for path in ("/exec?command=id&stdout=true", "/portforward?ports=1"):
            assert kube.send("GET", pod + path, upgrade).status_code in (403, 404)
    assert (names(fleet, viewer), names(fleet, stranger)) == (["ConfigMap/settings"], [])
    kube.kubectl("delete", "pytorchjob/train", "secret/hub", "cm/settings")
    eventually(lambda: not one.get("secrets", "hub") and not names(fleet))


def test_an_object_that_muster_did_not_make_is_never_changed(fleet, one):
    theirs = one.create("secrets", "hub", stringData={"token": "the admin's"})
    job = fleet.send_file(SECRET, user_of_secret())["items"][0]
    eventually(lambda: "Muster did not make" in str(fleet.job(job, "/events")))
    fleet.cli("delete", job["id"])
    fleet.cli("companion", "delete", "secret/hub", "-n", fleet.namespace)
    fleet.run(user_of_secret("other"))
    steadily(lambda: one.get("secrets", "hub") == theirs, 1.5)


def test_no_account_is_made_that_a_binding_waits_for(fleet, one):
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "admin"}
    subjects = [{"kind": "ServiceAccount", "name": "boss"}]
    one.create("rbac.authorization.k8s.io/v1/rolebindings", "left", roleRef=role, subjects=subjects)
    taken = fleet.send_file(companion("ServiceAccount", "boss"), pytorch("j", pod=template(serviceAccountName="boss")))
    eventually(lambda: "a role is bound to that name" in str(fleet.job(taken["items"][0], "/events")))
    assert not one.get("serviceaccounts", "boss")


def test_a_claim_keeps_its_jobs_to_its_data_and_outlasts_them(fleet, east, west):
    east.add_node("n", 1)
    east.add_volumes(1)
    fleet.join(east)
    pod = template(1, volumes=mounting("data"))
    taken = fleet.send_file(companion("PersistentVolumeClaim", "data", spec=CLAIM), pytorch("first", pod=pod))
    fleet.wait(taken["items"][0], "Running")
    made = east.claims()
    west.add_node("n", 8)
    fleet.join(west, "--preference", "9")
    second = fleet.submit(pytorch("second", pod=pod))
    assert "east" in fleet.why(second)["west"]
    delete = ("companion", "delete", "pvc/data", "-n", fleet.namespace)
    fleet.cli("delete", "first", "-n", fleet.namespace)
    assert "unfinished job second" in fleet.cli(*delete, "--yes", status=1).stderr
    fleet.wait(second, "Running", cluster="east")
    fleet.cli("delete", second["id"])
    eventually(lambda: not east.pods())
    assert "add --yes" in fleet.cli(*delete, input="y\n", status=1).stderr
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"\ny\n")
    assert fleet.start_cli(*delete, stdin=terminal).wait(30) == 1
    steadily(lambda: east.claims() == made, 1.5)
    assert fleet.start_cli(*delete, stdin=terminal).wait(30) == 0
    os.close(keyboard)
    os.close(terminal)
    eventually(lambda: not east.claims())


def test_a_claim_template_goes_ahead_of_its_job(fleet, east):
    east.add_node("n")
    east.add_devices("n", 2)
    fleet.join(east)
    request = {"name": "g", "exactly": {"deviceClassName": GPU_DRIVER, "count": 2}}
    devices = companion("ResourceClaimTemplate", "two", spec={"spec": {"devices": {"requests": [request]}}})
    taken = fleet.send_file({**devices, "apiVersion": "resource.k8s.io/v1"}, pytorch("j", pod=by_claim("two")))
    fleet.wait(taken["items"][0], "Running")
    (claim,) = east.all("resourceclaims").values()
    assert len(claim["status"]["allocation"]["devices"]["results"]) == 2

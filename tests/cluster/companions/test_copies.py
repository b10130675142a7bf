"""Copies of companions that a cluster refuses, and those of a companion that has been made again."""
import json

import pytest

from harness import eventually, steadily
from harness.jobs import companion, mounting, pytorch, template

POLICIES = "admissionregistration.k8s.io/v1/validatingadmissionpolic"


def secret(kind, **data):
    return companion("Secret", "s", type=f"kubernetes.io/{kind}", stringData=data)


def service(*ports):
    return companion("Service", "s", spec={"selector": {"a": "b"}, "ports": ports})


@pytest.mark.parametrize(
    "document, field",
    [
        (secret("dockerconfigjson", **{".dockerconfigjson": '{"auths": {},}'}), "data..dockerconfigjson"),
        (secret("dockerconfigjson", config="{}"), "data..dockerconfigjson"),
        (secret("dockercfg", **{".dockercfg": "[]"}), "data..dockercfg"),
        (secret("tls", **{"tls.crt": "c"}), "data.tls.key"),
        (secret("ssh-auth", **{"ssh-privatekey": ""}), "data.ssh-privatekey"),
        (secret("basic-auth", user="u"), "data.username"),
        (companion("ConfigMap", "s", data={"k": "v"}, binaryData={"k": "dg=="}), "binaryData.k"),
        (companion("ConfigMap", "s", {"annotations": {"a": "x" * 300_000}}), "metadata.annotations"),
        (service({"port": 70000}), "spec.ports[0].port"),
        (service({"port": 1, "targetPort": "No_Name"}), "spec.ports[0].targetPort"),
        (service({"port": 1, "protocol": "tcp"}), "spec.ports[0].protocol"),
        (service({"port": 1, "name": "a"}, {"port": 2}), "spec.ports[1].name"),
        (service({"port": 1, "name": "a"}, {"port": 2, "name": "a"}), "spec.ports[1].name"),
        (service({"port": 1, "name": "a"}, {"port": 1, "name": "b"}), "spec.ports[1].port"),
        (secret("dockerconfigjson", **{".dockerconfigjson": '{"auths": {}}'}), None),
        (secret("basic-auth", password=""), None),
        (service({"port": 1, "name": "a", "targetPort": "web"}, {"port": 1, "name": "b", "protocol": "UDP"}), None),
    ],
)
def test_the_gateway_refuses_what_a_cluster_would(gateway, east, document, field):
    reply = gateway.send_file(document, expect=422 if field else 201)
    assert [error["field"] for error in reply.get("errors", [])] == ([field] if field else [])
    theirs = east.http.post(east.url(document["kind"].lower() + "s?dryRun=All"), json=document)
    assert theirs.status_code == (422 if field else 201)


@pytest.fixture
def policy(one):
    """The cluster refuses a ConfigMap of this namespace that has the key `bad`."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["configmaps"]}
    check = {"expression": "object == null || !has(object.data) || !('bad' in object.data)", "message": "no bad keys"}
    scope = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": one.namespace}}}
    urls = [f"{one.server}/apis/{POLICIES}{ending}" for ending in ("ies", "ybindings")]
    specs = [
        {"matchConstraints": {"resourceRules": [rule], **scope}, "validations": [check]},
        {"policyName": one.namespace, "validationActions": ["Deny"]},
    ]
    for url, spec in zip(urls, specs):
        one.http.post(url, json={"metadata": {"name": one.namespace}, "spec": spec}).raise_for_status()
    probe = companion("ConfigMap", "probe", data={"bad": ""})
    eventually(lambda: one.http.post(one.url("configmaps?dryRun=All"), json=probe).status_code == 422)
    yield one
    for url in urls:
        one.http.delete(f"{url}/{one.namespace}")


@pytest.mark.patient
def test_an_edit_that_the_cluster_refuses_is_shown_and_holds_up_no_other(fleet, policy):
    def edit(name, **data):
        fleet.send_file(companion("ConfigMap", name, data=data))

    def shown():
        return fleet.http.get(
            f"{fleet.url}/api/v1/namespaces/{fleet.namespace}/configmaps/a",
            headers={"Authorization": f"Bearer {fleet.token}"},
        ).json()

    for name in "ab":
        edit(name, k="1")
    job = fleet.run(pytorch("j", pod=template(volumes=[{"name": n, "configMap": {"name": n}} for n in "ab"])))
    before = policy.get("configmaps", "a")
    edit("a", bad="1")
    (warning,) = eventually(lambda: fleet.job(job)["warnings"])
    assert all(words in warning["message"] for words in ("ConfigMap a", "east", "no bad keys"))
    assert policy.get("configmaps", "a") == before
    assert "no bad keys" in fleet.cli("companion", "list", "-n", fleet.namespace).stdout
    assert "no bad keys" in shown()["metadata"]["annotations"]["muster.dev/refused"]
    edit("b", k="2")
    eventually(lambda: policy.get("configmaps", "b")["data"] == {"k": "2"})
    assert fleet.job(job)["warnings"]
    fleet.send_file({**shown(), "data": {"k": "3"}})
    eventually(lambda: policy.get("configmaps", "a")["data"] == {"k": "3"} and not fleet.job(job)["warnings"])
    assert "muster.dev/refused" not in json.dumps([shown(), policy.get("configmaps", "a")])


def claim(size):
    spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": "", "resources": {"requests": {"storage": size}}}
    return companion("PersistentVolumeClaim", "data", spec=spec)


@pytest.mark.patient
def test_a_job_says_so_if_the_claim_of_its_claims_name_will_not_go(fleet, one):
    one.add_volumes(2)
    pod = template(volumes=mounting("data"))
    first = fleet.wait(fleet.send_file(claim("1Gi"), pytorch("first", pod=pod))["items"][0], "Running")
    one.create("pods", "stranger", spec=pod["spec"])
    eventually(lambda: one.get("pods", "stranger")["spec"].get("nodeName"))
    fleet.cli("delete", first["id"])
    path = f"/v1/companions/data?kind=PersistentVolumeClaim&namespace={fleet.namespace}"
    eventually(lambda: fleet.http.delete(fleet.url + path, headers={"Authorization": f"Bearer {fleet.token}"}).ok)
    second = fleet.send_file(claim("500Mi"), pytorch("second", pod=pod))["items"][0]
    eventually(lambda: "still being deleted" in str(fleet.job(second, "/events")), timeout=45)
    one.delete("pods", "stranger", gracePeriodSeconds=0)
    fleet.wait(second, "Running")


@pytest.mark.patient
@pytest.mark.parametrize("with_job", [True, False])
@pytest.mark.parametrize("end", ["Cancelled", "Succeeded"])
def test_a_claim_that_is_made_again_is_another_claim(fleet, one, with_job, end):
    """Kubernetes keeps a claim for as long as a pod names it, even one that has ended."""
    one.add_volumes(2)
    pod = template(volumes=mounting("data"))
    first = fleet.wait(fleet.send_file(claim("1Gi"), pytorch("first", pod=pod))["items"][0], "Running")
    old = one.get("persistentvolumeclaims", "data")["metadata"]["uid"]
    if end == "Cancelled":
        fleet.post(first, "cancel")
    else:
        one.end_pod("first-worker-0")
    fleet.wait(first, end)
    fleet.call("DELETE", f"/v1/companions/data?kind=PersistentVolumeClaim&namespace={fleet.namespace}")
    fleet.send_file(claim("500Mi"))
    if not with_job:
        eventually(lambda: not one.get("persistentvolumeclaims", "data"), timeout=20)
    fleet.run(pytorch("second", pod=pod))
    new = one.get("persistentvolumeclaims", "data")
    assert new["metadata"]["uid"] != old and new["spec"]["resources"]["requests"] == {"storage": "500Mi"}
    assert [each["cluster"] for each in fleet.call("GET", "/v1/companions")["items"]] == ["east"]
    steadily(lambda: "deletionTimestamp" not in one.get("persistentvolumeclaims", "data")["metadata"], 1.5)

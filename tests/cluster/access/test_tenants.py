"""Who may do and see what."""
import base64
import json
import time

import pytest
import requests
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from harness import eventually, files_under, openapi
from harness.issuer import StubIssuer
from harness.jobs import elastic, pytorch, template

pytestmark = pytest.mark.patient

OF_NAMESPACES = ("/v1/files", "/v1/code", "/v1/companions")
ASKED = {"exec": {"command": "id"}, "portforward": {"ports": 1}}
OPEN = {"/healthz", "/readyz", "/openapi.json", "/login", "/login/device", "/login/token"}
FOR_ADMINS = ("/v1/restore", "/v1/tokens", "/v1/audit", "/v1/clusters/{name}/checks")


def least_role(method, path):
    if method == "GET" and not path.endswith(("/exec", "/portforward")):
        return "admin" if path.startswith(FOR_ADMINS) else "viewer"
    return "user" if path.startswith(("/v1/jobs", *OF_NAMESPACES)) else "admin"


def test_every_route_with_every_role(fleet, one):
    secret = fleet.run(elastic("secret-name", 1, 1, 2, gpus=1))
    roles = ["viewer", "user", "admin"]
    outsiders = {role: fleet.new_token(f"other-{role}", role, "other") for role in roles[:2]}
    insiders = {role: fleet.new_token(f"own-{role}", role, *[fleet.namespace][: role != "admin"]) for role in roles}

    def attempt(headers, method, path, job):
        url = fleet.url + path.replace("{id}", job).replace("{name}", "absent")
        query = {"namespace": fleet.namespace} if path.startswith(("/v1/jobs", *OF_NAMESPACES)) else {}
        query.update({"kind": "Secret"} if path == "/v1/companions/{name}" else ASKED.get(path.split("/")[-1], {}))
        body = {"priority": 1} if path.endswith("/move") else {"replicas": 1}
        body = pytorch("intruder") if path in ("/v1/jobs", "/v1/files") else body
        with fleet.http.request(
            method, url, headers=headers, params=query, json=body if method != "GET" else None, stream=True
        ) as reply:
            return reply.status_code, "" if "json" not in reply.headers.get("Content-Type", "") else reply.text

    routes = sorted((method, path) for method, path in openapi.OPERATIONS if path not in OPEN)
    for role, headers in outsiders.items():
        for method, path in routes:
            status, text = attempt(headers, method, path, secret["id"])
            if (
                roles.index(role) < roles.index(least_role(method, path))
                or path == "/metrics"
                or (method, path) == ("POST", "/v1/jobs")
                or (method != "GET" and path.startswith(OF_NAMESPACES))
            ):
                assert status == 403, (role, method, path)
            elif "{id}" in path:
                # Just as for a job that does not exist, by id and by name.
                absent = attempt(headers, method, path, "x" * 16)
                assert (status, text.replace(secret["id"], "x" * 16)) == absent and status == 404
                assert attempt(headers, method, path, "secret-name")[0] == 404
            else:
                assert status in (200, 404) and secret["id"] not in text and "secret-name" not in text, path
        assert fleet.call("GET", "/v1/usage", headers=headers)["items"] == []
    assert fleet.job(secret)["state"] == "Running"

    for role, headers in insiders.items():
        for number, (method, path) in enumerate(routes):
            job = fleet.submit(elastic(f"{role}-{number}", 1, 1, 2, gpus=9))["id"] if "{id}" in path else ""
            status, _ = attempt(headers, method, path, job)
            allowed = roles.index(role) >= roles.index(least_role(method, path)) and (
                path != "/metrics" or role == "admin"
            )
            assert (status not in (401, 403)) == allowed and (status != 404 or "{name}" in path), (role, method, path)


def test_the_event_stream_is_filtered_resumable_and_ends_with_its_token(gateway):
    user = gateway.new_token("user", "user", "mine")
    stream = gateway.events(headers=user)
    gateway.submit(pytorch("theirs"))
    mine = gateway.call("POST", "/v1/jobs", 201, user, json=pytorch("mine"))
    place, event = next(stream)
    assert event["job"] == {"id": mine["id"], "namespace": "mine", "name": "mine", "kind": "PyTorchJob"}
    gateway.post(mine, "cancel")
    assert next(gateway.events(headers={**user, "Last-Event-ID": str(place)}))[1]["state"] == "Cancelled"
    gateway.cli("token", "revoke", "user")
    with pytest.raises(requests.exceptions.ChunkedEncodingError):
        list(stream)
    gateway.call("GET", "/v1/jobs", 401, user)


def test_who_displaced_a_job_is_told_only_to_those_who_may_see_it(fleet, east):
    fleet.config = {"minRunTime": "1ms"}
    east.add_node("n", 1)
    east.add_namespace(fleet.namespace + "-b")
    fleet.join(east)
    victim, user = fleet.run(pytorch("victim", gpus=1)), fleet.new_token("user", "user", fleet.namespace)
    winner = fleet.call(
        "POST",
        f"/v1/jobs?namespace={fleet.namespace}-b",
        json=pytorch("winner", gpus=1, annotations={"muster.dev/priority": "1"}),
    )
    fleet.wait(winner, "Running")
    assert "winner" in fleet.job(victim)["message"]
    paths = [f"/v1/jobs/{victim['id']}{suffix}" for suffix in ("", "/why", "/events", "/incidents")]
    for path in (*paths, "/v1/history"):
        seen = json.dumps(fleet.call("GET", path, headers=user))
        assert "another tenant's job" in seen and "winner" not in seen and winner["id"] not in seen
    fleet.wait(fleet.post(winner, "cancel"), "Cancelled")


def test_tokens_expire_are_hashed_and_outlive_a_restart(gateway):
    token = gateway.cli("token", "create", "kept", "--role", "viewer", "--namespace", "a").stdout.strip()
    brief = gateway.new_token("brief", "viewer", expiresIn="1s")
    gateway.call("GET", "/v1/jobs", headers=brief)
    gateway.call("POST", "/v1/tokens", 409, json={"name": "kept", "role": "admin"})
    assert (
        len(
            gateway.call(
                "POST",
                "/v1/tokens",
                422,
                json={"name": "a b", "role": "admin", "namespaces": ["a"], "expiresIn": "soon"},
            )["errors"]
        )
        == 3
    )
    old = {"Authorization": f"Bearer {gateway.token}"}
    assert "kept" in gateway.cli("token", "list").stdout
    gateway.cli("token", "revoke", "admin")
    gateway.gateway.kill()
    gateway.start_gateway()
    gateway.call("GET", "/v1/jobs", 401, old)
    assert gateway.call("GET", "/v1/whoami", headers={"Authorization": f"Bearer {token}"})["namespaces"] == ["a"]
    eventually(lambda: not gateway.http.get(gateway.url + "/v1/jobs", headers=brief).ok, timeout=1)
    assert "expired" in gateway.call("GET", "/v1/jobs", 401, brief)["detail"]
    assert not any(token.encode() in path.read_bytes() for path in gateway.folder.rglob("*") if path.is_file())


def test_an_email_counts_only_if_it_is_not_said_to_be_unverified(fleet):
    issuer, groups = StubIssuer(), [{"group": "team", "role": "viewer"}]
    fleet.config = {"oidc": {"issuer": issuer.url, "audience": "muster", "usernameClaim": "email", "groups": groups}}
    fleet.start_gateway()
    fleet.call("GET", "/v1/whoami", 200, issuer.token(email="a@example.invalid"))
    for verified, status in ((True, 200), ("true", 200), (False, 401), ("false", 401), (0, 401)):
        fleet.call("GET", "/v1/whoami", status, issuer.token(email="a@example.invalid", email_verified=verified))
    assert "has no sign-in" in fleet.call("GET", "/login", 404)["detail"]
    issuer.shutdown()


def test_oidc(fleet):
    issuer = StubIssuer()
    groups = [
        {"group": "team", "role": "user", "namespaces": [fleet.namespace]},
        {"group": "all", "role": "viewer"},
        {"group": "ops", "role": "admin"},
    ]
    fleet.config = {"oidc": {"issuer": issuer.url, "audience": "muster", "groups": groups}}
    fleet.start_gateway()
    first = issuer.token(aud=["other", "muster"])
    fleet.submit(pytorch("mine"), headers=first)
    assert fleet.call("GET", "/v1/audit", headers=issuer.token(groups="ops"))["items"][0]["actor"] == "oidc:someone"
    fleet.call("GET", "/v1/jobs", 403, issuer.token(groups=["unmapped"]))

    elsewhere, both = fleet.call("POST", "/v1/jobs", json=pytorch("elsewhere")), issuer.token(groups=["team", "all"])
    fleet.call("GET", f"/v1/jobs/{elsewhere['id']}", 200, both)
    fleet.call("POST", f"/v1/jobs/{elsewhere['id']}/cancel", 403, both)

    refused = [
        issuer.token(**claim)
        for claim in ({"iss": "x"}, {"aud": "x"}, {"exp": 5}, {"exp": None}, {"nbf": time.time() + 900}, {"sub": ""})
    ]
    refused += [
        issuer.token(rsa.generate_private_key(65537, 2048)),
        issuer.token("", "none"),
        issuer.token(issuer.published[0]["n"], "HS256"),
    ]
    for headers in refused + [{"Authorization": "Bearer eyJhbGciOiJSUzI1NiJ9.e=0.AQAB"}]:
        fleet.call("GET", "/v1/jobs", 401, headers)

    # PyJWT writes a short coordinate without its leading zero, which is no valid key.
    keys = iter(lambda: ec.generate_private_key(ec.SECP256R1()), None)
    issuer.rotate(
        "second",
        next(
            key for key in keys if min(key.public_key().public_numbers().x, key.public_key().public_numbers().y) >> 248
        ),
        "ES256",
    )
    fleet.call("GET", "/v1/jobs", 200, issuer.token())
    fleet.call("GET", "/v1/jobs", 401, first)
    issuer.shutdown()
    issuer.server_close()
    fleet.call("GET", "/v1/jobs", 503, first)
    fleet.call("GET", "/v1/jobs", 200, issuer.token())


def context(**fields):
    return {"main": {"securityContext": fields}}


BEYOND_BASELINE = [
    {"hostNetwork": True},
    {"hostPID": True},
    {"hostIPC": True},
    {"volumes": [{"name": "v", "hostPath": {"path": "/"}}]},
    context(privileged=True),
    context(capabilities={"add": ["CHOWN", "SYS_ADMIN"]}),
    context(seccompProfile={"type": "Unconfined"}),
    context(appArmorProfile={"type": "Unconfined"}),
    context(seLinuxOptions={"type": "spc_t"}),
    context(seLinuxOptions={"user": "root"}),
    {"securityContext": {"seccompProfile": {"type": "Unconfined"}}},
    {"securityContext": {"sysctls": [{"name": "kernel.msgmax", "value": "1"}]}},
    {"initContainers": [{"name": "i", "image": "i", "securityContext": {"privileged": True}}]},
    {"main": {"ports": [{"containerPort": 1, "hostPort": 1}]}},
    {"main": {"livenessProbe": {"tcpSocket": {"host": "elsewhere", "port": 1}}}},
    {"annotations": {"container.apparmor.security.beta.kubernetes.io/pytorch": "unconfined"}},
]
WITHIN_BASELINE = [
    {},
    {"hostNetwork": False},
    context(capabilities={"add": ["CHOWN"], "drop": ["ALL"]}, runAsUser=0, privileged=False),
    {"securityContext": {"sysctls": [{"name": "net.ipv4.tcp_syncookies", "value": "1"}]}},
]


def test_pod_security_agrees_with_the_api_servers(gateway, east):
    east.patch(
        "namespaces", gateway.namespace, {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "baseline"}}}
    )

    def admitted(pod):
        return east.http.post(
            east.url("pods") + "?dryRun=All", json={**pod, "metadata": {"name": "p", **pod["metadata"]}}
        ).ok

    for fields in WITHIN_BASELINE:
        assert admitted(template(**fields))
        gateway.dry_run(pytorch("a", pod=template(**fields)))
    for fields in BEYOND_BASELINE:
        assert not admitted(template(**fields)), fields
        (error,) = gateway.submit(pytorch("a", pod=template(**fields)), 422)["errors"]
        assert (
            error["field"].startswith("spec.pytorchReplicaSpecs.Worker.template.")
            and "namespace allow" in error["message"]
        )
    for fields in ({"priorityClassName": "system-node-critical"}, {"terminationGracePeriodSeconds": 9999}):
        gateway.submit(pytorch("a", pod=template(**fields)), 422)

    gateway.cli("namespace", "allow", gateway.namespace)
    gateway.gateway.kill()
    gateway.start_gateway()
    privileged = pytorch("a", pod=template(hostPID=True))
    gateway.dry_run(privileged)
    gateway.call("POST", "/v1/jobs", 422, json=privileged)
    gateway.cli("namespace", "restrict", gateway.namespace)
    gateway.submit(privileged, 422)
    for namespace in ("kube-system", "muster-system"):
        gateway.allow_privilege(namespace)
        gateway.call("POST", f"/v1/jobs?namespace={namespace}", 403, json=pytorch("a"))


def test_orders_cannot_be_forged(fleet, one):
    roles = [{"name": "worker", "template": template()}]
    spec = {"roles": roles, "orders": {"carried": {"restarts": 5}, "check": "other", "submitter": "other"}}
    forged = {"apiVersion": "muster.dev/v1", "kind": "MusterJob", "metadata": {"name": "forged"}, "spec": spec}
    fleet.wait(fleet.submit(forged), "Running", restarts=0)
    orders = one.get("musterjobs", "forged")["spec"]["orders"]
    assert orders["submitter"] != "other" and not {"carried", "check"} & set(orders)


def test_what_muster_relies_on_cannot_be_forged(fleet, one):
    target = fleet.run(pytorch("target"))
    uid = one.get("musterjobs", "target")["metadata"]["uid"]
    owner = [{"apiVersion": "muster.dev/v1", "kind": "MusterJob", "name": "target", "uid": uid, "controller": True}]
    forged = pytorch(
        "forged", annotations={"muster.dev/lease": "2001-01-01T00:00:00Z", "muster.dev/carried": '{"restarts": 5}'}
    )
    forged["metadata"].update(
        labels={"muster.dev/job-id": target["id"], "muster.dev/attempt": "9"}, ownerReferences=owner
    )
    forged["spec"]["pytorchReplicaSpecs"]["Worker"]["template"]["metadata"] = {
        "labels": {"muster.dev/job-uid": uid},
        "annotations": {"muster.dev/round": "7"},
        "ownerReferences": owner,
    }
    job = fleet.wait(fleet.submit(forged), "Running", attempt=1, restarts=0)
    made, pod = one.get("musterjobs", "forged")["metadata"], one.get("pods", "forged-worker-0")["metadata"]
    assert made["labels"]["muster.dev/job-id"] == job["id"] and "ownerReferences" not in made
    assert pod["labels"]["muster.dev/job-uid"] == pod["ownerReferences"][0]["uid"] == made["uid"]
    assert pod["annotations"]["muster.dev/round"] == "0" and len(job["warnings"]) == 4


def test_credentials_are_sealed_and_shown_nowhere(fleet, one):
    token = json.loads(one.kubeconfig_through(one.server, fleet.folder).read_text())["users"][0]["user"]["token"]
    said = [json.dumps(fleet.call("GET", path)) for path in ("/v1/clusters", "/v1/audit", "/v1/clusters/east/checks")]
    kept = [path.read_text("latin-1") for path in [fleet.gateway.log, *files_under(fleet.folder / "data")]]
    assert not any(
        form in text
        for text in said + kept
        for form in (token[-40:], base64.b64encode(token.encode()).decode()[-44:-4])
    )
    fleet.gateway.stop()
    fleet.start_gateway("--key-file", fleet.folder / "another.key")
    assert "lacks their key" in fleet.cluster(one)["message"]
    fleet.gateway.stop()
    fleet.start_gateway()
    eventually(lambda: fleet.cluster(one)["ready"])


def test_every_change_is_audited_and_no_refusal_is(fleet, one):
    user = fleet.new_token("someone", "user", fleet.namespace)
    job = fleet.submit(elastic("a", 1, 1, 2, gpus=9), headers=user)
    fleet.submit(elastic("a", 1, 1, 2), 409, headers=user)
    for verb in ("scale", "suspend", "resume", "cancel"):
        fleet.call("POST", f"/v1/jobs/{job['id']}/{verb}", headers=user, json={"replicas": 2})
    fleet.call("DELETE", f"/v1/jobs/{job['id']}", headers=user)
    fleet.queue("q")
    for command in (
        "queue delete q",
        "namespace allow x",
        "cluster drain east",
        "cluster undrain east",
        "cluster remove east",
        "token revoke someone",
    ):
        fleet.cli(*command.split())
    records = fleet.call("GET", "/v1/audit")["items"][::-1]
    by = {
        actor: " ".join(record["action"] for record in records if record["actor"] == actor)
        for actor in ("admin", "someone")
    }
    assert by["someone"] == "job.submit job.scale job.suspend job.resume job.cancel job.delete"
    assert by["admin"] == (
        "cluster.add token.create queue.apply queue.delete namespace.set "
        "cluster.drain cluster.undrain cluster.remove token.revoke"
    )
    assert len(fleet.cli("audit", "--subject", job["id"], "--limit", "2").stdout.splitlines()) == 3

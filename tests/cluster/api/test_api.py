"""The REST contract."""
import http.client
import hashlib
import itertools
import json
import socket
import stat

import pytest
import requests

from harness import case, eventually, free_port, openapi
from harness.jobs import companion, elastic, pytorch, template
from harness.streams import await_idle


@pytest.mark.threads
def test_every_route_answers_as_described(fleet, one):
    for path in ("/healthz", "/readyz", "/v1/jobs", "/v1/clusters", "/v1/profiles"):
        fleet.call("GET", path)
    assert fleet.call("GET", "/openapi.json") == openapi.DOCUMENT
    job = fleet.run(elastic("all", 1, 1, 2))
    for suffix in ("/events", "/incidents", "/why", "/logs", "/manifest", "/parts", "/pods"):
        fleet.job(job, suffix)
    fleet.post(job, "scale", replicas=2)
    fleet.post(job, "suspend")
    fleet.wait(job, "Suspended")
    fleet.post(job, "move", priority=1)
    for verb in ("resume", "cancel"):
        fleet.post(job, verb)
    fleet.send_file(companion("ConfigMap", "c"))
    fleet.call("GET", "/v1/companions")
    fleet.call("DELETE", f"/v1/companions/c?kind=ConfigMap&namespace={fleet.namespace}", 204)
    part = {"digest": hashlib.sha256(b"x").hexdigest(), "size": 1}
    fleet.call("POST", "/v1/code", json={"parts": [part]})
    fleet.call("PUT", f"/v1/code/parts/{part['digest']}", 204, data=b"x")
    fleet.wait(job, "Cancelled")
    fleet.call("DELETE", f"/v1/jobs/{job['id']}", 204)
    settings = {"name": "east", "kubeconfig": (one.folder / "muster-gateway.kubeconfig").read_text()}
    fleet.call("GET", "/v1/clusters/east/nodes")
    for verb in ("cordon", "uncordon"):
        fleet.call("POST", f"/v1/clusters/east/{verb}", 204, json={"node": "big"})
    fleet.call("PUT", "/v1/clusters/east", 200, json=settings)
    fleet.call("PATCH", "/v1/clusters/east", json={"preference": 1})
    fleet.call("POST", "/v1/clusters/east/drain")
    fleet.call("POST", "/v1/clusters/east/undrain")
    fleet.call("DELETE", "/v1/clusters/east", 204)
    fleet.call("POST", "/v1/clusters", 201, json=settings)
    fleet.call("POST", "/v1/queues", 201, json={"name": "q"})
    fleet.queue("q", 200, weight=2)
    for path in ("/v1/queues", "/v1/queues/q", "/v1/usage"):
        fleet.call("GET", path)
    fleet.call("DELETE", "/v1/queues/q", 204)
    assert fleet.call("PATCH", "/v1/queues/default?dryRun=true", json={"weight": 2})["weight"] == 2
    tried = fleet.call("POST", "/v1/queues?dryRun=true", json={"name": "tried"})
    assert (tried["name"], tried["created"], tried["running"]) == ("tried", True, 0)
    fleet.call("POST", "/v1/teams", 201, json={"name": fleet.namespace})
    for path in ("/v1/teams", "/v1/checks"):
        fleet.call("GET", path)
    fleet.call("DELETE", f"/v1/teams/{fleet.namespace}")
    fleet.new_token("t", "viewer")
    fleet.call("POST", "/v1/tokens/t/rotate", 201, json={})
    fleet.allow_privilege()
    fleet.call("PATCH", "/v1/namespaces/a", json={"allow": ["host-ipc"]})
    for path in ("/v1/tokens", "/v1/whoami", "/v1/namespaces", "/v1/audit", "/metrics", "/v1/clusters/east/checks"):
        fleet.call("GET", path)
    fleet.call("GET", "/v1/history")
    fleet.call("DELETE", "/v1/tokens/t", 204)
    assert fleet.call("POST", "/v1/restore/release") == fleet.call("GET", "/v1/restore")
    assert [event["reason"] for _, event in itertools.islice(fleet.events("?after=0"), 1)] == ["Deleted"]
    one.delete("clusterreports")
    eventually(lambda: not fleet.cluster(one)["ready"])
    fleet.call("POST", "/v1/clusters/east/lost")
    # test_researcher.py has the first two, which need real containers, and test_login.py the rest.
    others = {"/v1/jobs/{id}/exec", "/v1/jobs/{id}/portforward", "/login", "/login/device", "/login/token"}
    assert {path for _, path in openapi.OPERATIONS - fleet.seen} == others


@pytest.mark.sqlite
def test_all_but_the_open_routes_need_a_token(gateway):
    for method, path in openapi.OPERATIONS:
        if path.startswith(("/v1", "/metrics")):
            for header in (None, "Bearer wrong", "Basic " + gateway.token):
                gateway.call(method, path, 401, {"Authorization": header})
    for name in ("admin.token", "muster.db"):
        assert stat.S_IMODE((gateway.folder / "data" / name).stat().st_mode) == 0o600
    assert not any(gateway.token.encode() in path.read_bytes() for path in gateway.folder.glob("data/muster.db*"))


def test_a_bad_name_is_refused_and_leaves_nothing(fleet, one):
    (error,) = fleet.submit(case("bad-name.yaml"), 422)["errors"]
    assert (error["field"], error["line"]) == ("metadata.name", 6)
    assert all(part in error["message"] for part in ("1test-master-0", "DNS-1035", '"job-1test"'))
    assert fleet.call("GET", "/v1/jobs")["items"] == []
    assert not one.all("musterjobs") and not one.all("pods") and not one.all("services")


def test_a_converted_name_runs_and_is_told(fleet, one):
    job = fleet.run(pytorch("1_Test", annotations={"muster.dev/names": "convert"}))
    assert job["name"].startswith("job-1-test-") and job["name"] in job["warnings"][0]["message"]
    assert list(one.all("services")) == [job["name"] + "-worker-0"]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


def test_bad_bodies_get_problems_and_the_server_goes_on(gateway):
    for body in ("", "{", "a: [", b"\xff\x00\x01", '{"a": 1, "a": 2}', "[" * 5000, "a: &a [*a]", BOMB, "just text"):
        gateway.submit(body, 400)
    for body in ("{}", "kind: Pod\napiVersion: v1", "a: 1\n---\nb: 2"):
        gateway.submit(body, 422)
    for size in (2 << 20, 30 << 20):
        assert "KiB" in gateway.submit(b"#" * size, 413)["detail"]
    bad = pytorch("x", workers="two", pod=template(main={"resources": {"limits": {"cpu": "1 core"}}}), runPolcy={})
    assert {error["field"] for error in gateway.submit(bad, 422)["errors"]} == {
        "spec.runPolcy",
        "spec.pytorchReplicaSpecs.Worker.replicas",
        "spec.pytorchReplicaSpecs.Worker.template.spec.containers[0].resources.limits.cpu",
    }
    for path in ("/v1/jobs?limit=1001", "/v1/jobs?cursor=x", "/v1/jobs?state=running", "/v1/jobs?%ff=1"):
        gateway.call("GET", path, 400)
    gateway.submit(pytorch("x"), 400, "&dryrun=true")
    gateway.call("GET", "/v1/jobs/%ff%00", 404)
    gateway.call("PATCH", "/v1/jobs", 405)
    with socket.create_connection(("127.0.0.1", gateway.port)) as raw:
        raw.sendall(b"nonsense\r\n\r\n")
        assert b"application/problem+json" in raw.recv(4096)
    assert gateway.submit(pytorch("fine"))["state"] == "Queued"


@pytest.mark.threads
def test_clients_that_hang_up_lose_nothing(gateway):
    for number in range(30):
        connection = http.client.HTTPConnection("127.0.0.1", gateway.port)
        connection.request(
            "POST", "/v1/jobs", json.dumps(pytorch(f"gone-{number}")), {"Authorization": f"Bearer {gateway.token}"}
        )
        connection.close()
    eventually(lambda: len(gateway.call("GET", "/v1/jobs")["items"]) == 30)


@pytest.mark.threads
def test_idempotency_keys_and_names(gateway):
    key = {"Idempotency-Key": "once"}
    first = gateway.submit(pytorch("a"), headers=key)
    assert gateway.submit(pytorch("a"), headers=key)["id"] == first["id"]
    assert gateway.submit(pytorch("b"), 422, headers=key)["errors"][0]["field"] == "Idempotency-Key"
    assert first["id"] in gateway.submit(pytorch("a"), 409)["detail"]
    assert gateway.job(first)["reason"] == "NoClusters"
    assert gateway.post(first, "cancel")["state"] == "Cancelled"
    gateway.post(first, "resume", 409)
    second = gateway.submit(pytorch("a"))
    assert gateway.call("GET", f"/v1/jobs/a?namespace={gateway.namespace}")["id"] == second["id"] != first["id"]


@pytest.mark.threads
def test_pages_hold_each_job_once(gateway):
    gateway.queue("q0")
    gateway.queue("q1")
    ids = [gateway.submit(pytorch(f"j{n}", annotations={"muster.dev/queue": f"q{n % 2}"}))["id"] for n in range(20)]
    listed, cursor = [], ""
    while cursor is not None:
        page = gateway.call("GET", f"/v1/jobs?limit=5&cursor={cursor}")
        listed += [job["id"] for job in page["items"]]
        cursor = page["next"]
        gateway.submit(pytorch(f"later{len(listed)}"))
    assert listed == ids[::-1]
    assert [job["id"] for job in gateway.call("GET", "/v1/jobs?queue=q1&state=Queued")["items"]] == ids[:0:-2]
    assert gateway.call("GET", "/v1/jobs?namespace=other")["items"] == []


@pytest.mark.sqlite
def test_one_gateway_a_folder_and_plain_http_only_on_loopback(gateway):
    second = gateway.cli("gateway", "--data", gateway.folder / "data", "--listen", "127.0.0.1:0", status=1)
    assert "another gateway" in second.stderr
    exposed = gateway.cli("gateway", "--data", gateway.folder / "other", "--listen", f"0.0.0.0:{free_port()}", status=1)
    assert "--allow-plain-http" in exposed.stderr


def test_https(fleet, east, monkeypatch):
    fleet.url, fleet.http.verify = f"https://127.0.0.1:{fleet.port}", str(east.folder / "ca.crt")
    fleet.start_gateway("--tls-cert", east.folder / "server.crt", "--tls-key", east.folder / "server.key")
    fleet.submit(pytorch("secure"))
    fleet.submit(b"#" * (3 << 20), 413)
    with pytest.raises(requests.ConnectionError):
        fleet.http.get(f"http://127.0.0.1:{fleet.port}/healthz")
    assert "certificate" in fleet.cli("get", status=1).stderr
    monkeypatch.setenv("MUSTER_CA", fleet.http.verify)
    assert "secure" in fleet.cli("get").stdout


@pytest.mark.release
def test_logs_stream_and_a_slow_reader_costs_no_memory(fleet, one):
    lines = 500_000
    job = fleet.run(pytorch("talk", pod=template(annotations={"lab/log-lines": str(lines)})))
    url, headers = f"{fleet.url}/v1/jobs/{job['id']}/logs?follow=true", {"Authorization": f"Bearer {fleet.token}"}
    before = fleet.gateway.resident_bytes()
    with fleet.http.get(url, headers=headers, stream=True), fleet.http.get(url, headers=headers, stream=True) as slow:
        # A reader that began later has had every line, so the gateway could have had them too.
        assert one.http.get(one.url("pods", "talk-worker-0/log")).content.count(b"\n") >= lines
        await_idle(fleet.gateway)
        assert fleet.gateway.resident_bytes() - before < lines * 100
        one.end_pod("talk-worker-0")
        assert slow.content.count(b"\n") > lines and slow.content.endswith(b"ended as Succeeded\n")
    fleet.call("GET", f"/v1/jobs/{job['id']}/logs?index=1", 400)
    waiting = fleet.submit(pytorch("waits", gpus=9))
    fleet.call("GET", f"/v1/jobs/{waiting['id']}/logs", 409)


def test_a_kubeconfig_over_rest_holds_only_inline_data(gateway):
    marker = gateway.folder / "ran"
    for field, cluster, user in [
        ("exec", {}, {"exec": {"command": "touch", "args": [str(marker)]}}),
        ("tokenFile", {}, {"tokenFile": str(gateway.folder / "data/admin.token")}),
        ("client-key", {}, {"client-key": str(marker)}),
        ("certificate-authority", {"certificate-authority": str(marker)}, {}),
    ]:
        kubeconfig = {
            "clusters": [{"name": "c", "cluster": {"server": gateway.url, **cluster}}],
            "users": [{"name": "u", "user": user}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
        }
        problem = gateway.call("POST", "/v1/clusters", 422, json={"name": "c", "kubeconfig": json.dumps(kubeconfig)})
        assert field in problem["detail"]
    assert not marker.exists() and gateway.call("GET", "/v1/clusters")["items"] == []


def test_membership_rules(fleet, one):
    kubeconfig = one.folder / "muster-gateway.kubeconfig"
    assert "exists" in fleet.cli("cluster", "add", "east", "--kubeconfig", kubeconfig, status=1).stderr
    assert "already the cluster east" in fleet.cli("cluster", "add", "b", "--kubeconfig", kubeconfig, status=1).stderr
    job = fleet.run(pytorch("stays"))
    assert "1 unfinished job" in fleet.cli("cluster", "remove", "east", status=1).stderr
    follower = fleet.start_cli("logs", "-f", "stays")
    eventually(follower.output)
    fleet.add(one, "--replace", "--label", "region=eu")
    one.end_pod("stays-worker-0")
    fleet.wait(job, "Succeeded", attempt=1)
    assert follower.wait(30) == 0 and follower.output() == fleet.job(job, "/logs")
    assert fleet.cluster(one)["labels"]["region"] == "eu"


def test_the_roles_are_narrow(east):
    def can(account, *what):
        return (
            east.kubectl(
                "auth", "can-i", *what, "-A", f"--as=system:serviceaccount:muster-system:{account}", check=False
            ).returncode
            == 0
        )

    assert can("muster-gateway", "create", "musterjobs") and can("muster-operator", "create", "pods")
    assert can("muster-gateway", "get", "namespace/kube-system")
    assert not any(
        can("muster-gateway", *what)
        for what in [("get", "secrets"), ("list", "nodes"), ("create", "pods"), ("patch", "namespaces")]
    )
    assert not any(
        can("muster-operator", *what) for what in [("get", "secrets"), ("list", "secrets"), ("patch", "nodes")]
    )


def test_a_request_that_is_read_after_its_deadline_does_nothing(gateway):
    for deadline, status in (("2020-01-01T00:00:00Z", 410), ("soon", 400), ("2200-01-01T00:00:00.000Z", 201)):
        gateway.submit(pytorch("once"), status, headers={"Muster-Deadline": deadline})

"""Past a limit comes a quick, clear refusal; and users' text stays text."""
import contextlib
import json
import select
import shutil
import socket
import ssl
import subprocess
import time

import pytest

from harness import MUSTER, eventually
from harness.jobs import pytorch, template


def connect(fleet):
    return socket.create_connection(("127.0.0.1", fleet.port), 10)


def test_connections_and_slow_clients(fleet):
    fleet.config = {"limits": {"connections": 5, "requestTimeout": "2s"}}
    fleet.start_gateway()
    fleet.http.close()
    with contextlib.ExitStack() as stack:
        oldest, *idle, slow = [stack.enter_context(connect(fleet)) for _ in range(8)]
        assert b"503" in (refusal := oldest.recv(4096)) and b"too many connections" in refusal
        slow.settimeout(0.2)
        for byte in b"GET /healthz HTTP/1.1\r\nX: " + b"x" * 100:
            slow.send(bytes([byte]))
            with contextlib.suppress(TimeoutError):
                refusal = slow.recv(4096)
                break
        assert refusal.startswith(b"HTTP/1.1 408") and idle[-1].recv(1) == b""
    eventually(lambda: fleet.answers(fleet.url + "/healthz"))


@pytest.mark.parametrize("limit", ["connections", "open files"])
def test_connections_that_send_nothing_keep_nobody_out(fleet, limit):
    if limit == "connections":
        fleet.config = {"limits": {"connections": 20}}
    else:
        fleet.programs["gateway"] = fleet.folder / "limited"
        fleet.programs["gateway"].write_text(f'#!/bin/sh\nulimit -n 512\nexec {MUSTER} "$@"\n')
        fleet.programs["gateway"].chmod(0o700)
    fleet.start_gateway()
    fleet.http.close()
    with contextlib.ExitStack() as stack:
        for _ in range(600):
            stack.enter_context(connect(fleet))
        assert fleet.http.get(fleet.url + "/healthz", timeout=15).ok


@pytest.mark.release
def test_many_large_unfinished_bodies_take_bounded_memory(gateway):
    with contextlib.ExitStack() as stack:
        senders = [stack.enter_context(connect(gateway)) for _ in range(400)]
        for sender in senders:
            sender.sendall(b"POST /v1/jobs HTTP/1.1\r\nContent-Length: 1200000\r\n\r\n" + b"#" * 1_000_000)
        # 128 MiB hold 134 of them. Which ones depends on the order in which they are read.
        refused = eventually(lambda: select.select(senders, [], [], 0)[0], lambda answered: len(answered) >= 266)
        assert all(sender.recv(4096).startswith(b"HTTP/1.1 503") for sender in refused)
        assert gateway.gateway.resident_bytes() < 250e6
        gateway.submit(pytorch("small"))


def test_each_token_has_its_own_rate(fleet):
    fleet.config = {"limits": {"requestsPerSecond": 2}}
    fleet.start_gateway()
    eager, other = fleet.new_token("eager", "viewer"), fleet.new_token("other", "viewer")
    replies = [fleet.http.get(fleet.url + "/v1/jobs", headers=eager) for _ in range(30)]
    assert [reply.status_code for reply in replies[:4]] == [200] * 4
    refused = [reply for reply in replies if reply.status_code == 429]
    assert len(refused) > 15 and refused[0].headers["Retry-After"]
    fleet.call("GET", "/v1/jobs", headers=other)
    # At two requests a second, the next is allowed after half a second.
    time.sleep(0.6)
    fleet.call("GET", "/v1/jobs", headers=eager)


def test_too_many_replicas(gateway):
    assert "10000" in gateway.submit(pytorch("many", 10_001), 422)["detail"]


def test_users_text_stays_text(fleet, one):
    nasty = "'; DROP TABLE jobs; --\x1b[2J\r\nX-Injected: 1\n$(id)"
    job = fleet.run(pytorch("plain", pod=template(main={"env": [{"name": "A", "value": nasty}]})))
    for query in ("name", "queue", "namespace", "cluster"):
        assert fleet.call("GET", "/v1/jobs", params={query: nasty})["items"] == []
    for query in ("container", "role"):
        fleet.call("GET", f"/v1/jobs/{job['id']}/logs", 400, params={query: "pytorch&follow=true/../" + nasty})
    refused = fleet.cli("submit", "-f-", input=json.dumps(pytorch(nasty, **{nasty: 1})), status=1).stderr
    assert "\x1b" not in refused and len(refused.splitlines()) == 2
    one.set_container("plain-worker-0", "Failed", {"terminated": {"exitCode": 1, "reason": "Error", "message": nasty}})
    fleet.wait(job, "Failed")
    assert not any("\x1b" in fleet.cli(*command).stdout for command in (["get"], ["why", "plain"], ["events", "plain"]))
    for process in (fleet.gateway, fleet.operators["east"]):
        assert all(
            set(json.loads(line)) == {"time", "level", "message"} for line in process.log.read_text().splitlines()
        )


def test_tls_versions_and_a_certificate_that_changes(fleet, east, west):
    def install(lab):
        for name in ("server.key", "server.crt"):
            shutil.copy(lab.folder / name, fleet.folder / name)

    def is_served_by(lab):
        try:
            with ssl.create_default_context(cafile=lab.folder / "ca.crt").wrap_socket(
                connect(fleet), server_hostname="127.0.0.1"
            ):
                return True
        except ssl.SSLError:
            return False

    install(east)
    fleet.url, fleet.http.verify = f"https://127.0.0.1:{fleet.port}", str(east.folder / "ca.crt")
    fleet.start_gateway("--tls-cert", fleet.folder / "server.crt", "--tls-key", fleet.folder / "server.key")
    for version, works in (("-tls1_1", False), ("-tls1_2", True), ("-tls1_3", True)):
        client = ["openssl", "s_client", "-connect", f"127.0.0.1:{fleet.port}", version, "-cipher", "ALL:@SECLEVEL=0"]
        assert (subprocess.run(client, input=b"", capture_output=True).returncode == 0) == works
    (fleet.folder / "server.crt").write_text("half written")
    eventually(lambda: "last good certificate" in fleet.gateway.log.read_text())
    assert is_served_by(east)
    install(west)
    eventually(lambda: is_served_by(west))

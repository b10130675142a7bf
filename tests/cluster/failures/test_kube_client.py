"""Credentials of every sort, and watches that are cut off, against the real API server."""
import http.server
import json
import socket
import subprocess
import threading
import time

import yaml

from harness import eventually
from harness.link import Link
from harness.jobs import pytorch


def kubeconfig(fleet, lab, user, **cluster):
    path = fleet.folder / "kubeconfig"
    path.write_text(
        json.dumps(
            {
                "current-context": "x",
                "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
                "clusters": [
                    {
                        "name": "c",
                        "cluster": {
                            "server": lab.server,
                            "certificate-authority": str(lab.folder / "ca.crt"),
                            **cluster,
                        },
                    }
                ],
                "users": [{"name": "u", "user": user}],
            }
        )
    )
    return path


def token_of(lab, account):
    return yaml.safe_load((lab.folder / f"{account}.kubeconfig").read_text())["users"][0]["user"]["token"]


def configure(fleet, lab, user, **cluster):
    kubeconfig(fleet, lab, user, **cluster)
    (fleet.folder / "gateway.yaml").write_text("clusters: [{name: east, kubeconfig: kubeconfig}]")
    fleet.start_operator(lab)
    fleet.start_gateway("--config", fleet.folder / "gateway.yaml")


def await_message(fleet, lab, part):
    eventually(lambda: fleet.cluster(lab), lambda cluster: part in cluster["message"] if part else cluster["ready"])


def test_a_client_certificate_and_a_server_name(fleet, east):
    subprocess.run(
        [
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "rsa:2048",
            "-nodes",
            "-addext",
            "basicConstraints=CA:FALSE",
            "-subj",
            "/CN=system:serviceaccount:muster-system:muster-gateway",
            "-CA",
            east.folder / "ca.crt",
            "-CAkey",
            east.folder / "ca.key",
            "-keyout",
            "client.key",
            "-out",
            "client.crt",
        ],
        cwd=fleet.folder,
        check=True,
        capture_output=True,
    )
    user = {"client-certificate": "client.crt", "client-key": "client.key"}
    fleet.start_operator(east)
    fleet.start_gateway()
    for name, expected in [("wrong.invalid", "wrong.invalid"), ("kubernetes.default.svc", "")]:
        path = kubeconfig(fleet, east, user, **{"tls-server-name": name})
        fleet.cli("cluster", "add", "east", "--replace", "--kubeconfig", path)
        await_message(fleet, east, expected)


def test_a_token_file_is_read_again(fleet, east):
    (fleet.folder / "token").write_text("expired")
    configure(fleet, east, {"tokenFile": "token"})
    await_message(fleet, east, "Unauthorized")
    (fleet.folder / "token").write_text(token_of(east, "muster-gateway") + "\n")
    await_message(fleet, east, "")
    assert "config file" in fleet.cli("cluster", "remove", "east", status=1).stderr


def test_an_exec_plugin_that_fails_and_then_works(fleet, east):
    plugin, answer = fleet.folder / "plugin", fleet.folder / "answer"
    plugin.write_text('#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >"$NOTE"\nexec cat "$1"\n')
    plugin.chmod(0o755)
    configure(
        fleet,
        east,
        {
            "exec": {
                "command": "./plugin",
                "args": [str(answer)],
                "provideClusterInfo": True,
                "env": [{"name": "NOTE", "value": str(fleet.folder / "note")}],
            }
        },
    )
    await_message(fleet, east, "exited with status 1")
    answer.write_text(json.dumps({"kind": "ExecCredential", "status": {"token": token_of(east, "muster-gateway")}}))
    await_message(fleet, east, "")
    assert json.loads((fleet.folder / "note").read_text())["spec"]["cluster"]["server"] == east.server
    refused = fleet.cli("cluster", "add", "b", "--kubeconfig", fleet.folder / "kubeconfig", status=1)
    assert "config file" in refused.stderr


def test_a_plugin_is_told_of_its_cluster_and_no_proxy_does_not_override_a_proxy_url(fleet, east, monkeypatch):
    plugin, note = fleet.folder / "plugin", fleet.folder / "note"
    plugin.write_text(f'#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >{note}\necho \'{{"status": {{"token": "t"}}}}\'\n')
    plugin.chmod(0o755)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        proxy.settimeout(30)
        cluster = {
            "proxy-url": f"http://127.0.0.1:{proxy.getsockname()[1]}",
            "extensions": [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}],
        }
        configure(fleet, east, {"exec": {"command": "./plugin", "provideClusterInfo": True}}, **cluster)
        with proxy.accept()[0] as connection:
            assert connection.recv(100).startswith(b"CONNECT " + east.server.split("//")[1].encode())
    told = json.loads(note.read_text())["spec"]["cluster"]
    assert (told["proxy-url"], told["config"]) == (cluster["proxy-url"], {"audience": "a"})


def test_a_static_token_wins_over_a_plugin(fleet, east):
    configure(fleet, east, {"token": token_of(east, "muster-gateway"), "exec": {"command": "false"}})
    await_message(fleet, east, "")


def test_watches_share_a_connection_and_resume_after_a_cut(fleet, east):
    east.add_node("n")
    link = Link(east)
    fleet.start_operator(
        east, kubeconfig=kubeconfig(fleet, east, {"token": token_of(east, "muster-operator")}, server=link.url)
    )
    fleet.add(east)
    job = fleet.run(pytorch("patient"))
    assert link.connections <= 2, "HTTP/2 should carry every watch"
    link.up = False
    eventually(lambda: not link.peers)
    east.end_pod("patient-worker-0")
    east.delete("pods", "patient-worker-0")
    link.up = True
    fleet.wait(job, "Succeeded", recoveries=0)
    link.running = False


def test_a_watch_that_has_fallen_too_far_behind_lists_again(fleet, east):
    east.add_node("gone")
    east.add_node("kept")
    link = Link(east)
    fleet.start_operator(
        east, kubeconfig=kubeconfig(fleet, east, {"token": token_of(east, "muster-operator")}, server=link.url)
    )
    eventually(lambda: east.get("clusterreports", "cluster"), lambda report: report and report["status"]["nodes"] == 2)
    link.up = False
    eventually(lambda: not link.peers)
    east.delete("nodes", "gone")
    # A new API server starts its watch cache at the present, and answers older versions with 410.
    east.lab("restart-api-server")
    link.up = True
    eventually(lambda: east.get("clusterreports", "cluster")["status"]["nodes"] == 1)
    link.running = False


def test_retry_after_is_waited_out(fleet, east):
    """A real API server cannot be made to throttle on cue, so this one is a mock."""
    asked = []

    class Throttling(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if "musterjobs" in self.path:
                asked.append(time.monotonic())
            self.send_response(429)
            self.send_header("Retry-After", "2")
            self.end_headers()

    server = http.server.HTTPServer(("127.0.0.1", 0), Throttling)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    fleet.start_gateway()
    path = kubeconfig(fleet, east, {"token": "t"}, server=f"http://127.0.0.1:{server.server_port}")
    fleet.cli("cluster", "add", "busy", "--kubeconfig", path)
    eventually(lambda: len(asked) >= 2)
    server.shutdown()
    assert asked[1] - asked[0] >= 1.9

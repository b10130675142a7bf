"""Pool discovery against a loopback mock that follows Google's published API descriptions."""
import base64
import http.server
import json
import subprocess
import threading
import time
import urllib.parse

import pytest

from harness import case, eventually, steadily
from harness.jobs import pool, pytorch, template
from harness.lab import ZONE

CLUSTER = "projects/p/locations/us-central1/clusters/c"
POOLS = [
    {
        "name": "l4-quad",
        "status": "RUNNING",
        "locations": ["us-central1-a", "us-central1-b"],
        "autoscaling": {"enabled": True, "maxNodeCount": 3},
        "maxPodsConstraint": {"maxPodsPerNode": "32"},
        "config": {
            "machineType": "g2-standard-48",
            "spot": True,
            "diskSizeGb": 200,
            "accelerators": [{"acceleratorCount": "4", "acceleratorType": "nvidia-l4"}],
            "taints": [{"key": "sku", "value": "L4-Quad", "effect": "NO_SCHEDULE"}],
        },
    },
    {
        "name": "fixed",
        "status": "RUNNING",
        "locations": ["us-central1-a"],
        "config": {"machineType": "g2-standard-48"},
    },
]
TOLERANT = [{"operator": "Exists"}]


class Google(http.server.BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def answer(self, status, body, **headers):
        text = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(text), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text)

    def refuse(self, code, status, **headers):
        self.answer(code, {"error": {"code": code, "message": status.lower(), "status": status}}, **headers)

    def grant(self):
        self.answer(200, {"access_token": self.server.token, "expires_in": 3599, "token_type": "Bearer"})

    def do_POST(self):
        form = urllib.parse.parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        signed, _, signature = form["assertion"][0].rpartition(".")
        claims = json.loads(base64.urlsafe_b64decode(signed.split(".")[1] + "=="))
        (self.server.folder / "signature").write_bytes(base64.urlsafe_b64decode(signature + "=="))
        verified = (
            subprocess.run(
                ["openssl", "dgst", "-sha256", "-prverify", "key.pem", "-signature", "signature"],
                input=signed.encode(),
                cwd=self.server.folder,
                capture_output=True,
            ).returncode
            == 0
        )
        if (
            verified
            and form["grant_type"] == ["urn:ietf:params:oauth:grant-type:jwt-bearer"]
            and (claims["iss"], claims["aud"]) == ("muster@example.invalid", self.server.url + "/token")
        ):
            return self.grant()
        self.answer(400, {"error": "invalid_grant", "error_description": "Invalid JWT"})

    def do_GET(self):
        if self.path == "/computeMetadata/v1/instance/service-accounts/default/token":
            return self.grant() if self.headers["Metadata-Flavor"] == "Google" else self.refuse(403, "FORBIDDEN")
        self.server.calls.append(time.monotonic())
        if self.server.fault:
            return self.refuse(*self.server.fault, **{"Retry-After": 2})
        if self.headers["Authorization"] != f"Bearer {self.server.token}":
            return self.refuse(401, "UNAUTHENTICATED")
        if self.path == f"/v1/{CLUSTER}/nodePools" and self.server.pools is None:
            return self.answer(400, {"error": {"message": "Autopilot node pools cannot be accessed or modified."}})
        if self.path == f"/v1/{CLUSTER}/nodePools":
            return self.answer(200, {"nodePools": self.server.pools})
        if self.path == "/compute/v1/projects/p/zones/us-central1-a/machineTypes/g2-standard-48":
            return self.answer(200, {"name": "g2-standard-48", "guestCpus": 48, "memoryMb": 196608})
        self.refuse(404, "NOT_FOUND")


@pytest.fixture
def google(tmp_path):
    server = http.server.HTTPServer(("127.0.0.1", 0), Google)
    server.url, server.folder = f"http://127.0.0.1:{server.server_port}", tmp_path
    server.token, server.fault, server.calls, server.pools = "first", None, [], POOLS
    server.config = {
        "cluster": CLUSTER,
        "refresh": "300ms",
        "containerEndpoint": server.url,
        "computeEndpoint": server.url,
        "metadataEndpoint": server.url,
        "tokenEndpoint": server.url + "/token",
    }
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()


@pytest.mark.clean
def test_pools_come_from_the_api_with_a_service_account_key(fleet, east, google):
    subprocess.run(["openssl", "genrsa", "-out", fleet.folder / "key.pem", "2048"], check=True, capture_output=True)
    (fleet.folder / "key.json").write_text(
        json.dumps({"client_email": "muster@example.invalid", "private_key": (fleet.folder / "key.pem").read_text()})
    )
    fleet.join(
        east,
        gke={**google.config, "credentials": "key-file", "keyFile": str(fleet.folder / "key.json")},
        pools=[{"name": "l4-quad", "costPerHour": 4.0}],
    )
    assert fleet.cluster(east)["pools"] == [
        {
            "name": "l4-quad",
            "nodes": 0,
            "obtainableNodes": 6,
            "costPerHour": 4.0,
            "gpus": [
                {"model": "nvidia-l4", "resource": "nvidia.com/gpu", "total": 0, "used": 0, "free": 0, "obtainable": 24}
            ],
        }
    ]

    def verdict(*arguments, **more):
        return fleet.dry_run(pytorch("probe", *arguments, **more))["clusters"][0]["message"]

    spot = template(4, tolerations=TOLERANT, nodeSelector={"cloud.google.com/gke-spot": "true"})
    assert verdict(6, pod=spot) == "fits after growing by 6 nodes, at 24.00 an hour"
    assert verdict(7, pod=spot) == "can grow by 6 nodes, needs 7"
    assert "no one value" in verdict(4, pod=spot, annotations={"muster.dev/topology": "topology.kubernetes.io/zone"})
    assert verdict(pod=template(4, tolerations=[{"key": "sku", "operator": "Exists"}])) == (
        "taint nvidia.com/gpu=present is not tolerated"
    )
    assert verdict(pod=template(main={"resources": {"limits": {"cpu": 48}}}, tolerations=TOLERANT)) == (
        "needs 48 cpu on one node, the most free is 47810m"
    )


def test_a_discovered_pool_grows(fleet, east, google):
    text = case("pool-at-zero.yaml")
    east.autoscale(
        {
            "name": "l4-quad",
            "maxNodes": 6,
            "allocatable": {"cpu": "47810m", "memory": "180Gi", "pods": "32", "nvidia.com/gpu": "4"},
            "labels": {"cloud.google.com/gke-nodepool": "l4-quad", "topology.kubernetes.io/zone": "us-central1-b"},
        }
    )
    fleet.join(east, gke={**google.config, "credentials": "workload-identity"})
    fleet.run(text)
    eventually(lambda: fleet.cluster(east)["pools"][0], lambda pool: (pool["nodes"], pool["obtainableNodes"]) == (1, 5))


def test_while_the_api_fails_the_last_answer_stands_with_its_age(fleet, east, google):
    config = {**google.config, "credentials": "workload-identity"}
    fleet.join(east, gke=config)
    google.fault, google.calls = (429, "RESOURCE_EXHAUSTED"), []
    (warning,) = eventually(lambda: fleet.cluster(east)["warnings"])
    assert "ago" in warning and "HTTP 429" in warning
    first, second = eventually(lambda: google.calls[:2], lambda calls: len(calls) == 2)
    assert second - first >= 1.9, "Retry-After was not honoured"
    google.fault = (503, "UNAVAILABLE")
    fleet.operators["east"].kill()
    fleet.start_operator(east, gke=config)
    cluster = eventually(lambda: fleet.cluster(east), lambda cluster: "HTTP 503" in cluster["warnings"][0])
    assert cluster["pools"][0]["obtainableNodes"] == 6
    google.token, google.fault = "second", None
    eventually(lambda: not fleet.cluster(east)["warnings"])


def join(fleet, lab, google, **fields):
    google.pools = [{**POOLS[0], **fields}]
    fleet.join(lab, gke={**google.config, "credentials": "workload-identity"})


def probe(fleet, count, selector=None, **more):
    pod = template(4, tolerations=TOLERANT, nodeSelector=selector or {})
    return fleet.dry_run(pytorch("probe", count, pod=pod, **more))["clusters"][0]


def test_any_zone_may_have_all_of_a_total_limit(fleet, east, google):
    join(fleet, east, google, autoscaling={"enabled": True, "totalMaxNodeCount": 4})
    assert fleet.cluster(east)["pools"][0]["obtainableNodes"] == 4
    assert probe(fleet, 4, annotations={"muster.dev/topology": ZONE})["fits"]
    assert probe(fleet, 4, {"topology.gke.io/zone": "us-central1-b"})["fits"]
    assert probe(fleet, 5)["message"] == "can grow by 4 nodes, needs 5"


def test_a_queued_request_is_filled_in_one_zone(fleet, east, google):
    join(fleet, east, google, queuedProvisioning={"enabled": True})
    assert probe(fleet, 3)["fits"] and probe(fleet, 4)["message"] == "can grow by 3 nodes, needs 4"


def test_one_zone_s_failure_rests_only_that_zone(fleet, east, google):
    def zone(letter, **more):
        return pool(letter, labels={"cloud.google.com/gke-nodepool": "l4-quad", ZONE: f"us-central1-{letter}"}, **more)

    east.autoscale(zone("a", stock=0), zone("b", bootFor="1s"))
    join(fleet, east, google)
    assert fleet.run(pytorch("two", 2, pod=template(4, tolerations=TOLERANT)))["attempt"] == 1
    eventually(lambda: probe(fleet, 1)["fits"])
    assert "rests until" in probe(fleet, 1, {ZONE: "us-central1-a"})["message"]


def test_autopilot_is_asked_once(fleet, east, google):
    google.pools = None
    fleet.join(east, gke={**google.config, "credentials": "workload-identity"})
    steadily(lambda: len(google.calls) == 1, 2)
    assert "set autoProvisioning" in fleet.cli("doctor", status=1).stdout

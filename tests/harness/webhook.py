"""An admission webhook on a lab's loopback, which changes the pods of one namespace."""
import base64
import concurrent.futures
import ctypes
import http.server
import itertools
import json
import ssl
import threading
import time

from . import eventually

CLONE_NEWNET = 0x40000000
# Every webhook lets the pod with these labels through as it is, so that one that is down hides no other.
PROBE = {"lab/probe": "true"}
numbers = itertools.count()


def beside_api_server(lab, action):
    """A container lab has a network of its own. A thread joins it, and a socket that is made there stays there."""

    def join_and_act():
        if not lab.simulated:
            with open(f"/proc/{lab.pid('node')}/ns/net") as network:
                assert ctypes.CDLL(None).setns(network.fileno(), CLONE_NEWNET) == 0
        return action()

    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        return thread.submit(join_and_act).result()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        response = self.server.review(request)
        body = json.dumps({**review, "response": {"uid": request["uid"], **response}}).encode() if response else b""
        self.send_response(200 if response else 503)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        """A line for each pod would bury the output of a test that fails."""


class Webhook(http.server.ThreadingHTTPServer):
    """`patch` is a JSON patch, or a function that makes one for a pod. `requests` has all that it has been asked."""

    daemon_threads, request_queue_size = True, 128

    def __init__(self, lab, patch=(), delay=0, down=False, refuses_dry_runs=False):
        beside_api_server(lab, lambda: super(Webhook, self).__init__(("127.0.0.1", 0), Handler))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(lab.folder / "server.crt", lab.folder / "server.key")
        self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        # The API server calls webhooks in the order of their names.
        self.lab, self.name, self.requests, self.probes = lab, f"{lab.namespace}-{next(numbers):06}", [], 0
        self.patch, self.delay, self.down, self.refuses_dry_runs = patch, delay, down, refuses_dry_runs

    def review(self, request):
        if request["object"]["metadata"].get("labels") == PROBE:
            self.probes += 1
            return {"allowed": True}
        self.requests.append(request)
        time.sleep(self.delay)
        if self.down:
            return None
        if self.refuses_dry_runs and request["dryRun"]:
            return {"allowed": False, "status": {"code": 400, "message": "this webhook does not support dry runs"}}
        patch = self.patch(request["object"]) if callable(self.patch) else self.patch
        encoded = base64.b64encode(json.dumps(patch).encode()).decode()
        return {"allowed": True, "patchType": "JSONPatch", "patch": encoded}

    def is_called(self):
        before = self.probes
        metadata, spec = {"name": "probe", "labels": PROBE}, {"containers": [{"name": "a", "image": "a"}]}
        self.lab.http.post(self.lab.url("pods?dryRun=All"), json={"metadata": metadata, "spec": spec})
        return self.probes > before

    def __enter__(self):
        lab = self.lab
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        hook = {
            "name": "test.muster.dev",
            "clientConfig": {
                "url": f"https://127.0.0.1:{self.server_port}",
                "caBundle": base64.b64encode((lab.folder / "ca.crt").read_bytes()).decode(),
            },
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": lab.namespace}},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        lab.create("mutatingwebhookconfigurations", self.name, webhooks=[hook])
        eventually(self.is_called)
        return self

    def __exit__(self, *exception):
        self.lab.delete("mutatingwebhookconfigurations", self.name)
        eventually(lambda: not self.is_called())
        self.shutdown()
        self.server_close()

"""An admission webhook on loopback, which changes the pods of one namespace."""
import base64
import http.server
import json
import ssl
import threading

from . import eventually


class Webhook(http.server.ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, lab, patch):
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                review["response"] = {
                    "uid": review.pop("request")["uid"],
                    "allowed": True,
                    "patchType": "JSONPatch",
                    "patch": base64.b64encode(json.dumps(patch).encode()).decode(),
                }
                body = json.dumps(review).encode()
                self.send_response(200)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)
                self.server.called = True

        super().__init__(("127.0.0.1", 0), Handler)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(lab.folder / "server.crt", lab.folder / "server.key")
        self.socket, self.lab, self.called = context.wrap_socket(self.socket, server_side=True), lab, False

    def __enter__(self):
        lab = self.lab
        threading.Thread(target=self.serve_forever, daemon=True).start()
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
        lab.create("mutatingwebhookconfigurations", lab.namespace, webhooks=[hook])
        pod = {"metadata": {"name": "probe"}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
        eventually(lambda: lab.http.post(lab.url("pods") + "?dryRun=All", json=pod) is None or self.called)
        return self

    def __exit__(self, *exception):
        self.lab.delete("mutatingwebhookconfigurations", self.lab.namespace)
        self.shutdown()

"""The gateway, as Kubernetes's clients see it."""
import json
import os
import subprocess

from .lab import programs

TORCH = "/apis/kubeflow.org/v1/namespaces/{}/pytorchjobs"
QUEUES = "/apis/scheduling.volcano.sh/v1beta1/queues"
HIDDEN = "PGhpZGRlbj4="
MERGE = {"Content-Type": "application/merge-patch+json"}


def as_sent(job):
    """Its spec, without what the gateway adds for clients' sake."""
    added = [("runPolicy", {}), ("completions", 1), ("backoffLimit", 6), ("selector", job["spec"].get("selector"))]
    return dict(field for field in job["spec"].items() if field not in added)


class KubeApi:
    def __init__(self, fleet):
        self.fleet, self.jobs = fleet, TORCH.format(fleet.namespace)
        self.config = fleet.folder / "gateway.kubeconfig"
        self.sign_in()
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(fleet.folder), "KUBECONFIG": str(self.config)}
        self.kubectl_path = programs("kubernetes") / "kubectl"

    def sign_in(self):
        """With the fleet's present token."""
        self.config.write_text(self.fleet.cli("kubeconfig", "-n", self.fleet.namespace).stdout)

    def run(self, *command, input=None, status=0):
        text = input if input is None or isinstance(input, str) else json.dumps(input)
        result = subprocess.run(command, env=self.environment, input=text, capture_output=True, text=True, timeout=120)
        assert status in (None, result.returncode), result.stdout + result.stderr
        return result

    def kubectl(self, *arguments, **more):
        return self.run(self.kubectl_path, *arguments, **more)

    def apply(self, manifest, *flags, **more):
        return self.kubectl("apply", "-f-", *flags, input=manifest, **more)

    def get(self, *arguments):
        return json.loads(self.kubectl("get", "-ojson", *arguments).stdout)

    def follow(self, name, *arguments):
        """Starts kubectl; returns the process and the file that it writes."""
        path = self.fleet.folder / name
        with open(path, "w") as output:
            command = [self.kubectl_path, *arguments]
            return subprocess.Popen(command, env=self.environment, stdout=output, stderr=output), path

    def send(self, method, path, headers=None, **more):
        headers = {"Authorization": f"Bearer {self.fleet.token}", **(headers or {})}
        return self.fleet.http.request(method, self.fleet.url + path, headers=headers, timeout=30, **more)

    def call(self, method, path, expect=None, **more):
        reply = self.send(method, path, **more)
        assert reply.status_code == expect if expect else reply.ok, f"{reply.status_code} {reply.text}"
        assert reply.ok or (reply.json()["kind"], reply.json()["code"]) == ("Status", reply.status_code)
        return reply.json()

    def watch(self, path, headers=None, **query):
        reply = self.send("GET", path, headers, params={"watch": "true", **query}, stream=True)
        assert reply.ok, reply.text
        return map(json.loads, filter(None, reply.iter_lines(None)))

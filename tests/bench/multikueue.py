"""MultiKueue on two real control planes: a manager and a worker, each with a Kueue of its own.

KUEUE names Kueue's manager program, and KUEUE_MANIFESTS the manifests.yaml of the same release.
"""
import base64
import json
import os
import pathlib
import subprocess

import pytest
import yaml

from harness import eventually, free_port
from harness.jobs import condition
from harness.lab import GPU

API, SYSTEM = "kueue.x-k8s.io/v1beta2", "kueue-system"
QUEUE_LABEL = {"kueue.x-k8s.io/queue-name": "queue"}
CONTROLLERS = ("Job.batch", *(f"{kind}.kueue.x-k8s.io" for kind in ("Workload", "LocalQueue", "ClusterQueue")))
# Kueue reads a certificate from a fixed path, so it gets an empty /etc that only it sees.
OWN_ETC = 'mount -t tmpfs none /etc; mkdir -p /etc/kueue/metrics; ln -s "$0" /etc/kueue/metrics/certs; exec "$@"'


def supplied():
    if not (os.environ.get("KUEUE") and os.environ.get("KUEUE_MANIFESTS")):
        pytest.skip("MultiKueue is not run, since KUEUE and KUEUE_MANIFESTS do not name its program and its manifests")
    return os.environ["KUEUE"], pathlib.Path(os.environ["KUEUE_MANIFESTS"]).read_text()


def encode(text):
    return base64.b64encode(text.encode()).decode()


def kueue_object(kind, name, spec, **metadata):
    return {"apiVersion": API, "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


class Kueue:
    """It runs on the host, where the API server calls its webhooks. Its client has no rate limit."""

    def __init__(self, lab, folder):
        program, manifests = supplied()
        self.lab, self.port, health = lab, free_port(), free_port()
        folder.mkdir()
        subject = ["-subj", "/CN=kueue", "-addext", "subjectAltName=IP:127.0.0.1"]
        files = ["-keyout", folder / "tls.key", "-out", folder / "tls.crt"]
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        subprocess.run(["openssl", "req", "-x509", *key, *subject, *files], check=True, capture_output=True)
        self.certificate = encode((folder / "tls.crt").read_text())
        self.install(manifests)
        config = {
            "apiVersion": "config.kueue.x-k8s.io/v1beta2",
            "kind": "Configuration",
            "namespace": SYSTEM,
            "health": {"healthProbeBindAddress": f"127.0.0.1:{health}"},
            "metrics": {"bindAddress": "0"},
            "webhook": {"host": "127.0.0.1", "port": self.port, "certDir": str(folder)},
            "internalCertManagement": {"enable": False},
            "leaderElection": {"leaderElect": False},
            "controller": {"groupKindConcurrency": dict.fromkeys(CONTROLLERS, 10)},
            "clientConnection": {"qps": -1},
            "integrations": {"frameworks": ["batch/job"]},
            "featureGates": {"VisibilityOnDemand": False},
        }
        (folder / "config.json").write_text(json.dumps(config))
        arguments = ["--config", folder / "config.json", "--kubeconfig", lab.folder / "admin.kubeconfig"]
        with open(folder / "kueue.log", "w") as log:
            command = ["unshare", "--map-root-user", "--mount", "sh", "-ec", OWN_ETC, folder, program, *arguments]
            self.process = subprocess.Popen([*command, "--zap-log-level=error"], stdout=log, stderr=log)

    def install(self, manifests):
        """Of its webhooks, it gets only those that Jobs and its own kinds need."""
        kept = []
        for each in filter(None, yaml.load_all(manifests, yaml.CSafeLoader)):
            if each["kind"].endswith("WebhookConfiguration"):
                own = (["batch"], ["kueue.x-k8s.io"])
                each["webhooks"] = [hook for hook in each["webhooks"] if hook["rules"][0]["apiGroups"] in own]
            elif each["kind"] not in ("CustomResourceDefinition", "Namespace"):
                continue
            conversion = each.get("spec", {}).get("conversion", {}).get("webhook")
            for hook in filter(None, [*each.get("webhooks", []), conversion]):
                path = hook["clientConfig"]["service"]["path"]
                hook["clientConfig"] = {"url": f"https://127.0.0.1:{self.port}{path}", "caBundle": self.certificate}
            kept.append(each)
        self.lab.kubectl("apply", "--server-side", "-f-", input="\n---\n".join(map(json.dumps, kept)))
        self.lab.kubectl("wait", "--for=condition=Established", "crd", "--all")

    def apply(self, *objects):
        text = "\n---\n".join(map(json.dumps, objects))
        eventually(lambda: self.lab.kubectl("apply", "-f-", input=text, check=False), lambda done: not done.returncode)

    def add_queue(self, gpus, **spec):
        quota = {"name": "any", "resources": [{"name": GPU, "nominalQuota": gpus}]}
        spec.update(namespaceSelector={}, resourceGroups=[{"coveredResources": [GPU], "flavors": [quota]}])
        self.apply(
            kueue_object("ResourceFlavor", "any", {}),
            kueue_object("ClusterQueue", "queue", spec),
            kueue_object("LocalQueue", "queue", {"clusterQueue": "queue"}, namespace=self.lab.namespace),
        )
        eventually(lambda: condition(self.lab.get(f"{API}/clusterqueues", "queue"), "Active"))

    def manage(self, worker, gpus):
        view = worker.lab.kubectl("config", "view", "--flatten", "--raw").stdout
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "worker", "namespace": SYSTEM}}
        source = {"kubeConfig": {"locationType": "Secret", "location": "worker"}}
        parameters = {"apiGroup": "kueue.x-k8s.io", "kind": "MultiKueueConfig", "name": "fleet"}
        check = {"controllerName": "kueue.x-k8s.io/multikueue", "parameters": parameters}
        worker.add_queue(gpus)
        self.apply(
            {**secret, "data": {"kubeconfig": encode(view)}},
            kueue_object("MultiKueueCluster", "worker", {"clusterSource": source}),
            kueue_object("MultiKueueConfig", "fleet", {"clusters": ["worker"]}),
            kueue_object("AdmissionCheck", "fleet", check),
        )
        self.add_queue(gpus, admissionChecksStrategy={"admissionChecks": [{"name": "fleet"}]})

    def stop(self):
        self.process.kill()
        self.process.wait()

"""One real cluster, seen as its admin."""
import json
import pathlib
import shutil
import subprocess
import tempfile
import threading

import requests
import yaml

from . import BUILD, MUSTER, ROOT, eventually

SERVED = (
    "pytorchjobs.kubeflow.org,tfjobs.kubeflow.org,mpijobs.kubeflow.org,jobs.batch.volcano.sh,"
    "mpijobs.training.kubedl.io,jobs.batch"
)
GROUPS = {
    "musterjobs": "muster.dev/v1",
    "clusterreports": "muster.dev/v1",
    "horizontalpodautoscalers": "autoscaling/v2",
    "pytorchjobs": "kubeflow.org/v1",
    "tfjobs": "kubeflow.org/v1",
    "podgroups": "scheduling.volcano.sh/v1beta1",
    "provisioningrequests": "autoscaling.x-k8s.io/v1",
    "leases": "coordination.k8s.io/v1",
    "roles": "rbac.authorization.k8s.io/v1",
    "runtimeclasses": "node.k8s.io/v1",
    "daemonsets": "apps/v1",
    "priorityclasses": "scheduling.k8s.io/v1",
}
GPU = "nvidia.com/gpu"


def programs(name):
    found = subprocess.run([ROOT / "tests/lab/programs", name], check=True, stdout=subprocess.PIPE, text=True)
    return pathlib.Path(found.stdout.strip())


def manifests(*arguments):
    return subprocess.check_output([MUSTER, "manifests", *arguments], text=True)


class Lab:
    def __init__(self, name, kind, crds, image=None):
        self.name = name
        self.namespace = "default"
        self.folder = pathlib.Path(tempfile.mkdtemp(prefix="muster-lab-"))
        self.programs = programs("kubernetes")
        (self.folder / "crds").mkdir()
        for number, text in enumerate(crds):
            (self.folder / "crds" / f"{number}.yaml").write_text(text)
        if image:
            shutil.copy(image, self.folder)
        self.lab(kind, BUILD / "simulator")
        self.server = yaml.safe_load((self.folder / "admin.kubeconfig").read_text())["clusters"][0]["cluster"]["server"]
        self.http = requests.Session()
        self.http.trust_env = False
        self.http.verify = str(self.folder / "ca.crt")
        self.http.headers["Authorization"] = "Bearer " + (self.folder / "admin.token").read_text().strip()
        self.install_accounts()

    def install_accounts(self):
        """Muster runs under exactly the roles that it ships."""
        self.kubectl("apply", "--server-side", "-f-", input=manifests("operator", "--no-deployment", "--serve", SERVED))
        self.kubectl("apply", "--server-side", "-f-", input=manifests("gateway"))
        self.lab("account", "muster-operator")
        self.lab("account", "muster-gateway")

    def writes(self):
        """Every write so far by the gateway's or the operator's account, as (account, verb, resource)."""
        records = map(json.loads, (self.folder / "audit.json").read_text().splitlines())
        return [
            (
                record["user"]["username"].split(":muster-")[-1],
                record["verb"],
                "/".join(filter(None, map(record["objectRef"].get, ("resource", "subresource")))),
            )
            for record in records
        ]

    def kubeconfig_through(self, url, folder, user=None):
        """The gateway's, for a relay."""
        config = yaml.safe_load((self.folder / "muster-gateway.kubeconfig").read_text())
        config["clusters"][0]["cluster"]["server"] = url
        config["users"][0]["user"] = user or config["users"][0]["user"]
        path = folder / f"{self.name}-{url.rsplit(':', 1)[1]}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def lab(self, command, *arguments):
        subprocess.run([ROOT / "tests/lab/lab", command, self.folder, *arguments], check=True)

    def stop(self):
        self.lab("stop")
        shutil.rmtree(self.folder, ignore_errors=True)

    def pid(self, program):
        return int((self.folder / f"{program}.pid").read_text())

    def kubectl(self, *arguments, input=None, check=True):
        result = subprocess.run(
            [
                self.programs / "kubectl",
                "--kubeconfig",
                self.folder / "admin.kubeconfig",
                "--cache-dir",
                self.folder / "kubectl-cache",
                *arguments,
            ],
            input=input,
            capture_output=True,
            text=True,
        )
        assert not check or result.returncode == 0, result.stderr
        return result

    def apply(self, manifest, check=True):
        text = manifest if isinstance(manifest, str) else json.dumps(manifest)
        return self.kubectl("apply", "-n", self.namespace, "-f-", input=text, check=check)

    def url(self, resource, name="", namespace=None):
        """`resource` is a plural, or API_VERSION/PLURAL."""
        group, _, plural = resource.rpartition("/")
        group = group or GROUPS.get(plural, "v1")
        scoped = plural not in ("nodes", "namespaces", "clusterreports", "runtimeclasses", "priorityclasses")
        scope = f"/namespaces/{namespace or self.namespace}" if scoped else ""
        return f"{self.server}/{'api' if group == 'v1' else 'apis'}/{group}{scope}/{plural}/{name}".rstrip("/")

    def get(self, resource, name, namespace=None):
        reply = self.http.get(self.url(resource, name, namespace))
        assert reply.status_code in (200, 404), reply.text
        return reply.json() if reply.ok else None

    def all(self, resource, namespace=None):
        return {item["metadata"]["name"]: item for item in self.get(resource, "", namespace)["items"]}

    def create(self, resource, name, namespace=None, metadata=None, **fields):
        reply = self.http.post(
            self.url(resource, "", namespace), json={"metadata": {"name": name, **(metadata or {})}, **fields}
        )
        assert reply.ok, reply.text
        return reply.json()

    def patch(self, resource, name, body):
        reply = self.http.patch(
            self.url(resource, name), json=body, headers={"Content-Type": "application/merge-patch+json"}
        )
        assert reply.ok, reply.text

    def delete(self, resource, name="", namespace=None, **options):
        reply = self.http.delete(self.url(resource, name, namespace), json=options)
        assert reply.status_code in (200, 202, 404), reply.text

    def add_namespace(self, name):
        if not self.get("namespaces", name):
            self.create("namespaces", name)
        eventually(lambda: self.get("serviceaccounts", "default", name))

    def add_node(self, name, gpus=0, labels=None, ready=True, allocatable=None, **spec):
        offered = {"cpu": "64", "memory": "256Gi", "pods": "500", GPU: str(gpus), **(allocatable or {})}
        self.create(
            "nodes",
            name,
            metadata={"labels": {"kubernetes.io/os": "linux", **(labels or {})}},
            spec=spec,
            status={"allocatable": offered, "conditions": [{"type": "Ready", "status": str(ready)}]},
        )

    def pods(self, prefix=""):
        return {name: pod for name, pod in self.all("pods").items() if name.startswith(prefix)}

    def await_pods(self, *names, unlike=()):
        """Waits until just these pods exist and run, none of them one of `unlike`."""
        old = {pod["metadata"]["uid"] for pod in unlike}
        return eventually(
            self.pods,
            lambda pods: set(pods) == set(names)
            and all(pod["status"]["phase"] == "Running" and pod["metadata"]["uid"] not in old for pod in pods.values()),
        )

    def set_container(self, name, phase, state, **more):
        container = self.get("pods", name)["spec"]["containers"][0]
        status = {
            "name": container["name"],
            "image": "i",
            "imageID": "",
            "ready": False,
            "restartCount": 0,
            "state": state,
            **more,
        }
        self.patch("pods", name + "/status", {"status": {"phase": phase, "containerStatuses": [status]}})

    def end_pod(self, name, code=0, reason="Error"):
        self.set_container(
            name,
            "Failed" if code else "Succeeded",
            {"terminated": {"exitCode": code, "reason": reason if code else "Completed"}},
        )

    def autoscale(self, *pools):
        (self.folder / "autoscaler.new").write_text(json.dumps({"pools": pools}))
        (self.folder / "autoscaler.new").rename(self.folder / "autoscaler.json")

    def record_pods(self):
        """Returns a function that gives every pod created since this call."""
        version = self.get("pods", "")["metadata"]["resourceVersion"]
        url, pods = self.url("pods"), []

        def follow(version=version):
            # The server ends a watch that it finds slow.
            while True:
                with self.http.get(url, params={"watch": 1, "resourceVersion": version}, stream=True) as reply:
                    for event in map(json.loads, reply.iter_lines()):
                        version = event["object"]["metadata"]["resourceVersion"]
                        if event["object"]["metadata"]["name"] == "end-of-record":
                            return
                        if event["type"] == "ADDED":
                            pods.append(event["object"])

        def created():
            self.create(
                "pods", "end-of-record", spec={"containers": [{"name": "a", "image": "a"}], "schedulerName": "none"}
            )
            self.delete("pods", "end-of-record")
            watcher.join(30)
            assert not watcher.is_alive()
            return pods

        watcher = threading.Thread(target=follow, daemon=True)
        watcher.start()
        return created

    def clear(self, namespace):
        for name, job in self.all("musterjobs", namespace).items():
            if job["metadata"].get("finalizers"):
                self.http.patch(
                    self.url("musterjobs", name, namespace),
                    json={"metadata": {"finalizers": []}},
                    headers={"Content-Type": "application/merge-patch+json"},
                )
        for resource in (
            "musterjobs",
            "pytorchjobs",
            "tfjobs",
            "kubeflow.org/v1/mpijobs",
            "batch/v1/jobs",
            "daemonsets",
            "training.kubedl.io/v1alpha1/mpijobs",
            "batch.volcano.sh/v1alpha1/jobs",
            "provisioningrequests",
        ):
            self.delete(resource, "", namespace)
        self.delete("pods", "", namespace, gracePeriodSeconds=0)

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
    "mpijobs.training.kubedl.io,jobs.batch,jobsets.jobset.x-k8s.io,trainjobs.trainer.kubeflow.org,rayjobs.ray.io"
)
GROUPS = {
    "musterjobs": "muster.dev/v1",
    "clusterreports": "muster.dev/v1",
    "horizontalpodautoscalers": "autoscaling/v2",
    "pytorchjobs": "kubeflow.org/v1",
    "tfjobs": "kubeflow.org/v1",
    "jobsets": "jobset.x-k8s.io/v1alpha2",
    "trainjobs": "trainer.kubeflow.org/v1alpha1",
    "rayjobs": "ray.io/v1",
    "podgroups": "scheduling.volcano.sh/v1beta1",
    "provisioningrequests": "autoscaling.x-k8s.io/v1",
    "computedomains": "resource.nvidia.com/v1beta1",
    "leases": "coordination.k8s.io/v1",
    "roles": "rbac.authorization.k8s.io/v1",
    "clusterroles": "rbac.authorization.k8s.io/v1",
    "runtimeclasses": "node.k8s.io/v1",
    **dict.fromkeys(["daemonsets", "deployments", "replicasets"], "apps/v1"),
    "priorityclasses": "scheduling.k8s.io/v1",
    "mutatingwebhookconfigurations": "admissionregistration.k8s.io/v1",
    **dict.fromkeys(["storageclasses", "csinodes"], "storage.k8s.io/v1"),
    **dict.fromkeys(
        ["resourceslices", "deviceclasses", "resourceclaims", "resourceclaimtemplates"], "resource.k8s.io/v1"
    ),
}
UNSCOPED = {
    "nodes",
    "namespaces",
    "clusterreports",
    "runtimeclasses",
    "priorityclasses",
    "persistentvolumes",
    "clusterroles",
    "mutatingwebhookconfigurations",
    "storageclasses",
    "csinodes",
    "resourceslices",
    "deviceclasses",
    "clusterqueues",
}
GPU = "nvidia.com/gpu"
GPU_DRIVER, DISKS = "gpu.nvidia.com", "disks.lab.example"
HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
LINUX = {"kubernetes.io/os": "linux"}


def device_slice(node, count, model="NVIDIA H100"):
    device = {"attributes": {"productName": {"string": model}}, "capacity": {"memory": {"value": "80Gi"}}}
    return {
        "driver": GPU_DRIVER,
        "nodeName": node,
        "pool": {"name": node, "generation": 1, "resourceSliceCount": 1},
        "devices": [{"name": f"gpu-{number}", **device} for number in range(count)],
    }


def programs(name):
    found = subprocess.run([ROOT / "tests/lab/programs", name], check=True, stdout=subprocess.PIPE, text=True)
    return pathlib.Path(found.stdout.strip())


def manifests(*arguments):
    return subprocess.check_output([MUSTER, "manifests", *arguments], text=True)


class Lab:
    def __init__(self, name, kind, crds, image=None):
        self.name, self.simulated = name, kind == "simulated"
        # Each node that is added offers these too.
        self.devices = {}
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

    def find_process(self, program):
        """Of a container lab, whose own files have the ids that it sees inside."""
        own, outer = int((self.folder / f"inside/{program}.pid").read_text()), self.pid("node")
        (first,) = pathlib.Path(f"/proc/{outer}/task/{outer}/children").read_text().split()
        for pid in pathlib.Path(f"/proc/{first}/task/{first}/children").read_text().split():
            if f"NSpid:\t{pid}\t{own}\n" in pathlib.Path(f"/proc/{pid}/status").read_text():
                return int(pid)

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
        """`resource` is a plural, or API_VERSION/PLURAL, and may have a query."""
        resource, mark, query = resource.partition("?")
        group, _, plural = resource.rpartition("/")
        group = group or GROUPS.get(plural, "v1")
        scope = "" if plural in UNSCOPED else f"/namespaces/{namespace or self.namespace}"
        root = "api" if group == "v1" else "apis"
        return f"{self.server}/{root}/{group}{scope}/{plural}/{name}".rstrip("/") + mark + query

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

    def patch(self, resource, name, body, namespace=None):
        reply = self.http.patch(
            self.url(resource, name, namespace), json=body, headers={"Content-Type": "application/merge-patch+json"}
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
        offered = {"cpu": "64", "memory": "256Gi", "pods": "500", GPU: str(gpus), **self.devices, **(allocatable or {})}
        self.create(
            "nodes",
            name,
            metadata={"labels": {**LINUX, HOST: name, **(labels or {})}},
            spec=spec,
            status={"allocatable": offered, "conditions": [{"type": "Ready", "status": str(ready)}]},
        )

    def add_volumes(self, count, folder="/nowhere"):
        """For claims of no storage class to bind to."""
        for number in range(count):
            name = f"{self.namespace}-{number}"
            path = {"path": f"{folder}/{name}", "type": "DirectoryOrCreate"}
            spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": path}
            self.create("persistentvolumes", name, spec=spec)

    def add_bound_claim(self, name, key=None, values=(), mode="ReadWriteMany"):
        """Its volume is a CSI driver's, and can be reached from nodes whose `key` has one of the values."""
        common = {"accessModes": [mode], "storageClassName": ""}
        volume, reference = f"{self.namespace}-{name}", {"namespace": self.namespace, "name": name}
        terms = [{"matchExpressions": [{"key": key, "operator": "In", "values": list(values)}]}]
        spec = {**common, "capacity": {"storage": "1Gi"}, "csi": {"driver": DISKS, "volumeHandle": volume}}
        if key:
            spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": terms}}
        self.create("persistentvolumes", volume, spec={**spec, "claimRef": reference})
        # A claim that comes before the controller has seen its volume waits for the next resync.
        eventually(lambda: self.get("persistentvolumes", volume)["status"].get("phase") == "Available")
        asked = {**common, "volumeName": volume, "resources": {"requests": {"storage": "1Gi"}}}
        self.create("persistentvolumeclaims", name, spec=asked)
        eventually(lambda: self.get("persistentvolumeclaims", name)["status"].get("phase") == "Bound")

    def limit_attachments(self, node, count):
        driver = {"name": DISKS, "nodeID": node, "allocatable": {"count": count}}
        self.create("csinodes", node, spec={"drivers": [driver]})

    def add_devices(self, node, count, model="NVIDIA H100"):
        if not self.get("deviceclasses", GPU_DRIVER):
            selector = {"cel": {"expression": f"device.driver == '{GPU_DRIVER}'"}}
            self.create("deviceclasses", GPU_DRIVER, spec={"selectors": [selector]})
        if node:
            self.create("resourceslices", node, spec=device_slice(node, count, model))

    def add_claim_template(self, name, count, *expressions):
        request = {"deviceClassName": GPU_DRIVER, "count": count}
        request["selectors"] = [{"cel": {"expression": each}} for each in expressions]
        devices = {"requests": [{"name": "gpus", "exactly": request}]}
        self.create("resourceclaimtemplates", name, spec={"spec": {"devices": devices}})

    def claims(self):
        """The UIDs of those that are not being deleted, by name."""
        found = {name: claim["metadata"] for name, claim in self.all("persistentvolumeclaims").items()}
        return {name: meta["uid"] for name, meta in found.items() if "deletionTimestamp" not in meta}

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
        """Sets the first container's state. A pod with lab/helpers runs on when that container ends."""
        pod = self.get("pods", name)
        container = pod["spec"]["containers"][0]
        status = {
            "name": container["name"],
            "image": "i",
            "imageID": "",
            "ready": False,
            "restartCount": 0,
            "state": state,
            **more,
        }
        statuses = [status]
        if "lab/helpers" in pod["metadata"].get("annotations", {}) and "terminated" in state:
            phase, statuses = "Running", statuses + pod["status"]["containerStatuses"][1:]
        self.patch("pods", name + "/status", {"status": {"phase": phase, "containerStatuses": statuses}})

    def end_pod(self, name, code=0, reason="Error"):
        self.set_container(
            name,
            "Failed" if code else "Succeeded",
            {"terminated": {"exitCode": code, "reason": reason if code else "Completed"}},
        )

    def evict(self, name, namespace=None):
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        reply = self.http.post(self.url("pods", name + "/eviction", namespace), json=body)
        assert reply.ok, reply.text

    def autoscale(self, *pools):
        pools = [{**pool, "labels": {**LINUX, **pool.get("labels", {})}} for pool in pools]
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

    def clear(self, own):
        """Besides the test's own namespace, this empties each other one that it has put jobs in. A pod that stayed
        behind would take room on a later test's node of the same name."""
        jobs = self.http.get(f"{self.server}/apis/muster.dev/v1/musterjobs").json()["items"]
        for namespace in {own, *(job["metadata"]["namespace"] for job in jobs)}:
            self.clear_namespace(namespace)
        for label in ("tail-of", "node-order", "epoch-of", "receipt-of"):
            self.delete(f"configmaps?labelSelector=muster.dev/{label}", "", "muster-system")
        for resource in ("persistentvolumes", "storageclasses", "csinodes", "resourceslices", "deviceclasses"):
            self.delete(resource)

    def clear_namespace(self, namespace):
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
            "jobsets",
            "trainjobs",
            "rayjobs",
            "daemonsets",
            "training.kubedl.io/v1alpha1/mpijobs",
            "batch.volcano.sh/v1alpha1/jobs",
            "provisioningrequests",
        ):
            self.delete(resource, "", namespace)
        self.delete("pods", "", namespace, gracePeriodSeconds=0)
        for resource in ("persistentvolumeclaims", "resourceclaims", "resourceclaimtemplates"):
            self.delete(resource, "", namespace)

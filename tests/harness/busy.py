"""What a real cluster has and a clean lab lacks. A test turns each condition on with one line:

    east.busy.inject_proxy()                            until the test ends
    with east.busy.disk_pressure("a"): ...              for a block
    east.busy.restart_device_plugin("a").lasting(3)     for so many seconds, while the test goes on

Admission concerns the test's own namespace, and works in both labs. The rest needs simulated nodes.
"""
import contextlib
import copy
import functools
import os
import signal
import threading

from . import eventually
from .lab import GPU, LINUX
from .webhook import Webhook

# A node offers these through `add_node(allocatable=...)`, or all nodes do through `Busy.devices`.
NETWORK_CARDS = {"nvidia.com/roce_gdr": "8", "rdma/hca": "1k", "vpc.amazonaws.com/efa": "4"}
OTHER_DEVICES = {"smarter-devices/fuse": "20", "volcano.sh/vgpu-memory": "81920"}
MIG, TIME_SLICED = {"nvidia.com/mig-1g.10gb": "7"}, {"nvidia.com/gpu.shared": "16"}

TOLERATION = {"key": "lab/tenant", "operator": "Exists", "effect": "NoSchedule"}
SMALL = {"cpu": "10m", "memory": "16Mi"}
AMPLE = {"requests.cpu": "1M", "requests.memory": "1Pi", f"requests.{GPU}": "1M", "pods": "1M"}
# The container lab's image runs until it is told to stop.
HELPER = {"image": "bash", "imagePullPolicy": "Never", "resources": {"requests": SMALL}}
FILLER, OUTRANKING = -1, 1000
FOR_EVER = "1000h"


def node_affinity(key, operator, *values):
    terms = [{"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}]
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}


class Condition(contextlib.ExitStack):
    """Closing it ends the condition. `subject` is what plays it, such as a Webhook."""

    timer = subject = None

    def __exit__(self, *exception):
        """The condition is not told of a test's failure, so it is always undone."""
        super().__exit__(None, None, None)

    def lasting(self, seconds):
        self.timer = threading.Timer(seconds, self.close)
        self.timer.start()
        return self

    def finish(self):
        if self.timer:
            self.timer.cancel()
            self.timer.join()
        self.close()


def condition(generator):
    """The method starts the condition before its `yield`, and ends it after."""

    @functools.wraps(generator)
    def start(busy, *arguments, **more):
        started = Condition()
        started.subject = started.enter_context(contextlib.contextmanager(generator)(busy, *arguments, **more))
        busy.callback(started.finish)
        return started

    return start


class Busy(contextlib.ExitStack):
    def __init__(self, lab):
        super().__init__()
        self.lab, self.others, self.is_usual = lab, f"{lab.namespace}-others", False

    def as_usual(self, pod_security):
        """Turns on what should change the outcome of no job."""
        self.is_usual = True
        self.select_nodes(LINUX)
        self.tolerate()
        self.default_requests({"memory": SMALL["memory"]})
        # The proxy is left out, since a pod with one holds its GPUs for 5 s after its own containers have ended,
        # and most jobs of the chaos run take about one. So are the sidecar's restarts, since the simulator gives
        # all runs of a container the same lines and times, which that run would take for lines that were doubled.
        self.inject_sidecar()
        self.webhook(delay=0.01)
        self.quota()
        self.limit_range()
        self.pod_security(pod_security)
        if self.lab.simulated:
            self.devices({**NETWORK_CARDS, **OTHER_DEVICES})
            self.daemon_set()
            self.inference()
            self.outranking_pods()
            self.fillers(2, gpus=1)

    # Admission

    @condition
    def webhook(self, patch=(), **manner):
        """It may have a `delay`, be `down`, or be one that `refuses_dry_runs`."""
        with Webhook(self.lab, patch, **manner) as webhook:
            yield webhook

    def policy(self, change):
        """`change` is given each new pod's spec and annotations to edit."""

        def patch(pod):
            spec, notes = copy.deepcopy((pod["spec"], pod["metadata"].get("annotations", {})))
            change(spec, notes)
            return [
                {"op": "replace", "path": "/spec", "value": spec},
                {"op": "add", "path": "/metadata/annotations", "value": notes},
            ]

        return self.webhook(patch)

    def select_nodes(self, labels):
        return self.policy(lambda spec, notes: spec.setdefault("nodeSelector", {}).update(labels))

    def tolerate(self, toleration=TOLERATION):
        return self.policy(lambda spec, notes: spec.setdefault("tolerations", []).append(toleration))

    def replace_affinity(self, affinity):
        return self.policy(lambda spec, notes: spec.update(affinity=affinity))

    def default_requests(self, requests):
        def change(spec, notes):
            for container in spec["containers"]:
                resources = container.setdefault("resources", {})
                resources["requests"] = {**requests, **resources.get("requests", {})}

        return self.policy(change)

    def inject_proxy(self, **container):
        """It is an ordinary container, and never exits."""

        def change(spec, notes):
            spec["containers"].append({"name": "mesh-proxy", **HELPER, **container})
            notes["lab/helpers"] = "true"

        return self.policy(change)

    def inject_sidecar(self, restarts_every=None, **container):
        """It is a native sidecar, as a storage driver's is."""

        def change(spec, notes):
            sidecar = {"name": "storage-driver", "restartPolicy": "Always", **HELPER, **container}
            spec.setdefault("initContainers", []).insert(0, sidecar)
            notes.update({"lab/sidecars-last": restarts_every} if restarts_every else {})

        return self.policy(change)

    def add(self, resource, spec):
        return self.lab.create(resource, "", metadata={"generateName": "busy-"}, spec=spec)["metadata"]["name"]

    @condition
    def quota(self, hard=AMPLE):
        name = self.add("resourcequotas", {"hard": hard})
        # No pod is admitted until the controller has counted.
        eventually(lambda: self.lab.get("resourcequotas", name)["status"].get("used"))
        yield
        self.lab.delete("resourcequotas", name)

    @condition
    def limit_range(self, **limit):
        name = self.add("limitranges", {"limits": [{"type": "Container", **(limit or {"defaultRequest": SMALL})}]})
        yield
        self.lab.delete("limitranges", name)

    def pod_security(self, level="baseline"):
        """It warns of all that is not `restricted`, as many clusters do."""
        labels = {"pod-security.kubernetes.io/enforce": level, "pod-security.kubernetes.io/warn": "restricted"}
        return self.changed("namespaces", self.lab.namespace, "labels", labels)

    # Other people's pods, which are in the namespace `self.others`

    @condition
    def workload(self, resource, name, replicas=None, gpus=0, requests=SMALL, priority=0, **spec):
        lab, labels = self.lab, {"app": name}
        lab.add_namespace(self.others)
        if priority:
            spec["priorityClassName"] = f"{self.others}-{name}"
            lab.create("priorityclasses", spec["priorityClassName"], value=priority)
        if replicas:
            # Those that wait must not grow a pool.
            spec["affinity"] = node_affinity("lab/pool", "DoesNotExist")
        resources = {"requests": requests, "limits": {GPU: gpus} if gpus else {}}
        spec["containers"] = [{"name": name, **HELPER, "resources": resources}]
        pods = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}}
        lab.create(resource, name, self.others, spec={**pods, **({"replicas": replicas} if replicas else {})})
        yield
        lab.delete(resource, name, self.others)
        children = [f"{each}?labelSelector=app={name}" for each in ("replicasets", "pods")]

        def is_gone():
            for each in children:
                lab.delete(each, "", self.others, gracePeriodSeconds=0)
            return not any(lab.all(each, self.others) for each in children)

        eventually(is_gone)
        if priority:
            lab.delete("priorityclasses", spec["priorityClassName"])

    def daemon_set(self, name="agent", **more):
        return self.workload("daemonsets", name, tolerations=[{"operator": "Exists"}], **more)

    def inference(self, replicas=1, name="inference", **more):
        return self.workload("deployments", name, replicas, **more)

    def fillers(self, replicas, name="filler", **more):
        """Any pod of the default priority displaces one, which then waits to come back."""
        return self.workload("deployments", name, replicas, priority=FILLER, terminationGracePeriodSeconds=0, **more)

    def outranking_pods(self, replicas=1, name="urgent", **more):
        return self.workload("deployments", name, replicas, priority=OUTRANKING, **more)

    def await_others(self, name, count):
        """Returns the pods of that workload once just so many of them run."""
        running = f"pods?labelSelector=app={name}&fieldSelector=status.phase=Running"
        return eventually(lambda: self.lab.all(running, self.others), lambda pods: len(pods) == count)

    # Nodes

    @condition
    def devices(self, offered):
        """Each node that is added from now on has them."""
        before, self.lab.devices = self.lab.devices, {**self.lab.devices, **offered}
        yield
        self.lab.devices = before

    @condition
    def changed(self, resource, name, part, entries):
        """The object has these labels or annotations for as long as the condition lasts."""
        before = self.lab.get(resource, name)["metadata"].get(part, {})
        self.lab.patch(resource, name, {"metadata": {part: entries}})
        yield
        if self.lab.get(resource, name):
            self.lab.patch(resource, name, {"metadata": {part: {key: before.get(key) for key in entries}}})

    def steer(self, node, key, value):
        return self.changed("nodes", node, "annotations", {key: value})

    def reject_pods(self, node, reason):
        return self.steer(node, "lab/reject", reason)

    def slow_pulls(self, node, duration="1m"):
        return self.steer(node, "lab/pull-for", duration)

    def late_names(self, node, duration="30s"):
        """A pod that needs the name of one on this node says so with the annotation lab/looks-up."""
        return self.steer(node, "lab/resolves-after", duration)

    def hang_in_terminating(self, node):
        return self.steer(node, "lab/stop-for", FOR_EVER)

    def pods_on(self, node):
        """Returns the namespace and name of each pod that has not ended, but for those of DaemonSets."""
        query = {"fieldSelector": f"spec.nodeName={node},status.phase!=Succeeded,status.phase!=Failed"}
        pods = self.lab.http.get(f"{self.lab.server}/api/v1/pods", params=query).json()["items"]
        return [
            (meta["namespace"], meta["name"])
            for meta in (pod["metadata"] for pod in pods)
            if all(owner["kind"] != "DaemonSet" for owner in meta.get("ownerReferences", []))
        ]

    @condition
    def restart_device_plugin(self, node):
        """The node offers no GPU meanwhile, and its running pods go on."""
        gpus = self.lab.get("nodes", node)["status"]["allocatable"][GPU]
        self.lab.patch("nodes", node + "/status", {"status": {"allocatable": {GPU: "0"}}})
        yield
        if self.lab.get("nodes", node):
            self.lab.patch("nodes", node + "/status", {"status": {"allocatable": {GPU: gpus}}})

    @condition
    def disk_pressure(self, node, evicts=False):
        """The kubelet rejects new pods. If it `evicts`, it also ends those that are there."""

        def report(pressed):
            now, key = self.lab.get("nodes", node), "node.kubernetes.io/disk-pressure"
            conditions = [each for each in now["status"]["conditions"] if each["type"] != "DiskPressure"]
            conditions.append({"type": "DiskPressure", "status": str(pressed)})
            self.lab.patch("nodes", node + "/status", {"status": {"conditions": conditions}})
            # The lab runs no node controller, which would set this taint.
            taints = [each for each in now["spec"].get("taints", []) if each["key"] != key]
            taints += [{"key": key, "effect": "NoSchedule"}] if pressed else []
            self.lab.patch("nodes", node, {"spec": {"taints": taints}})

        with self.reject_pods(node, "Evicted"):
            report(True)
            for namespace, name in self.pods_on(node) if evicts else []:
                self.evict_for_disk(namespace, name)
            yield
            if self.lab.get("nodes", node):
                report(False)

    def evict_for_disk(self, namespace, name):
        status = self.lab.get("pods", name, namespace)["status"]
        message = "The node was low on resource: ephemeral-storage."
        killed = {"ready": False, "started": False, "state": {"terminated": {"exitCode": 137, "reason": "Error"}}}
        target = {"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet", "message": message}
        lists = {"containerStatuses", "initContainerStatuses"} & status.keys()
        ended = {key: [{**each, **killed} for each in status[key]] for key in lists}
        ended.update(phase="Failed", reason="Evicted", message=message, conditions=[target])
        self.lab.patch("pods", name + "/status", {"status": ended}, namespace)

    def evict_pods(self, node):
        for namespace, name in self.pods_on(node):
            try:
                self.lab.evict(name, namespace)
            except AssertionError as refusal:
                # The eviction of a gang's first pod may have taken the others with it.
                if "NotFound" not in str(refusal):
                    raise

    @condition
    def drain(self, node):
        self.lab.patch("nodes", node, {"spec": {"unschedulable": True}})
        self.evict_pods(node)
        yield
        if self.lab.get("nodes", node):
            self.lab.patch("nodes", node, {"spec": {"unschedulable": None}})

    def vanish(self, node):
        """A spot node goes with no notice. Its pods seem to run on, until Kubernetes collects them a minute later."""
        self.lab.delete("nodes", node)

    # The control plane

    @condition
    def silence_scheduler(self):
        pid = self.lab.pid("kube-scheduler") if self.lab.simulated else self.lab.find_process("kube-scheduler")
        os.kill(pid, signal.SIGSTOP)
        yield
        os.kill(pid, signal.SIGCONT)

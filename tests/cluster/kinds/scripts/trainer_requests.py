"""The requests that Kubeflow's SDK makes to train, list, read logs and delete, through the client that it uses."""
import sys
import time

from kubernetes import client, config, watch

config.load_kube_config()
objects, core, namespace = client.CustomObjectsApi(), client.CoreV1Api(), sys.argv[1]
API, JOBS, SET = ("trainer.kubeflow.org", "v1alpha1"), "trainjobs", "jobset.sigs.k8s.io/"
STEPS = f"{SET}jobset-name=a1b2,{SET}replicatedjob-name in (dataset-initializer, model-initializer, launcher, node)"


def look():
    """A job is running, to the SDK, when it has no condition and its nodes run."""
    status = objects.get_namespaced_custom_object(*API, namespace, JOBS, "a1b2")["status"]
    pods = core.list_namespaced_pod(namespace, label_selector=STEPS).items
    if status.get("conditions"):
        return status["conditions"][-1]["type"], pods
    return ("Running" if sum(pod.status.phase in ("Running", "Succeeded") for pod in pods) == 2 else "Created"), pods


def await_state(wanted):
    for _ in range(300):
        state, pods = look()
        if state == wanted:
            return pods
        time.sleep(0.1)
    raise TimeoutError(state)


(runtime,) = objects.list_cluster_custom_object(*API, "clustertrainingruntimes")["items"]
assert runtime["metadata"]["labels"]["trainer.kubeflow.org/framework"] == "torch"
assert objects.get_cluster_custom_object(*API, "clustertrainingruntimes", "torch-distributed") == runtime
trainer = {"command": ["bash", "-c", "torchrun x.py"], "numNodes": 2, "resourcesPerNode": {"limits": {"cpu": "1"}}}
spec = {"runtimeRef": {"name": "torch-distributed"}, "trainer": trainer}
body = {"apiVersion": "/".join(API), "kind": "TrainJob", "metadata": {"name": "a1b2"}, "spec": spec}
objects.create_namespaced_custom_object(*API, namespace, JOBS, body)
(listed,) = objects.list_namespaced_custom_object(*API, namespace, JOBS)["items"]
assert listed["metadata"]["creationTimestamp"] and listed["metadata"]["namespace"] == namespace

await_state("Running")
first = next(pod for pod in look()[1] if pod.metadata.labels["batch.kubernetes.io/job-completion-index"] == "0")
log = {"name": first.metadata.name, "namespace": namespace, "container": "node"}
assert "a1b2-node-0-0" in next(watch.Watch().stream(core.read_namespaced_pod_log, follow=True, **log))
await_state("Complete")
time.sleep(1)
assert len(look()[1]) == 2 and "a1b2-node-0-0" in core.read_namespaced_pod_log(**log)
assert any(event.involved_object.kind == "TrainJob" for event in core.list_namespaced_event(namespace).items)
objects.delete_namespaced_custom_object(*API, namespace, JOBS, name="a1b2")
print("done")

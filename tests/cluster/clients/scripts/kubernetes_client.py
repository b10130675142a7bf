"""Creates the job on standard input with the Python client, and prints what a watch says of it until it succeeds.

Then it creates and replaces a typed Job, which says nothing of its kind.
"""
import json
import sys

from kubernetes import client, config, watch

config.load_kube_config()
api = client.CustomObjectsApi()
where = ("kubeflow.org", "v1", sys.argv[1], "pytorchjobs")
version = api.list_namespaced_custom_object(*where)["metadata"]["resourceVersion"]
api.create_namespaced_custom_object(*where, json.load(sys.stdin))
for event in watch.Watch().stream(api.list_namespaced_custom_object, *where, resource_version=version):
    conditions = [each["type"] for each in event["object"]["status"].get("conditions", []) if each["status"] == "True"]
    print(event["type"], *conditions)
    if "Succeeded" in conditions:
        break
print(client.VersionApi().get_code().major)

pod = client.V1PodSpec(containers=[client.V1Container(name="main", image="bash")], restart_policy="Never")
spec = client.V1JobSpec(template=client.V1PodTemplateSpec(spec=pod), suspend=True)
typed = client.V1Job(metadata=client.V1ObjectMeta(name="typed"), spec=spec)
client.BatchV1Api().create_namespaced_job(sys.argv[1], typed)
pod.containers[0].image = "other"
stored = client.BatchV1Api().replace_namespaced_job("typed", sys.argv[1], typed)
print(stored.kind, stored.metadata.name, stored.spec.template.spec.containers[0].image)

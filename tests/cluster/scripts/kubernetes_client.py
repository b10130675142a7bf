"""Creates the job on standard input with the Python client, and prints what a watch says of it until it succeeds."""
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

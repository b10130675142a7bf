"""Putting jobs in queues, and reading what the queues hold."""
from .lab import GPU


def into(queue, priority=0):
    return {"muster.dev/queue": queue, "muster.dev/priority": str(priority)}


def gpus_held(*labs):
    pods = [pod for lab in labs for pod in lab.pods().values() if pod["status"]["phase"] not in ("Succeeded", "Failed")]
    return sum(int(pod["spec"]["containers"][0]["resources"].get("limits", {}).get(GPU, 0)) for pod in pods)


def books(fleet, name):
    queue = fleet.call("GET", f"/v1/queues/{name}")
    return queue["gpus"]["used"], queue["running"], queue["waiting"]


def events(fleet, job):
    return {event["reason"]: event["message"] for event in reversed(fleet.job(job, "/events")["items"])}

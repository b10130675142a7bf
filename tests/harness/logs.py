"""Jobs that write logs, and what tests read of them."""
from . import eventually
from .jobs import pytorch, template


def talker(name, lines=3, workers=1, gpus=0, notes=None, **more):
    pod = template(gpus, annotations={"lab/log-lines": str(lines), **(notes or {})})
    return pytorch(name, workers, pod=pod, **more)


def crowd(name, pods, containers):
    pod = template()
    pod["spec"]["containers"] += [{"name": f"c{number}", "image": "bash"} for number in range(containers - 1)]
    return pytorch(name, pods, pod=pod)


def numbers(log):
    return [int(line[-99:]) for line in log.splitlines() if line[-99:].isdigit()]


def cancel(fleet, lab, job):
    fleet.post(job, "cancel")
    fleet.wait(job, "Cancelled")
    eventually(lambda: not lab.pods(job["name"]))


def tails(lab):
    return lab.all("configmaps?labelSelector=muster.dev/tail-of", "muster-system")

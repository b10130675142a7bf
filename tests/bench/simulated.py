"""A gateway whose members are simulated by build/bench/members."""
import contextlib
import json
import re
import shutil

from harness import eventually, free_port
from harness.fleet import Fleet, Process
from harness.jobs import pytorch, template
from measure import PROGRAMS


def node_jobs(brief, shapes=100):
    """Jobs of one whole node's GPUs."""
    limits = ({"nvidia.com/gpu": 8, "cpu": f"{1000 + number}m"} for number in range(shapes))
    pods = [template(main={"resources": {"limits": each}}) for each in limits]
    more = {"annotations": {"lab/run-for": "1ms"}, "runPolicy": {"ttlSecondsAfterFinished": 0}} if brief else {}
    return [pytorch("", pod=pod, **more) for pod in pods]


def metric(fleet, name):
    return float(re.search(rf"^muster_{re.escape(name)} (\S+)$", fleet.call("GET", "/metrics"), re.M)[1])


@contextlib.contextmanager
def simulated_fleet(folder, clusters, nodes, *free, **config):
    """`free` is as for members.c."""
    folder.mkdir()
    fleet, port, data = Fleet(folder, "default"), free_port(), folder / "data"
    fleet.config = config
    try:
        fleet.start_secure_gateway()
        fleet.operators["members"] = Process(folder / "members.log", port, nodes, *free, program=PROGRAMS / "members")
        for name in (f"c{number}" for number in range(clusters)):
            server = {"server": f"http://127.0.0.1:{port}/{name}"}
            kubeconfig = {
                "current-context": "a",
                "clusters": [{"name": "a", "cluster": server}],
                "users": [{"name": "a", "user": {"token": "a"}}],
                "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            }
            fleet.call("POST", "/v1/clusters", json={"name": name, "kubeconfig": json.dumps(kubeconfig)})
        eventually(lambda: all(cluster["ready"] for cluster in fleet.call("GET", "/v1/clusters")["items"]))
        yield fleet
    finally:
        fleet.stop()
        shutil.rmtree(data)

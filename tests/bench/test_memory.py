"""Resident memory, on real control planes."""
import time

import pytest

from harness import eventually
from harness.fleet import resident_bytes
from harness.jobs import template, volcano
from harness.lab import GPU, Lab, manifests
from measure import Server, figure, judge, probing
from simulated import metric


def test_idle(fleet, kube, east, west):
    for lab in (east, west):
        for number in range(4):
            lab.add_node(f"n{number}", 8)
        fleet.join(lab)
    time.sleep(12)
    figure("idle operator", [fleet.operators["east"].resident_bytes() / 1e6], "MB")
    judge("its MB", figure("idle gateway", [fleet.gateway.resident_bytes() / 1e6], "MB"), at_most=25)


@pytest.fixture
def north():
    """A control plane for one test, since it is quicker to stop than to clear."""
    lab = Lab("north", "simulated", [manifests("crds")])
    yield lab
    lab.stop()


def test_operator_with_1000_nodes_and_20000_pods(north, fleet, kube):
    """Every pod is of a job of the operator's own, which costs it more than another's pod."""
    north.namespace = fleet.namespace
    north.add_namespace(fleet.namespace)
    for number in range(1000):
        north.add_node(f"n{number}", 20)
    fleet.join(north)
    pod = template(main={"resources": {"limits": {GPU: 1, "cpu": 1, "memory": "4Gi"}}}, restartPolicy="Never")
    job = volcano("", [{"name": "worker", "replicas": 8, "template": pod}], schedulerName="default-scheduler")
    server = Server.of_gateway(fleet)
    start = time.monotonic()
    with probing(server, "while 20,000 pods start"):
        server.post(f"/v1/jobs?namespace={fleet.namespace}", [job], 2500)
        eventually(lambda: time.sleep(2) or metric(fleet, 'jobs{state="Running"}'), lambda jobs: jobs == 2500, 1800)
    figure("20,000 pods run after", [time.monotonic() - start], "s")
    figure("attempts for those 2,500 jobs", [metric(fleet, "placements_total")], "")
    pids = (fleet.operators["north"].process.pid, north.pid("kube-scheduler"))
    sizes = zip(*[time.sleep(5) or [resident_bytes(pid) / 1e6 for pid in pids] for _ in range(5)])
    operator, scheduler = (figure(name, list(each), "MB") for name, each in zip(("operator", "kube-scheduler"), sizes))
    judge("operator's memory, beside kube-scheduler's", operator / scheduler, at_most=0.2)

"""The same Indexed Jobs of 8 pods through Muster and through MultiKueue, to the same worker cluster."""
import contextlib
import json
import time

import pytest

from harness import eventually
from harness.fleet import resident_bytes
from harness.jobs import batch, condition, template
from harness.lab import Lab, manifests
from measure import Connection, Server, figure, in_turns
from multikueue import QUEUE_LABEL, Kueue, supplied
from race import GANG, Race

GANGS = 100
CONTROL_PLANE = ("etcd", "kube-apiserver", "kube-controller-manager")


class Side:
    """Both take a batch/v1 Job at the same path."""

    def __init__(self, race, server, labels):
        self.race, self.server, self.labels = race, server, labels
        self.path = f"/apis/batch/v1/namespaces/{race.lab.namespace}/jobs"

    def job(self, name, gpus=1):
        pod = template(gpus, restartPolicy="Never")
        job = batch(name, completionMode="Indexed", completions=GANG, parallelism=GANG, template=pod)
        job["metadata"]["labels"] = self.labels
        return job

    def until_bound(self, count):
        race = self.race
        self.names, wanted = race.names(count), len(race.bound) + count * GANG
        race.connect(self.server)
        time.sleep(0.3)
        start = time.perf_counter()
        race.all_at_once([(self.server, "POST", self.path, self.job(name)) for name in self.names])
        with race.changed:
            assert race.changed.wait_for(lambda: len(race.bound) >= wanted, 600)
        return race.last_bound_at - start

    def until_complete(self):
        """Of the one job that runs. Its pods end together, but for one."""
        lab = self.race.lab
        *first, last = eventually(lab.pods, lambda pods: all(p["status"]["phase"] == "Running" for p in pods.values()))
        for pod in first:
            lab.end_pod(pod)
        time.sleep(2)
        query = f"watch=1&fieldSelector=metadata.name%3D{self.names[0]}"
        watch = Connection(self.server).open("GET", f"{self.path}?{query}")
        assert not condition(json.loads(watch.readline())["object"], "Complete")
        start = time.perf_counter()
        lab.patch("pods", f"{last}/status", {"status": {"phase": "Succeeded"}})
        assert any(condition(json.loads(line)["object"], "Complete") for line in watch)
        watch.close()
        return time.perf_counter() - start

    def clear(self):
        connection, lab = Connection(self.server), self.race.lab
        for name in self.names:
            connection.time("DELETE", f"{self.path}/{name}?propagationPolicy=Background")
        eventually(lambda: not lab.all("batch/v1/jobs") and not lab.all("musterjobs"), timeout=600)
        eventually(lambda: lab.delete("pods", gracePeriodSeconds=0) or not lab.pods(), timeout=600)
        time.sleep(1.5)

    def one(self):
        times = self.until_bound(1) * 1000, self.until_complete() * 1000
        self.clear()
        return times

    def many(self):
        seconds = self.until_bound(GANGS)
        self.clear()
        return seconds


@pytest.fixture
def labs(fleet, monkeypatch):
    """They are the test's own, since Kueue's webhooks would outlast it."""
    supplied()
    # MultiKueue watches from no version, which with this gate needs a newer etcd than the lab's.
    monkeypatch.setenv("LAB_FEATURE_GATES", "WatchList=false")
    with contextlib.ExitStack() as stack:
        started = []
        for name in ("manager", "worker"):
            started.append(Lab(name, "simulated", [manifests("crds")]))
            stack.callback(started[-1].stop)
            started[-1].namespace = fleet.namespace
            started[-1].add_namespace(fleet.namespace)
        yield started


@pytest.fixture
def kueues(fleet, labs):
    with contextlib.ExitStack() as stack:
        started = []
        for lab in labs:
            started.append(Kueue(lab, fleet.folder / f"kueue-{lab.name}"))
            stack.callback(started[-1].stop)
        started[0].manage(started[1], GANGS * GANG)
        yield started


def test_beside_multikueue(fleet, kube, labs, kueues):
    manager, worker = labs
    for number in range(GANGS):
        worker.add_node(f"n{number}", GANG)
    fleet.join(worker)
    time.sleep(12)
    ours = fleet.gateway.resident_bytes() + fleet.operators["worker"].resident_bytes()
    figure("idle gateway and operator", [ours / 1e6], "MB")
    figure("idle Kueues", [sum(resident_bytes(each.process.pid) for each in kueues) / 1e6], "MB")
    figure("idle manager's control plane", [sum(map(resident_bytes, map(manager.pid, CONTROL_PLANE))) / 1e6], "MB")
    race = Race(fleet, worker)
    sides = {"Muster": Side(race, race.gateway, {}), "MultiKueue": Side(race, Server.of_lab(manager), QUEUE_LABEL)}
    for name, times in zip(sides, in_turns(10, *(side.one for side in sides.values()))):
        for what, samples in zip(("submit to gang bound", "last pod's end to Complete"), zip(*times[1:])):
            figure(f"{what}, {name}", samples, "ms")
    for name, times in zip(sides, in_turns(3, *(side.many for side in sides.values()))):
        figure(f"{GANGS} gangs bound, {name}", times, "s")
    race.stop()
    # These fit nowhere, so that placing them takes no CPU from either side.
    for name, side in sides.items():
        figure(f"submissions, {name}", [side.server.post(side.path, [side.job("", 800)], 1000)], "a second")

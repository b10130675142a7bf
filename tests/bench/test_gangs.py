"""Until a gang is bound, beside creating its pods and Services directly. Both sides use one real control plane."""
import collections
import concurrent.futures
import itertools
import json
import queue
import threading
import time

import pytest

from harness import eventually
from harness.jobs import pytorch, workers
from measure import Connection, Server, figure, in_turns, judge, probing

GANG = 8
# As many requests as the operator has under way at most.
PARALLEL = 48


class Race:
    def __init__(self, fleet, lab):
        self.fleet, self.lab, self.numbers = fleet, lab, itertools.count()
        self.gateway, self.api_server = Server.of_gateway(fleet), Server.of_lab(lab)
        self.pool, self.connections, self.connected_at = concurrent.futures.ThreadPoolExecutor(PARALLEL), {}, -60
        rendered = fleet.cli(
            "render", "-f-", "-n", fleet.namespace, "-o", "json", input=json.dumps(self.job("name-mark"))
        )
        self.children = [child for child in json.loads(rendered.stdout)["items"] if child["kind"] in ("Pod", "Service")]
        assert len(self.children) == 2 * GANG
        for child in self.children:
            del child["metadata"]["ownerReferences"]
        self.bound, self.changed, self.last_bound_at = set(), threading.Condition(), 0
        threading.Thread(target=self.watch, daemon=True).start()

    @staticmethod
    def job(name, gpus=1):
        return pytorch(name, GANG, gpus)

    def path(self, plural):
        return f"/api/v1/namespaces/{self.fleet.namespace}/{plural}"

    def watch(self):
        """Pods show in this watch once they are bound."""
        path = self.path("pods") + "?watch=1&resourceVersion=0&fieldSelector=spec.nodeName!%3D"
        while self.pool:
            for line in Connection(self.api_server).open("GET", path):
                if line.startswith(b'{"type":"ADDED"'):
                    with self.changed:
                        self.last_bound_at = time.perf_counter()
                        self.bound.add(json.loads(line)["object"]["metadata"]["name"])
                        self.changed.notify()

    def connect(self):
        """Before the clock starts, and again before either server would close an idle connection."""
        if time.monotonic() < self.connected_at + 30:
            return
        self.connected_at = time.monotonic()
        for server in (self.gateway, self.api_server):
            self.connections[server] = queue.SimpleQueue()
            for _ in range(PARALLEL):
                connection = Connection(server)
                connection.time("GET", "/healthz")
                self.connections[server].put(connection)

    def send(self, server, method, path, body):
        connection = self.connections[server].get()
        headers = {"Content-Type": "application/merge-patch+json"} if method == "PATCH" else {}
        connection.open(method, path, body, **headers).read()
        self.connections[server].put(connection)

    def all_at_once(self, requests):
        list(self.pool.map(lambda request: self.send(*request), requests))

    def names(self, count):
        return [f"job-{next(self.numbers)}" for _ in range(count)]

    def until_bound(self, names, requests):
        pods = {pod for name in names for pod in workers(name, GANG)}
        self.connect()
        time.sleep(0.3)
        start = time.perf_counter()
        self.all_at_once(requests)
        with self.changed:
            assert self.changed.wait_for(lambda: pods <= self.bound, 600)
        return self.last_bound_at - start

    def submissions(self, names):
        return [(self.gateway, "POST", f"/v1/jobs?namespace={self.fleet.namespace}", self.job(name)) for name in names]

    def through_muster(self, count):
        names = self.names(count)
        return self.until_bound(names, self.submissions(names))

    def directly(self, count):
        names, text = self.names(count), json.dumps(self.children)
        uid = self.children[0]["metadata"]["labels"]["muster.dev/job-uid"]
        children = [child for name in names for child in json.loads(text.replace("name-mark", name).replace(uid, name))]
        return self.until_bound(
            names, [(self.api_server, "POST", self.path(child["kind"].lower() + "s"), child) for child in children]
        )

    def after_another(self):
        """The fleet has room for one gang. Its pods end together, but for one."""
        first, second = self.names(2)
        self.until_bound([first], self.submissions([first]))
        self.fleet.wait({"id": f"{first}?namespace={self.fleet.namespace}"}, "Running")
        waiting = self.fleet.submit(self.job(second))
        ended = {"status": {"phase": "Succeeded"}}
        ends = [(self.api_server, "PATCH", f"{self.path('pods')}/{pod}/status", ended) for pod in workers(first, GANG)]
        self.all_at_once(ends[1:])
        time.sleep(1.5)
        assert self.fleet.job(waiting)["state"] == "Queued"
        return self.until_bound([second], ends[:1])

    def cleared(self, seconds):
        """Returns `seconds` once the fleet is idle again."""
        for job in self.fleet.call("GET", "/v1/jobs?limit=1000")["items"]:
            self.fleet.call("DELETE", f"/v1/jobs/{job['id']}")
        eventually(lambda: not self.fleet.call("GET", "/v1/jobs?limit=1")["items"], timeout=600)
        for plural in ("pods", "services", "events"):
            self.lab.delete(plural, gracePeriodSeconds=0)
        for plural in ("musterjobs", "pods", "endpoints", "discovery.k8s.io/v1/endpointslices"):
            eventually(
                lambda: not self.lab.http.get(self.lab.url(plural), params={"limit": 1}).json()["items"], timeout=600
            )
        time.sleep(1.5)
        return seconds


@pytest.fixture
def race(fleet, kube, east):
    fleet.join(east)
    race = Race(fleet, east)
    yield race
    race.pool.shutdown()
    race.pool = None


def test_one_gang(race):
    race.lab.add_node("only", GANG)
    race.cleared(race.directly(1))
    race.cleared(race.through_muster(1))
    with probing(race.gateway, "around single gangs"):
        times = in_turns(
            15,
            lambda: race.cleared(race.directly(1)) * 1000,
            lambda: race.cleared(race.through_muster(1)) * 1000,
            lambda: race.cleared(race.after_another()) * 1000,
        )
    names = ("a gang created directly", "a gang submitted", "a gang after the last one's end")
    direct, submitted, following = (figure(name, each, "ms") for name, each in zip(names, times))
    judge("submit to bound, beside direct creation", submitted / direct, at_most=2.5)
    judge("last pod's end to next gang bound, beside direct creation", following / direct, at_most=3)


def test_many_gangs(race):
    jobs = 200
    for number in range(jobs):
        race.lab.add_node(f"n{number}", GANG)
    with probing(race.gateway, "while 200 gangs start"):
        times = in_turns(3, lambda: race.cleared(race.directly(jobs)), lambda: race.cleared(race.through_muster(jobs)))
    names = ("200 gangs created directly", "200 gangs submitted")
    direct, submitted = (figure(name, each, "s") for name, each in zip(names, times))
    judge("rate of 200 gangs, beside direct creation", direct / submitted, at_least=0.7)


def test_writes(race):
    def count(what, action):
        before = len(race.lab.writes())
        action()
        time.sleep(2)
        writes = collections.Counter(race.lab.writes()[before:])
        print(
            f"\nwrites {what}: {sum(writes.values())}",
            *(f"{n} {' '.join(each)}" for each, n in writes.items()),
            sep="\n  ",
            end="",
        )
        return writes

    race.lab.add_node("only", GANG)
    time.sleep(2)
    count("to start a gang of 8", lambda: race.through_muster(1))
    settled = count("in 30 s of it running", lambda: time.sleep(28))
    assert {resource for _, _, resource in settled} == {"clusterreports", "leases"}
    count("as it ends", lambda: [race.lab.end_pod(pod) for pod in race.lab.pods()])
    assert race.fleet.call("GET", "/v1/jobs")["items"][0]["state"] == "Succeeded"
    count("to delete it", lambda: race.fleet.cli("delete", "job-0", "-n", race.fleet.namespace))

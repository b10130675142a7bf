"""Times gangs from their requests until their pods are bound, on a real control plane."""
import concurrent.futures
import itertools
import json
import queue
import threading
import time

from harness import eventually
from harness.jobs import pytorch, template, workers
from measure import Connection, Server

GANG = 8
# As many requests as the operator has under way at most.
PARALLEL = 48


class Race:
    def __init__(self, fleet, lab):
        self.fleet, self.lab, self.numbers = fleet, lab, itertools.count()
        self.gateway, self.api_server = Server.of_gateway(fleet), Server.of_lab(lab)
        self.pool, self.connections, self.connected_at = concurrent.futures.ThreadPoolExecutor(PARALLEL), {}, {}
        rendered = fleet.cli(
            "render", "-f-", "-n", fleet.namespace, "-o", "json", input=json.dumps(self.job("name-mark"))
        )
        self.children = [child for child in json.loads(rendered.stdout)["items"] if child["kind"] in ("Pod", "Service")]
        assert len(self.children) == 2 * GANG
        for child in self.children:
            del child["metadata"]["ownerReferences"]
        self.bound, self.gone, self.changed, self.last_bound_at = set(), set(), threading.Condition(), 0
        threading.Thread(target=self.watch, daemon=True).start()

    def stop(self):
        self.pool.shutdown()
        self.pool = None

    @staticmethod
    def job(name, gpus=1):
        """Each job has a template of its own, so that none is spared its dry run."""
        return pytorch(name, GANG, pod=template(gpus, main={"args": [name]}), restart="ExitCode")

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
                elif line.startswith(b'{"type":"DELETED"'):
                    with self.changed:
                        self.gone.add(json.loads(line)["object"]["metadata"]["name"])
                        self.changed.notify()

    def connect(self, *servers):
        """Before the clock starts, and again before a server would close an idle connection."""
        for server in servers:
            if time.monotonic() < self.connected_at.get(server, -60) + 30:
                continue
            self.connected_at[server] = time.monotonic()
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

    def until_bound(self, names, requests, then=()):
        pods = {pod for name in names for pod in workers(name, GANG)}
        self.connect(self.gateway, self.api_server)
        time.sleep(0.3)
        self.bound -= pods
        start = time.perf_counter()
        self.all_at_once(requests)
        self.all_at_once(then)
        with self.changed:
            assert self.changed.wait_for(lambda: pods <= self.bound, 600)
        return self.last_bound_at - start

    def submissions(self, names):
        return [(self.gateway, "POST", f"/v1/jobs?namespace={self.fleet.namespace}", self.job(name)) for name in names]

    def through_muster(self, count):
        names = self.names(count)
        return self.until_bound(names, self.submissions(names))

    def creations(self, names):
        text, uid = json.dumps(self.children), self.children[0]["metadata"]["labels"]["muster.dev/job-uid"]
        children = [child for name in names for child in json.loads(text.replace("name-mark", name).replace(uid, name))]
        return [(self.api_server, "POST", self.path(child["kind"].lower() + "s"), child) for child in children]

    def directly(self, count):
        names = self.names(count)
        return self.until_bound(names, self.creations(names))

    def replaced_directly(self):
        """The pods are deleted with their grace period, and made again once a watch has shown the last gone."""
        (name,) = self.names(1)
        self.until_bound([name], self.creations([name]))
        self.lab.await_pods(*workers(name, GANG))
        deletions = [(self.api_server, "DELETE", f"{self.path('pods')}/{pod}", None) for pod in workers(name, GANG)]

        def once_gone():
            with self.changed:
                assert self.changed.wait_for(lambda: set(workers(name, GANG)) <= self.gone, 60)
            yield from (request for request in self.creations([name]) if request[3]["kind"] == "Pod")

        return self.until_bound([name], deletions, once_gone())

    def after_failure(self):
        (name,) = self.names(1)
        self.until_bound([name], self.submissions([name]))
        self.fleet.wait({"id": f"{name}?namespace={self.fleet.namespace}"}, "Running")
        killed = {"name": "pytorch", "image": "i", "imageID": "", "ready": False, "restartCount": 0}
        status = {"phase": "Failed", "containerStatuses": [{**killed, "state": {"terminated": {"exitCode": 137}}}]}
        path = f"{self.path('pods')}/{name}-worker-3/status"
        return self.until_bound([name], [(self.api_server, "PATCH", path, {"status": status})])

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

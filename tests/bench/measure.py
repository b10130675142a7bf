"""Taking figures, and keeping them in build/bench/figures.json. Nothing here fails for being slow."""
import contextlib
import http.client
import json
import multiprocessing
import ssl
import statistics
import subprocess
import time

from harness import BUILD

PROGRAMS = BUILD / "bench"
FIGURES = PROGRAMS / "figures.json"
# Those that measure Muster's own code, and so come from the build that is being measured.
OF_EACH_BUILD = ("placements", "packing", "queues", "inserts", "backfill", "faults")


class Run:
    """Whose turn it is, and every figure so far, as {(name, unit): {build: samples}}."""

    build, figures = BUILD, {}


def program(name, *arguments, input=None):
    folder = Run.build / "bench" if name in OF_EACH_BUILD else PROGRAMS
    result = subprocess.run([folder / name, *map(str, arguments)], input=input, stdout=subprocess.PIPE, text=True)
    assert result.returncode == 0
    return result.stdout


def in_turns(rounds, *sides):
    """Runs the sides in turn, in alternating order, and returns each one's results."""
    results = [[] for _ in sides]
    for number in range(rounds):
        for index in range(len(sides))[:: -1 if number % 2 else 1]:
            results[index].append(sides[index]())
    return results


def figure(name, samples, unit):
    """Prints the median and the range, and returns the median."""
    median = statistics.median(samples)
    Run.figures.setdefault((name, unit), {}).setdefault(Run.build, []).extend(samples)
    if Run.build == BUILD:
        kept = json.loads(FIGURES.read_text()) if FIGURES.exists() else {}
        FIGURES.write_text(json.dumps({**kept, name: samples}))
    spread = f" ({min(samples):.5g} to {max(samples):.5g}, of {len(samples)})" if len(samples) > 1 else ""
    print(f"\n{name}: {median:.5g} {unit}{spread}", end="")
    return median


def judge(name, value, at_least=None, at_most=None):
    met = value >= at_least if at_least else value <= at_most
    target = f"at least {at_least}" if at_least else f"at most {at_most}"
    print(f"\n=> {name}: {value:.3g}; target {target}: {'met' if met else 'MISSED'}", end="", flush=True)


class Connection:
    """Far lighter than `requests`, which matters when it shares the cores with what it measures."""

    def __init__(self, server):
        context = ssl.create_default_context(cafile=server.ca)
        self.http = http.client.HTTPSConnection("127.0.0.1", server.port, context=context)
        self.headers = {"Authorization": f"Bearer {server.token}", "Content-Type": "application/json"}

    def open(self, method, path, body=None, **headers):
        self.http.request(method, path, body and json.dumps(body).encode(), {**self.headers, **headers})
        reply = self.http.getresponse()
        assert reply.status < 300, reply.read()
        return reply

    def time(self, method, path, body=None):
        start = time.perf_counter()
        self.open(method, path, body).read()
        return time.perf_counter() - start


class Server:
    """A gateway or an API server, under load."""

    def __init__(self, url, ca, token):
        self.port, self.ca, self.token, self.sent = int(url.rsplit(":", 1)[1]), ca, token, 0

    @classmethod
    def of_gateway(cls, fleet):
        return cls(fleet.url, fleet.http.verify, fleet.token)

    @classmethod
    def of_lab(cls, lab):
        return cls(lab.server, lab.http.verify, lab.http.headers["Authorization"].split()[1])

    def post(self, path, manifests, count):
        """Creates `count` objects under new names, and returns how many that was a second."""
        lines = [json.dumps({**each, "metadata": {**each["metadata"], "name": "bench-00000000"}}) for each in manifests]
        seconds = program("load", self.port, path, self.ca, self.token, self.sent, count, input="\n".join(lines))
        self.sent += count
        return count / float(seconds)


def probe(server, paths, pause, stop, results):
    connection, times = Connection(server), {path: [] for path in paths}
    connection.time("GET", "/healthz")
    results.send(None)
    while not stop.wait(pause):
        for path in paths:
            times[path].append(connection.time("GET", path))
    results.send(times)


@contextlib.contextmanager
def asking(server, paths, pause):
    """Another process asks for each path, again and again. What this yields gets their times at the end."""
    stop, (results, sender), times = multiprocessing.Event(), multiprocessing.Pipe(False), {}
    prober = multiprocessing.Process(target=probe, args=(server, paths, pause, stop, sender), daemon=True)
    prober.start()
    try:
        results.recv()
        yield times
    finally:
        stop.set()
    assert results.poll(60), "the gateway failed a probe"
    times.update(results.recv())
    prober.join()


@contextlib.contextmanager
def probing(server, during):
    """Of the gateway's health and of the newest jobs, 20 times a second."""
    paths = {"/healthz": "/healthz", "/v1/jobs?limit=10": "a read"}
    with asking(server, paths, 0.05) as all_times:
        yield
    for path, times in all_times.items():
        figure(f"99th percentile of {paths[path]}, {during}", [sorted(times)[len(times) * 99 // 100] * 1000], "ms")


@contextlib.contextmanager
def stalls(server, during, path="/healthz"):
    """The longest that a cheap request took, of those sent 2 ms apart."""
    with asking(server, [path], 0.002) as times:
        yield
    judge("that stall", figure(f"longest stall, {during}", [max(times[path]) * 1000], "ms"), at_most=50)

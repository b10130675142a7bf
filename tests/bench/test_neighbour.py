"""One tenant sends the costliest input to every route at once, while another works as usual."""
import contextlib
import http.client
import multiprocessing
import resource
import statistics
import time

import neighbour
from harness import eventually
from harness.calls import Caller
from harness.jobs import pytorch, template
from harness.streams import await_idle, peak_megabytes
from measure import figure, judge

COSTLIEST = 20


def work_as_usual(fleet, token, seconds):
    """Returns the times of each thing that the quiet tenant does, in milliseconds."""
    caller, times, end = Caller(fleet, token), {}, time.monotonic() + seconds
    job = {**pytorch("", gpus=1), "metadata": {"generateName": "j"}}

    def timed(name, method, path, body=None):
        start = time.perf_counter()
        caller.begin(method, path, body)
        reply = caller.http.getresponse()
        text = reply.read()
        assert reply.status < 300, text
        times.setdefault(name, []).append((time.perf_counter() - start) * 1000)
        time.sleep(0.02)
        return reply

    while time.monotonic() < end:
        start = time.perf_counter()
        path = timed("submit", "POST", "/v1/jobs", job).headers["Location"]
        while caller.ok("GET", path)["state"] != "Running":
            time.sleep(0.005)
        times.setdefault("job start", []).append((time.perf_counter() - start) * 1000)
        caller.ok("DELETE", path)
        for _ in range(3):
            timed("list", "GET", "/v1/jobs?limit=20")
            timed("log read", "GET", "/v1/jobs/log/logs")
        time.sleep(0.2)
    return times


def work_alone(fleet, token):
    await_idle(fleet.gateway)
    return work_as_usual(fleet, token, 20)


def cost_of(fleet, token, request):
    """Returns the gateway's CPU time for one, in seconds."""
    before = fleet.gateway.cpu_seconds()
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", fleet.port, timeout=90)) as connection:
        status = neighbour.send(connection, token, request)
    assert status < 500 and status != 429, request[:2]
    return fleet.gateway.cpu_seconds() - before


@contextlib.contextmanager
def noise(fleet, token, requests):
    end, (results, sender) = multiprocessing.Event(), multiprocessing.Pipe(False)
    process = multiprocessing.Process(target=neighbour.make_noise, args=(fleet.port, token, requests, end, sender))
    process.start()
    statuses = {}
    try:
        yield statuses
    finally:
        end.set()
        statuses.update(results.recv())
        process.join()


def test_noisy_neighbour(fleet, one):
    resource.prlimit(fleet.gateway.process.pid, resource.RLIMIT_AS, (2 << 30, 2 << 30))
    other = fleet.namespace + "-quiet"
    one.add_namespace(other)
    noisy, quiet = fleet.new_token("noisy", "user", fleet.namespace), fleet.new_token("quiet", "user", other)
    writer = pytorch("log", pod=template(annotations={"lab/log-lines": "1000", "lab/run-for": "1ms"}))
    fleet.wait(Caller(fleet, quiet).ok("POST", "/v1/jobs", writer), "Succeeded")
    for number in range(20):
        Caller(fleet, quiet).ok("POST", "/v1/jobs", pytorch(f"waits{number}", gpus=99))
    neighbour.furnish(fleet, noisy)
    requests = neighbour.every_request(fleet)
    costs = [(cost_of(fleet, noisy, request), number) for number, request in enumerate(requests)]
    costliest = [requests[number] for _, number in sorted(costs, reverse=True)[:COSTLIEST]]
    figure("the gateway's CPU for the costliest request", [max(costs)[0] * 1000], "ms")
    alone, singly = [work_alone(fleet, quiet)], {}
    for request in costliest:
        with noise(fleet, noisy, [request] * 8):
            for name, times in work_as_usual(fleet, quiet, 6).items():
                singly.setdefault(name, []).append((statistics.median(times), request.method, request.path))
    with noise(fleet, noisy, requests) as statuses:
        beside = work_as_usual(fleet, quiet, 60)
    print(f"\nreplies to the noisy tenant's {len(requests)} connections: {statuses}", end="")
    alone.append(work_alone(fleet, quiet))
    for name, times in beside.items():
        # The machine's speed drifts, and the faster of the two turns is the harder one to match.
        usual = figure(f"{name}, alone", min((turn[name] for turn in alone), key=statistics.median), "ms")
        judge("in times that alone", figure(f"{name}, beside every route", times, "ms") / usual, at_most=3)
        figure(f"{name}, beside every route, 90th percentile", [statistics.quantiles(times, n=10)[-1]], "ms")
        worst, *route = max(singly[name])
        figure(f"{name}, beside the worst route by itself", [worst], "ms")
        judge(f"that is {' '.join(route)}; in times that alone", worst / usual, at_most=3)
    judge("its memory", figure("gateway's peak beside the noise", [peak_megabytes(fleet.gateway)], "MB"), at_most=500)
    eventually(lambda: fleet.answers(fleet.url + "/readyz"))

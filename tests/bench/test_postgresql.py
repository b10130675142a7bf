"""A gateway on PostgreSQL, beside one on SQLite, and how long a standby takes to take over."""
import signal
import time

from harness import eventually
from harness.fleet import Fleet
from harness.postgres import Pair
from measure import Server, figure, in_turns, judge
from test_submissions import training_job

ROUNDS, JOBS = 5, 20_000


def test_postgresql(fleet, postgres, tmp_path):
    (tmp_path / "sqlite").mkdir()
    plain, jobs = Fleet(tmp_path / "sqlite", fleet.namespace), [training_job(gpus) for gpus in (1, 2, 4, 8)]
    fleet.store, fleet.config = postgres.new_database(), {"blobs": {"folder": str(fleet.folder / "blobs")}}
    for each in (plain, fleet):
        each.start_secure_gateway()
    servers = [Server.of_gateway(each) for each in (plain, fleet)]
    rates = in_turns(ROUNDS, *(lambda server=server: server.post("/v1/jobs", jobs, JOBS) for server in servers))
    plain.stop()
    names = ("submissions on SQLite", "submissions on PostgreSQL")
    sqlite, shared = (figure(name, rate, "a second") for name, rate in zip(names, rates))
    judge("submissions on PostgreSQL, beside SQLite", shared / sqlite, at_least=0.5)

    def page(query):
        start = time.perf_counter()
        fleet.call("GET", f"/v1/jobs?limit=1&{query}")
        return (time.perf_counter() - start) * 1000

    queries = [f"{key}=none" for key in ("namespace", "queue", "cluster", "name", "submitter")] + ["state=Failed", ""]
    slowest = max(min(page(query) for _ in range(3)) for query in queries)
    figure("the slowest filter that matches nothing, on PostgreSQL", [slowest], "ms")
    pair, numbers = Pair(fleet), iter(range(1000))

    def take_over(how):
        eventually(lambda: pair.find_leader() and pair.other.answers(pair.other.url + "/healthz"))
        old, job, start = fleet.gateway.process, training_job(1), time.perf_counter()
        old.send_signal(how)
        eventually(lambda: pair.other.answers(pair.other.url + "/readyz"))
        pair.other.submit({**job, "metadata": {"name": f"after-{next(numbers)}"}})
        seconds = time.perf_counter() - start
        old.kill()
        old.wait()
        pair.await_leader()
        assert fleet.call("GET", "/v1/queues/default")["waiting"] > ROUNDS * JOBS
        return seconds

    try:
        killed, hung = in_turns(3, lambda: take_over(signal.SIGKILL), lambda: take_over(signal.SIGSTOP))
        judge("takeover after a kill", figure("takeover after kill -9, 100,000 waiting", killed, "s"), at_most=5)
        judge("takeover after a hang", figure("takeover after SIGSTOP, 100,000 waiting", hung, "s"), at_most=20)
        pair.find_leader()
        eventually(lambda: pair.other.answers(pair.other.url + "/healthz"))
    finally:
        pair.other.stop()

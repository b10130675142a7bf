"""What a long queue costs. Each length has a gateway of its own, with one simulated member."""
import contextlib
import statistics
import time

from harness import eventually
from measure import Connection, Server, figure, in_turns, judge, probing, stalls
from simulated import metric, node_jobs, simulated_fleet

LENGTHS = (10_000, 100_000, 1_000_000)
BATCH = 2000


class Backlog:
    def __init__(self, fleet, length):
        self.fleet, self.length, self.server = fleet, length, Server.of_gateway(fleet)
        self.jobs = node_jobs(brief=True)
        self.tenant = Server(fleet.url, fleet.http.verify, fleet.new_token("t", "user", "quiet")["Authorization"][7:])
        fleet.call("POST", "/v1/clusters/c0/drain")
        self.server.post("/v1/jobs", self.jobs, length)

    def submit(self):
        return 1000 / self.server.post("/v1/jobs", self.jobs, BATCH)

    def page(self):
        connection, middle = Connection(self.server), f"/v1/jobs?limit=100&cursor={self.length // 2}"
        return statistics.median(connection.time("GET", middle) for _ in range(50)) * 1000

    def filtered_page(self):
        """Filters that match nothing, and so would read every job if they had no index."""
        admin, tenant = Connection(self.server), Connection(self.tenant)
        asks = [(admin, f"?{key}=none") for key in ("namespace", "queue", "cluster", "name")]
        asks += [(admin, "?state=Failed"), (admin, "?state=Queued&queue=none"), (tenant, "")]
        return (
            max(statistics.median(each.time("GET", "/v1/jobs" + query) for _ in range(9)) for each, query in asks)
            * 1000
        )

    def placement(self):
        """Whole lives, of placing, creating, following and deleting, through 16 nodes."""
        before, start = metric(self.fleet, "placements_total"), time.perf_counter()
        self.fleet.call("POST", "/v1/clusters/c0/undrain")
        while (placed := metric(self.fleet, "placements_total") - before) < BATCH * 0.9:
            time.sleep(0.1)
        seconds = time.perf_counter() - start
        self.fleet.call("POST", "/v1/clusters/c0/drain")
        eventually(lambda: not self.fleet.call("GET", "/v1/queues/default")["running"])
        time.sleep(0.5)
        return seconds * 1000 / placed

    def restart(self):
        waiting = self.fleet.call("GET", "/v1/queues/default")["waiting"]
        self.fleet.gateway.kill()
        start = time.perf_counter()
        self.fleet.start_secure_gateway()
        seconds = time.perf_counter() - start
        assert self.fleet.call("GET", "/v1/queues/default")["waiting"] == waiting > self.length * 0.9
        return seconds

    def read_file(self):
        buffer, start = bytearray(1 << 20), time.perf_counter()
        with open(self.fleet.folder / "data/muster.db", "rb", buffering=0) as store:
            while store.readinto(buffer):
                pass
        return time.perf_counter() - start


def test_backlog(tmp_path):
    with contextlib.ExitStack() as stack:
        backlogs = [Backlog(stack.enter_context(simulated_fleet(tmp_path / str(n), 1, 16)), n) for n in LENGTHS]
        longest, steps = backlogs[-1], ("submit", "page", "filtered_page", "placement")
        with probing(longest.server, "with 1,000,000 waiting"):
            times = iter(in_turns(7, *(getattr(backlog, step) for step in steps for backlog in backlogs)))
        for step in steps:
            medians = [figure(f"{step}, {length} waiting", next(times), "ms") for length in LENGTHS]
            judge(f"{step} with 1,000,000 waiting, beside 100,000", medians[-1] / medians[-2], at_most=1.5)
        size = figure("gateway's memory, 1000000 waiting", [longest.fleet.gateway.resident_bytes() / 1e6], "MB")
        judge("its MB", size, at_most=400)
        figure("store, 1000000 waiting", [(longest.fleet.folder / "data/muster.db").stat().st_size / 1e9], "GB")
        restarts, reads = in_turns(5, longest.restart, longest.read_file)
        ratio = figure("restart, 1000000 waiting", restarts, "s") / figure("reading the store once", reads, "s")
        judge("restart, beside reading the store", ratio, at_most=5)


def test_a_million_jobs_of_100000_shapes(tmp_path):
    """They wait behind a full cluster of 500 nodes, each of whose reports has every shape looked at again."""
    with simulated_fleet(tmp_path / "fleet", 1, 500, 0) as fleet:
        server = Server.of_gateway(fleet)
        rate = server.post("/v1/jobs", node_jobs(brief=False, shapes=100_000), 1_000_000)
        figure("submissions of 100,000 shapes", [rate], "a second")
        with stalls(server, "100,000 shapes waiting"):
            before = fleet.gateway.loop_seconds()
            for _ in range(10):
                assert len(fleet.call("GET", "/v1/jobs")["items"]) == 100
                time.sleep(1)
        figure("loop, 100,000 shapes waiting", [(fleet.gateway.loop_seconds() - before) * 10], "% of a core")
        assert fleet.call("GET", "/v1/queues/default")["waiting"] == 1_000_000
        size = figure("gateway's memory, 100,000 shapes", [fleet.gateway.resident_bytes() / 1e6], "MB")
        judge("its MB", size, at_most=500)

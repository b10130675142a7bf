"""One gateway and many simulated members."""
import time

import pytest

from harness import eventually
from measure import Server, figure, probing
from simulated import metric, node_jobs, simulated_fleet


@pytest.mark.parametrize("members", [100, 1000], ids=["hundred", "thousand"])
def test_members_with_10000_running_jobs(tmp_path, members):
    each = 10000 // members
    with simulated_fleet(tmp_path / "fleet", members, each) as fleet:
        server, start = Server.of_gateway(fleet), time.perf_counter()
        with probing(server, f"while 10,000 jobs start on {members} members"):
            server.post("/v1/jobs", node_jobs(brief=False), 10000)
            while metric(fleet, 'jobs{state="Running"}') < 10000:
                assert time.perf_counter() < start + 300
                time.sleep(0.25)
            figure(f"10,000 jobs running on {members} members after", [time.perf_counter() - start], "s")
        # Long enough for every watch to have been opened again.
        before = fleet.gateway.cpu_seconds()
        time.sleep(60)
        figure(f"following {members} members", [(fleet.gateway.cpu_seconds() - before) / 60 * 100], "% of a core")
        figure(f"gateway's memory with {members} members", [fleet.gateway.resident_bytes() / 1e6], "MB")
        assert all(one["ready"] and one["jobs"] == each for one in fleet.call("GET", "/v1/clusters")["items"])


def test_memory_over_100000_jobs_of_churn(tmp_path):
    with simulated_fleet(tmp_path / "fleet", 4, 16) as fleet:
        server, sizes = Server.of_gateway(fleet), []
        with probing(server, "under churn"):
            while server.sent < 100000:
                server.post("/v1/jobs", node_jobs(brief=True), 2000)
                eventually(lambda: not any(map(fleet.call("GET", "/v1/queues/default").get, ("waiting", "running"))))
                sizes.append(fleet.gateway.resident_bytes() / 1e6)
        assert metric(fleet, "placements_total") == 100000 and not fleet.call("GET", "/v1/jobs?state=Failed")["items"]
        for jobs in (10000, 50000, 100000):
            figure(f"gateway's memory after {jobs} jobs", [sizes[jobs // 2000 - 1]], "MB")

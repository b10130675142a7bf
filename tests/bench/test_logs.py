"""What collecting logs and taking code cost the gateway. The pods and their lines are simulated."""
import json
import random
import time

import pytest

from harness import eventually
from harness.jobs import batch, pytorch, template
from harness.streams import await_idle, peak_megabytes
from measure import Connection, Server, figure, in_turns, judge

PODS, ROUNDS, SECONDS = 100, 3, 15


def slow_read(server):
    """The 99th percentile, in milliseconds."""
    connection, times, end = Connection(server), [], time.monotonic() + SECONDS
    while time.monotonic() < end:
        times.append(connection.time("GET", "/v1/jobs?limit=10"))
        time.sleep(0.005)
    return sorted(times)[len(times) * 99 // 100] * 1000


@pytest.mark.parametrize("megabytes", [1, 10])
def test_logs_and_reads(kube, fleet, one, megabytes):
    def beside(rate):
        job = fleet.run(pytorch("talk", PODS, pod=template(annotations={"lab/log-rate": str(rate)})))
        time.sleep(3)
        took = slow_read(Server.of_gateway(fleet))
        assert not rate or int(fleet.job(job, "/logs?tail=1&index=99")) > rate * SECONDS
        fleet.call("DELETE", f"/v1/jobs/{job['id']}")
        eventually(lambda: not one.pods() and not one.all("musterjobs"), timeout=120)
        return took

    for number in range(10):
        fleet.submit(pytorch(f"waits-{number}", gpus=99))
    quiet, loud = in_turns(ROUNDS, lambda: beside(0), lambda: beside(megabytes * 10**6 // PODS // 100))
    name = f"99th percentile of a read while {PODS} pods write {megabytes} MB/s"
    ratio = figure(name, loud, "ms") / figure(f"{name}: while they write nothing", quiet, "ms")
    figure(f"{name}: peak memory", [peak_megabytes(fleet.gateway)], "MB")
    judge(name, ratio, at_most=2)


@pytest.mark.parametrize("megabytes", [20, 200])
def test_logs_and_memory(fleet, east, megabytes):
    fleet.config = {"logLimits": {"pod": "1Gi"}}
    east.add_node("n")
    fleet.join(east)
    lines = megabytes * 10**4
    job = fleet.run(pytorch("talk", pod=template(annotations={"lab/log-lines": str(lines)})))
    eventually(lambda: fleet.job(job, "/logs?tail=1").strip() == f"{lines - 1:099}", timeout=300)
    assert fleet.job(job, "/logs").count("\n") > lines
    figure(f"peak after keeping and reading a log of {megabytes} MB", [peak_megabytes(fleet.gateway)], "MB")


@pytest.mark.parametrize("megabytes", [50, 500])
def test_code_and_memory(gateway, tmp_path, megabytes):
    (tmp_path / "code").mkdir()
    for number in range(megabytes):
        (tmp_path / f"code/{number}").write_bytes(random.Random(number).randbytes(10**6))
    start = time.perf_counter()
    gateway.cli("submit", "-f-", "--workdir", tmp_path / "code", input=json.dumps(batch("j")))
    figure(f"packing and uploading {megabytes} MB", [time.perf_counter() - start], "s")
    await_idle(gateway.gateway)
    figure(f"peak after taking {megabytes} MB of code", [peak_megabytes(gateway.gateway)], "MB")

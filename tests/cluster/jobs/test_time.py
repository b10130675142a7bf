"""Hangs, run times, backfill and estimates."""
import datetime
import time

import pytest

from harness import eventually, steadily
from harness.jobs import pytorch, template, workers
from harness.link import Link

pytestmark = pytest.mark.patient
STALL = {"muster.dev/stall-after": "2s"}


def timed(name, gpus, run_time, **more):
    return pytorch(name, gpus=gpus, annotations={"muster.dev/run-time": run_time}, **more)


def test_a_silent_gang_is_restarted_with_its_logs_kept_and_one_with_a_talker_is_not(fleet, one):
    talker = pytorch("talker", 2, master=True, annotations=STALL)
    talker["spec"]["pytorchReplicaSpecs"]["Master"]["template"] = template(annotations={"lab/log-rate": "5"})
    talker, hung = fleet.run(talker), fleet.run(pytorch("hung", 2, annotations=STALL))
    eventually(lambda: fleet.job(hung)["recoveries"] >= 2)
    fleet.post(hung, "suspend")
    assert fleet.wait(hung, "Suspended")["restarts"] == 0 and fleet.job(talker)["recoveries"] == 0
    assert "no pod wrote any output for 2s" in fleet.cli("events", hung["id"]).stdout
    assert "pod hung-worker-1 would" in fleet.cli("logs", hung["id"], "--previous", "--index", 1).stdout


def test_what_cannot_be_reached_is_not_taken_for_silence(fleet, east):
    link = Link(east)
    east.add_node("n", 8)
    kubeconfig = fleet.folder / "through.kubeconfig"
    kubeconfig.write_text((east.folder / "muster-operator.kubeconfig").read_text().replace(east.server, link.url))
    fleet.start_operator(east, kubeconfig=kubeconfig)
    fleet.add(east)
    job = fleet.run(pytorch("talker", pod=template(annotations={"lab/log-rate": "5"}), annotations=STALL))
    pods = east.await_pods(*workers("talker", 1))
    fleet.gateway.stop()
    longer_than_a_stall, between_faults = 3, 1
    for fault in ({"up": False}, {"stalled": True}):
        vars(link).update(fault)
        time.sleep(longer_than_a_stall)
        link.up, link.stalled = True, False
        time.sleep(between_faults)
    fleet.start_gateway()
    steadily(lambda: east.pods().keys() == pods.keys() and fleet.job(job)["recoveries"] == 0, 2)
    assert east.pods()["talker-worker-0"]["metadata"]["uid"] == pods["talker-worker-0"]["metadata"]["uid"]
    link.running = False


@pytest.fixture
def holder(quick, one):
    """It waits for the whole node, half of which is taken for an hour, and has it reserved."""
    quick.run(timed("hour", 4, "1h"))
    job = quick.submit(timed("holder", 8, "2h"))
    quick.wait(quick.submit(pytorch("unknown", gpus=1)), "Queued")
    return quick.wait(job, "Queued", reason="Reserved")


def test_only_a_job_that_ends_first_uses_reserved_room(fleet, holder, one):
    long = fleet.submit(timed("long", 2, "61m"))
    fleet.run(pytorch("deadline", gpus=2, runPolicy={"activeDeadlineSeconds": 600}))
    fleet.run(timed("short", 2, "30m"))
    assert fleet.job(long)["state"] == "Queued" and len(one.pods()) == 3


@pytest.mark.busy
def test_a_waiting_job_says_when_it_will_start(fleet, holder, one):
    start = datetime.datetime.fromisoformat(eventually(lambda: fleet.job(holder)["estimatedStart"]))
    assert 3500 < start.timestamp() - time.time() <= 3600
    assert "starts in about 59m" in fleet.cli("get", "-n", fleet.namespace).stdout
    assert "it starts at about" in fleet.cli("why", holder["id"]).stdout
    behind = fleet.submit(timed("behind", 8, "1h"))
    steadily(lambda: not fleet.job(behind)["estimatedStart"], 1.2)
    fleet.cli("cancel", "unknown", "-n", fleet.namespace)
    later = datetime.datetime.fromisoformat(eventually(lambda: fleet.job(behind)["estimatedStart"]))
    assert later - start == datetime.timedelta(hours=2)


def test_a_lie_gains_nothing_even_across_a_restart(fleet, holder, one):
    liar = fleet.run(timed("liar", 4, "2s"))
    fleet.gateway.stop()
    fleet.start_gateway()
    steadily(lambda: fleet.job(liar)["state"] == "Running", 2.5)
    one.end_pod("hour-worker-0")
    fleet.wait(holder, "Running")
    assert "outstayed its run time" in fleet.wait(liar, "Queued", reason="Preempted")["message"]


def test_a_queues_limit_is_a_run_time_and_is_kept(fleet, one):
    assert fleet.queue("short", maxRunTime="2s")["maxRunTime"] == "2s"
    assert "maxRunTime" in str(fleet.queue("none", 422, maxRunTime="0s"))
    refusal = fleet.submit(pytorch("long", annotations={"muster.dev/queue": "short", "muster.dev/run-time": "1h"}), 422)
    assert "above the maxRunTime of queue short" in str(refusal)
    assert "such as 90m" in str(fleet.submit(timed("typo", 1, "1 hour"), 422))
    job = fleet.submit(pytorch("over", annotations={"muster.dev/queue": "short"}))
    fleet.wait(job, "Failed", reason="DeadlineExceeded")

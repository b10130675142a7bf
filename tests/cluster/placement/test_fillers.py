"""Room that kube-scheduler would take from others' pods."""
import pytest

from harness import eventually, steadily
from harness.jobs import is_placeholder, nodes_of, pytorch, template

pytestmark = [pytest.mark.patient, pytest.mark.clean]


def test_a_gang_takes_free_room_first_and_then_displaces_fillers(fleet, east):
    east.add_node("a", 4)
    east.busy.inference(gpus=4)
    east.busy.await_others("inference", 1)
    for name in "bc":
        east.add_node(name, 4)
    east.busy.fillers(2, gpus=4)
    east.busy.await_others("filler", 2)
    east.add_node("d", 4)
    fleet.join(east)
    too_large = fleet.submit(pytorch("too-large", 4, gpus=4))
    assert "has room for 3 of the 4" in fleet.why(too_large)["east"]
    first = fleet.run(pytorch("free", gpus=4))
    assert nodes_of(east.pods("free")) == ["d"]
    fleet.post(first, "cancel")
    fleet.wait(first, "Cancelled")
    assert fleet.run(pytorch("gang", 2, gpus=4))["attempt"] == 1
    assert "d" in nodes_of(east.pods("gang"))
    east.busy.await_others("filler", 1)
    assert fleet.run(pytorch("last", gpus=4))["attempt"] == 1
    eventually(lambda: "the most free is 0" in fleet.dry_run(pytorch("probe", gpus=1))["message"])
    assert fleet.job(too_large)["attempt"] == 0


def test_only_a_higher_priority_that_may_preempt_displaces_a_pod(fleet, east, request):
    high, polite = (f"{east.namespace}-{name}" for name in ("high", "polite"))
    for name, policy in ((high, "PreemptLowerPriority"), (polite, "Never")):
        east.create("priorityclasses", name, value=10, preemptionPolicy=policy)
        request.addfinalizer(lambda name=name: east.delete("priorityclasses", name))
    east.add_node("a", 4)
    east.busy.inference(gpus=4)
    east.busy.await_others("inference", 1)
    fleet.join(east)
    plain = fleet.submit(pytorch("plain", gpus=4))
    waits = fleet.submit(pytorch("polite", pod=template(4, priorityClassName=polite)))
    steadily(lambda: [fleet.job(job)["attempt"] for job in (plain, waits)] == [0, 0])
    assert fleet.run(pytorch("high", pod=template(4, priorityClassName=high)))["attempt"] == 1


def test_no_pod_of_a_gang_runs_while_a_filler_is_slow_to_stop(fleet, east):
    for name in "ab":
        east.add_node(name, 8)
    east.busy.workload("deployments", "filler", 2, gpus=8, priority=-1, terminationGracePeriodSeconds=60)
    east.busy.await_others("filler", 2)
    fleet.join(east)
    with east.busy.steer("b", "lab/stop-for", "5s"):
        job = fleet.submit(pytorch("job", 2, gpus=8))
        eventually(lambda: any("nodeName" in pod["spec"] for pod in east.pods().values()))
        steadily(lambda: all(map(is_placeholder, east.pods().values())), 1)
    fleet.wait(job, "Running", attempt=1)

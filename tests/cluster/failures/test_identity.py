"""A cluster is known by its identity, not by its name, address or version numbers."""
import pytest

from harness import eventually, steadily
from harness.jobs import keeper, pytorch
from harness.link import Link
from harness.queues import books


@pytest.fixture
def other_address(fleet, east):
    link = Link(east)
    yield link, east.kubeconfig_through(link.url, fleet.folder)
    link.running = False


def test_a_member_is_not_added_again_by_another_address(fleet, one, other_address):
    fleet.run(pytorch("job"))
    before = one.pods()
    refusal = fleet.cli("cluster", "add", "twin", "--kubeconfig", other_address[1], status=1)
    assert "already the cluster east" in refusal.stderr
    fleet.cli("cluster", "add", "east", "--kubeconfig", other_address[1], "--replace")
    eventually(lambda: fleet.cluster(one)["ready"])
    steadily(lambda: one.pods() == before)


def test_a_duplicate_that_could_not_be_asked_when_it_was_added_does_nothing(fleet, one, other_address):
    link, kubeconfig = other_address
    job, before = fleet.run(pytorch("job")), one.pods()
    link.up = False
    fleet.cli("cluster", "add", "a-twin", "--kubeconfig", kubeconfig)
    link.up = True
    for _ in range(2):
        eventually(lambda: "same cluster as east" in fleet.call("GET", "/v1/clusters/a-twin")["message"])
        steadily(lambda: one.pods() == before)
        fleet.gateway.kill()
        fleet.start_gateway()
    fleet.wait(job, "Running", reason="Running", attempt=1)
    fleet.cli("cluster", "remove", "a-twin")


def test_the_jobs_of_a_cluster_that_was_rebuilt_are_gone(fleet, east, west):
    link = Link(east)
    for lab in (east, west):
        lab.add_node("n", 8)
        fleet.start_operator(lab)
    east.add_volumes(1)
    fleet.add(east, through=link.url)
    moves, cancelled = (fleet.run(pytorch(name, gpus=2)) for name in ("moves", "cancelled"))
    tied = fleet.run(keeper("tied"))
    rebuilt = west.kubeconfig_through(west.server, fleet.folder)
    replace = ("cluster", "add", "east", "--replace", "--kubeconfig", rebuilt)
    assert "would then run twice" in fleet.cli(*replace, status=1).stderr

    link.up = link.running = False
    eventually(lambda: not fleet.cluster(east)["ready"])
    fleet.post(cancelled, "cancel")
    fleet.cli(*replace)
    fleet.wait(cancelled, "Cancelled")
    fleet.wait(moves, "Running", attempt=2)
    assert fleet.incidents(moves, "reason", "culprit", "action") == [("ClusterReplaced", "Cluster", "Requeue")]
    fleet.wait(tied, "Queued", reason="WaitingForVolumes")
    assert "has replaced the cluster east" in fleet.why(tied)["east"]
    assert list(west.pods()) == ["moves-worker-0"] and books(fleet, "default")[0] == 2


def test_resource_versions_may_go_back(fleet, north):
    north.add_node("n", 8)
    fleet.join(north)
    survivor = fleet.run(pytorch("survivor", gpus=2))
    north.lab("back-up")
    for number in range(300):
        north.patch("nodes", "n", {"metadata": {"annotations": {"count": str(number)}}})
    fleet.post(fleet.run(pytorch("other")), "cancel")
    north.patch("musterjobs", "survivor", {"metadata": {"labels": {"touched": "yes"}}})
    forgotten = fleet.run(pytorch("forgotten", gpus=4))
    north.lab("restore")
    fleet.wait(forgotten, "Failed", reason="DeletedInCluster")
    north.end_pod("survivor-worker-0")
    fleet.wait(survivor, "Succeeded", attempt=1)
    fleet.run(pytorch("whole", gpus=8))

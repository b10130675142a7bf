"""No job is stopped in vain, and none waits for ever on one that will not stop."""
import pytest

from harness import eventually, steadily
from harness.jobs import needing_secret, pytorch, template
from harness.lab import GPU
from harness.queues import books, events, into

NEVER_STOPS = {"lab/stop-for": "1h"}


@pytest.fixture
def borrower(quick, one):
    quick.queue("owner", guarantee={GPU: 8})
    return quick.run(pytorch("borrower", gpus=8))


def is_untouched(fleet, job):
    return (fleet.job(job)["state"], fleet.job(job)["attempt"]) == ("Running", 1)


def test_a_job_whose_secret_is_missing_stops_nobody_until_it_is_there(fleet, borrower, one):
    job = fleet.submit(pytorch("typo", pod=needing_secret("hub-tokn", 8), annotations=into("owner")))
    assert "Secret hub-tokn does not exist" in fleet.wait(job, "Queued", reason="MissingObject")["message"]
    steadily(lambda: is_untouched(fleet, borrower), 3)
    one.create("secrets", "hub-tokn")
    fleet.wait(job, "Running", attempt=1)
    eventually(lambda: list(one.all("musterjobs")) == ["typo"])


def test_what_only_admission_or_the_cluster_knows_is_checked_too(fleet, borrower, one):
    one.create("pods", "taken-worker-0", spec={"containers": [{"name": "a", "image": "a"}], "schedulerName": "none"})
    limit = {"type": "Container", "max": {"cpu": "2"}}
    one.create("limitranges", "small", spec={"limits": [limit]})
    large = template(main={"resources": {"limits": {GPU: 8, "cpu": 4}}})
    for manifest, reason, cause in [
        (pytorch("taken", gpus=8), "NameInUse", "taken-worker-0"),
        (pytorch("large", pod=large), "AdmissionRefused", "maximum cpu usage"),
        (pytorch("wrong", pod=template(8, dnsPolicy="None")), "Invalid", "dnsConfig"),
    ]:
        manifest["metadata"]["annotations"] = into("owner")
        assert cause in fleet.wait(fleet.submit(manifest), "Queued", reason=reason)["message"]
    assert is_untouched(fleet, borrower)


@pytest.mark.clean
def test_a_job_that_was_given_back_preempts_nothing_until_the_cause_may_have_changed(quick, east):
    fleet = quick
    east.add_node("n", 8)
    fleet.join(east, gangTimeout="1s")
    fleet.queue("owner", guarantee={GPU: 8})
    borrower = fleet.run(pytorch("borrower", gpus=8))
    job = fleet.submit(pytorch("never", pod=template(8, schedulerName="absent"), annotations=into("owner")))
    fleet.wait(borrower, "Running", attempt=2)
    fleet.gateway.kill()
    fleet.start_gateway()
    eventually(lambda: fleet.cluster(east)["ready"])
    steadily(lambda: fleet.job(borrower)["state"] == "Running" and fleet.job(job)["attempt"] == 1, 4)
    assert "preempts nothing until it is edited or the nodes of east change" in fleet.job(job)["message"]
    east.patch("nodes", "n", {"metadata": {"labels": {"changed": "yes"}}})
    eventually(lambda: fleet.job(job)["attempt"] == 2)


def test_a_victim_that_will_not_stop_is_reported_and_another_is_chosen(quick, east):
    fleet = quick
    for name in "ab":
        east.add_node(name, 8)
    fleet.join(east, stuckAfter="3s")
    other = fleet.run(pytorch("other", gpus=8, annotations=into("default", 1)))
    stuck = fleet.run(pytorch("stuck", pod=template(8, annotations=NEVER_STOPS, terminationGracePeriodSeconds=1)))
    fleet.run(pytorch("urgent", gpus=8, annotations=into("default", 5)))
    assert "Preempted" in events(fleet, other) and books(fleet, "default")[0] == 16
    assert "stuck in Terminating" in fleet.wait(stuck, "Stopping")["warnings"][-1]["message"]
    assert f"{fleet.namespace}/stuck-worker-0 is stuck" in fleet.cluster(east)["warnings"][0]
    assert "stuck-worker-0" in fleet.cli("cluster", "list").stderr
    assert 'muster_cluster_stuck_pods{cluster="east"} 1' in fleet.call("GET", "/metrics")
    stranger = fleet.new_token("stranger", "viewer", "elsewhere")
    assert fleet.call("GET", "/v1/clusters/east", headers=stranger)["warnings"] == []

    east.delete("pods", "stuck-worker-0", gracePeriodSeconds=0)
    fleet.wait(other, "Running")
    eventually(lambda: not fleet.cluster(east)["warnings"])


def test_a_job_takes_room_that_comes_free_while_its_victim_is_slow_to_stop(quick, one):
    fleet = quick
    slow = fleet.run(pytorch("slow", pod=template(8, annotations=NEVER_STOPS, terminationGracePeriodSeconds=600)))
    urgent = fleet.submit(pytorch("urgent", gpus=8, annotations=into("default", 5)))
    fleet.wait(slow, "Stopping")
    one.add_node("new", 8)
    fleet.wait(urgent, "Running")

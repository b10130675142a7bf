"""A success is true of every pod that the user waited for, and a number is right or says what it leaves out."""
import pytest

from harness import eventually, steadily
from harness.jobs import mpi, pytorch, template


def counts(job, role):
    (found,) = (each for each in job["roles"] if each["name"] == role)
    return found["succeeded"], found["failed"], found["stopped"]


def reasons(fleet, job):
    return [event["reason"] for event in fleet.job(job, "/events")["items"]]


@pytest.mark.parametrize("code", [0, 3])
def test_a_run_ends_as_its_last_pod_does(fleet, one, code):
    run = fleet.start_cli("run", "-n", fleet.namespace, "--name", "r", "--image", "i", "--nodes", 2, "--", "train")
    one.await_pods("r-master-0", "r-worker-0")
    one.end_pod("r-master-0")
    path = f"/v1/jobs/r?namespace={fleet.namespace}"
    job = eventually(lambda: fleet.call("GET", path), lambda job: counts(job, "master") == (1, 0, 0))
    assert job["state"] == "Running"
    one.end_pod("r-worker-0", code)
    assert run.wait(30) == code, run.output()


def test_peers_that_outlast_the_deciding_role_are_accounted_for(fleet, one):
    job = fleet.run(pytorch("j", 3, master=True))
    one.end_pod("j-master-0")
    fleet.wait(job, "Succeeded", reason="Succeeded")
    one.end_pod("j-worker-0")
    one.end_pod("j-worker-1", 1)
    fleet.wait(job, "Succeeded", reason="PeerFailed")
    fleet.post(job, "cancel")
    ended = eventually(lambda: fleet.job(job), lambda job: counts(job, "worker") == (1, 1, 1))
    (warning,) = ended["warnings"]
    assert "pod j-worker-1 failed, and pod j-worker-2 was stopped" in warning["message"]
    assert reasons(fleet, job)[-3:] == ["PeerFailed", "Cancelling", "PeerFailed"]


def test_a_worker_that_is_cut_short_shows_and_one_that_only_serves_does_not(fleet, one):
    cut = fleet.run(pytorch("cut", master=True, runPolicy={"cleanPodPolicy": "Running"}))
    served = fleet.run(mpi("mpi", "v2beta1", template(), template(), 1, runPolicy={"cleanPodPolicy": "Running"}))
    one.end_pod("cut-master-0")
    one.end_pod("mpi-launcher-0")
    ended = fleet.wait(cut, "Succeeded", reason="PeerStopped")
    assert counts(ended, "worker") == (0, 0, 1) and "cut-worker-0 was stopped" in ended["warnings"][0]["message"]
    assert "PeerStopped" in reasons(fleet, cut)
    eventually(lambda: fleet.job(served), lambda job: counts(job, "worker") == (0, 0, 1))
    steadily(lambda: fleet.job(served)["reason"] == "Succeeded", 0.5)

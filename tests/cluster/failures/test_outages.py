"""A cluster's trouble stays its own, and a job runs in one place at a time."""
import signal
import threading

from harness import eventually, steadily
from harness.jobs import pytorch, template
from harness.link import Throttle

ON_WEST = {"muster.dev/clusters": "muster.dev/name=west"}


def roamer(name):
    return pytorch(
        name, pod=template(1, terminationGracePeriodSeconds=1), annotations={"muster.dev/failover-after": "3s"}
    )


def test_a_cut_off_cluster_keeps_its_jobs_but_for_those_with_a_lease(fleet, east, west, link):
    stays, moves = fleet.run(pytorch("stays", gpus=1)), fleet.run(roamer("moves"))
    steadily(lambda: len(east.pods()) == 2, 4)
    link.up = False
    fleet.wait(stays, "Running", reason="ClusterNotReady")
    assert fleet.run(pytorch("new"))["cluster"] == "west"
    eventually(lambda: west.pods("moves"))
    assert list(east.pods()) == ["stays-worker-0"]
    assert east.get("musterjobs", "moves")["status"]["reason"] == "LeaseExpired"
    fleet.wait(moves, "Running", cluster="west", attempt=2, restarts=0)
    assert fleet.incidents(moves, "reason", "cluster", "spent") == [("FailedOver", "east", "Nothing")]

    link.up = True
    fleet.wait(stays, "Running", reason="Running", attempt=1)
    eventually(lambda: list(east.all("musterjobs")) == ["stays"])


def test_a_lost_clusters_jobs_move_and_its_late_copies_are_stopped(fleet, east, west, link):
    job, cancelled = fleet.run(pytorch("job")), fleet.run(pytorch("cancelled"))
    assert "is in reach" in fleet.cli("cluster", "lost", "east", status=1).stderr
    link.up = False
    eventually(lambda: not fleet.cluster(east)["ready"])
    fleet.post(cancelled, "cancel")
    fleet.cli("cluster", "lost", "east")
    fleet.wait(job, "Running", cluster="west")
    assert fleet.incidents(job, "reason", "culprit", "action") == [("ClusterLost", "Cluster", "Requeue")]
    fleet.wait(cancelled, "Cancelled")
    fleet.gateway.kill()
    fleet.start_gateway()
    link.up = True
    eventually(lambda: not east.pods() and not east.all("musterjobs"))
    assert "Lost" in fleet.cli("cluster", "list").stdout
    fleet.cli("cluster", "undrain", "east")
    assert fleet.run(pytorch("back"))["cluster"] == "east"


def test_a_hung_cluster_shows_as_such_and_delays_no_other(fleet, east, west, link):
    link.stalled = True
    stuck = fleet.submit(pytorch("stuck"))
    fleet.run(pytorch("elsewhere", annotations=ON_WEST))
    assert "unanswered" in eventually(lambda: fleet.cluster(east)["message"])
    assert fleet.run(pytorch("new"))["cluster"] == "west"
    link.stalled = False
    fleet.wait(stuck, "Running", cluster="east", attempt=1)


def test_a_throttling_cluster_shows_as_such_and_is_picked_up_again(fleet, east):
    throttle = Throttle(east)
    east.add_node("n", 8)
    fleet.start_operator(east)
    fleet.add(east, through=throttle.url)
    throttle.on = True
    job = fleet.submit(pytorch("patient"))
    assert "throttles" in eventually(lambda: fleet.cluster(east)["message"])
    throttle.on = False
    fleet.wait(job, "Running", attempt=1)
    eventually(lambda: fleet.cluster(east)["ready"])
    throttle.shutdown()


def test_a_lease_is_not_trusted_where_the_operator_is_known_to_be_down(fleet, east, west, link):
    job = fleet.run(roamer("orphan"))
    fleet.operators["east"].stop()
    east.delete("clusterreports")
    eventually(lambda: west.pods())
    assert not east.pods()
    fleet.wait(job, "Running", cluster="west")


def test_a_job_that_finished_while_its_operator_was_down_is_not_stopped_into_a_rerun(fleet, one):
    job = fleet.run(pytorch("done", 2))
    fleet.operators["east"].kill()
    for name in one.pods():
        one.end_pod(name)
    fleet.post(job, "suspend")
    eventually(lambda: one.get("musterjobs", "done")["metadata"].get("deletionTimestamp"))
    steadily(lambda: len(one.pods()) == 2)
    fleet.operators["east"].start()
    fleet.wait(job, "Succeeded", attempt=1)
    eventually(lambda: not one.all("musterjobs"))


def test_a_gang_that_finishes_while_it_is_deleted_does_not_run_again_though_its_operator_dies(fleet, east):
    def finish_and_hold_later_writes(method, path, body):
        if method == "DELETE" and "/pods/" in path:
            with first:
                assert not throttle.on
                east.end_pod("done-worker-1")
                throttle.on = True

    throttle, first = Throttle(east), threading.Lock()
    east.add_node("n", 8)
    operator = fleet.start_operator(east, kubeconfig=east.kubeconfig_through(throttle.url, fleet.folder))
    fleet.add(east)
    job = fleet.run(pytorch("done", 2))
    east.end_pod("done-worker-0")
    eventually(lambda: fleet.job(job)["roles"][0]["succeeded"])
    throttle.before = finish_and_hold_later_writes
    fleet.post(job, "suspend")
    eventually(lambda: any("/musterjobs/done" in path for path in throttle.refused))
    operator.kill()
    throttle.before, throttle.on = lambda *request: None, False
    operator.start()
    ended = eventually(lambda: fleet.job(job), lambda now: now["state"] in ("Succeeded", "Suspended"))
    assert (ended["state"], ended["attempt"]) == ("Succeeded", 1)
    operator.stop()
    throttle.shutdown()


def test_of_two_operators_only_the_leader_acts(fleet, east):
    def leads(operator):
        return "muster_operator_leader 1" in fleet.http.get(operator.url + "/metrics").text

    def passes(operator):
        return next(
            line
            for line in fleet.http.get(operator.url + "/metrics").text.splitlines()
            if line.startswith("muster_operator_reconciles_total")
        )

    east.add_node("n", 8)
    first = fleet.start_operator(east, leaseDuration="3s")
    second = fleet.start_operator(east, name="second", leaseDuration="3s")
    fleet.add(east)
    created = east.record_pods()
    fleet.run(pytorch("one", 2))
    assert leads(first) and not leads(second) and passes(second).endswith(" 0")

    first.process.send_signal(signal.SIGSTOP)
    try:
        fleet.run(pytorch("two", 2))
    finally:
        first.process.send_signal(signal.SIGCONT)
    before = passes(first)
    fleet.run(pytorch("three", 2))
    assert leads(second) and not leads(first) and passes(first) == before
    assert "stops acting" in first.log.read_text()

    second.stop()
    fleet.run(pytorch("four", 2))
    assert len(created()) == 8

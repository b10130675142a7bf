"""A log has every line that its kubelet still had, says where it has not, and is crowded out by no other namespace."""
import base64
import contextlib
import random
import threading
import time

import pytest

from harness import eventually
from harness.bucket import away, blobs_under
from harness.jobs import pytorch, template
from harness.link import Throttle
from harness.logs import cancel, crowd, numbers, tails, talker
from harness.streams import await_idle

NO_END = "[muster: the end of this log could not be read]\n"


def kept(fleet, job, query=""):
    """A log of a named attempt never comes straight from its pod."""
    return fleet.job(job, f"/logs?attempt=1{query}")


def annotate(lab, pod, **notes):
    lab.patch("pods", pod, {"metadata": {"annotations": {f"lab/log-{key}": value for key, value in notes.items()}}})


@contextlib.contextmanager
def outage(fleet):
    """A file in the folder's place fails every write, whatever the gateway would make."""
    folder = fleet.folder / "data/blobs"
    with away(folder):
        folder.touch()
        try:
            yield
        finally:
            folder.unlink()


def chorus(name, lines):
    manifest = crowd(name, 1, 20)
    pod = manifest["spec"]["pytorchReplicaSpecs"]["Worker"]["template"]
    pod["metadata"]["annotations"]["lab/log-lines"] = str(lines)
    return manifest


def read_and_stop(fleet, name):
    job = fleet.run(talker(name))
    eventually(lambda: numbers(fleet.job(job, "/logs")) == [0, 1, 2] and fleet.metric("muster_logs_followed"))
    fleet.gateway.stop()
    return job


def test_a_short_outage_of_the_blobs_costs_a_follower_no_line(fleet, one):
    cancel(fleet, one, fleet.run(talker("first")))
    with outage(fleet):
        job = fleet.run(talker("loud", 20000))
        follower = fleet.start_cli("logs", "-f", job["id"])
        eventually(lambda: fleet.metric("muster_blobs_writable") == 0)
    eventually(lambda: 19999 in numbers(follower.output()))
    cancel(fleet, one, job)
    assert follower.wait(30) == 0 and "[muster" not in follower.output()
    assert numbers(follower.output()) == numbers(kept(fleet, job)) == list(range(20000))


def test_after_a_long_outage_lines_are_read_again_from_kubelets_and_tails(fleet, one):
    cancel(fleet, one, fleet.run(talker("first")))
    eventually(lambda: not tails(one))
    with outage(fleet):
        ended, running, rotated = (fleet.run(talker(name, 9000)) for name in ("ended", "running", "rotated"))
        gone = fleet.run(talker("gone", 1000))
        one.end_pod("ended-worker-0", 9)
        fleet.wait(ended, "Failed")
        eventually(lambda: fleet.job(ended, "/why")["failure"]["lines"][-1:] == ["(simulated) ended as Failed"])
        cancel(fleet, one, gone)
        assert "lines were cut here" in kept(fleet, ended) and tails(one)
        fleet.gateway.stop()
        fleet.start_gateway()
        eventually(lambda: fleet.metric("muster_logs_followed") == 2)
        follower = fleet.start_cli("logs", "-f", rotated["id"])
        eventually(lambda: 8999 in numbers(follower.output()))
        annotate(one, "rotated-worker-0", **{"from": "8000", "lines": "9100"})
    for job, count in ((ended, 9000), (running, 9000), (gone, 1000)):
        log = eventually(lambda: kept(fleet, job), lambda log: numbers(log) == list(range(count)), 20)
        assert "[muster" not in log
    log = eventually(lambda: kept(fleet, rotated), lambda log: numbers(log) == list(range(8000, 9100)), 20)
    assert "lines before this one were lost" in log
    seen = eventually(lambda: numbers(follower.output()), lambda seen: seen[-1] == 9099, 20)
    assert seen[-101:] == list(range(8999, 9100)) and seen == sorted(set(seen))


@pytest.mark.parametrize("how", ["cancelled", "expired"])
def test_a_pod_whose_lines_are_not_kept_goes_only_once_its_tail_is_saved(fleet, east, how):
    """The operator is slow to read here, so it would lose any race with the garbage collector."""
    relay = Throttle(east)
    relay.before = lambda method, path, body: method == "GET" and "/pods/brief-" in path and time.sleep(0.5)
    east.add_node("n")
    fleet.start_operator(east, kubeconfig=east.kubeconfig_through(relay.url, fleet.folder))
    fleet.add(east)
    try:
        cancel(fleet, east, fleet.run(talker("first")))
        with outage(fleet):
            job = fleet.run(talker("brief", 1000, runPolicy={"ttlSecondsAfterFinished": 0}))
            if how == "cancelled":
                fleet.post(job, "cancel")
            else:
                east.end_pod("brief-worker-0")
            eventually(lambda: not east.all("musterjobs"))
            eventually(lambda: "lines were cut here" in kept(fleet, job))
        log = eventually(lambda: kept(fleet, job), lambda log: numbers(log) == list(range(1000)), 20)
        assert "[muster" not in log
    finally:
        fleet.operators["east"].stop()
        relay.shutdown()


def test_a_kubelets_error_with_status_200_is_not_a_whole_log(fleet, one):
    job = read_and_stop(fleet, "erring")
    annotate(one, "erring-worker-0", lines="9", error="unable to retrieve container logs for containerd://1f")
    one.end_pod("erring-worker-0")
    fleet.start_gateway()
    fleet.wait(job, "Succeeded")
    assert kept(fleet, job).endswith(NO_END)
    annotate(one, "erring-worker-0", error=None)
    log = eventually(lambda: kept(fleet, job), lambda log: log.endswith("ended as Succeeded\n"), 20)
    assert numbers(log) == list(range(9)) and "unable" not in log


@pytest.mark.parametrize("first, end", [(50, "ended as Succeeded\n"), (200, NO_END)], ids=["in part", "wholly"])
def test_a_log_that_was_rotated_between_two_reads_says_so(fleet, one, first, end):
    job = read_and_stop(fleet, "rotated")
    annotate(one, "rotated-worker-0", **{"from": str(first), "lines": "100"})
    one.end_pod("rotated-worker-0")
    fleet.start_gateway()
    fleet.wait(job, "Succeeded")
    log = kept(fleet, job)
    assert numbers(log) == [0, 1, 2, *range(first, 100)] and log.endswith(end) and log.count("[muster") == 1


def test_a_log_whose_pod_went_unseen_says_that_its_end_is_missing(fleet, one):
    job = read_and_stop(fleet, "unseen")
    fleet.operators["east"].stop()
    one.delete("pods", "unseen-worker-0", gracePeriodSeconds=0)
    fleet.start_gateway()
    eventually(lambda: fleet.cluster(one)["ready"])
    assert kept(fleet, job).endswith(f"{2:099}\n{NO_END}")


def test_a_pod_of_many_containers_keeps_its_limit_and_each_logs_ends(fleet, east):
    fleet.config = {"logLimits": {"pod": "1Mi"}}
    east.add_node("n")
    fleet.join(east)
    job = fleet.run(chorus("many", 5000))
    eventually(lambda: fleet.metric("muster_logs_followed") == 20)
    eventually(lambda: len(kept(fleet, job, "&all=true")) < 1.5 * 2**20, timeout=20)
    cancel(fleet, east, job)
    logs = [kept(fleet, job, f"&container=c{number}") for number in range(19)]
    assert 0.5 * 2**20 < sum(map(len, logs)) < 1.1 * 2**20
    assert all([numbers(log)[0], numbers(log)[-1]] == [0, 4999] and "lines were cut here" in log for log in logs)
    stamped = kept(fleet, job, "&container=c0&timestamps=true").splitlines()
    before = stamped[0].split()[0] if "cut here" not in stamped[0] else "2020-01-01T00:00:00Z"
    assert "lines were cut here" in kept(fleet, job, f"&container=c0&since={before}")


def test_past_the_total_the_namespace_that_has_the_most_gives_way(fleet, east, neighbour):
    fleet.config = {"logLimits": {"total": "64Ki"}}
    east.add_node("n")
    fleet.join(east)
    noise = base64.b64encode(random.Random(1).randbytes(20_000)).decode()
    pod = template(annotations={"lab/log-lines": "30"}, main={"env": [{"name": "NOISE", "value": noise}]})
    jobs = [neighbour(pytorch("modest", pod=pod))]
    cancel(fleet, east, jobs[0])
    for number in range(3):
        jobs.append(fleet.run(pytorch(f"job-{number}", pod=pod)))
        cancel(fleet, east, jobs[-1])
    eventually(lambda: sum(path.stat().st_size for path in blobs_under(fleet.folder / "data/blobs")) <= 2**16)
    assert [noise in kept(fleet, job) for job in jobs] == [True, False, True, True]


def test_one_namespaces_slow_kubelets_keep_no_other_from_being_read(fleet, east, neighbour):
    relay, held, over = Throttle(east), [], threading.Event()
    relay.before = lambda method, path, body: "/slow-worker-0/log" in path and (held.append(path), over.wait(60))
    east.add_node("n")
    fleet.start_operator(east)
    fleet.add(east, through=relay.url)
    try:
        fleet.run(crowd("slow", 1, 33))
        eventually(lambda: len(held) == 33)
        neighbour(talker("quick"))
        eventually(lambda: fleet.metric("muster_logs_followed") == 1, timeout=15)
    finally:
        over.set()
        relay.shutdown()


def test_an_operator_drops_the_tails_of_the_namespace_that_has_the_most(fleet, one):
    """Tails are counted by what they say of their size, so two that are planted fill the cluster's 64 MiB."""
    fleet.run(talker("next", workers=2, restart="OnFailure"))
    fleet.gateway.stop()
    fleet.operators["east"].stop()
    for namespace, size in (("modest", 1 << 20), ("loud", 63 << 20)):
        notes = {"muster.dev/namespace": namespace, "muster.dev/size": str(size)}
        marks = {"labels": {"muster.dev/tail-of": "x"}, "annotations": notes}
        one.create("configmaps", namespace, "muster-system", marks)
    try:
        fleet.start_operator(one)
        one.end_pod("next-worker-0", 1)
        left = eventually(lambda: set(tails(one)), lambda left: not {"modest", "loud"} <= left)
        assert "modest" in left
    finally:
        for name in ("modest", "loud"):
            one.delete("configmaps", name, "muster-system")


def test_one_namespaces_slow_kubelets_cost_no_other_its_tails(fleet, east, neighbour):
    relay, held, over = Throttle(east), [], threading.Event()
    relay.before = lambda method, path, body: "/slow-" in path and "/log?" in path and (held.append(1), over.wait(60))
    east.add_node("n")
    fleet.start_operator(east, kubeconfig=east.kubeconfig_through(relay.url, fleet.folder))
    fleet.add(east)
    slow, quick = fleet.run(talker("slow", workers=33)), neighbour(talker("quick", notes={"lab/log-rate": "1"}))
    try:
        fleet.post(slow, "cancel")
        eventually(lambda: len(held), lambda count: count >= 32, 15)
        paths = []
        hold, relay.before = relay.before, lambda *request: (paths.append(request[1]), hold(*request))
        cancel(fleet, east, quick)
        assert any("/quick-worker-0/log?" in path for path in paths)
    finally:
        over.set()
        fleet.operators["east"].stop()
        relay.shutdown()


@pytest.mark.release
def test_readers_that_stall_hold_little_and_miss_no_line(fleet, one):
    job = fleet.run(chorus("read", 5000))
    eventually(lambda: fleet.metric("muster_logs_followed") == 20)
    cancel(fleet, one, job)
    whole, before = kept(fleet, job, "&all=true"), fleet.gateway.resident_bytes()
    url, headers = f"{fleet.url}/v1/jobs/{job['id']}/logs?all=true", {"Authorization": f"Bearer {fleet.token}"}
    replies = [fleet.http.get(url, headers=headers, stream=True) for _ in range(40)]
    await_idle(fleet.gateway)
    assert fleet.gateway.resident_bytes() - before < 130 << 20
    assert [sorted(reply.text.splitlines()) == sorted(whole.splitlines()) for reply in replies[::39]] == [True] * 2
    for reply in replies:
        reply.close()

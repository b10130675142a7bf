"""Logs that outlast their pods. The kubelets are simulated, and so are the lines."""
import base64
import json
import random
import threading
import time

import pytest

from harness import eventually, steadily
from harness.bucket import blobs_under
from harness.jobs import pytorch, template
from harness.link import Throttle
from harness.logs import cancel, crowd, numbers, tails, talker

pytestmark = pytest.mark.late
FIRST = "(simulated) no container ran; pod {} would have been given:"


@pytest.mark.threads
def test_a_log_is_the_same_live_and_kept_until_its_job_is_deleted(kube, fleet, one):
    job = fleet.run(talker("said", 20000, 2))
    live = eventually(lambda: fleet.job(job, "/logs"), lambda log: len(numbers(log)) == 20000)
    cancel(fleet, one, job)
    kept = fleet.cli("logs", job["id"]).stdout
    assert kept.startswith(live) and numbers(kept) == list(range(20000))
    assert kube.kubectl("logs", "said-worker-0").stdout == kept
    assert fleet.job(job, "/logs?tail=3").splitlines() == kept.splitlines()[-3:]
    merged = fleet.cli("logs", "--all", "--timestamps", job["id"]).stdout.splitlines()
    times = [line.split()[0] for line in merged]
    assert times == sorted(times) and {line.split()[1] for line in merged} == {"[said-worker-0]", "[said-worker-1]"}
    stored = blobs_under(fleet.folder / "data/blobs")
    assert 0 < sum(path.stat().st_size for path in stored) < len(kept) / 4
    eventually(lambda: not tails(one))
    fleet.call("GET", f"/v1/jobs/{job['id']}/logs", 404, fleet.new_token("other", "user", "elsewhere"))
    fleet.cli("delete", job["id"])
    eventually(lambda: not blobs_under(fleet.folder / "data/blobs"))


def test_following_waits_and_goes_on_across_clusters_and_a_restart_of_the_gateway(fleet, east, west):
    fleet.join(east)
    job = fleet.submit(talker("roams", gpus=1))
    follower = fleet.start_cli("logs", "-f", job["id"])
    eventually(lambda: "waiting for roams to start" in follower.output())
    east.add_node("n", 1)
    eventually(lambda: numbers(follower.output()) == [0, 1, 2])
    fleet.gateway.stop()
    fleet.start_gateway()
    fleet.cli("cluster", "drain", "east")
    west.add_node("n", 1)
    fleet.join(west)
    fleet.post(job, "suspend")
    fleet.wait(job, "Suspended")
    fleet.post(job, "resume")
    fleet.wait(job, "Running", cluster="west")
    west.end_pod("roams-worker-0")
    assert follower.wait(30) == 0
    assert numbers(follower.output()) == [0, 1, 2] * 2 and follower.output().endswith("ended as Succeeded\n")
    assert [numbers(fleet.job(job, f"/logs?attempt={number}")) for number in (1, 2)] == [[0, 1, 2]] * 2


def test_a_follower_that_comes_before_the_gateway_knows_of_the_log_goes_on_across_a_restart(fleet, east):
    relay, may_list = Throttle(east), threading.Event()
    relay.before = lambda method, path, body: "/pods?" in path and may_list.wait(60)
    east.add_node("n")
    fleet.start_operator(east)
    fleet.add(east, through=relay.url)
    follower = fleet.start_cli("logs", "-f", fleet.run(talker("early"))["id"])
    eventually(follower.output)
    may_list.set()
    eventually(lambda: numbers(follower.output()) == [0, 1, 2])
    east.delete("pods", "early-worker-0")
    eventually(lambda: numbers(follower.output()) == [0, 1, 2] * 2, timeout=20)
    relay.shutdown()


def test_a_cancelled_jobs_log_is_stored_before_its_pods_go(fleet, east):
    """The gateway crashes as it deletes the job, and no operator is there to save a tail."""
    relay, crashed = Throttle(east), threading.Event()

    def crash(method, path, body):
        if method == "DELETE" and "/musterjobs/" in path and not crashed.is_set():
            fleet.gateway.kill()
            crashed.set()

    relay.before = crash
    east.add_node("n")
    operator = fleet.start_operator(east)
    fleet.add(east, through=relay.url)
    job = fleet.run(talker("cut"))
    eventually(lambda: fleet.metric("muster_logs_followed") == 1)
    operator.stop()
    fleet.post(job, "cancel")
    assert crashed.wait(30)
    east.delete("pods", "cut-worker-0", gracePeriodSeconds=0)
    fleet.start_gateway()
    fleet.start_operator(east)
    fleet.wait(job, "Cancelled")
    assert numbers(fleet.job(job, "/logs")) == [0, 1, 2]
    relay.shutdown()


def test_a_preempted_job_and_one_past_its_ttl_keep_their_logs(quick, fleet, one):
    low = fleet.run(talker("low", gpus=8))
    brief = {"annotations": {"muster.dev/priority": "5"}, "runPolicy": {"ttlSecondsAfterFinished": 0}}
    high = fleet.submit(talker("high", gpus=8, notes={"lab/run-for": "100ms"}, **brief))
    fleet.wait(high, "Succeeded")
    fleet.wait(low, "Running", attempt=2)
    eventually(lambda: not one.pods("high"))
    assert numbers(fleet.job(low, "/logs?attempt=1")) == numbers(fleet.job(high, "/logs")) == [0, 1, 2]


def test_in_a_burst_of_starts_only_logs_that_are_needed_are_read_until_it_ends(fleet, east, tmp_path):
    relay, paths, over = Throttle(east), [], threading.Event()
    relay.before = lambda method, path, body: paths.append(path)
    east.add_node("n")
    fleet.start_operator(east)
    fleet.add(east, through=relay.url)
    (tmp_path / "code").mkdir()
    (tmp_path / "code/too-large-for-configmaps").write_bytes(random.Random(1).randbytes(5 << 20))

    def was_read(name):
        return any(f"/{name}-worker-0/log" in path for path in paths)

    def burst():
        for number in range(150):
            if over.wait(0.3):
                return
            fleet.submit(talker(f"other{number}"))

    submitter = threading.Thread(target=burst)
    submitter.start()
    try:
        eventually(lambda: len(fleet.call("GET", "/v1/jobs?state=Running")["items"]) > 10)
        names, slow = ("asked", "ended", "restarted", "evicted", "quiet"), {"evicted": {"lab/stop-for": "30s"}}
        asked, *_ = [fleet.run(talker(name, notes=slow.get(name), restart="ExitCode")) for name in names]
        steadily(lambda: not any(map(was_read, names)), 1.5)
        assert len(numbers(fleet.job(asked, "/logs"))) == 3
        east.end_pod("ended-worker-0")
        east.end_pod("restarted-worker-0", 137)
        east.evict("evicted-worker-0")
        fleet.cli("submit", "-f-", "--workdir", tmp_path / "code", input=json.dumps(talker("coded")))
        for name in ("ended", "restarted", "evicted", "coded"):
            eventually(lambda: was_read(name), timeout=15)
        assert submitter.is_alive() and not was_read("quiet")
    finally:
        over.set()
        submitter.join()
    eventually(lambda: was_read("quiet"))
    relay.shutdown()


def test_the_logs_of_a_burst_are_opened_in_turns_from_the_api_servers_cache(fleet, east):
    relay, asked = Throttle(east), []
    relay.before = lambda method, path, body: asked.append((time.monotonic(), path))
    east.add_node("n")
    fleet.start_operator(east)
    fleet.add(east, through=relay.url)
    fleet.send_file(*(crowd(f"j{number}", 1, 4) for number in range(25)))
    eventually(lambda: fleet.metric("muster_logs_followed") == 100)
    turns = [at for at, path in asked if "/pods?" in path and "resourceVersion=0" in path]
    # A turn has a request for each running container, at 50 a second. A job before the tenth may need no turn.
    assert len(turns) >= 5 and turns[-1] - turns[0] >= len(turns) / 2 * 4 / 50
    relay.shutdown()


def test_in_a_cluster_with_too_many_containers_neither_a_follower_nor_a_neighbour_waits(fleet, east, neighbour):
    east.add_node("n")
    fleet.join(east)
    fleet.run(crowd("many", 10, 100))
    eventually(lambda: fleet.metric("muster_logs_followed") == 1000, timeout=120)
    follower = fleet.start_cli("logs", "-f", fleet.run(talker("late", notes={"lab/log-rate": "1"}))["id"])
    first = len(eventually(lambda: numbers(follower.output())))
    eventually(lambda: len(numbers(follower.output())) > first + 4, timeout=25)
    neighbour(talker("streamed", notes={"lab/log-rate": "5000"}))
    before = len(blobs_under(fleet.folder / "data/blobs"))
    eventually(lambda: len(blobs_under(fleet.folder / "data/blobs")) > before + 4, timeout=20)
    assert fleet.metric("muster_logs_followed") == 1000


def test_a_gang_that_restarts_and_fails_while_the_gateway_is_down_keeps_each_round(fleet, one):
    job = fleet.run(talker("twice", workers=2, restart="OnFailure", runPolicy={"backoffLimit": 1}))
    fleet.gateway.kill()
    first = one.await_pods("twice-worker-0", "twice-worker-1")
    one.end_pod("twice-worker-1", 3)
    one.await_pods(*first, unlike=[first["twice-worker-1"]])
    assert tails(one)
    one.end_pod("twice-worker-1", 4)
    fleet.start_gateway()
    fleet.wait(job, "Failed")
    assert numbers(fleet.job(job, "/logs?attempt=1&index=1")) == [0, 1, 2] * 2
    assert fleet.job(job, "/logs?index=1&previous=true").endswith("ended as Failed\n")
    failure = fleet.job(job, "/why")["failure"]
    assert (failure["pod"], failure["node"], failure["exitCode"]) == ("twice-worker-1", "big", 4)
    assert failure["lines"][-1] == "(simulated) ended as Failed"


def test_a_sidecar_that_is_stopped_after_its_main_container_is_not_the_first_to_fail(fleet, one):
    one.busy.inject_sidecar()
    job = fleet.run(talker("both", workers=2, annotations={"muster.dev/success": "all-pods"}))

    def ended(name, code, second):
        end = {"exitCode": code, "finishedAt": f"2026-01-01T00:00:0{second}Z"}
        status = {"name": name, "image": "i", "imageID": "", "ready": False, "restartCount": 0}
        return [{**status, "state": {"terminated": end}}]

    for index, (phase, code) in enumerate([("Succeeded", 0), ("Failed", 7)]):
        main, sidecar = ended("pytorch", code, index), ended("storage-driver", 143, index)
        status = {"phase": phase, "containerStatuses": main, "initContainerStatuses": sidecar}
        one.patch("pods", f"both-worker-{index}/status", {"status": status})
    fleet.wait(job, "Failed")
    failure = fleet.job(job, "/why")["failure"]
    assert (failure["pod"], failure["container"], failure["exitCode"]) == ("both-worker-1", "pytorch", 7)


def test_ended_pods_get_tails_only_if_the_gateway_has_yet_to_keep_their_logs(fleet, one):
    kept, unkept = (fleet.run(talker(name)) for name in ("kept", "unkept"))
    one.end_pod("kept-worker-0")
    eventually(lambda: "saveTails" not in one.get("musterjobs", "kept")["spec"]["orders"])
    fleet.gateway.kill()
    one.end_pod("unkept-worker-0")
    eventually(lambda: tails(one), timeout=40)
    steadily(lambda: len(tails(one)) == 1, 1.5)
    assert one.all(f"configmaps?labelSelector=muster.dev/job-id={unkept['id']}", "muster-system")
    for pod in list(one.pods()):
        one.delete("pods", pod)
    fleet.start_gateway()
    for job in (kept, unkept):
        eventually(lambda: fleet.job(job, "/logs").endswith("ended as Succeeded\n"))
        assert numbers(fleet.job(job, "/logs")) == [0, 1, 2]


def test_past_the_limits_the_head_and_the_tail_are_kept_and_the_cut_is_told(fleet, east):
    fleet.config = {"logLimits": {"pod": "1Mi", "total": "1Mi"}}
    east.add_node("n")
    fleet.join(east)
    job = fleet.run(talker("loud", 50000))
    eventually(lambda: numbers(fleet.job(job, "/logs?tail=1")) == [49999])
    cancel(fleet, east, job)
    log = fleet.job(job, "/logs")
    kept = numbers(log)
    assert log.startswith(FIRST.format("loud-worker-0")) and kept[-1] == 49999 and kept[:1000] == list(range(1000))
    assert len(log) < 1.2 * 2**20 and f"{50000 - len(kept)} lines" in log


def test_past_the_total_the_oldest_logs_go_first(fleet, east):
    fleet.config = {"logLimits": {"total": "64Ki"}}
    east.add_node("n")
    fleet.join(east)
    noise = base64.b64encode(random.Random(1).randbytes(25_000)).decode()
    pod = template(annotations={"lab/log-lines": "130"}, main={"env": [{"name": "NOISE", "value": noise}]})
    jobs = [fleet.run(pytorch(f"job-{number}", pod=pod)) for number in range(4)]
    for job in jobs:
        cancel(fleet, east, job)
    eventually(lambda: fleet.metric("muster_log_bytes") <= 2**16)
    eventually(lambda: sum(path.stat().st_size for path in blobs_under(fleet.folder / "data/blobs")) <= 2**16)
    assert "lines were cut" in fleet.job(jobs[0], "/logs") and noise in fleet.job(jobs[-1], "/logs")


def test_logs_go_after_keep_logs(fleet, east):
    east.add_node("n")
    fleet.join(east)
    job = fleet.run(talker("old"))
    cancel(fleet, east, job)
    assert blobs_under(fleet.folder / "data/blobs")
    fleet.gateway.stop()
    fleet.config = {"keepLogs": "2s"}
    fleet.start_gateway()
    eventually(lambda: not blobs_under(fleet.folder / "data/blobs"))
    assert "keepLogs" in fleet.cli("logs", job["id"], status=1).stderr


@pytest.mark.threads
def test_a_bucket_keeps_logs_and_one_that_takes_no_more_stops_no_job(bucket, fleet, east):
    fleet.config = {"blobs": bucket.settings}
    east.add_node("n")
    fleet.join(east)
    job = fleet.run(talker("kept", 9000))
    cancel(fleet, east, job)
    fleet.gateway.stop()
    fleet.start_gateway()
    assert numbers(fleet.job(job, "/logs")) == list(range(9000))
    assert blobs_under(bucket.folder) and not blobs_under(fleet.folder / "data/blobs")
    fleet.cli("delete", job["id"])
    eventually(lambda: not blobs_under(bucket.folder))

    bucket.server.kill()
    job = fleet.run(talker("unkept", 9000))
    assert numbers(fleet.job(job, "/logs")) == list(range(9000))
    east.end_pod("unkept-worker-0", 9)
    fleet.wait(job, "Failed")
    eventually(lambda: fleet.job(job, "/why")["failure"]["lines"][-1:] == ["(simulated) ended as Failed"])
    assert fleet.metric("muster_blobs_writable") == 0
    cancel(fleet, east, fleet.run(talker("next")))


def test_a_long_log_comes_whole_from_its_pod_over_tls(kube, fleet, one):
    """It is many times what a stream may hold unread, so it waits for its client again and again."""
    fleet.run(talker("long", 20000))
    for _ in range(5):
        assert numbers(kube.kubectl("logs", "long-worker-0", "--request-timeout=20s").stdout) == list(range(20000))

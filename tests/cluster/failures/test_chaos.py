"""Jobs over three real control planes while things break. CHAOS_JOBS and CHAOS_SEED choose the run.

Every pod writes a log, and some jobs bring code, a Secret and a ConfigMap.
With MUSTER_STORE=postgresql there are two gateways, which are also paused, and the database is restarted.
"""
import base64
import collections
import concurrent.futures
import contextlib
import hashlib
import http.client
import itertools
import os
import random
import re
import signal
import time

import pytest
import requests

from harness import eventually, steadily
from harness.bucket import away
from harness.calls import Caller
from harness.jobs import CLAIM, companion, keeper, lingerer, needing_secret, pytorch, template, with_helper
from harness.lab import GPU
from harness.link import Link
from harness.postgres import Pair
from harness.watcher import ClaimWatcher, QuotaWatcher, Watcher

pytestmark = pytest.mark.release
JOBS, SEED = int(os.environ.get("CHAOS_JOBS", 100)), int(os.environ.get("CHAOS_SEED", 1))
LEASE, MARGIN, GANG_TIMEOUT = 4, 20, 5
# These hold a lease, and run until the faults are over.
ROAMERS = 6
CAP = 14
# Each pod's log has this many numbered lines, which fill more than one chunk.
LINES = 700
LEASED = {"muster.dev/failover-after": f"{LEASE}s"}
RESTARTS = {"event": "PodEvicted", "action": "RestartJob"}
PAST_THE_LEASE = LEASE + 1 + MARGIN + 2
# The gateway may stop a job for these reasons, and no pod shows why.
DECISIONS = ("Preempted", "FailedOver")
# Any other reason for a restart holds only if the watcher saw this trouble in a pod of that round.
EVIDENCE = {
    "Evicted": "evicted",
    "PodDeleted": "evicted",
    "NodeRejected": "rejected",
    "LeaseExpired": "unrenewed",
    "GangTimeout": "unschedulable",
    "StartTimeout": "unstarted",
}


class Faults:
    """A sleep here is how long a fault lasts, or the gap before the next one."""

    def __init__(self, fleet, labs):
        self.fleet, self.labs, self.links = fleet, labs, {lab.name: Link(lab) for lab in labs}
        self.draw, self.rotations, self.done = random.Random(SEED), itertools.count(), collections.Counter()
        self.pair = self.postgres = None

    def kill_gateway(self, lab):
        self.fleet.gateway.kill()
        if self.pair:
            self.pair.await_leader()
        else:
            self.fleet.start_gateway()

    def pause_gateway(self, lab):
        paused = self.fleet.gateway.process
        paused.send_signal(signal.SIGSTOP)
        self.pair.await_leader()
        time.sleep(self.draw.uniform(0, 7))
        paused.send_signal(signal.SIGCONT)
        assert paused.wait(30) == 1
        self.pair.await_leader()

    def restart_postgres(self, lab):
        self.postgres.control("crash")
        time.sleep(self.draw.uniform(0, 3))
        self.postgres.control("start")
        time.sleep(1)
        self.pair.await_leader()

    def kill_operator(self, lab):
        self.fleet.operators[lab.name].kill()
        time.sleep(self.draw.uniform(0, 2))
        self.fleet.operators[lab.name].start()

    def kill_api_server(self, lab, seconds=0):
        lab.lab("restart-api-server", str(seconds))
        eventually(lambda: self.fleet.cluster(lab)["ready"], timeout=300)

    def with_a_roamer(self, lab):
        roamers = self.fleet.call("GET", "/v1/jobs?state=Running&queue=roamers")["items"]
        busy = [other for other in self.labs if any(job["cluster"] == other.name for job in roamers)]
        return lab if lab in busy or not busy else busy[0]

    def stop_api_server_past_the_lease(self, lab):
        self.kill_api_server(self.with_a_roamer(lab), PAST_THE_LEASE)

    def cut_link(self, lab, seconds=None):
        self.links[lab.name].up = False
        time.sleep(seconds or self.draw.uniform(1, 3))
        self.links[lab.name].up = True

    def cut_link_past_the_lease(self, lab):
        self.cut_link(self.with_a_roamer(lab), PAST_THE_LEASE)

    def add_a_member_again(self, lab):
        user = {"token": (self.fleet.folder / f"{lab.name}-gateway.token").read_text().strip()}
        folder = self.fleet.folder / "twin"
        folder.mkdir(exist_ok=True)
        # The gateway knows the member by its relay's address, and not by this one.
        kubeconfig = lab.kubeconfig_through(lab.server, folder, user)
        # It is taken if it is slow to answer, and must then do no harm.
        twin = {"name": "twin", "kubeconfig": kubeconfig.read_text()}
        status, _ = Caller(self.fleet).send("POST", "/v1/clusters", twin)
        assert status in (201, 409)
        if status == 201:
            time.sleep(3)
            self.fleet.call("DELETE", "/v1/clusters/twin")

    def flood_with_pod_lists(self, lab):
        callers = [Caller(self.fleet) for _ in range(50)]
        for caller in callers:
            caller.begin("GET", "/api/v1/pods")
        time.sleep(1)
        for caller in callers:
            caller.http.close()

    def stall_link(self, lab):
        self.links[lab.name].stalled = True
        time.sleep(self.draw.uniform(2, 8))
        self.links[lab.name].stalled = False

    def take_blobs_away(self, lab):
        with away(self.fleet.folder / "blobs", leaves_mount_point=self.draw.random() < 0.5):
            time.sleep(self.draw.uniform(2, 8))

    def compact_etcd(self, lab):
        etcd = (lab.folder / "etcd.url").read_text().strip()
        self.links[lab.name].up = False
        revision = self.fleet.http.post(etcd + "/v3/kv/range", json={"key": base64.b64encode(b"x").decode()}).json()[
            "header"
        ]["revision"]
        self.fleet.http.post(etcd + "/v3/kv/compaction", json={"revision": revision}).raise_for_status()
        self.cut_link(lab)

    def rotate_tokens(self, lab):
        """Each is bound to a Secret, whose deletion ends it."""
        secret = f"{self.fleet.namespace}-token-{next(self.rotations)}"
        old = [name for name in lab.all("secrets", "muster-system") if name.startswith(self.fleet.namespace)]
        lab.create("secrets", secret, "muster-system")
        for account in ("gateway", "operator"):
            token = lab.kubectl(
                "create",
                "token",
                f"muster-{account}",
                "-n",
                "muster-system",
                "--bound-object-kind=Secret",
                f"--bound-object-name={secret}",
                "--duration=12h",
            ).stdout
            (self.fleet.folder / "token.new").write_text(token)
            (self.fleet.folder / "token.new").rename(self.fleet.folder / f"{lab.name}-{account}.token")
        for name in old:
            lab.delete("secrets", name, "muster-system")

    def restart_device_plugins(self, lab):
        with lab.busy.restart_device_plugin("a"), lab.busy.restart_device_plugin("b"):
            time.sleep(self.draw.uniform(1, 2))

    def silence_scheduler(self, lab):
        """The next faults do not wait for its end."""
        lab.busy.silence_scheduler().lasting(2 * GANG_TIMEOUT)

    def drain_a_node(self, lab):
        with self.with_a_roamer(lab).busy.drain(self.draw.choice("ab")):
            time.sleep(self.draw.uniform(0.5, 1.5))

    def reject_pods(self, lab):
        """The node's pods are evicted meanwhile, so that some are sure to be made."""
        lab, node = self.with_a_roamer(lab), self.draw.choice("ab")
        with lab.busy.reject_pods(node, self.draw.choice(["Evicted", "OutOfcpu", "SomethingNew"])):
            lab.busy.evict_pods(node)
            time.sleep(self.draw.uniform(1, 2))

    def one_of_each(self):
        faults = [
            self.kill_gateway,
            self.kill_operator,
            self.kill_api_server,
            self.stop_api_server_past_the_lease,
            self.add_a_member_again,
            self.flood_with_pod_lists,
            self.cut_link,
            self.cut_link_past_the_lease,
            self.stall_link,
            self.take_blobs_away,
            self.compact_etcd,
            self.rotate_tokens,
            self.restart_device_plugins,
            self.silence_scheduler,
            self.drain_a_node,
            self.reject_pods,
            *([self.pause_gateway, self.restart_postgres] if self.pair else []),
        ]
        for fault in self.draw.sample(faults + faults[:2], len(faults) + 2):
            time.sleep(self.draw.uniform(0.3, 1.5))
            fault(self.draw.choice(self.labs))
            self.done[fault.__name__] += 1


def start(fleet, faults):
    fleet.config = {"minRunTime": "200ms", "failoverMargin": f"{MARGIN}s", "clusters": []}
    for lab in faults.labs:
        lab.add_node("a", 4)
        lab.add_node("b", 4)
        lab.add_volumes(JOBS // 8)
        faults.rotate_tokens(lab)
        gateway, operator = (
            {"tokenFile": str(fleet.folder / f"{lab.name}-{account}.token")} for account in ("gateway", "operator")
        )
        fleet.start_operator(
            lab,
            kubeconfig=lab.kubeconfig_through(lab.server, fleet.folder, operator),
            gangTimeout=f"{GANG_TIMEOUT}s",
            startTimeout="4s",
            stuckAfter="1s",
        )
        fleet.config["clusters"].append(
            {
                "name": lab.name,
                "kubeconfig": str(lab.kubeconfig_through(faults.links[lab.name].url, fleet.folder, gateway)),
            }
        )
    fleet.config["blobs"] = {"folder": str(fleet.folder / "blobs")}
    fleet.config["logLimits"] = {"pod": "1Mi"}
    fleet.start_gateway()
    faults.pair = Pair(fleet) if fleet.store else None
    fleet.queue("roamers", guarantee={GPU: 2 * ROAMERS})
    fleet.queue("default", cap={GPU: CAP})


def pod_of(size, run_for, queue="default", container="pytorch", **notes):
    notes = {"chaos/size": str(size), **({"lab/run-for": run_for} if run_for else {}), **notes}
    pod = template(1, container, {**notes, "lab/log-lines": str(LINES)}, terminationGracePeriodSeconds=1)
    pod["metadata"]["labels"] = {"chaos/queue": queue}
    return pod


def draw_job(draw, name):
    """Two in three are plain. The rest have a claim, a lease, or one of the ways to hold room for too long."""
    size, run_for, sort = draw.randint(1, 4), f"{draw.randint(200, 1500)}ms", draw.randrange(100)
    notes = {"muster.dev/priority": str(draw.choice([0, 0, 1, 2, 3]))}
    if sort < 8:
        pod = pod_of(size, run_for)
        pod["metadata"]["labels"], pod["spec"]["restartPolicy"] = {"chaos/claim": "yes"}, "Never"
        # Only a job that starts over whole has one attempt in which all its pods succeed.
        return keeper(name, pod, size, {**notes, **(LEASED if sort < 3 else {})}, policies=[RESTARTS])
    if sort < 18:
        return pytorch(name, size, pod=pod_of(size, run_for), annotations={**notes, **LEASED})
    if sort < 24:
        chief = pod_of(2, run_for, container="tensorflow", **{"chaos/decides": "1"})
        return lingerer(name, pod_of(2, "4s", container="tensorflow", **{"chaos/decides": "2"}), chief, notes)
    if sort < 29:
        pod = with_helper(pod_of(size, run_for, **{"lab/helpers": "true"}))
        return pytorch(name, size, pod=pod, annotations=notes, runPolicy={"cleanPodPolicy": "Running"})
    odd = {"lab/stop-for": "8s"} if sort < 33 else {"lab/hold-on": "a"} if sort < 35 else {}
    size = 1 if "lab/hold-on" in odd else size
    return pytorch(name, size, pod=pod_of(size, run_for, **odd), annotations=notes)


def persist(fleet, request):
    """As a careful client does: the same request until there is an answer."""
    for _ in range(600):
        try:
            return request()
        except requests.RequestException:
            time.sleep(0.1)
        except AssertionError as refusal:
            if not (str(refusal).startswith("503") and (fleet.store or "blob store" in str(refusal))):
                raise
            time.sleep(0.1)


def submit(fleet, manifest):
    key = {"Idempotency-Key": manifest["metadata"]["name"]}
    return persist(fleet, lambda: fleet.submit(manifest, headers=key, timeout=5))


def equip(fleet, job):
    """Sends code, a Secret and a ConfigMap that are this PyTorchJob's alone, and has its pods need them."""
    name, here = job["metadata"]["name"], {"params": {"namespace": fleet.namespace}, "timeout": 5}
    code = f"print({name!r})".encode()
    part = {"digest": hashlib.sha256(code).hexdigest(), "size": len(code)}
    offer = persist(fleet, lambda: fleet.call("POST", "/v1/code", json={"parts": [part]}, **here))
    persist(fleet, lambda: fleet.call("PUT", f"/v1/code/parts/{part['digest']}", data=code, **here))
    own = companion("Secret", name, stringData={"k": name}), companion("ConfigMap", name, data={"k": name})
    persist(fleet, lambda: fleet.send_file(*own, expect=None, timeout=5))
    job["metadata"]["annotations"]["muster.dev/code"] = offer["digest"]
    main = job["spec"]["pytorchReplicaSpecs"]["Worker"]["template"]["spec"]["containers"][0]
    main["envFrom"] = [{"secretRef": {"name": name}}, {"configMapRef": {"name": name}}]
    return job


def submit_all(fleet):
    draw, jobs = random.Random(SEED), []
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for number in range(JOBS):
            job = draw_job(draw, f"job-{number}")
            # A job whose code has to wait for the blob store holds up no other.
            if number % 5 == 0 and job["kind"] == "PyTorchJob":
                jobs.append(pool.submit(lambda job=job: submit(fleet, equip(fleet, job))))
            else:
                jobs.append(submit(fleet, job))
            until_the_next_job = draw.uniform(0, 0.8 if JOBS < 500 else 0.5)
            time.sleep(until_the_next_job)
    return [job if isinstance(job, dict) else job.result() for job in jobs]


def judge_log(merged):
    """Counts the runs in an attempt's merged log as whole or marked, and as wrong where a line is doubled or is
    missing with no mark. The marks for missing ends come last."""
    verdicts, containers = collections.Counter(), collections.defaultdict(list)
    for source, line in re.findall(r"^\[(\S+)\] (.*)$", merged, re.MULTILINE):
        containers[source].append(line)
    for lines in containers.values():
        runs, excused = [], False
        for line in lines:
            starts = "no container ran" in line
            if starts or (line.isdigit() and (not runs or (excused and int(line) < runs[-1]["next"]))):
                runs.append({"next": 0, "verdict": "whole"})
            if line.isdigit():
                run, number = runs[-1], int(line)
                if number != run["next"] and run["verdict"] != "wrong":
                    run["verdict"] = "marked" if excused and number > run["next"] else "wrong"
                run["next"] = number + 1
            excused = line.startswith("[muster: ") or (excused and not starts and not line.isdigit())
        ends = sum("could not be read" in line for line in lines)
        for run in runs:
            if run["next"] < LINES and run["verdict"] != "wrong":
                run["verdict"], ends = "marked" if ends else "wrong", max(ends - 1, 0)
            verdicts[run["verdict"]] += 1
    return verdicts


def judge_logs(fleet, job):
    """An attempt may have ended before any pod of it was seen, but not the last, in which the job succeeded."""
    verdicts = collections.Counter()
    for attempt in range(1, job["attempt"] + 1):
        path = f"{fleet.url}/v1/jobs/{job['id']}/logs?all=true&attempt={attempt}"
        reply = fleet.http.get(path, headers={"Authorization": f"Bearer {fleet.token}"})
        assert reply.ok or "no such log" in reply.text, reply.text
        last = judge_log(reply.text)
        verdicts += last
    return verdicts + collections.Counter({"wrong": not last["whole"]})


def cause_of(restart, troubles, events):
    """Returns a reason that Muster gave in that attempt and that the pods bear out, or None."""
    reasons = (event["reason"] for event in events if event["attempt"] == restart.attempt)
    return next((reason for reason in reasons if reason in DECISIONS or EVIDENCE.get(reason) in troubles), None)


def ends_of_attempts(job, events):
    """Returns why each attempt but the last ended, which is the reason with which it began to go back in line."""
    ends = {}
    for event in events:
        if event["state"] in ("Stopping", "Queued"):
            ends.setdefault(event["attempt"], event["reason"])
    return [ends.get(attempt, "not told") for attempt in range(1, job["attempt"])]


def submit_roamers(fleet):
    notes, sizes = {**LEASED, "muster.dev/queue": "roamers"}, [1 + number % 2 for number in range(ROAMERS)]
    return [
        submit(fleet, pytorch(f"roamer-{number}", size, pod=pod_of(size, None, "roamers"), annotations=notes))
        for number, size in enumerate(sizes)
    ]


def end_roamers(fleet, labs):
    for job in fleet.call("GET", "/v1/jobs?state=Running&queue=roamers")["items"]:
        lab = next(lab for lab in labs if lab.name == job["cluster"])
        for name, pod in lab.pods(job["name"] + "-").items():
            if pod["status"]["phase"] == "Running" and not pod["metadata"].get("deletionTimestamp"):
                # It may be gone by now.
                with contextlib.suppress(TypeError, AssertionError):
                    lab.end_pod(name)
    # This function is polled, and each call lists every unfinished job.
    time.sleep(0.5)
    return [
        (job["name"], job["state"], job["message"])
        for state in ("Queued", "Starting", "Running", "Stopping")
        for job in fleet.call("GET", f"/v1/jobs?state={state}")["items"]
        if job["name"] != "typo"
    ]


def queues_of(fleet):
    """A gateway that has been paused answers late, with books that are no longer anybody's."""
    if not fleet.token:
        raise requests.RequestException("the gateway is still starting")
    asked = fleet.port
    try:
        status, body = Caller(fleet).send("GET", "/v1/queues")
    except (OSError, http.client.HTTPException) as failure:
        raise requests.RequestException from failure
    if status == 503 or fleet.port != asked:
        raise requests.RequestException
    return body["items"]


@pytest.mark.busy
def test_no_job_is_lost_run_twice_left_partial_or_leaked(fleet, east, west, north, request):
    labs = [east, west, north]
    faults, watcher = Faults(fleet, labs), Watcher(labs, GANG_TIMEOUT + 10)
    quotas, claims = QuotaWatcher(labs, lambda: queues_of(fleet)), ClaimWatcher(labs)
    faults.postgres = request.getfixturevalue("postgres") if fleet.store else None
    try:
        start(fleet, faults)
        jobs = submit_roamers(fleet)
        typo = submit(fleet, pytorch("typo", pod=needing_secret("absent", 4), annotations={"muster.dev/priority": "9"}))
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            submitted = pool.submit(submit_all, fleet)
            while not submitted.done():
                faults.one_of_each()
        jobs += submitted.result()
        eventually(lambda: end_roamers(fleet, labs), lambda unfinished: not unfinished, 120 + JOBS)

        ended = [fleet.job(job) for job in jobs]
        # No container of this run ever fails by itself, so each job is healthy.
        failed = [job for job in ended if job["state"] != "Succeeded"]
        print(f"\nhealthy jobs that failed {len(failed)}")
        assert failed == []
        lost = eventually(lambda: watcher.lost(job["name"] for job in jobs), lambda lost: not lost)
        events = {job["name"]: fleet.job(job, "/events")["items"] for job in ended}
        reasons = collections.Counter(event["reason"] for each in events.values() for event in each)
        in_vain = [name for name, each in events.items() if typo["id"] in str(each)]
        restarts = watcher.restarts()
        causes = {each: cause_of(each, seen, events[each.job]) for each, seen in restarts.items() if each.job in events}
        causeless = {each.job: (each, restarts[each], events[each.job]) for each in causes if not causes[each]}
        attempts = sum(job["attempt"] for job in ended)
        ends = collections.Counter(end for job in ended for end in ends_of_attempts(job, events[job["name"]]))
        # A job that ends where it cannot be seen is taken for stopped once its lease has run out.
        unseen = {name for name in watcher.finished_twice() & watcher.leased if "was silent until" in str(events[name])}
        reruns = sum(len(watcher.completions[name]) - 1 for name in unseen)
        silences = sum(count for fault, count in faults.done.items() if fault.endswith("past_the_lease"))
        twice, claims_lost = watcher.twice | (watcher.finished_twice() - unseen), claims.lost()
        assert quotas.is_alive() and claims.is_alive()
        quotas.watching = claims.watching = False
        logs = {job["name"]: judge_logs(fleet, job) for job in ended}
        with_code = len(os.listdir(fleet.folder / "blobs/code"))
        for job in [*jobs, typo]:
            fleet.call("DELETE", f"/v1/jobs/{job['id']}")
            time.sleep(0.03)
        # The API servers would be slowed by all deletions at once, and by frequent lists of what is left.
        leaked = eventually(lambda: time.sleep(JOBS / 100) or watcher.leaked(), lambda left: not left, 60 + JOBS / 2)

        print(f"seed {SEED}: {len(jobs)} jobs, {attempts} attempts, {attempts / len(jobs):.2f} a job")
        print(f"attempts before a job's last ended by: {dict(ends.most_common())}")
        print(f"restarts that the pods show, by cause: {dict(collections.Counter(causes.values()).most_common())}")
        print(f"jobs restarted with no cause {len(causeless)}, retries spent {sum(job['restarts'] for job in ended)}")
        print(f"faults: {dict(faults.done)}\nevents: {dict(reasons)}")
        print(f"lost {len(lost)}, run twice {len(twice)}, partial {len(watcher.partial)}, leaked {len(leaked)}")
        print(f"run again after an end that could not be seen {reruns}, stopped in vain {len(in_vain)}")
        print(f"above charge or cap {len(quotas.breaches)} of {quotas.samples} samples")
        print(f"claims lost {len(claims_lost)} of {len(claims.seen)}, left behind {len(claims.left_behind())}")
        print(f"logs: {dict(sum(logs.values(), collections.Counter()))}, blobs of code {with_code}")
        assert [name for name, verdicts in logs.items() if verdicts["wrong"]] == [] and with_code
        assert (twice, watcher.partial, in_vain) == (set(), set(), [])
        assert causes and not causeless, "\n".join(map(str, causeless.values()))
        # Only a silence past the lease hides an end, and about one in twelve does.
        assert reruns <= silences + 1
        assert (quotas.breaches, claims_lost, claims.left_behind()) == ([], [], [])
        assert reasons["FailedOver"] and watcher.leased and quotas.samples and claims.seen
    finally:
        watcher.watching = quotas.watching = claims.watching = False
        if faults.pair:
            faults.pair.other.stop()
        for link in faults.links.values():
            link.running = False


def plant(lab, job, attempt, size, name=None, **spec):
    labels = {"muster.dev/job-name": job, "muster.dev/job-uid": attempt, "chaos/claim": "yes"}
    pod = pod_of(size, None)
    spec = {**pod["spec"], "nodeName": "a", **spec}
    lab.create("pods", name or job, metadata={**pod["metadata"], "labels": labels}, spec=spec)


def test_the_watchers_can_fail(east, west):
    labs, books = [east, west], [{"name": "default", "gpus": {"used": 2, "cap": None}}]
    watcher, quotas, claims = Watcher(labs, 0.5), QuotaWatcher(labs, lambda: books), ClaimWatcher(labs)
    for lab in labs:
        lab.add_node("a", 4)
        plant(lab, "double", lab.name, 1)
    plant(east, "half", "x", 2)
    plant(east, "fine", "y", 1)
    east.create("persistentvolumeclaims", "data", spec=CLAIM)
    east.await_pods("double", "half", "fine")
    east.end_pod("fine")
    try:
        eventually(lambda: (watcher.twice, watcher.partial) == ({"double"}, {"half"}) and claims.seen)
        east.delete("persistentvolumeclaims", "data")
        eventually(lambda: watcher.lost(["fine", "absent"]) == ["absent"] and claims.left_behind() == ["double"])
        eventually(lambda: quotas.breaches)
        assert "west/pods/double" in watcher.leaked() and claims.lost() == ["data"]
    finally:
        watcher.watching = quotas.watching = claims.watching = False


def test_a_gang_is_partial_only_once_the_scheduler_has_tried_its_pods(east):
    east.add_node("a", 1)
    with east.busy.silence_scheduler():
        plant(east, "half", "x", 2, "waits", nodeName=None, nodeSelector={"on": "no-node"})
        plant(east, "half", "x", 2)
        watcher = Watcher([east], 0.3)
        east.busy.callback(setattr, watcher, "watching", False)
        eventually(lambda: watcher.partial_for)
        steadily(lambda: not watcher.partial)
    eventually(lambda: watcher.partial == {"half"})


def test_a_restart_has_a_cause_only_if_it_was_both_seen_and_told(east):
    def causes(reason, attempt=1):
        events = [{"attempt": attempt, "reason": reason}]
        return {each.job for each, troubles in watcher.restarts().items() if cause_of(each, troubles, events)}

    east.add_node("a", 4)
    watcher, names = Watcher([east], 60), ("deleted", "evicted", "untouched")
    east.busy.callback(setattr, watcher, "watching", False)
    for name in names:
        plant(east, name, "x", 1)
    east.await_pods(*names)
    eventually(lambda: len(watcher.rounds) == 3)
    east.delete("pods", "deleted")
    east.evict("evicted")
    east.await_pods("untouched")
    for name in names[:2]:
        plant(east, name, "x", 1)
    eventually(lambda: {each.job for each in watcher.restarts()} == {"deleted", "evicted"})
    assert (causes("PodDeleted"), causes("Preempted")) == ({"evicted"}, {"deleted", "evicted"})
    assert causes("Running") == causes("GangTimeout") == causes("Preempted", attempt=2) == set()


@pytest.mark.parametrize(
    "lines, verdict",
    [
        (range(LINES), "whole"),
        ([0, "[muster: 5 lines were cut here]", *range(6, LINES)], "marked"),
        ([0, "[muster: the end of this log could not be read]"], "marked"),
        ([0, *range(LINES)], "wrong"),
        ([0, *range(2, LINES)], "wrong"),
        (range(LINES - 1), "wrong"),
    ],
)
def test_the_judge_of_logs_can_fail(lines, verdict):
    assert judge_log("".join(f"[pod] {line}\n" for line in ["no container ran", *lines])) == {verdict: 1}

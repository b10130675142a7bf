"""Calls that overlap must come out as they would have, had they been made one after the other.

RACE_SEED chooses each pair's starting state, its fault and its timing.
"""
import concurrent.futures
import itertools
import json
import os
import random
import socket
import time

import pytest

from harness import eventually
from harness.calls import Caller
from harness.disk import Disk
from harness.jobs import elastic, pytorch, template
from harness.kubeapi import MERGE, QUEUES, TORCH
from harness.link import Throttle

pytestmark = [pytest.mark.late, pytest.mark.threads, pytest.mark.sqlite]

SEED = int(os.environ.get("RACE_SEED", "1"))
APPLY = {"Content-Type": "application/apply-patch+yaml"}
FAULTS = [{"left": "statement"}, {"right": "statement"}, {"left": "commit", "right": "commit"}]
# Of a reply's fields, those that do not follow from the clock, from chance, or from the trials before.
LASTING = set(
    "name state queue roles replicas spec metadata labels annotations suspend runPolicy pytorchReplicaSpecs Worker "
    "weight parent draining lost preference server items muster.dev/queue a b".split()
)


def lasting(value):
    if isinstance(value, dict):
        return {key: lasting(item) for key, item in value.items() if key in LASTING}
    return [lasting(item) for item in value] if isinstance(value, list) else value


def job_calls(namespace, version):
    """Each is what Caller.send takes."""
    rest, kube = f"/v1/jobs/job%s?namespace={namespace}", f"{TORCH.format(namespace)}/job"
    at = {"resourceVersion": version}
    applied = elastic("job", 2, 1, 8, gpus=1)
    applied["metadata"]["labels"] = {"b": "applied"}
    both = [pytorch(name, annotations={"muster.dev/queue": "team"}) for name in ("job", "other")]
    file = {"apiVersion": "v1", "kind": "List", "items": both}
    return {
        "cancel": ("POST", rest % "/cancel"),
        "suspend": ("POST", rest % "/suspend"),
        "resume": ("POST", rest % "/resume"),
        "scale": ("POST", rest % "/scale", {"replicas": 3}),
        "delete": ("DELETE", rest % ""),
        "move": ("POST", rest % "/move", {"queue": "team"}),
        "send file": ("POST", f"/v1/files?namespace={namespace}", file),
        "submit again": ("POST", f"/v1/jobs?namespace={namespace}", pytorch("job", gpus=99)),
        "put scale": ("PUT", kube + "/scale", {"spec": {"replicas": 4}}),
        "put scale at version": ("PUT", kube + "/scale", {"metadata": at, "spec": {"replicas": 5}}),
        "patch": ("PATCH", kube, {"metadata": {"labels": {"a": "1"}}}, MERGE),
        "patch at version": ("PATCH", kube, {"metadata": {**at, "labels": {"b": "2"}}}, MERGE),
        "patch suspend": ("PATCH", kube, {"spec": {"runPolicy": {"suspend": True}}}, MERGE),
        "apply": ("PATCH", kube + "?fieldManager=test&force=true", applied, APPLY),
        "delete at version": ("DELETE", kube, {"preconditions": at}),
    }


def queue_calls(namespace, version):
    into, at = {"muster.dev/queue": "team"}, {"resourceVersion": version}
    granted = pytorch("other", pod=template(hostIPC=True), annotations=into)
    fresh = {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue", "metadata": {"name": "fresh"}}
    return {
        "submit to queue": ("POST", f"/v1/jobs?namespace={namespace}", granted),
        "try in queue": ("POST", f"/v1/jobs?namespace={namespace}&dryRun=true", pytorch("tried", annotations=into)),
        "edit into queue": ("PATCH", f"{TORCH.format(namespace)}/job", {"metadata": {"annotations": into}}, MERGE),
        "close queue": ("PUT", "/v1/queues/team", {"name": "team", "state": "Closed"}),
        "set queue": ("PATCH", "/v1/queues/team", {"weight": 3}),
        "delete queue": ("DELETE", "/v1/queues/team"),
        "add child queue": ("POST", "/v1/queues", {"name": "fresh", "parent": "team"}),
        "move queue": ("PUT", "/v1/queues/team", {"name": "team", "parent": "fresh"}),
        "create queue": ("POST", QUEUES, fresh),
        "patch queue": ("PATCH", QUEUES + "/team", {"metadata": {"labels": {"a": "1"}}}, MERGE),
        "patch queue at version": ("PATCH", QUEUES + "/team", {"metadata": at, "spec": {"weight": 7}}, MERGE),
        "delete queue at version": ("DELETE", QUEUES + "/team", {"preconditions": at}),
    }


def cluster_settings(name, server, **more):
    kubeconfig = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": server}}],
        "users": [{"name": "u", "user": {"token": "t"}}],
    }
    return {"name": name, "kubeconfig": json.dumps(kubeconfig), **more}


def cluster_calls(server):
    return {
        "add cluster": ("POST", "/v1/clusters", cluster_settings("new", server + "/new")),
        "add it by another name": ("POST", "/v1/clusters", cluster_settings("alias", server + "/new")),
        "replace cluster": ("PUT", "/v1/clusters/old", cluster_settings("old", server + "/new", preference=5)),
        "set cluster": ("PATCH", "/v1/clusters/old", {"preference": 3}),
        "drain": ("POST", "/v1/clusters/old/drain"),
        "evacuate": ("POST", "/v1/clusters/old/drain?evacuate=true"),
        "undrain": ("POST", "/v1/clusters/old/undrain"),
        "declare lost": ("POST", "/v1/clusters/old/lost"),
        "remove cluster": ("DELETE", "/v1/clusters/old"),
    }


class Trials:
    """Sets up one job, one queue and one cluster, makes two calls, and tells what came of them."""

    def __init__(self, fleet, server):
        self.fleet, self.server, self.namespace = fleet, server, fleet.namespace
        self.admin, self.disk, self.callers = Caller(fleet), Disk(fleet), {}
        self.draw = random.Random(SEED)

    def calls(self, other="", job_version="", queue_version=""):
        return {
            **job_calls(self.namespace, job_version),
            **queue_calls(self.namespace, queue_version),
            **cluster_calls(self.server),
            "withdraw grant": ("PATCH", f"/v1/namespaces/{self.namespace}", {"withdraw": ["host-ipc"]}),
            "release": ("POST", "/v1/restore/release"),
            "revoke the other's token": ("DELETE", f"/v1/tokens/{other}"),
        }

    def set_up(self, first_command):
        for name in {"left", "right"} - {name for name, in self.disk.rows("SELECT name FROM tokens")}:
            self.callers[name] = Caller(self.fleet, self.fleet.new_token(name, "admin"))
        self.admin.ok("PUT", "/v1/queues/team", {"name": "team"})
        self.admin.ok("PATCH", f"/v1/namespaces/{self.namespace}", {"allow": ["host-ipc"]})
        self.admin.ok("POST", "/v1/clusters", cluster_settings("old", self.server + "/old"))
        self.admin.ok("POST", f"/v1/jobs?namespace={self.namespace}", elastic("job", 2, 1, 8, gpus=1))
        if first_command:
            self.admin.ok(*self.calls()[first_command])
        return [str(self.disk.rows(f"SELECT max(version) FROM {table}")[0][0]) for table in ("jobs", "queues")]

    def take_stock(self, since):
        """Returns what the gateway shows, once that is seen to be what it has stored. Then clears it all away."""
        shown = {name: self.admin.ok("GET", f"/v1/{name}")["items"] for name in ("jobs", "queues", "clusters")}
        for name, items in shown.items():
            assert sorted((item["name"],) for item in items) == self.disk.rows(f"SELECT name FROM {name} ORDER BY 1")
        waiting = [job["queue"] for job in shown["jobs"] if job["state"] == "Queued"]
        assert set(waiting) <= {queue["name"] for queue in shown["queues"]}
        assert len(waiting) == sum(queue["waiting"] for queue in shown["queues"] if not queue["parent"])
        objects = [self.admin.ok("GET", path) for path in (TORCH.format(self.namespace), QUEUES)]
        stock = [
            lasting([*shown.values(), *objects]),
            self.disk.rows("SELECT actor, action FROM audit WHERE seq > ? ORDER BY seq", since),
        ]
        for name, key in (("jobs", "id"), ("queues", "name"), ("clusters", "name")):
            for item in reversed(shown[name]):
                if item[key] != "default":
                    self.admin.ok("DELETE", f"/v1/{name}/{item[key]}")
        return stock

    def run(self, pair, first_command, order, overlapping):
        versions = self.set_up(first_command)
        since = self.disk.rows("SELECT max(seq) FROM audit")[0][0]
        requests = {
            "left": self.calls("right", *versions)[pair[0]],
            "right": self.calls("left", *versions)[pair[1]],
        }
        if overlapping:
            with self.disk.stalled():
                for name in order:
                    self.callers[name].begin(*requests[name])
                    # The gap varies how far the first call has got when the second comes.
                    time.sleep(self.draw.choice([0, 0.001, 0.005, 0.005]))
            replies = {name: self.callers[name].finish() for name in order}
        else:
            replies = {name: self.callers[name].send(*requests[name]) for name in order}
        return [
            {
                name: (status, lasting(body) if status < 300 else body.get("reason"))
                for name, (status, body) in replies.items()
            },
            self.take_stock(since),
        ]

    def check(self, pair, fault):
        """Returns a complaint, or None."""
        first_command = self.draw.choice([None, None, None, "suspend", "cancel"])
        orders = self.draw.sample([("left", "right"), ("right", "left")], 2)
        self.disk.fail(**fault)
        raced = self.run(pair, first_command, orders[0], overlapping=True)
        serial = []
        for order in orders:
            serial.append(self.run(pair, first_command, order, overlapping=False))
            if serial[-1] == raced:
                return None
        return f"{pair} after {first_command} with {fault}:\n  raced {raced}\n  serial {serial}"


@pytest.fixture
def nowhere():
    """The address of a port that is ours, and that takes no connection."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        yield f"https://127.0.0.1:{port.getsockname()[1]}"


@pytest.mark.parametrize("commits", ["slow", "failing"])
def test_every_pair_of_changes_comes_out_as_in_some_order(gateway, nowhere, commits):
    trials = Trials(gateway, nowhere)
    pairs = list(itertools.combinations_with_replacement(trials.calls(), 2))
    # ThreadSanitizer's run is for the threads, and a sample of the pairs takes every path between those.
    for_threads = os.environ.get("MUSTER_BUILD", "").endswith("thread")
    complaints = [
        trials.check(pair, trials.draw.choice(FAULTS) if commits == "failing" else {})
        for pair in (trials.draw.sample(pairs, 60) if for_threads else pairs)
    ]
    assert not any(complaints), "\n".join(filter(None, complaints))


def test_labels_can_be_patched_while_their_job_is_cancelled(gateway):
    canceller, patchers = Caller(gateway), [Caller(gateway) for _ in range(3)]

    def patch(caller, name):
        path = f"{TORCH.format(gateway.namespace)}/{name}"
        return {caller.send("PATCH", path, {"metadata": {"labels": {"n": str(n)}}}, MERGE)[0] for n in range(3)}

    with concurrent.futures.ThreadPoolExecutor(len(patchers)) as pool:
        for number in range(300):
            job = gateway.submit(pytorch(f"job-{number}"))
            patches = [pool.submit(patch, caller, job["name"]) for caller in patchers]
            assert canceller.send("POST", f"/v1/jobs/{job['id']}/cancel")[0] == 200
            assert [each.result() for each in patches] == [{200}] * len(patchers)
            assert gateway.job(job)["state"] == "Cancelled"


def test_one_bad_statement_fails_no_other_write_of_its_commit(gateway):
    disk, callers = Disk(gateway), [Caller(gateway, gateway.new_token(f"t{number}", "user")) for number in range(8)]
    disk.fail(t3="statement", t5="statement")
    with disk.stalled():
        for number, caller in enumerate(callers):
            caller.begin("POST", "/v1/jobs", pytorch(f"job-{number}"))
        # The gateway's own purge may wait with them.
        eventually(lambda: gateway.metric("muster_store_pending_writes") >= 8, timeout=4)
    assert [caller.finish()[0] for caller in callers] == [201, 201, 201, 503, 201, 503, 201, 201]
    assert disk.rows("SELECT substr(name, 5) FROM jobs ORDER BY 1") == [(number,) for number in "012467"]


@pytest.mark.parametrize("end", ["failure", "crash"])
def test_a_revocation_that_does_not_commit_leaves_the_admins_token(gateway, end):
    disk, other, token = Disk(gateway), Caller(gateway, gateway.new_token("other", "admin")), gateway.token
    files = sorted(path.name for path in (gateway.folder / "data").iterdir() if path.is_file())
    if end == "failure":
        disk.fail(other="commit")
        assert other.send("DELETE", "/v1/tokens/admin")[0] == 503
    else:
        with disk.stalled():
            other.begin("DELETE", "/v1/tokens/admin")
            eventually(lambda: "\nmuster_store_pending_writes 0\n" not in gateway.call("GET", "/metrics"), timeout=4)
            # The loop answers this only after all that it does before the commit.
            gateway.call("GET", "/healthz")
            gateway.gateway.kill()
        gateway.start_gateway()
    assert (gateway.folder / "data/admin.token").read_text().strip() == token
    assert sorted(path.name for path in (gateway.folder / "data").iterdir() if path.is_file()) == files
    gateway.call("GET", "/v1/whoami")


def test_dry_runs_and_refusals_leave_no_queue_behind(gateway):
    admin, volcano = Caller(gateway), {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue"}
    for number in range(4100):
        admin.ok("POST", QUEUES + "?dryRun=All", {**volcano, "metadata": {"name": f"q{number}"}})
    gateway.queue("real", 201)


def test_an_edit_that_fails_keeps_its_jobs_reservation(fleet, east):
    fleet.config = {"reserveAfter": "1ms"}
    east.add_node("n", 2)
    fleet.join(east)
    fleet.run(pytorch("first", gpus=1))
    large, small = fleet.submit(pytorch("large", gpus=2)), fleet.submit(pytorch("small", gpus=1))
    eventually(lambda: fleet.call("GET", "/v1/queues/default")["reserved"])
    disk, user = Disk(fleet), Caller(fleet, fleet.new_token("user", "user"))
    disk.fail(user="commit")
    path = TORCH.format(fleet.namespace) + "/large"
    assert user.send("PATCH", path, {"metadata": {"labels": {"a": "1"}}}, MERGE)[0] == 503
    assert fleet.call("GET", "/v1/queues/default")["reserved"]
    east.end_pod("first-worker-0")
    fleet.wait(large, "Running")
    assert fleet.job(small)["attempt"] == 0


@pytest.mark.parametrize("earlier", [[], ["example.com/earlier"]])
def test_a_finalizer_that_is_added_just_before_the_gateways_own_is_kept(fleet, east, earlier):
    relay, theirs = Throttle(east), [*earlier, "example.com/late"]
    east.add_node("n")
    fleet.start_operator(east)
    fleet.add(east, through=relay.url)
    job = fleet.run(pytorch("job"))
    east.patch("musterjobs", "job", {"metadata": {"finalizers": earlier}})

    def overtake(method, path, body):
        if method == "PATCH" and b"finalizers" in body:
            relay.before = lambda *request: None
            east.patch("musterjobs", "job", {"metadata": {"finalizers": theirs}})

    def finalizers_once_deleted():
        metadata = east.get("musterjobs", "job")["metadata"]
        return metadata.get("deletionTimestamp") and metadata["finalizers"]

    relay.before = overtake
    fleet.post(job, "suspend")
    eventually(finalizers_once_deleted, lambda finalizers: finalizers == theirs, timeout=15)
    east.patch("musterjobs", "job", {"metadata": {"finalizers": []}})
    fleet.wait(job, "Suspended")
    relay.shutdown()

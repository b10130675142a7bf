"""Jobs over three real control planes while things break. CHAOS_JOBS and CHAOS_SEED choose the run."""
import base64
import collections
import concurrent.futures
import contextlib
import itertools
import json
import os
import random
import time

import pytest
import requests

from harness import eventually
from harness.jobs import pytorch, template
from harness.link import Link
from harness.watcher import Watcher

pytestmark = pytest.mark.release
JOBS, SEED = int(os.environ.get("CHAOS_JOBS", 100)), int(os.environ.get("CHAOS_SEED", 1))
LEASE, MARGIN, GANG_TIMEOUT = 4, 20, 5
# These hold a lease, and run until the faults are over.
ROAMERS = 6


class Faults:
    def __init__(self, fleet, labs):
        self.fleet, self.labs, self.links = fleet, labs, {lab.name: Link(lab) for lab in labs}
        self.draw, self.rotations, self.done = random.Random(SEED), itertools.count(), collections.Counter()

    def kill_gateway(self, lab):
        self.fleet.gateway.kill()
        self.fleet.start_gateway()

    def kill_operator(self, lab):
        self.fleet.operators[lab.name].kill()
        time.sleep(self.draw.uniform(0, 2))
        self.fleet.operators[lab.name].start()

    def kill_api_server(self, lab):
        """No operator can stop a pod meanwhile, so a lease holds only if the outage is within the margin. On a slow
        machine it is not, and a restart of the gateway then starts the margin over."""
        since = time.monotonic()

        def is_back():
            nonlocal since
            if restart.done() and self.fleet.cluster(lab)["ready"]:
                return True
            if time.monotonic() > since + MARGIN:
                self.kill_gateway(lab)
                self.done["kill_gateway"] += 1
                since = time.monotonic()
            return False

        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            restart = pool.submit(lab.lab, "restart-api-server")
            eventually(is_back, timeout=300)
            restart.result()

    def cut_link(self, lab, seconds=None):
        self.links[lab.name].up = False
        time.sleep(seconds or self.draw.uniform(1, 3))
        self.links[lab.name].up = True

    def cut_link_past_the_lease(self, lab):
        roamers = self.fleet.call("GET", "/v1/jobs?state=Running&queue=roamers")["items"]
        busy = [other for other in self.labs if any(job["cluster"] == other.name for job in roamers)]
        self.cut_link(lab if lab in busy or not busy else busy[0], LEASE + 1 + MARGIN + 2)

    def stall_link(self, lab):
        self.links[lab.name].stalled = True
        time.sleep(self.draw.uniform(2, 8))
        self.links[lab.name].stalled = False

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

    def one_of_each(self):
        faults = [
            self.kill_gateway,
            self.kill_operator,
            self.kill_api_server,
            self.cut_link,
            self.cut_link_past_the_lease,
            self.stall_link,
            self.compact_etcd,
            self.rotate_tokens,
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
        faults.rotate_tokens(lab)
        gateway, operator = (
            {"tokenFile": str(fleet.folder / f"{lab.name}-{account}.token")} for account in ("gateway", "operator")
        )
        fleet.start_operator(
            lab, kubeconfig=lab.kubeconfig_through(lab.server, fleet.folder, operator), gangTimeout=f"{GANG_TIMEOUT}s"
        )
        fleet.config["clusters"].append(
            {
                "name": lab.name,
                "kubeconfig": str(lab.kubeconfig_through(faults.links[lab.name].url, fleet.folder, gateway)),
            }
        )
    fleet.start_gateway()
    fleet.queue("roamers", guarantee={"nvidia.com/gpu": 2 * ROAMERS})


def submit(fleet, name, size, run_for, annotations):
    """As a careful client does: the same key until there is an answer."""
    pod = template(
        1,
        annotations={"chaos/size": str(size), **({"lab/run-for": run_for} if run_for else {})},
        terminationGracePeriodSeconds=1,
    )
    for _ in range(600):
        try:
            return fleet.submit(
                json.dumps(pytorch(name, size, pod=pod, annotations=annotations)), headers={"Idempotency-Key": name}
            )
        except requests.RequestException:
            time.sleep(0.1)


def submit_all(fleet):
    draw, jobs = random.Random(SEED), []
    for number in range(JOBS):
        jobs.append(
            submit(
                fleet,
                f"job-{number}",
                draw.randint(1, 4),
                f"{draw.randint(200, 1500)}ms",
                {"muster.dev/priority": str(draw.choice([0, 0, 1, 2, 3]))},
            )
        )
        time.sleep(draw.uniform(0, 0.8 if JOBS < 500 else 0.5))
    return jobs


def end_roamers(fleet, labs):
    for job in fleet.call("GET", "/v1/jobs?state=Running&queue=roamers")["items"]:
        lab = next(lab for lab in labs if lab.name == job["cluster"])
        for name, pod in lab.pods(job["name"] + "-").items():
            if pod["status"]["phase"] == "Running" and not pod["metadata"].get("deletionTimestamp"):
                # It may be gone by now.
                with contextlib.suppress(TypeError, AssertionError):
                    lab.end_pod(name)
    time.sleep(0.5)
    return [
        (job["name"], job["state"], job["message"])
        for state in ("Queued", "Starting", "Running", "Stopping")
        for job in fleet.call("GET", f"/v1/jobs?state={state}")["items"]
    ]


def test_no_job_is_lost_run_twice_left_partial_or_leaked(fleet, east, west, north):
    labs = [east, west, north]
    faults, watcher = Faults(fleet, labs), Watcher(labs, GANG_TIMEOUT + 10)
    try:
        start(fleet, faults)
        roaming = {"muster.dev/failover-after": f"{LEASE}s", "muster.dev/queue": "roamers"}
        jobs = [submit(fleet, f"roamer-{number}", 1 + number % 2, None, roaming) for number in range(ROAMERS)]
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            submitted = pool.submit(submit_all, fleet)
            while not submitted.done():
                faults.one_of_each()
        jobs += submitted.result()
        eventually(lambda: end_roamers(fleet, labs), lambda unfinished: not unfinished, 120 + JOBS)
        ended = [fleet.job(job) for job in jobs]
        assert [job for job in ended if job["state"] != "Succeeded"] == []
        lost = eventually(lambda: watcher.lost(job["name"] for job in jobs), lambda lost: not lost)
        reasons = collections.Counter(
            event["reason"] for job in ended if job["attempt"] > 1 for event in fleet.job(job, "/events")["items"]
        )
        for job in jobs:
            fleet.call("DELETE", f"/v1/jobs/{job['id']}")
        leaked = eventually(watcher.leaked, lambda leaked: not leaked, 60 + JOBS / 4)
        print(f"\nseed {SEED}: {len(jobs)} jobs, {sum(job['attempt'] for job in ended)} attempts")
        print(f"faults: {dict(faults.done)}")
        print(f"events of jobs that moved: {dict(reasons)}")
        print(f"lost {len(lost)}, run twice {len(watcher.twice)}, partial {len(watcher.partial)}, leaked {len(leaked)}")
        assert not watcher.twice and not watcher.partial
        assert reasons["FailedOver"]
    finally:
        watcher.watching = False
        for link in faults.links.values():
            link.running = False


def test_the_watcher_can_fail(east, west):
    def plant(lab, job, attempt, size):
        labels = {"muster.dev/job-name": job, "muster.dev/job-uid": attempt}
        lab.create(
            "pods",
            job,
            metadata={"labels": labels, "annotations": {"chaos/size": str(size)}},
            spec={"nodeName": "a", "containers": [{"name": "a", "image": "a"}]},
        )

    watcher = Watcher([east, west], 0.5)
    for lab in (east, west):
        lab.add_node("a")
        plant(lab, "double", lab.name, 1)
    plant(east, "half", "x", 2)
    plant(east, "fine", "y", 1)
    east.await_pods("double", "half", "fine")
    east.end_pod("fine")
    try:
        eventually(
            lambda: (watcher.twice, watcher.partial, watcher.lost(["fine", "absent"]))
            == ({"double"}, {"half"}, ["absent"])
        )
        assert "west/pods/double" in watcher.leaked()
    finally:
        watcher.watching = False

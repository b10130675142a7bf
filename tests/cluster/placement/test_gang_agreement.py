"""Random gangs with constraints among pods, given to Muster and to the real kube-scheduler.

A yes is submitted, and its pinned pods must all be bound. A no is created as bare pods, and is false if they are.
AGREEMENT_GANGS and AGREEMENT_SEED choose the run.
"""
import collections
import os
import random

import pytest

from harness import eventually
from harness.jobs import mounting, pod_rule, pytorch
from harness.lab import GPU, HOST, ZONE

pytestmark = pytest.mark.patient

GANGS, SEED = int(os.environ.get("AGREEMENT_GANGS", 50)), int(os.environ.get("AGREEMENT_SEED", 1))
GANGS_A_WORLD = 25
# The fit does not try every order of pods, and refuses 1.1% of the gangs wrongly. The constant is for short runs.
MOST_FALSE_NOES = 3 + GANGS // 50
NODES = [f"n{number}" for number in range(6)]
CLAIMS = {"any": (None, ()), "more": (None, ()), "zonal": (ZONE, "xy"), "local": (HOST, NODES[:2])}
# Every pod takes one, so the gateway's count of them tells when its view has caught up.
TALLY = "tally.example/gpu"


def random_pod(draw, job):
    limits = {TALLY: "1", **draw.choice([{}, {GPU: "1"}, {GPU: "1"}, {GPU: "2"}])}
    container = {"name": "pytorch", "image": "i", "resources": {"limits": limits}}
    spec = {"containers": [container], "affinity": {}, "terminationGracePeriodSeconds": 0}

    def selector():
        return draw.choice([{"gang": job}, {"gang": job}, {"app": "red"}, {"app": "blue"}])

    for kind, chance in [("podAntiAffinity", 0.3), ("podAffinity", 0.2)]:
        if draw.random() < chance:
            spec["affinity"].update(pod_rule(kind, draw.choice([HOST, HOST, ZONE]), selector()))
    if draw.random() < 0.3:
        spread = {"maxSkew": draw.randint(1, 2), "topologyKey": draw.choice([HOST, ZONE])}
        # With Honor, a pinned pod has only one domain, and kube-scheduler could not disagree.
        spread["nodeAffinityPolicy"] = draw.choice(["Ignore", "Ignore", "Honor"])
        spread.update(whenUnsatisfiable="DoNotSchedule", labelSelector={"matchLabels": selector()})
        spec["topologySpreadConstraints"] = [spread]
    if draw.random() < 0.2:
        container["ports"] = [{"containerPort": 80, "hostPort": draw.choice([8080, 8081])}]
    if draw.random() < 0.3:
        spec["volumes"] = mounting(*draw.sample([*CLAIMS, "single"], draw.randint(1, 2)))
    if draw.random() < 0.15:
        spec["nodeSelector"] = {ZONE: draw.choice("xyz")}
    if GPU not in limits and draw.random() < 0.3:
        spec["resourceClaims"] = [{"name": "gpus", "resourceClaimTemplateName": "pair"}]
    return {"metadata": {"labels": {"gang": job, "app": draw.choice(["red", "blue", "green"])}}, "spec": spec}


class World:
    def __init__(self, fleet, lab, draw, number):
        self.fleet, self.lab, self.size, self.jobs = fleet, lab, 1000 + number, []
        for resource in ("nodes", "csinodes", "resourceslices"):
            lab.delete(resource)
        for name in NODES:
            by_claim = draw.random() < 0.25
            if by_claim:
                lab.add_devices(name, 4)
            labels = {ZONE: draw.choice("xyz")} if draw.random() < 0.9 else {}
            lab.add_node(name, 0 if by_claim else draw.choice([2, 4, 8]), labels, allocatable={TALLY: str(self.size)})
            lab.limit_attachments(name, draw.randint(1, 3))

    def settle(self):
        def view():
            rows = [row for row in self.fleet.cluster(self.lab)["gpus"] if row["resource"] == TALLY]
            return sum(row["total"] for row in rows), sum(row["used"] for row in rows)

        expected = (self.size * len(NODES), len(self.lab.pods()))
        eventually(view, lambda seen: seen == expected)

    def remove(self, job):
        self.fleet.call("DELETE", f"/v1/jobs/{job['id']}")
        eventually(lambda: not self.lab.pods(job["name"] + "-") and not self.lab.get("musterjobs", job["name"]))

    def binds(self, name, pods):
        try:
            for number, pod in enumerate(pods):
                own = self.lab.create("pods", f"{name}-{number}", **pod)["metadata"]["name"]
                seen = eventually(lambda: self.lab.get("pods", own), lambda seen: "conditions" in seen["status"])
                if "nodeName" not in seen["spec"]:
                    return False
            return True
        finally:
            self.lab.delete(f"pods?labelSelector=gang={name}", gracePeriodSeconds=0)

    def weigh(self, draw, name):
        worker, count = random_pod(draw, name), draw.randint(1, 4)
        manifest, pods = pytorch(name, count, pod=worker), [worker] * count
        if draw.random() < 0.3:
            pods.insert(0, random_pod(draw, name))
            manifest["spec"]["pytorchReplicaSpecs"]["Master"] = {"template": pods[0]}
        self.settle()
        (verdict,) = self.fleet.dry_run(manifest)["clusters"]
        if not verdict["fits"]:
            return "unproven" if verdict["reason"] == "Unproven" else "false no" if self.binds(name, pods) else "no"
        job = self.fleet.submit(manifest)
        try:
            self.fleet.wait(job, "Running", timeout=25, attempt=1, recoveries=0)
        except AssertionError:
            print(f"{name} was said to fit: {self.fleet.job(job)['message']}\n{manifest}\n{self.describe()}")
            self.remove(job)
            return "false yes"
        self.jobs.append(job)
        if draw.random() < 0.6 or len(self.jobs) > 3:
            self.remove(self.jobs.pop(draw.randrange(len(self.jobs))))
        return "yes"

    def describe(self):
        zones = {name: node["metadata"]["labels"].get(ZONE) for name, node in self.lab.all("nodes").items()}
        return zones, [
            (name, notes["annotations"]["muster.dev/node"], notes["labels"]["app"], "nodeName" in pod["spec"])
            for name, pod in self.lab.pods().items()
            for notes in [pod["metadata"]]
        ]


def test_no_gang_that_is_said_to_fit_is_refused(fleet, east):
    draw, outcomes = random.Random(SEED), collections.Counter()
    for name, (key, values) in CLAIMS.items():
        east.add_bound_claim(name, key, values)
    east.add_bound_claim("single", mode="ReadWriteOncePod")
    east.add_devices(None, 0)
    east.add_claim_template("pair", 2)
    fleet.join(east)
    fleet.allow_privilege()
    for first in range(0, GANGS, GANGS_A_WORLD):
        world = World(fleet, east, draw, first)
        outcomes.update(world.weigh(draw, f"g{first + number}") for number in range(GANGS_A_WORLD))
        for job in world.jobs:
            world.remove(job)
    print(f"\nseed {SEED}: {dict(outcomes)}")
    assert not outcomes["false yes"] and outcomes["yes"] > GANGS / 5 and outcomes["no"] > GANGS / 10
    assert outcomes["false no"] <= MOST_FALSE_NOES

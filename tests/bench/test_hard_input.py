"""Input that is within the limits, and was once enough for one caller to hold up all others."""
import json
import random
import sqlite3
import statistics
import time

import pytest
import yaml

from harness import eventually
from harness.jobs import jobset, manifest, pytorch, replicated, template
from harness.lab import GPU
from measure import Connection, Server, figure, judge, stalls
from simulated import metric, simulated_fleet

MUSTERJOBS = "/apis/muster.dev/v1/namespaces/default/musterjobs"
TABLE = "application/json;as=Table;g=meta.k8s.io;v=v1"
HOUR = 3_600_000


def sizes(usual, most):
    return pytest.mark.parametrize("size", [usual, most], ids=["usual", "tenfold"])


def test_many_queues(tmp_path):
    """4,096 is the most. Jobs come one at a time, so that each has a pass to itself."""
    costs, made = {}, 0
    with simulated_fleet(tmp_path / "fleet", 1, 16, 0) as fleet:
        server = Server.of_gateway(fleet)
        for queues in (200, 2000, 4000):
            connection = Connection(server)
            jobs = [pytorch("", gpus=8, annotations={"muster.dev/queue": f"q{n}"}) for n in range(queues)]
            for number in range(made, queues):
                connection.time("PUT", f"/v1/queues/q{number}", {"name": f"q{number}", "weight": 1 + number % 4})
            server.post("/v1/jobs", jobs[made:], queues - made)
            made, samples = queues, []
            for _ in range(5):
                before = fleet.gateway.loop_seconds()
                for job in random.Random(len(samples)).sample(jobs, 100):
                    connection.time("POST", "/v1/jobs", {**job, "metadata": {**job["metadata"], "generateName": "j"}})
                samples.append((fleet.gateway.loop_seconds() - before) * 10)
            costs[queues] = figure(f"loop CPU a submission, {queues} queues", samples, "ms")
        with stalls(server, "listing 4,000 queues"):
            for path in ("/v1/queues", "/metrics", "/v1/checks", "/apis/scheduling.volcano.sh/v1beta1/queues"):
                connection.time("GET", path)
    judge("its ms with 2,000 queues", costs[2000], at_most=2)
    judge("beside 200 queues", costs[2000] / costs[200], at_most=2)


@sizes(10_000, 100_000)
def test_a_config_map_each(tmp_path, size):
    job = pytorch("", pod=template(8, volumes=[{"name": "own", "configMap": {"name": "bench-00000000"}}]))
    with simulated_fleet(tmp_path / "fleet", 1, 500, 0) as fleet:
        server = Server.of_gateway(fleet)
        server.post("/v1/jobs", [job], size)
        with stalls(server, f"{size} jobs with a ConfigMap each"):
            before = fleet.gateway.loop_seconds()
            time.sleep(5)
        figure(f"loop, with the probe, {size} jobs", [(fleet.gateway.loop_seconds() - before) * 20], "% of a core")
        figure(f"gateway's memory, {size} jobs with a ConfigMap each", [fleet.gateway.resident_bytes() / 1e6], "MB")


def many_roles(name, gpus, padding=0, **spec):
    """No two of its 1,000 roles ask for the same."""

    def role(number):
        env = [{"name": f"VARIABLE_{each}", "value": "some-value"} for each in range(padding)]
        limits = {GPU: gpus(number), "cpu": f"{1000 + number}m"}
        return {"name": f"r{number}", "template": template(main={"resources": {"limits": limits}, "env": env})}

    return manifest("muster.dev/v1", "MusterJob", name, {"roles": [role(number) for number in range(1000)], **spec})


@sizes(1000, 9999)
def test_many_roles(tmp_path, size):
    """Each node has 4 GPUs free, and another amount of CPU. The job that waits lacks one node, and a job has
    10,000 pods at most."""
    fitting, waiting = many_roles("fits", lambda n: 1 + n % 4), many_roles("waits", lambda n: 3 + n % 2)
    waiting["spec"]["roles"][0]["replicas"] = size - 998
    with simulated_fleet(tmp_path / "fleet", 1, size, 4) as fleet:
        server = Server.of_gateway(fleet)
        with stalls(server, f"dry runs of 1,000 roles on {size} nodes"):
            assert [fleet.dry_run(job)["cluster"] for job in (fitting, waiting) * 3] == ["c0", None] * 3
        with stalls(server, f"1,000 roles waiting on {size} nodes"):
            job = fleet.submit(waiting)
            for _ in range(4):
                time.sleep(1)
                assert fleet.job(job, "/why")["reason"] == "NoRoom"
        with stalls(server, f"placing 1,000 roles on {size} nodes"):
            fleet.wait(fleet.submit(fitting), "Running")


def gangs_with_topology(nodes):
    """A gang keeps to one GPU model, so it cannot use the one rack that has another."""
    racks = nodes // 8 - 1

    def slices(groups, note, pods=8):
        pod = template(8, annotations={f"kueue.x-k8s.io/podset-{note}-topology": "rack"} if note else None)
        exclusive = None if note else {"alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"}
        return jobset("set", replicated("w", groups, pods, pod), annotations=exclusive)

    whole = many_roles("whole", lambda number: 1 + number % 4)
    whole["metadata"]["annotations"] = {"muster.dev/topology-preferred": "block"}
    return {
        "one role of 512 pods in a preferred rack": slices(1, "preferred", 512),
        "16 groups with a rack to themselves": slices(16, None),
        "64 groups with a rack to themselves": slices(64, None),
        "as many groups as racks, each in one": slices(min(racks, 1000), "required"),
        "as many groups of 1 pod as nodes, each in a rack": slices(min(8 * racks, 1000), "required", 1),
        "1,000 different roles in a preferred block": whole,
    }


@sizes(1000, 9999)
def test_topology(tmp_path, size):
    with simulated_fleet(tmp_path / "fleet", 1, size, "racks") as fleet:
        server, gangs = Server.of_gateway(fleet), gangs_with_topology(size)
        for number, (what, job) in enumerate(gangs.items()):
            job["metadata"]["name"] = f"job-{number}"
            job["metadata"]["annotations"]["lab/run-for"] = "500ms"
            with stalls(server, f"a dry run of {what}, on {size} nodes"):
                answer = fleet.dry_run(job)
            assert answer["cluster"] == "c0", answer["message"]
            with stalls(server, f"running {what}, on {size} nodes"):
                fleet.wait(fleet.submit(job), "Succeeded")
                # Until the next report, so that the next gang has every node.
                time.sleep(1)
        fleet.call("PUT", "/v1/queues/capped", json={"name": "capped", "modelCaps": {"common": 8}})
        job["metadata"]["annotations"]["muster.dev/queue"] = "capped"
        with stalls(server, f"a dry run of 1,000 roles past a model's cap, on {size} nodes"):
            assert not fleet.dry_run(job)["cluster"]


@sizes(1000, 9999)
def test_preemption_by_topology(tmp_path, size):
    """Jobs of 8 nodes fill the racks, and no victim ever leaves."""
    gangs = list(gangs_with_topology(size).items())[1:3]
    filler = pytorch("", 8, gpus=8, annotations={"muster.dev/topology": "rack"})
    with simulated_fleet(tmp_path / "fleet", 1, size, "racks", minRunTime="1ms") as fleet:
        server = Server.of_gateway(fleet)
        server.post("/v1/jobs", [filler], size // 8)
        eventually(lambda: metric(fleet, 'jobs{state="Running"}') == size // 8, timeout=600)
        time.sleep(1)
        for number, (what, job) in enumerate(gangs):
            job["metadata"]["name"] = f"job-{number}"
            job["metadata"]["annotations"]["muster.dev/priority"] = "5"
            with stalls(server, f"preempting for {what}, on {size} nodes"):
                job = fleet.submit(job)
                eventually(lambda: fleet.job(job)["reason"] == "Preempting", timeout=120)
                time.sleep(1)


@sizes(30, 300)
def test_large_jobs(tmp_path, size):
    """The first is sent as YAML, which is slower to read."""
    job = many_roles("large", lambda number: 8, padding=18)
    patch = {"Content-Type": "application/merge-patch+json"}
    with simulated_fleet(tmp_path / "fleet", 1, 16, 0) as fleet:
        server = Server.of_gateway(fleet)
        connection, text = Connection(server), yaml.dump(job, Dumper=yaml.CSafeDumper, default_flow_style=True)
        figure("a large job", [len(json.dumps(job)) / 1e6], "MB")
        with stalls(server, f"submitting {size} large jobs"):
            fleet.submit(text)
            for number in range(1, size):
                connection.time("POST", "/v1/jobs", {**job, "metadata": {"name": f"large-{number}"}})
        with stalls(server, f"a selector that matches none of {size} large jobs", "/v1/jobs?name=none"):
            took = connection.time("GET", MUSTERJOBS + "?labelSelector=team%3Dnone")
        figure(f"that list, of {size}", [took * 1000], "ms")
        with stalls(server, f"label patches among {size} large jobs"):
            for name in ("large", "large-1", "large-2"):
                connection.open("PATCH", f"{MUSTERJOBS}/{name}", {"metadata": {"labels": {"a": "b"}}}, **patch).read()
        with stalls(server, f"listing 30 of {size} large jobs"):
            connection.open("GET", MUSTERJOBS + "?limit=30", Accept=TABLE).read()
            connection.time("GET", "/v1/jobs?limit=30")
        assert len(json.load(connection.open("GET", MUSTERJOBS + "?labelSelector=a%3Db"))["items"]) == 3


@sizes(200_000, 2_000_000)
def test_usage(tmp_path, size):
    """The records are spread over the last 30 days, in 20 queues, and each job has two."""
    draw, now = random.Random(1), int(time.time() * 1000)

    def record(number):
        start, team = now - 720 * HOUR + 716 * HOUR * number // size, f"team-{number // 2 % 20}"
        return f"{number // 2:016x}", team, team, "H100", 8000, 0, start, start + draw.randrange(1, 4 * HOUR)

    with simulated_fleet(tmp_path / "fleet", 0, 0) as fleet:
        viewer = fleet.new_token("viewer", "viewer")["Authorization"].split()[1]
        fleet.gateway.stop()
        with sqlite3.connect(fleet.folder / "data/muster.db") as store:
            columns = "job_id, queue, namespace, model, milli_gpus, cost, started_at, ended_at"
            store.executemany(f"INSERT INTO usage ({columns}) VALUES (?,?,?,?,?,?,?,?)", map(record, range(size)))
        store.close()
        fleet.start_secure_gateway()
        server = Server(fleet.url, fleet.http.verify, viewer)
        connection = Connection(server)
        with stalls(server, f"of a read, beside sums of {size} records", "/v1/jobs?limit=10"):
            times = [connection.time("GET", "/v1/usage?step=4h") * 1000 for _ in range(5)]
            connection.time("GET", "/v1/usage?by=job")
        judge("its ms", figure(f"usage over {size} records", times, "ms"), at_most=200)
        assert sum(row["jobs"] for row in fleet.call("GET", "/v1/usage")["items"]) == size // 2


@sizes(2000, 20_000)
def test_many_namespaces(tmp_path, size):
    """Each has 5 jobs, and one more has the oldest."""
    everywhere, quiet = "/apis/kubeflow.org/v1/pytorchjobs", "/apis/kubeflow.org/v1/namespaces/quiet/pytorchjobs"
    asks = {
        "a page of all": everywhere + "?limit=100",
        "a page of a kind that has none": "/apis/kubeflow.org/v1/tfjobs?limit=100",
        "a quiet namespace's list": quiet,
        "its events": "/api/v1/namespaces/quiet/events",
        "a cluster's jobs": "/v1/jobs?cluster=c0",
        "a name": "/v1/jobs?name=none",
        "part of a name": "/v1/jobs?search=none",
    }
    with simulated_fleet(tmp_path / "fleet", 1, 16, 0) as fleet:
        server, jobs = Server.of_gateway(fleet), [pytorch("", gpus=8) for _ in range(size)]
        fleet.call("POST", "/v1/jobs?namespace=quiet", json=pytorch("oldest"))
        for number, job in enumerate(jobs):
            job["metadata"]["namespace"] = f"n{number}"
        server.post("/v1/jobs", jobs, 5 * size)
        eventually(lambda: fleet.call("GET", "/v1/queues/default")["waiting"] == 5 * size + 1)
        connection = Connection(server)
        for what, path in asks.items():
            took = statistics.median(connection.time("GET", path) for _ in range(9))
            figure(f"{what}, {size} namespaces", [took * 1000], "ms")

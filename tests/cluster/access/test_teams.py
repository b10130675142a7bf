"""Teams, submitters, and what shows an admin their mistakes."""
import csv
import json
import signal
import time

import pytest

from harness import eventually, steadily
from harness.disk import restore
from harness.jobs import CLAIM, pytorch, volcano
from harness.lab import GPU

pytestmark = pytest.mark.patient


def into(queue):
    return {"muster.dev/queue": queue}


def is_going(lab, name):
    return "deletionTimestamp" in (lab.get("namespaces", name) or {"metadata": ["deletionTimestamp"]})["metadata"]


def test_a_team_is_one_command_and_cannot_walk_around_its_cap(fleet, one, west):
    team = fleet.namespace = one.namespace = f"{fleet.namespace}-vision"
    assert not fleet.cli("team", "create", team, "--cap", f"{GPU}=2", "--guarantee", f"{GPU}=1").stderr
    fleet.queue("open")
    admin = fleet.become("ada", "user", team)
    job = fleet.run(pytorch("unnamed", gpus=2))
    assert (job["queue"], job["submitter"]) == (team, "ada")
    fleet.wait(fleet.submit(pytorch("more", gpus=1, annotations=into("default"))), "Queued", reason="QueueFull")
    assert fleet.dry_run(volcano("v", [{"name": "a", "replicas": 1}], queue="default"))["queue"] == team
    refusal = fleet.submit(pytorch("escape", annotations=into("open")), 422)["detail"]
    assert 'no queue "open"' in refusal and "may use only its own queue" in refusal
    fleet.post({"id": "more"}, "move", 422, queue="open")
    fleet.call("POST", "/v1/teams", 403, json={"name": "mine"})

    fleet.token = admin
    fleet.cli("queue", "set", "open", "--namespaces", team)
    fleet.queue(team, cap={GPU: 2})
    assert fleet.call("GET", f"/v1/queues/{team}")["namespaces"] == [team]
    fleet.gateway.stop()
    fleet.start_gateway()
    let = fleet.run(pytorch("let", gpus=1, annotations=into("open")))
    assert fleet.dry_run(pytorch("plain"))["queue"] == team and team in fleet.cli("team", "list").stdout
    fleet.join(west)
    eventually(lambda: west.get("namespaces", team))

    assert "team delete" in fleet.cli("queue", "delete", team, status=1).stderr
    for name in ("more", "unnamed"):
        fleet.cli("delete", name, "-n", team)
    eventually(lambda: "has 1 unfinished job" in fleet.cli("team", "delete", team, status=1).stderr)
    fleet.post(let, "cancel")
    fleet.wait(let, "Cancelled")
    one.create("persistentvolumeclaims", "data", spec=CLAIM)
    assert f"east keeps the namespace {team}: it holds claims" in fleet.cli("team", "delete", team).stderr
    assert is_going(west, team) and not is_going(one, team)
    assert fleet.dry_run(pytorch("plain"))["queue"] == "default"


def test_a_team_takes_over_no_namespace_that_it_may_not_have(fleet, one):
    for name, cause in (("kube-system", "system namespace"), ("default", "there is a queue"), ("a.b", "namespace's")):
        assert cause in fleet.cli("team", "create", name, status=1).stderr
    fleet.cli("team", "create", fleet.namespace)
    assert "Muster did not make it" in fleet.cli("team", "delete", fleet.namespace).stderr
    assert not is_going(one, fleet.namespace)


def test_submitters_take_turns_even_after_a_restart_and_are_reported_apart(fleet, one):
    fleet.queue("default", shareBy="Submitter", usageHalfLife="1m")
    many, few = (fleet.new_token(name, "user") for name in ("many", "few"))
    jobs = [fleet.submit(pytorch(f"many-{number}", gpus=8), headers=many) for number in range(5)]
    fleet.wait(jobs[0], "Running")
    late = fleet.submit(pytorch("few", gpus=8), headers=few)
    assert fleet.job(late, "/why")["line"]["position"] == 1
    # The first submitter runs up a second of use, which the restart must not forget.
    time.sleep(1)
    fleet.gateway.stop()
    one.end_pod("many-0-worker-0")
    fleet.start_gateway()
    fleet.wait(late, "Running")
    assert [job["name"] for job in fleet.call("GET", "/v1/jobs?submitter=few")["items"]] == ["few"]
    assert "many-4" in fleet.cli("get", "--submitter", "many", "--state", "Queued", "-o", "wide").stdout
    rows = list(csv.DictReader(fleet.cli("usage", "--by", "submitter,cluster,job", "-o", "csv").stdout.splitlines()))
    keys = [[row[key] for key in ("submitter", "cluster", "jobName", "cost")] for row in rows]
    assert keys == [["few", "east", "few", ""], ["many", "east", "many-0", ""]]
    assert fleet.cli("usage", "--since", "1h", "--step", "10m", "--by", "submitter").stdout.startswith("TIME")


def test_queue_mistakes_show(fleet, one):
    fleet.queue("group")
    fleet.queue("q", parent="group", guarantee={GPU: 1}, namespaces=[fleet.namespace])
    typos = fleet.cli("queue", "set", "q", "--cap", "nvidia.com/gpus=2", "--model-cap", "h1000=1")
    assert "cap.nvidia.com/gpus: (none) -> 2" in typos.stdout
    assert "did you mean" in typos.stderr and "no cluster has the model h1000" in typos.stderr
    fleet.run(pytorch("five", gpus=5, annotations=into("q")))
    queue = fleet.call("GET", "/v1/queues/q")
    assert (queue["parent"], queue["guarantee"], queue["gpus"]["cap"]) == ("group", {GPU: "1"}, None)
    assert "nvidia.com/gpus 0/2" in fleet.cli("queue", "list").stdout
    assert "warn" in next(line for line in fleet.cli("doctor").stdout.splitlines() if "nvidia.com/gpus" in line)
    assert [row["queue"] for row in fleet.call("GET", "/v1/usage?queue=group")["items"]] == ["q"]

    exported = fleet.cli("queue", "export").stdout
    assert fleet.cli("lint", "-f-", input=exported).stdout.count("is valid") == 3
    assert ":4: error" in fleet.cli("lint", "-f-", input=exported.replace("  name", "  nam", 1), status=1).stderr
    only_cap = json.dumps({"name": "q", "cap": {GPU: 8}, "namespaces": ["nowhere"]})
    for flags in (["--dry-run"], []):
        applied = fleet.cli("queue", "apply", "-f-", *flags, input=only_cap)
        assert "parent: group -> (none)" in applied.stdout and f"guarantee.{GPU}: 1 -> (none)" in applied.stdout
        assert "no cluster has the namespace nowhere" in applied.stderr
    fleet.cli("queue", "apply", "-f-", input=exported)
    assert fleet.call("GET", "/v1/queues/q") == queue
    assert fleet.cli("queue", "apply", "-f-", input=exported).stdout.count("nothing has changed") == 3
    family = '{"name": "child", "parent": "new"}\n---\n{"name": "new"}'
    assert fleet.cli("queue", "apply", "-f-", "--dry-run", input=family).stdout.count("created (dry run)") == 2
    fleet.call("GET", "/v1/queues/new", 404)


def test_cluster_mistakes_show(fleet, one):
    fleet.cli("cluster", "set", "east", "--label", "tier=gold", "--label", "old=x", "--preference", "7")
    fleet.cli("cluster", "set", "east", "--remove-label", "old")
    fleet.gateway.stop()
    fleet.start_gateway()
    eventually(lambda: fleet.cluster(one)["ready"])
    assert fleet.cli("cluster", "list").stdout.endswith(" preference 7; labels tier=gold\n")
    job = fleet.run(pytorch("done", annotations={"muster.dev/clusters": "tier=gold"}))
    one.end_pod("done-worker-0")
    fleet.wait(job, "Succeeded")
    kubeconfig = one.folder / "muster-gateway.kubeconfig"
    replaced = fleet.cli("cluster", "add", "east", "--replace", "--kubeconfig", kubeconfig)
    assert "labels: tier=gold -> -" in replaced.stderr and "preference: 7 -> 0" in replaced.stderr

    fleet.cli("cluster", "drain", "east")
    assert "it is drained" in fleet.cli("doctor").stdout
    admin = fleet.become("user", "user", fleet.namespace)
    assert "FAIL" not in fleet.cli("doctor").stdout
    fleet.token = admin
    eventually(lambda: fleet.cluster(one)["kept"]["jobs"])
    assert "1 finished job and 0 claims stay there" in fleet.cli("cluster", "remove", "east").stderr


@pytest.mark.sqlite
def test_a_queue_that_a_restore_has_lost_shows(fleet, one):
    backup = fleet.folder / "backup.db"
    fleet.cli("backup", "--data", fleet.folder / "data", backup)
    fleet.queue("newer", cap={GPU: 8})
    job = fleet.run(pytorch("orphan", gpus=2, annotations=into("newer")))
    fleet.gateway.stop()
    restore(fleet, backup)
    fleet.start_gateway()
    eventually(lambda: fleet.call("GET", "/v1/jobs?state=Running")["items"])
    assert "queue newer does not exist" in fleet.cli("doctor", status=1).stdout
    assert fleet.queue("newer")["gpus"]["used"] == 2 and fleet.job(job)["submitter"] == "admin"
    fleet.cli("doctor")


def test_token_mistakes_show(gateway):
    old = gateway.new_token("brief", "user", "a", expiresIn="1ms")
    assert "(expired)" in gateway.cli("token", "list").stdout
    assert "has expired" in gateway.cli("token", "create", "brief", "--role", "user", "-A", status=1).stderr
    new = {"Authorization": "Bearer " + gateway.cli("token", "rotate", "brief", "--expires", "1h").stdout.strip()}
    assert gateway.call("GET", "/v1/whoami", headers=new)["namespaces"] == ["a"]
    gateway.call("GET", "/v1/whoami", 401, old)
    before, rotated = gateway.token, gateway.cli("token", "rotate", "admin").stdout.strip()
    gateway.gateway.kill()
    gateway.start_gateway()
    assert gateway.token == rotated
    gateway.call("GET", "/v1/whoami", 401, {"Authorization": f"Bearer {before}"})
    gateway.new_token("second", "admin")
    assert not gateway.cli("token", "revoke", "second").stderr
    assert "last admin's token" in gateway.cli("token", "revoke", "admin").stderr


def test_a_config_is_checked_and_reloaded_or_kept(gateway, east):
    path = gateway.folder / "gateway.json"

    def reload(config, says):
        count = gateway.gateway.log.read_text().count(says)
        path.write_text(json.dumps(config))
        gateway.gateway.process.send_signal(signal.SIGHUP)
        eventually(lambda: gateway.gateway.log.read_text().count(says) > count)

    def priority():
        return gateway.dry_run(pytorch("a", runPolicy={"schedulingPolicy": {"priorityClass": "high"}}))["priority"]

    east.add_node("n", 8)
    gateway.start_operator(east)
    cluster = {"name": "east", "kubeconfig": str(east.folder / "muster-gateway.kubeconfig")}
    good = {"priorityClasses": {"high": 9}, "clusters": [cluster]}
    reload(good, "is reloaded")
    assert priority() == 9 and "valid" in gateway.cli("gateway", "--check", "--config", path).stdout
    job = gateway.run(pytorch("runs"))
    for bad, says in (
        ({"priorityClases": {}}, "priorityClases: unknown field"),
        ({"clusters": [{**cluster, "kubeconfig": "absent"}]}, "cluster east: cannot"),
    ):
        reload(bad, says)
        assert says in gateway.cli("gateway", "--check", "--config", path, status=1).stderr
    reload({}, "east is removed only with a restart")
    reload({**good, "limits": {"connections": 9}}, "limits.connections: changes only with a restart")
    assert priority() == 9
    reload({"clusters": [{**cluster, "preference": 3}], "reservedNamespaces": ["private"]}, "is reloaded")
    steadily(lambda: gateway.cluster(east)["ready"] and gateway.job(job)["state"] == "Running", 0.3)
    assert (priority(), gateway.cluster(east)["preference"]) == (0, 3)
    gateway.call("POST", "/v1/jobs?namespace=private", 403, json=pytorch("a"))

"""What was released keeps working: its stores, its operators, its gateways, its CLI, and every name that it had."""
import json
import re
import subprocess

import pytest
import yaml

from harness import MUSTER, ROOT, SHARED, eventually, releases
from harness.editions import rates, send, trainer, waiting
from harness.jobs import mounting, template, volcano
from harness.jobs import (
    CLAIM, batch, companion, elastic, jobset, keeper, lingerer, mpi, needing_secret, pytorch, replicated
)
from harness.lab import GPU

pytestmark = [pytest.mark.release, pytest.mark.sqlite]

PROSE = {"description", "summary", "title", "info"}


@pytest.fixture(scope="module", params=releases.COMMITS)
def release(request):
    return releases.build(request.param)


@pytest.fixture(scope="module")
def first_release():
    """Some tests are about what only the first release lacks."""
    return releases.build(releases.COMMITS[0])


def drive(fleet, lab, running, waiting):
    """Takes a job that runs and one that waits for its room through the rest of their lives, by the CLI."""
    namespace = ("-n", fleet.namespace)
    fleet.cli("scale", "running", "--replicas", "3", *namespace)
    eventually(lambda: len(lab.pods("running")) == 3)
    assert "Queued" in fleet.cli("why", "waiting", *namespace).stdout
    fleet.cli("suspend", "running", *namespace)
    fleet.wait(running, "Suspended", attempt=1)
    fleet.wait(waiting, "Running", attempt=1)
    fleet.cli("resume", "running", *namespace)
    lab.end_pod("waiting-worker-0")
    fleet.cli("wait", "waiting", *namespace)
    fleet.wait(running, "Running", attempt=2)
    for command in (["get", *namespace], ["events", "running", *namespace], ["queue", "list"], ["cluster", "list"]):
        assert fleet.cli(*command).stdout
    fleet.cli("cancel", "running", *namespace)
    fleet.wait(running, "Cancelled")
    fleet.cli("delete", "waiting", *namespace)
    eventually(lambda: not lab.all("musterjobs") and not lab.pods())


def start_jobs(fleet, lab):
    lab.add_node("n", 4)
    fleet.join(lab)
    running = fleet.run(elastic("running", 2, 1, 4, gpus=1))
    eventually(lambda: fleet.job(running)["roles"][0]["active"] == 2)
    return running, fleet.wait(fleet.submit(pytorch("waiting", gpus=4)), "Queued")


def test_todays_gateway_takes_over_its_store_operator_and_cli(fleet, east, release):
    fleet.programs = dict.fromkeys(fleet.programs, release / "build/muster")
    jobs = start_jobs(fleet, east)
    before, created = [fleet.job(job, "/events") for job in jobs], east.record_pods()
    fleet.gateway.stop()
    fleet.programs["gateway"] = MUSTER
    fleet.start_gateway()
    eventually(lambda: fleet.cluster(east)["ready"])
    for job, events in zip(jobs, before):
        assert fleet.job(job, "/events")["items"][: len(events["items"])] == events["items"]
    assert [fleet.job(job)["state"] for job in jobs] == ["Running", "Queued"]
    assert fleet.call("GET", "/v1/queues/default")["gpus"]["used"] == 2 and created() == []
    drive(fleet, east, *jobs)


def test_its_gateway_works_on_with_todays_operator(fleet, east, first_release):
    fleet.programs = dict.fromkeys(fleet.programs, first_release / "build/muster")
    jobs = start_jobs(fleet, east)
    created = east.record_pods()
    fleet.operators["east"].stop()
    fleet.programs.update(operator=MUSTER, cli=MUSTER)
    fleet.start_operator(east)
    assert created() == []
    drive(fleet, east, *jobs)


def test_its_jobs_keep_their_data_and_are_charged_in_full_after_an_upgrade(fleet, east, west, first_release):
    fleet.programs = dict.fromkeys(fleet.programs, first_release / "build/muster")
    for lab, preference in ((east, 1), (west, 0)):
        lab.add_node("n", 8)
        lab.add_volumes(2)
        fleet.join(lab, "--preference", preference)
    running, suspended = fleet.run(keeper("running")), fleet.run(keeper("suspended"))
    fleet.post(suspended, "suspend")
    fleet.wait(suspended, "Suspended")
    claim = east.claims()["running-pvc-0"]
    fleet.queue("small", cap={GPU: 4})
    pod, notes = template(8, resources={"requests": {GPU: 0}}), {"muster.dev/queue": "small"}
    cheap = fleet.submit(pytorch("cheap", pod=pod, annotations=notes, runPolicy={"suspend": True}))
    fleet.stop()
    fleet.programs = dict.fromkeys(fleet.programs, MUSTER)
    for lab in (east, west):
        fleet.start_operator(lab)
    fleet.start_gateway()
    eventually(lambda: "ownerReferences" not in east.get("persistentvolumeclaims", "running-pvc-0")["metadata"])
    fleet.cli("cluster", "drain", "east")
    fleet.post(running, "suspend")
    fleet.wait(running, "Suspended")
    for job, reason in ((running, "WaitingForVolumes"), (suspended, "WaitingForVolumes"), (cheap, "LargerThanCap")):
        fleet.post(job, "resume")
        fleet.wait(job, "Queued", reason=reason)
    assert east.claims()["running-pvc-0"] == claim


def test_todays_gateway_preempts_and_stops_leftovers_through_its_operator(quick, east, first_release):
    fleet = quick
    fleet.programs["operator"] = first_release / "build/muster"
    east.add_node("n", 16)
    fleet.join(east)
    fleet.queue("default", cap={GPU: 8})
    leftover = fleet.run(lingerer("done", template(8, "tensorflow"), annotations={"muster.dev/volumes": "any-cluster"}))
    east.end_pod("done-chief-0")
    fleet.wait(leftover, "Succeeded")
    assert fleet.call("GET", "/v1/queues/default")["gpus"]["used"] == 8
    fleet.run(pytorch("urgent", gpus=8, annotations={"muster.dev/priority": "1"}))
    eventually(lambda: set(east.all("musterjobs")) == {"done", "urgent"})


def test_a_member_with_its_roles_runs_plain_jobs_and_doctor_says_what_it_lacks(fleet, east, first_release):
    fleet.programs["operator"] = first_release / "build/muster"
    roles = subprocess.check_output([first_release / "build/muster", "manifests", "gateway"], text=True)
    east.kubectl("apply", "--server-side", "--force-conflicts", "-f-", input=roles)
    east.kubectl("delete", "role", "muster-gateway", "-n", "muster-system")
    try:
        east.add_node("n", 8)
        fleet.join(east)
        needy = fleet.send_file(companion("Secret", "hub"), pytorch("needy", pod=needing_secret("hub", 1)))["items"][0]
        plain = fleet.run(pytorch("plain"))
        assert "plain-worker-0" in fleet.cli("logs", plain["id"]).stdout
        eventually(fleet.start_cli("logs", "-f", plain["id"]).output, lambda output: "plain-worker-0" in output)
        assert "muster doctor" in fleet.cli("exec", plain["id"], "--", "id", status=1).stderr
        eventually(lambda: "cannot make Secret hub" in str(fleet.job(needy, "/events")))
        fleet.cli("cancel", "--wait", plain["id"])
        advice = fleet.cli("doctor", status=1).stdout
        assert "create secrets" in advice and "pods/exec" in advice
    finally:
        east.install_accounts()


def test_who_displaced_a_job_in_its_store_stays_hidden_from_other_tenants(fleet, east, first_release):
    fleet.config, fleet.programs["gateway"] = {"minRunTime": "1ms"}, first_release / "build/muster"
    east.add_node("n", 2)
    east.add_namespace(fleet.namespace + "-b")
    fleet.join(east)
    victim, user = fleet.run(elastic("victim", 2, 1, 2, gpus=1)), fleet.new_token("user", "user", fleet.namespace)
    eventually(lambda: fleet.job(victim)["roles"][0]["active"] == 2)
    for name in ("shrinker", "stopper"):
        urgent = pytorch(name, gpus=1, annotations={"muster.dev/priority": "1"})
        fleet.wait(fleet.call("POST", f"/v1/jobs?namespace={fleet.namespace}-b", json=urgent), "Running")

    def told():
        return [fleet.call("GET", f"/v1/jobs/{victim['id']}/events", headers=headers) for headers in ({}, user)]

    before = told()
    assert str(before[1]).count("another tenant's job") >= 2 and "stopper" in str(before[0])
    fleet.gateway.stop()
    fleet.programs["gateway"] = MUSTER
    fleet.start_gateway()
    assert told() == before
    assert fleet.call("GET", f"/v1/jobs/{victim['id']}", headers=user)["message"].startswith("stopped for another")
    assert fleet.job(victim)["message"].startswith(f"stopped for job {fleet.namespace}-b/stopper (")
    fleet.gateway.stop()
    east.clear(fleet.namespace + "-b")


def test_its_operator_runs_a_plain_batch_job_and_is_sent_no_groups(fleet, east, west, first_release):
    fleet.programs["operator"] = first_release / "build/muster"
    for lab in (east, west):
        lab.add_node("n", 8)
    fleet.join(east)
    plain, grouped = fleet.run(batch("plain", completions=2)), fleet.submit(jobset("set", replicated("w")))
    assert "upgrade" in eventually(lambda: fleet.why(grouped).get("east"))
    for index in range(2):
        eventually(lambda: east.pods().get(f"plain-worker-{index}", {}).get("status", {}).get("phase") == "Running")
        east.end_pod(f"plain-worker-{index}")
    fleet.wait(plain, "Succeeded")
    fleet.programs["operator"] = MUSTER
    fleet.join(west)
    fleet.wait(grouped, "Running", cluster="west")


@pytest.mark.parametrize("store", ["SQLite", "PostgreSQL"])
def test_its_jobs_keep_their_settings_claims_and_secrets_after_an_upgrade(fleet, east, store, request, monkeypatch):
    monkeypatch.setenv("HUB", "not-a-real-token")
    fleet.store = request.getfixturevalue("postgres").new_database() if store == "PostgreSQL" else None
    fleet.programs["gateway"], here = releases.build("d35af14") / "build/muster", ("-n", fleet.namespace)
    east.add_node("n", 8)
    fleet.join(east)
    running = fleet.wait(send(fleet, "0.1", trainer("running")), "Running")
    held = send(fleet, "0.1", waiting("held"))
    saver = pytorch("saver", pod=template(volumes=mounting("data")), runPolicy={"suspend": True})
    fleet.send_file(companion("PersistentVolumeClaim", "data", spec=CLAIM), saver)
    everywhere = fleet.call("POST", "/v1/tokens", 201, json={"name": "ada", "role": "user"})["token"]
    admin, fleet.token = fleet.token, everywhere
    fleet.cli("run", "--image", "i", "--name", "mine", "--secret", "HUB", "-d", *here, "--", "env")
    fleet.gateway.stop()
    fleet.programs["gateway"] = MUSTER
    fleet.start_gateway()

    send(fleet, "0.9", trainer("new"))
    fleet.post(held, "resume")
    assert [rates(east, job["name"]) for job in (running, held)] == [{"0.1"}] * 2 and rates(east, "new") == {"0.9"}
    assert "job saver" in fleet.cli("companion", "delete", "pvc/data", "--yes", *here, status=1).stderr
    for fleet.token, status in ((admin, 1), (everywhere, 0)):
        fleet.cli("rerun", "mine", "--name", "again", *here, status=status)


def test_what_it_stored_renders_the_same_objects(release):
    def render(program, text):
        result = subprocess.run([program, "render", "-f-", "-ojson"], input=text, capture_output=True, text=True)
        return json.loads(result.stdout or "{}").get("items", [])

    def children(objects):
        """Keys are made anew each time."""
        return [each["metadata"] if each["kind"] == "Secret" else each for each in objects[1:]]

    own = [
        volcano("v", [{"name": "a", "replicas": 2}], maxRetry=3),
        mpi("m", "v2beta1", template(), template(), runLauncherAsWorker=True),
        batch("b", completions=3, parallelism=2, completionMode="Indexed"),
        batch("q", parallelism=2),
    ]
    public = [path.read_text() for path in sorted(SHARED.glob("public/[!c]*/*.yaml"))]
    stored = [
        json.dumps(each)
        for text in [*map(json.dumps, own), *public]
        for each in render(release / "build/muster", text)
        if each["kind"] == "MusterJob"
    ]
    assert len(stored) >= len(own) + len(public) * 0.9
    for text in stored:
        assert children(render(MUSTER, text)) == children(render(release / "build/muster", text)) != []


def losses(then, now, path="", named=False):
    """Yields the path of all that `then` has and `now` lacks. The keys of a `named` mapping are fields' names."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            if named or key not in PROSE:
                yield from losses(value, now.get(key), f"{path}/{key}", not named and key == "properties")
    elif isinstance(then, list) and isinstance(now, list):
        for position, item in enumerate(then):
            found = min((list(losses(item, other, f"{path}/{position}")) for other in now), key=len, default=[path])
            yield from found
    elif then != now:
        yield path


def flags(program):
    manual = subprocess.check_output([program, "manual"], text=True).replace("\\-", "-")
    sections = (section.split("\n", 1) for section in manual.split("\n.SS ")[1:])
    # A flag is [its letter, its name, whether it takes a value].
    return {
        re.match(r"[a-z]+( [a-z]+$| [a-z]+(?= ))?", title)[0]: {
            name: [letter or None, bool(value)]
            for letter, name, value in re.findall(r"^\.B (?:-(\w), )?--(\S+)( .*)?$", text, re.MULTILINE)
        }
        for title, text in sections
    }


def config_keys(tree):
    """A key that was required may become optional, so the mark is set aside. An enum may gain values."""

    def values(kind):
        return kind[5:-1].split("|") if str(kind).startswith("enum(") else kind

    types = yaml.safe_load(next(tree.glob("api/**/config.yaml")).read_text())
    return {
        name: {"properties": {key.rstrip("!"): values(kind) for key, kind in keys.items()}}
        for name, keys in types.items()
    }


def crds(program):
    """A field of a role's dependsOn that was required has become optional, which breaks nobody."""
    text = subprocess.check_output([program, "manifests", "crds"], text=True)
    found = {crd["metadata"]["name"]: crd for crd in yaml.safe_load_all(text) if crd}
    spec = found["musterjobs.muster.dev"]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    spec["properties"]["roles"]["items"]["properties"]["dependsOn"].pop("required", None)
    return found


def names(tree, program):
    return {
        "openapi": yaml.safe_load((tree / "api/openapi.yaml").read_text()),
        "crds": crds(program),
        "flags": flags(program),
        "config": config_keys(tree),
    }


def test_no_route_field_flag_or_config_key_has_gone(release):
    then, now = names(release, release / "build/muster"), names(ROOT, MUSTER)
    assert list(losses(then, now)) == []

    # Each of the four is really looked into.
    del now["openapi"]["components"]["schemas"]["Job"]["properties"]["queue"]
    del now["crds"]["musterjobs.muster.dev"]["spec"]["versions"][0]["subresources"]["scale"]
    del now["flags"]["cluster add"]["replace"]
    del now["config"]["GatewayLimits"]["properties"]["connections"]
    assert [path.rsplit("/", 1)[1] for path in losses(then, now)] == ["queue", "scale", "replace", "connections"]

"""What a release stored opens whole, in the store and in the clusters, and no name that it had has gone."""
import json
import re
import subprocess

import pytest
import yaml

from harness import MUSTER, ROOT, SHARED, eventually, releases
from harness.editions import rates, send, trainer, waiting
from harness.jobs import mounting, template, volcano
from harness.jobs import CLAIM, batch, companion, elastic, keeper, mpi, pytorch
from harness.lab import GPU

pytestmark = [pytest.mark.release, pytest.mark.sqlite]

SERVED_BY_ALL = "pytorchjobs.kubeflow.org"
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
    assert "gateway.muster.dev/revised" not in lab.get("musterjobs", "running")["metadata"].get("annotations", {})
    for command in (["get", *namespace], ["events", "running", *namespace], ["queue", "list"], ["cluster", "list"]):
        assert fleet.cli(*command).stdout
    fleet.cli("cancel", "running", *namespace)
    fleet.wait(running, "Cancelled")
    fleet.cli("delete", "waiting", *namespace)
    eventually(lambda: not lab.all("musterjobs") and not lab.pods())


def install(lab, program):
    """Applies that program's CRDs and roles."""
    for what in (["crds"], ["gateway"], ["operator", "--no-deployment", "--serve", SERVED_BY_ALL]):
        text = subprocess.check_output([program, "manifests", *what], text=True)
        lab.kubectl("apply", "--server-side", "--force-conflicts", "-f-", input=text)


@pytest.fixture
def reinstalled(east):
    """Yields a lab whose CRDs and roles a test may change."""
    yield east
    install(east, MUSTER)
    east.install_accounts()


def start_jobs(fleet, lab, release, **more):
    install(lab, release / "build/muster")
    releases.use(fleet, release)
    lab.add_node("n", 4)
    fleet.join(lab)
    running = fleet.run(elastic("running", 2, 1, 4, gpus=1, **more))
    eventually(lambda: fleet.job(running)["roles"][0]["active"] == 2)
    return running, fleet.wait(fleet.submit(pytorch("waiting", gpus=4)), "Queued")


@pytest.mark.parametrize("commit, store", [("84beb31", "SQLite"), ("d35af14", "SQLite"), ("d35af14", "PostgreSQL")])
def test_an_upgrade_replaces_no_pod_and_loses_nothing(reinstalled, fleet, commit, store, request):
    lab, fleet.store = reinstalled, request.getfixturevalue("postgres").new_database() if store != "SQLite" else None
    running, waiting = start_jobs(fleet, lab, releases.build(commit))
    fleet.cli("scale", "running", "--replicas", "1", "-n", fleet.namespace)
    eventually(lambda: len(lab.pods("running")) == 1 and fleet.job(running)["reason"] == "Running")
    before, created = [fleet.job(job, "/events") for job in (running, waiting)], lab.record_pods()
    uids = {name: pod["metadata"]["uid"] for name, pod in lab.pods().items()}
    assert lab.get("musterjobs", "running")["metadata"]["annotations"]["muster.dev/resize"] == "1"

    install(lab, MUSTER)
    releases.upgrade(fleet, lab)
    migrated = eventually(
        lambda: lab.get("musterjobs", "running"),
        lambda job: "orders" in job["spec"] and job["status"]["observedGeneration"] == job["metadata"]["generation"],
    )
    assert migrated["spec"]["orders"]["resize"] == 1 and migrated["spec"]["orders"]["limits"]
    assert not {"muster.dev/resize", "muster.dev/limits"} & set(migrated["metadata"].get("annotations", {}))
    assert "SpecInvalid" not in str(migrated["status"])
    for job, events in zip((running, waiting), before):
        assert fleet.job(job, "/events")["items"][: len(events["items"])] == events["items"]
    assert [fleet.job(job)["state"] for job in (running, waiting)] == ["Running", "Queued"]
    assert fleet.call("GET", "/v1/queues/default")["gpus"]["used"] == 1 and created() == []
    assert {name: pod["metadata"]["uid"] for name, pod in lab.pods().items()} == uids
    drive(fleet, lab, running, waiting)


def test_a_member_with_an_earlier_protocol_is_not_ready_and_its_jobs_run_on(reinstalled, fleet):
    def lease():
        return lab.get("musterjobs", "running")["metadata"]["annotations"]["muster.dev/lease"]

    lab, notes = reinstalled, {"muster.dev/failover-after": "12s"}
    running, waiting = start_jobs(fleet, lab, releases.build(releases.COMMITS[-1]), annotations=notes)
    spec, created = lab.get("musterjobs", "running")["spec"], lab.record_pods()
    releases.upgrade_gateway(fleet)
    cluster = eventually(lambda: fleet.cluster(lab), lambda cluster: "protocol 0" in cluster["message"])
    assert not cluster["ready"] and "--install --replace" in cluster["message"]
    assert "protocol 0" in fleet.cli("doctor", status=1).stdout
    assert "would run twice" in fleet.cli("cluster", "lost", lab.name, status=1).stderr
    small = fleet.submit(pytorch("small", gpus=1))
    assert "protocol 0" in eventually(lambda: fleet.why(small).get(lab.name))
    fleet.cli("scale", "running", "--replicas", "1", "-n", fleet.namespace)
    for _ in range(2):
        eventually(lease, lease().__ne__)
    assert lab.get("musterjobs", "running")["spec"] == spec and created() == [] and len(lab.pods()) == 2

    install(lab, MUSTER)
    releases.upgrade_operators(fleet, lab)
    fleet.wait(small, "Running")
    eventually(lambda: len(lab.pods("running")) == 1)
    fleet.wait(running, "Running", attempt=1)


def test_a_member_whose_crds_were_left_behind_says_to_apply_them(reinstalled, fleet):
    lab = reinstalled
    running, _ = start_jobs(fleet, lab, releases.build(releases.COMMITS[-1]))
    spec = lab.get("musterjobs", "running")["spec"]
    releases.upgrade_operators(fleet, lab)
    releases.upgrade_gateway(fleet)
    cluster = eventually(lambda: fleet.cluster(lab), lambda cluster: "CRDs are older" in cluster["message"])
    assert not cluster["ready"] and "manifests crds | kubectl apply" in fleet.cli("doctor", status=1).stdout
    assert lab.get("musterjobs", "running")["spec"] == spec

    install(lab, MUSTER)
    eventually(lambda: fleet.cluster(lab)["ready"])
    eventually(lambda: "orders" in lab.get("musterjobs", "running")["spec"])
    fleet.wait(running, "Running", attempt=1)


def test_a_member_with_a_later_protocol_says_to_upgrade_the_gateway(fleet, east):
    fleet.join(east)
    fleet.operators["east"].stop()
    east.kubectl("patch", "clusterreport", "cluster", "--type=merge", '-p={"status": {"protocol": 1000}}')
    cluster = eventually(lambda: fleet.cluster(east), lambda cluster: not cluster["ready"])
    assert cluster["message"].endswith("upgrade the gateway")


@pytest.mark.parametrize("lacking", ["identity", "tails"])
def test_a_member_that_lacks_a_right_is_not_ready_and_says_what_to_run(reinstalled, fleet, first_release, lacking):
    fleet.join(reinstalled)
    fleet.gateway.stop()
    if lacking == "identity":
        install(reinstalled, first_release / "build/muster")
    reinstalled.kubectl("delete", "role", "muster-gateway", "-n", "muster-system")
    fleet.start_gateway()
    cluster = eventually(lambda: fleet.cluster(reinstalled), lambda cluster: "forbidden" in cluster["message"])
    assert not cluster["ready"] and "--install --replace" in cluster["message"]
    advice = fleet.cli("doctor", status=1).stdout
    assert ("create secrets" in advice and "pods/exec" in advice) == (lacking == "identity")


def test_its_jobs_keep_their_data_and_are_charged_in_full_after_an_upgrade(fleet, east, west, first_release):
    releases.use(fleet, first_release)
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
    releases.upgrade(fleet, east, west)
    eventually(lambda: "ownerReferences" not in east.get("persistentvolumeclaims", "running-pvc-0")["metadata"])
    fleet.cli("cluster", "drain", "east")
    fleet.post(running, "suspend")
    fleet.wait(running, "Suspended")
    for job, reason in ((running, "WaitingForVolumes"), (suspended, "WaitingForVolumes"), (cheap, "LargerThanCap")):
        fleet.post(job, "resume")
        fleet.wait(job, "Queued", reason=reason)
    assert east.claims()["running-pvc-0"] == claim


def test_a_placed_job_that_is_granted_no_pods_refuses_a_new_parallelism(fleet, east, first_release):
    releases.use(fleet, first_release)
    east.add_node("n", 8)
    fleet.join(east)
    fleet.run(batch("old", completions=2, parallelism=2, completionMode="Indexed"))
    releases.upgrade(fleet, east)
    fleet.run(batch("new", completions=2, parallelism=2, completionMode="Indexed"))
    headers = {"Authorization": f"Bearer {fleet.token}", "Content-Type": "application/merge-patch+json"}
    url, patch = f"{fleet.url}/apis/batch/v1/namespaces/{fleet.namespace}/jobs", {"spec": {"parallelism": 1}}
    old, new = (fleet.http.patch(f"{url}/{name}", json=patch, headers=headers) for name in ("old", "new"))
    assert old.status_code == 422 and "suspend it first" in old.text and new.ok
    eventually(lambda: len(east.pods("new")) == 1)


def test_who_displaced_a_job_in_its_store_stays_hidden_from_other_tenants(fleet, east, first_release):
    releases.use(fleet, first_release)
    fleet.config = {"minRunTime": "1ms"}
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
    releases.upgrade(fleet, east)
    assert told() == before
    assert fleet.call("GET", f"/v1/jobs/{victim['id']}", headers=user)["message"].startswith("stopped for another")
    assert fleet.job(victim)["message"].startswith(f"stopped for job {fleet.namespace}-b/stopper (")


@pytest.mark.parametrize("store", ["SQLite", "PostgreSQL"])
def test_its_jobs_keep_their_settings_claims_and_secrets_after_an_upgrade(fleet, east, store, request, monkeypatch):
    monkeypatch.setenv("HUB", "not-a-real-token")
    fleet.store = request.getfixturevalue("postgres").new_database() if store == "PostgreSQL" else None
    releases.use(fleet, releases.build("d35af14"))
    here = ("-n", fleet.namespace)
    east.add_node("n", 8)
    fleet.join(east)
    running = fleet.wait(send(fleet, "0.1", trainer("running")), "Running")
    held = send(fleet, "0.1", waiting("held"))
    saver = pytorch("saver", pod=template(volumes=mounting("data")), runPolicy={"suspend": True})
    fleet.send_file(companion("PersistentVolumeClaim", "data", spec=CLAIM), saver)
    everywhere = fleet.call("POST", "/v1/tokens", 201, json={"name": "ada", "role": "user"})["token"]
    admin, fleet.token = fleet.token, everywhere
    fleet.cli("run", "--image", "i", "--name", "mine", "--secret", "HUB", "-d", *here, "--", "env")
    releases.upgrade(fleet, east)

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

    def take_own_containers(child):
        names = child.get("metadata", {}).get("annotations", {}).pop("muster.dev/main-container", None)
        return names.split(",") if names else []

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
        then, now = (children(render(program, text)) for program in (release / "build/muster", MUSTER))
        assert len(then) == len(now) > 0
        # A release named only the main container, and only in some kinds. Every pod now lists all of the job's own.
        for before, after in zip(then, now):
            assert set(take_own_containers(before)) <= set(take_own_containers(after))
        # The first release lacked some labels and fields, and numbered MPI workers wrongly beside a working launcher.
        if release.name == releases.COMMITS[0]:
            assert all(path.endswith("training.kubeflow.org/replica-index") for path in losses(then, now))
        else:
            assert then == now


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
    # Only an operator wrote this, and only for a gateway. The protocol number has taken its place.
    report = found["clusterreports.muster.dev"]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
    report["status"]["properties"].pop("groups", None)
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

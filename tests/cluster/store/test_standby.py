"""Gateways that share PostgreSQL."""
import concurrent.futures
import itertools
import json
import signal
import sqlite3
import subprocess

import pytest
import requests

from harness import MUSTER, ROOT, eventually, files_under, steadily
from harness.jobs import companion, needing_secret, pytorch
from harness.kubeapi import TORCH
from harness.link import Link
from harness.logs import cancel, numbers, tails, talker
from harness.postgres import second_gateway

pytestmark = pytest.mark.late


@pytest.fixture
def leader(fleet, postgres):
    fleet.store, fleet.config = postgres.new_database(), {"blobs": {"folder": str(fleet.folder / "blobs")}}
    fleet.start_secure_gateway()
    return fleet


@pytest.fixture
def standby(leader):
    standby = second_gateway(leader)
    eventually(lambda: standby.answers(standby.url + "/healthz"))
    yield standby
    standby.stop()


def await_lead(fleet):
    eventually(lambda: fleet.answers(fleet.url + "/readyz"))


def await_exit(fleet):
    assert fleet.gateway.process.wait(30) == 1 and "lost the lead" in fleet.gateway.log.read_text()
    fleet.gateway.process = None


def names(fleet):
    return sorted(job["name"] for job in fleet.call("GET", "/v1/jobs")["items"])


@pytest.mark.threads
def test_a_standby_takes_over_with_all_that_the_leader_had(leader, standby, one):
    user = leader.new_token("researcher", "user", leader.namespace)
    leader.send_file(companion("Secret", "hub", stringData={"k": "v"}))
    job = leader.run(pytorch("first", gpus=8))
    last, _ = next(leader.events("?after=0"))
    path = TORCH.format(leader.namespace)
    version = leader.http.get(leader.url + path, headers=user).json()["metadata"]["resourceVersion"]
    for route in ("/readyz", "/v1/jobs"):
        assert standby.call("GET", route, 503)["standby"]

    leader.gateway.kill()
    both = {**leader.environment(), "MUSTER_SERVER": f"{leader.url}, {standby.url}/"}
    second = json.dumps(pytorch("second", pod=needing_secret("hub", 8)))
    subprocess.run([MUSTER, "submit", "-f-", "-n", leader.namespace], input=second.encode(), env=both, check=True)
    assert names(standby) == ["first", "second"] and standby.call("GET", "/v1/whoami", headers=user)
    assert next(standby.events(headers={"Last-Event-ID": str(last)}))[1]["reason"] == "Placed"
    watch = f"{standby.url}{path}?watch=1&resourceVersion={version}"
    with standby.http.get(watch, headers=user, stream=True) as reply:
        assert "second" in (json.loads(line)["object"]["metadata"]["name"] for line in reply.iter_lines(None))
    one.end_pod("first-worker-0")
    standby.wait(job, "Succeeded", attempt=1)
    standby.wait({"id": f"second?namespace={leader.namespace}"}, "Running", attempt=1)
    assert "first-worker-0" in standby.job(job, "/logs")
    standby.gateway.stop()


def test_a_leader_that_was_paused_acknowledges_nothing_and_starts_nothing(leader, standby, one):
    leader.run(pytorch("running", gpus=8))
    waiting, sent = leader.submit(pytorch("waiting", gpus=8)), one.get("musterjobs", "running")
    leader.gateway.process.send_signal(signal.SIGSTOP)
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        late = pool.submit(leader.submit, pytorch("late"), 503)
        await_lead(standby)
        standby.post(waiting, "cancel")
        one.end_pod("running-worker-0")
        eventually(lambda: standby.cluster(one)["ready"])
        created = one.record_pods()
        leader.gateway.process.send_signal(signal.SIGCONT)
        assert isinstance(late.exception(), (type(None), requests.ConnectionError))
    await_exit(leader)
    assert names(standby) == ["running", "waiting"] and list(one.all("musterjobs")) == ["running"]

    # A create that had left it before the pause, with no gateway there to remove it.
    standby.gateway.stop()
    marks = {"labels": sent["metadata"]["labels"]}
    one.create("musterjobs", "stale", metadata=marks, **{key: sent[key] for key in ("apiVersion", "kind", "spec")})
    eventually(lambda: one.get("musterjobs", "stale").get("status", {}).get("reason") == "FormerLeader")
    assert not created()


def test_a_leader_that_was_paused_changes_no_blob(leader, standby, one):
    def blobs():
        return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in files_under(leader.folder / "blobs")}

    job = leader.run(talker("long", notes={"lab/log-rate": "100"}))
    eventually(lambda: numbers(leader.job(job, "/logs")))
    leader.gateway.process.send_signal(signal.SIGSTOP)
    await_lead(standby)
    eventually(lambda: standby.cluster(one)["ready"])
    cancel(standby, one, job)
    eventually(lambda: not tails(one))
    whole = numbers(standby.job(job, "/logs"))
    standby.gateway.stop()
    before = blobs()
    leader.gateway.process.send_signal(signal.SIGCONT)
    await_exit(leader)
    standby.gateway.start()
    await_lead(standby)
    assert numbers(standby.job(job, "/logs")) == whole == list(range(len(whole))) and len(whole) > 500
    assert blobs() == before


@pytest.mark.parametrize("place", ["its own folder", "another prefix", "no such bucket"])
def test_a_gateway_whose_blobs_are_not_the_leaders_is_refused_before_it_leads(leader, postgres, place, request):
    eventually(lambda: postgres.execute(leader.store, "SELECT value FROM shared WHERE name = 'blobs'"), timeout=10)
    leader.config = {}
    if place != "its own folder":
        wrong = {"bucket": "absent"} if place == "no such bucket" else {}
        leader.config = {"blobs": {**request.getfixturevalue("bucket").settings, **wrong}}
    other = second_gateway(leader, "--generation", "2")
    try:
        assert other.gateway.process.wait(30) == 1
    finally:
        other.gateway.process.kill()
    assert "same bucket or shared folder in `blobs`" in other.gateway.log.read_text()
    leader.submit(pytorch("still-leads"))


def test_a_cluster_that_refuses_the_epoch_gets_no_job_until_it_takes_it(leader, east):
    quota = ("resourcequotas", leader.namespace, "muster-system")
    east.create(*quota, spec={"hard": {"configmaps": "0"}})
    try:
        eventually(lambda: east.get(*quota)["status"]["used"])
        east.add_node("n")
        leader.start_operator(east)
        leader.cli("cluster", "add", "east", "--kubeconfig", east.folder / "muster-gateway.kubeconfig")
        job = leader.submit(pytorch("held"))
        eventually(lambda: str(leader.cluster(east)), lambda said: "epoch" in said and "exceeded quota" in said, 15)
        assert not leader.cluster(east)["ready"] and not east.all("musterjobs")
    finally:
        east.delete(*quota)
    leader.wait(job, "Running")


def test_a_newer_generation_takes_the_lead_and_another_key_is_refused(leader, tmp_path):
    arguments = ("--data", tmp_path / "other", "--listen", "127.0.0.1:0", "--store", leader.store)
    assert "another key" in leader.cli("gateway", *arguments, status=1).stderr
    assert "hunter2" not in leader.cli("gateway", *arguments[:-1], "postgresql://u:hunter2%zz@h/d", status=1).stderr
    revoked, leader.token = leader.token, leader.cli("token", "rotate", "admin").stdout.strip()
    newer = second_gateway(leader, "--generation", "2")
    try:
        await_lead(newer)
        await_exit(leader)
        newer.call("GET", "/v1/whoami", 401, {"Authorization": f"Bearer {revoked}"})
        leader.gateway.start()
        steadily(lambda: newer.call("GET", "/v1/whoami") and not leader.answers(leader.url + "/readyz"))
    finally:
        newer.stop()


def test_a_leader_that_migrates_is_not_unseated_by_its_own_generation(fleet, postgres):
    fleet.start_gateway()  # for its key
    fleet.store, fleet.config = postgres.new_database(), {"blobs": {"folder": str(fleet.folder / "blobs")}}
    postgres.execute(
        fleet.store,
        "CREATE FUNCTION slowly() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.1); END';"
        "CREATE EVENT TRIGGER slowly ON ddl_command_end WHEN TAG IN ('CREATE INDEX') EXECUTE FUNCTION slowly()",
    )
    both = [second_gateway(fleet, "--generation", "1") for _ in range(2)]
    try:
        eventually(lambda: sum(bool(each.answers(each.url + "/readyz")) for each in both) == 1, timeout=20)
    finally:
        for each in both:
            each.stop()


def test_while_postgresql_is_away_changes_get_503_and_jobs_go_on(leader, standby, one, postgres):
    job, pods = leader.run(pytorch("running")), one.pods()
    postgres.control("crash")
    try:
        leader.submit(pytorch("refused"), 503)
        leader.call("GET", "/readyz", 503)
        steadily(lambda: one.pods() == pods and leader.answers(leader.url + "/healthz"), 2)
        one.end_pod("running-worker-0")
    finally:
        postgres.control("start")
    await_lead(leader)
    leader.wait(job, "Succeeded", attempt=1)
    leader.run(pytorch("after"))
    assert names(leader) == ["after", "running"] and not standby.answers(standby.url + "/readyz")


def linked_database(link, postgres):
    return postgres.new_database().replace(str(postgres.port), link.url.rsplit(":", 1)[1]) + "?sslmode=disable"


@pytest.mark.parametrize("comes_back", [True, False])
def test_a_standby_waits_for_the_leader_from_when_postgresql_answers_again(fleet, postgres, comes_back):
    """Recovery from a crash may take minutes, so the time at which the server started tells nothing."""
    link = Link(postgres)
    fleet.store, fleet.config = linked_database(link, postgres), {"blobs": {"folder": str(fleet.folder / "blobs")}}
    fleet.start_gateway()
    standby = second_gateway(fleet)
    try:
        eventually(lambda: "another gateway leads" in standby.gateway.log.read_text())
        fleet.gateway.process.send_signal(signal.SIGSTOP)
        link.up = False
        steadily(lambda: standby.answers(standby.url + "/healthz"), 4)
        link.up = True
        steadily(lambda: not standby.answers(standby.url + "/readyz"), 0.7)
        if comes_back:
            fleet.gateway.process.send_signal(signal.SIGCONT)
            steadily(lambda: not standby.answers(standby.url + "/readyz"), 4)
        else:
            fleet.gateway.kill()
            await_lead(standby)
        (fleet if comes_back else standby).submit(pytorch("after"))
    finally:
        if fleet.gateway.process:
            fleet.gateway.process.send_signal(signal.SIGCONT)
        standby.stop()
        fleet.gateway.stop()
        link.running = False


class Lossy(Link):
    """Ends the connection that next commits a job: before the server has that word, or before its answer is back."""

    loses, stays_down, armed, doomed = None, False, None, None

    def forward(self, end):
        if end is self.doomed:
            self.up = not self.stays_down
            return False
        data = end.recv(65536)
        if self.loses and b"add_job" in data:
            self.armed = end
        if end is self.armed and b"COMMIT\0" in data:
            loses, self.loses, self.armed, self.doomed = self.loses, None, None, self.peers[end]
            if loses == "commit":
                return False
        self.peers[end].sendall(data)
        return bool(data)


def test_a_commit_whose_answer_was_lost_is_neither_lost_nor_doubled(fleet, postgres):
    link = Lossy(postgres)
    fleet.store = linked_database(link, postgres)
    fleet.start_gateway()
    link.loses = "commit"
    fleet.submit(pytorch("never"), 503)
    link.loses = "answer"
    fleet.submit(pytorch("once"))
    assert link.doomed and not link.loses and fleet.call("GET", "/v1/queues/default")["waiting"] == 1

    link.loses, link.stays_down = "answer", True
    fleet.submit(pytorch("unknown"), 503, headers={"Idempotency-Key": "k"})
    link.up = True
    await_exit(fleet)
    fleet.start_gateway()
    fleet.submit(pytorch("unknown"), headers={"Idempotency-Key": "k"})
    assert names(fleet) == ["once", "unknown"] and fleet.call("GET", "/v1/queues/default")["waiting"] == 2
    fleet.gateway.stop()
    link.running = False


def dump(folder):
    with sqlite3.connect(folder / "muster.db") as database:
        tables = [name for name, in database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
        database.text_factory = bytes
        return {table: sorted(map(repr, database.execute(f"SELECT * FROM {table}"))) for table in tables}


@pytest.mark.parametrize("fixture", sorted(ROOT.glob("tests/fixtures/store-*.sql")), ids=lambda path: path.stem)
def test_a_store_is_copied_there_and_back(fleet, postgres, fixture):
    expected, url = json.loads(fixture.with_suffix(".json").read_text()), postgres.new_database()
    first, back = fleet.folder / "first", fleet.folder / "back"
    first.mkdir()
    sqlite3.connect(first / "muster.db").executescript(fixture.read_text()).connection.close()
    assert "copied and verified" in fleet.cli("store", "copy", "--from", first, "--to", url).stdout
    assert "has been used" in fleet.cli("store", "copy", "--from", first, "--to", url, status=1).stderr
    fleet.cli("store", "copy", "--from", url, "--to", back)
    original, copied = dump(first), dump(back)
    for each in (original, copied):
        each["sqlite_sequence"] = [row for row in each["sqlite_sequence"] if not row.endswith(", 0)")]
    assert copied == original

    (fleet.folder / "key").write_text(expected["key"])
    fleet.store, fleet.token = url, expected["token"]
    fleet.launch_gateway("--key-file", fleet.folder / "key")
    await_lead(fleet)
    assert names(fleet) == sorted(job["name"] for job in expected["/v1/jobs"]["items"])
    assert "another gateway" in fleet.cli("store", "copy", "--from", url, "--to", fleet.folder / "x", status=1).stderr
    fleet.submit(pytorch("new"))
    earlier = itertools.takewhile(lambda pair: pair[1]["job"]["name"] != "new", fleet.events("?after=0"))
    assert len(list(earlier)) == len(original["events"])

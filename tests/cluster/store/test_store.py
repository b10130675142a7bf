"""The store through full disks, stops, backups and damage."""
import collections
import json
import re
import resource
import socket
import sqlite3
import subprocess

import pytest

from harness import MUSTER, ROOT, eventually, steadily
from harness.disk import restore
from harness.jobs import elastic, pytorch
from harness.link import Link


@pytest.mark.threads
@pytest.mark.sqlite
def test_a_full_disk_gives_503_and_no_false_acknowledgement(gateway):
    def limit(size):
        resource.prlimit(gateway.gateway.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    limit((gateway.folder / "data/muster.db-wal").stat().st_size + 300_000)
    headers = {"Authorization": f"Bearer {gateway.token}"}
    replies = [gateway.http.post(gateway.url + "/v1/jobs", json=pytorch(f"j{n}"), headers=headers) for n in range(40)]
    assert {reply.status_code for reply in replies} == {201, 503} and replies[-1].headers["Retry-After"]
    limit(20_000)
    gateway.submit(pytorch("refused"), 503)
    gateway.call("GET", "/readyz", 503)
    gateway.call("GET", "/v1/jobs")
    limit(resource.RLIM_INFINITY)
    eventually(lambda: gateway.answers(gateway.url + "/readyz"))
    expected = {reply.json()["id"] for reply in replies if reply.ok} | {gateway.submit(pytorch("after"))["id"]}
    gateway.gateway.kill()
    gateway.start_gateway()
    assert {job["id"] for job in gateway.call("GET", "/v1/jobs")["items"]} == expected


@pytest.mark.threads
def test_sigterm_answers_what_has_begun_and_takes_nothing_new(gateway):
    body = json.dumps(pytorch("last")).encode()
    stream = gateway.events()
    with socket.create_connection(("127.0.0.1", gateway.port)) as begun:
        begun.sendall(
            b"POST /v1/jobs HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n{"
            % (gateway.token.encode(), len(body))
        )
        gateway.call("GET", "/healthz")
        gateway.gateway.process.terminate()
        eventually(lambda: not gateway.answers(gateway.url + "/readyz"))
        begun.sendall(body[1:])
        assert begun.makefile("rb").read().startswith(b"HTTP/1.1 201")
    assert gateway.gateway.process.wait(5) == 0
    stream.close()
    gateway.start_gateway()
    gateway.call("GET", "/v1/jobs/last")


@pytest.mark.sqlite
def test_a_restored_gateway_takes_back_what_runs_and_reruns_nothing_that_finished(fleet, east, west):
    link = Link(west)
    east.add_node("n", 1)
    west.add_node("n", 0)
    fleet.join(east)
    fleet.start_operator(west)
    fleet.add(west, through=link.url)
    jobs = {"moved": fleet.run(pytorch("moved", gpus=1))}
    for name in ("finished", "started"):
        jobs[name] = fleet.wait(fleet.submit(pytorch(name, gpus=2)), "Queued")
    jobs["waits"] = fleet.submit(pytorch("waits", gpus=16))
    backup = fleet.folder / "backup.db"
    fleet.cli("backup", "--data", fleet.folder / "data", backup)
    assert "exists" in fleet.cli("backup", "--data", fleet.folder / "data", backup, status=1).stderr

    west.add_node("more", 12)
    fleet.cli("cluster", "drain", "east")
    fleet.post(jobs["moved"], "suspend")
    fleet.post(jobs["moved"], "resume")
    fleet.wait(jobs["moved"], "Running", cluster="west")
    jobs["unknown"], jobs["unknown-done"] = fleet.run(elastic("unknown", 2, 1, 4, gpus=1)), fleet.run(
        pytorch("unknown-done")
    )
    for name in ("finished", "unknown-done"):
        fleet.wait(jobs[name], "Running")
        west.end_pod(f"{name}-worker-0")
        fleet.wait(jobs[name], "Succeeded")
    fleet.wait(jobs["started"], "Running")
    eventually(lambda: len(west.pods("unknown-worker")) == 2)

    fleet.gateway.kill()
    restore(fleet, backup)
    east.add_node("tempting", 8)
    link.up, created = False, [lab.record_pods() for lab in (east, west)]
    fleet.start_gateway()
    assert (
        "until west is heard"
        in eventually(lambda: fleet.job(jobs["finished"]), lambda job: "west" in job["message"])["message"]
    )
    steadily(lambda: not east.all("musterjobs"))
    link.up = True
    eventually(lambda: "muster_recovering 0" in fleet.call("GET", "/metrics"))
    for name, state, attempt in [
        ("moved", "Running", 2),
        ("started", "Running", 1),
        ("unknown", "Running", 1),
        ("finished", "Succeeded", 1),
        ("unknown-done", "Succeeded", 1),
    ]:
        fleet.wait(jobs[name], state, cluster="west", attempt=attempt)
    assert fleet.call("GET", "/v1/queues/default")["gpus"]["used"] == 5
    assert [pods() for pods in created] == [[], []]
    fleet.post(jobs["unknown"], "scale", replicas=3)
    eventually(lambda: len(west.pods("unknown-worker")) == 3)
    east.add_node("huge", 16)
    fleet.wait(jobs["waits"], "Running")
    link.running = False


@pytest.mark.sqlite
def test_a_damaged_or_newer_store_is_refused(gateway):
    for number in range(30):
        gateway.submit(pytorch(f"j{number}"))
    good = subprocess.check_output([MUSTER, "backup", "--data", gateway.folder / "data", "-"])
    gateway.gateway.stop()
    newer = good[:60] + (99).to_bytes(4, "big") + good[64:]
    half = len(good) // 8192 * 4096
    for content, told in [
        (b"", "damaged"),
        (b"text" * 2000, "damaged"),
        (good[:half], "damaged"),
        (good[:half] + b"\xff" * (len(good) - half), "damaged"),
        (newer, "run the newer Muster"),
    ]:
        (gateway.folder / "bad.db").write_bytes(content)
        restore(gateway, gateway.folder / "bad.db")
        assert (
            told
            in gateway.cli("gateway", "--data", gateway.folder / "data", "--listen", "127.0.0.1:0", status=1).stderr
        )
        assert (gateway.folder / "data/muster.db").read_bytes() == content


@pytest.mark.threads
def test_finished_jobs_are_purged_with_what_they_left(fleet, east):
    fleet.config = {"keepFinished": "1s"}
    east.add_node("n")
    fleet.join(east)
    done, running = fleet.run(pytorch("done")), fleet.run(pytorch("running"))
    east.end_pod("done-worker-0")
    eventually(lambda: list(east.all("musterjobs")) == ["running"])
    fleet.call("GET", f"/v1/jobs/{done['id']}", 404)
    assert fleet.job(running)["state"] == "Running"


@pytest.mark.parametrize("fixture", sorted((ROOT / "tests/fixtures").glob("store-*.sql")))
@pytest.mark.sqlite
def test_a_store_of_each_released_version_opens_whole(fleet, fixture):
    expected = json.loads(fixture.with_suffix(".json").read_text())
    (fleet.folder / "data").mkdir()
    (fleet.folder / "data/store.key").write_text(expected.pop("key"))
    database = sqlite3.connect(fleet.folder / "data/muster.db")
    database.executescript(fixture.read_text())
    database.close()
    fleet.config = {"keepFinished": "876000h", "keepRecords": "876000h"}
    fleet.start_gateway()

    def holds(now, then):
        """Later versions may add fields and items."""
        if isinstance(then, dict):
            return all(key in now and holds(now[key], value) for key, value in then.items())
        return all(any(holds(item, old) for item in now) for old in then) if isinstance(then, list) else now == then

    headers = {"Authorization": "Bearer " + expected.pop("token")}
    for path, then in expected.items():
        assert holds(fleet.call("GET", path, headers=headers), then), path


def test_the_present_version_has_a_fixture():
    assert (ROOT / f"tests/fixtures/store-{len(list((ROOT / 'store/sqlite/migrations').glob('*.sql')))}.sql").exists()


def test_every_query_suits_the_schema():
    """The gateway prepares each only when it is first needed."""
    folder, store = ROOT / "store/sqlite", sqlite3.connect(":memory:")
    for migration in sorted(folder.glob("migrations/*.sql")):
        store.executescript(migration.read_text())
    files = [ROOT / "store/sql/shared.sql", ROOT / "store/sql/sqlite.sql", folder / "restore.sql"]
    text = re.sub(r"--.*", "", "".join(file.read_text() for file in files))
    statements = [each for each in text.split(";") if each.strip()]
    assert len(statements) > 100
    for statement in statements:
        store.execute(f"EXPLAIN {statement}", collections.defaultdict(int))

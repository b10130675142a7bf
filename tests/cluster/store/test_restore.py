"""Backups, and what a gateway does once it is restored from one."""
import concurrent.futures
import contextlib
import hashlib
import json
import os
import pty
import shutil
import sqlite3
import struct
import subprocess

import pytest

from harness import MUSTER, eventually, files_under, releases, steadily
from harness.jobs import companion, elastic, needing_secret, pytorch, template
from harness.link import Throttle
from harness.logs import numbers, talker
from harness.postgres import second_gateway

pytestmark = pytest.mark.late


def place(fleet):
    return ["--data", fleet.folder / "data", *(["--store", fleet.store] if fleet.store else [])]


def piped_backup(fleet):
    """With no --config, this goes by where the gateway says that its blobs are, a second after its start."""
    return subprocess.run([MUSTER, "backup", *place(fleet), "-"], capture_output=True)


def back_up(fleet):
    fleet.cli("backup", *place(fleet), fleet.folder / "backup")
    return fleet.folder / "backup"


def lose_all_but_the_key(fleet):
    fleet.gateway.kill()
    key = (fleet.folder / "data/store.key").read_text()
    shutil.rmtree(fleet.folder / "data")
    (fleet.folder / "data").mkdir()
    (fleet.folder / "data/store.key").write_text(key)


def restore(fleet, backup, request):
    if fleet.store:
        fleet.store = request.getfixturevalue("postgres").new_database()
    fleet.cli("restore", *place(fleet), backup)
    fleet.start_gateway()


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def held_back(fleet):
    hold = fleet.call("GET", "/v1/restore")
    return [sorted(each["name"] for each in hold[sort]) for sort in ("jobs", "tokens")]


def receipts(fleet, lab):
    every = lab.all("configmaps", "muster-system").values()
    return [each for each in every if each.get("data", {}).get("namespace") == fleet.namespace]


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
def test_a_restored_gateway_has_its_logs_and_holds_back_jobs_and_tokens_until_its_release(fleet, east, request, store):
    fleet.store = request.getfixturevalue("postgres").new_database() if store == "postgresql" else None
    fleet.config = {"blobs": {"folder": str(fleet.folder / "data/blobs")}}
    east.add_node("n", 2)
    fleet.join(east)
    logged = fleet.run(talker("logged", 50))
    east.end_pod("logged-worker-0")
    fleet.wait(logged, "Succeeded")
    runs, cancelled = fleet.run(pytorch("runs", gpus=1)), fleet.run(pytorch("cancelled", gpus=1))
    waits = fleet.submit(pytorch("waits", gpus=3))
    revoked, kept = fleet.new_token("revoked", "user"), fleet.new_token("kept", "user")
    eventually(lambda: any(path.stat().st_size for path in files_under(fleet.folder / "data/blobs")))
    backup = back_up(fleet)
    (fleet.folder / "data/blobs").rename(fleet.folder / "away")
    flags = [*place(fleet), fleet.folder / "lacking"]
    assert "folder back" in fleet.cli("backup", "--config", fleet.folder / "gateway.json", *flags, status=1).stderr
    assert b"folder back" in eventually(lambda: piped_backup(fleet), lambda result: result.returncode == 1).stderr
    assert "cannot read the kept log" in fleet.cli("logs", logged["id"], status=1).stderr
    fleet.cli("token", "revoke", "revoked")
    fleet.post(cancelled, "cancel")
    fleet.wait(cancelled, "Cancelled")
    lose_all_but_the_key(fleet)
    east.delete("pods", "logged-worker-0")
    east.add_node("more", 8)
    created = east.record_pods()
    restore(fleet, backup, request)

    fleet.wait(cancelled, "Queued", reason="AwaitingRelease")
    late = fleet.submit(pytorch("late"))
    fleet.gateway.kill()
    fleet.start_gateway()
    eventually(lambda: fleet.cluster(east)["ready"])
    assert numbers(fleet.job(logged, "/logs")) == list(range(50))
    assert "restore --release" in fleet.cli("why", waits["id"]).stdout
    assert "restore --release" in fleet.cli("doctor", status=1).stdout
    assert "restore --release" in fleet.call("GET", "/v1/jobs", 403, headers=kept)["detail"]
    assert held_back(fleet) == [["cancelled", "late", "waits"], ["kept", "revoked"]]
    shown = fleet.cli("restore", "--release", "--dry-run").stdout
    assert cancelled["id"] in shown and "revoked" in shown and runs["id"] not in shown and "admins' tokens" in shown
    steadily(lambda: sorted(east.all("musterjobs")) == ["logged", "runs"] and fleet.metric("muster_awaiting_release"))

    fleet.post(cancelled, "cancel")
    fleet.cli("token", "revoke", "revoked")
    assert waits["id"] in fleet.cli("restore", "--release", input="").stdout
    for job in (runs, waits, late):
        fleet.wait(job, "Running", attempt=1)
    assert sorted(pod["metadata"]["name"] for pod in created()) == ["late-worker-0", "waits-worker-0"]
    fleet.gateway.kill()
    fleet.start_gateway()
    fleet.call("GET", "/v1/jobs", headers=kept)
    fleet.call("GET", "/v1/jobs", 401, headers=revoked)


def test_the_hold_outlasts_a_failover_and_a_used_database_is_refused(fleet, postgres, request):
    fleet.store = postgres.new_database()
    fleet.config = {"blobs": {"folder": str(fleet.folder / "data/blobs")}}
    fleet.start_gateway()
    user, backup = fleet.new_token("user", "user"), back_up(fleet)
    fleet.gateway.stop()
    assert "has been used" in fleet.cli("restore", *place(fleet), backup, status=1).stderr
    restore(fleet, backup, request)
    standby = second_gateway(fleet)
    try:
        fleet.gateway.kill()
        eventually(lambda: standby.answers(standby.url + "/readyz"))
        standby.call("GET", "/v1/jobs", 403, headers=user)
        assert held_back(standby) == [[], ["user"]]
    finally:
        standby.stop()


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
def test_a_personal_secret_that_came_after_the_backup_stays_its_owners(fleet, east, request, store, monkeypatch):
    fleet.store = request.getfixturevalue("postgres").new_database() if store == "postgresql" else None
    east.add_node("n")
    fleet.join(east)
    teammate, backup = fleet.new_token("teammate", "user", fleet.namespace), back_up(fleet)
    monkeypatch.setenv("HF", "private")
    fleet.cli("run", "-n", fleet.namespace, "--name", "own", "--image", "i", "--secret", "HF", "--detach", "--", "true")
    (name,) = eventually(lambda: east.all("secrets"))
    eventually(east.pods)
    fleet.gateway.stop()
    restore(fleet, backup, request)
    (job,) = eventually(lambda: fleet.call("GET", "/v1/jobs")["items"])
    fleet.wait(job, "Running")
    fleet.cli("restore", "--release")
    for _ in range(2):
        assert "belongs to" in fleet.submit(pytorch("j", pod=needing_secret(name, 0)), 422, headers=teammate)["detail"]
        fleet.gateway.stop()
        fleet.start_gateway()
    fleet.post(job, "cancel")
    eventually(lambda: not east.all("secrets"))
    theirs = json.dumps(companion("Secret", name))
    eventually(lambda: fleet.http.post(fleet.url + "/v1/files", headers=teammate, data=theirs).ok)


def test_blobs_that_were_restored_to_another_folder_are_away_and_not_lost(fleet, tmp_path):
    fleet.config = {"blobs": {"folder": str(tmp_path / "own")}}
    fleet.start_gateway()
    (tmp_path / "code").mkdir()
    (tmp_path / "code/train.py").write_text("pass")
    fleet.cli("submit", "-f-", "--workdir", tmp_path / "code", input=json.dumps(pytorch("j")))
    backup = eventually(lambda: piped_backup(fleet), lambda result: b"warning" not in result.stderr)
    (tmp_path / "backup").write_bytes(backup.stdout)
    assert "inside" in fleet.cli("backup", *place(fleet), tmp_path / "own/backup", status=1).stderr
    fleet.gateway.stop()
    shutil.rmtree(tmp_path / "own")
    assert "data/blobs" in fleet.cli("restore", *place(fleet), tmp_path / "backup").stdout
    fleet.start_gateway()
    eventually(lambda: "marks this store's blobs" in fleet.cli("doctor", status=1).stdout)
    (tmp_path / "data/blobs").rename(tmp_path / "own")
    eventually(lambda: "marks this store's blobs" not in fleet.cli("doctor", status=1).stdout)


def test_a_restored_gateway_leaves_running_jobs_the_sizes_that_it_finds(fleet, one, request):
    def sizes():
        return [len(one.pods(name)) for name in ("up", "down")]

    up, down = fleet.run(elastic("up", 2, 1, 6)), fleet.run(elastic("down", 4, 1, 6))
    backup = back_up(fleet)
    fleet.post(up, "scale", replicas=4)
    fleet.post(down, "scale", replicas=1)
    eventually(lambda: sizes() == [4, 1])
    fleet.gateway.stop()
    created = one.record_pods()
    restore(fleet, backup, request)
    eventually(lambda: fleet.cluster(one)["ready"])
    steadily(lambda: sizes() == [4, 1], 2)
    fleet.cli("restore", "--release", input="")
    fleet.gateway.stop()
    fleet.start_gateway()
    eventually(lambda: fleet.cluster(one)["ready"])
    steadily(lambda: sizes() == [4, 1], 1)
    assert not created()
    fleet.post(down, "scale", replicas=2)
    eventually(lambda: sizes() == [4, 2])


@pytest.mark.sqlite
def test_a_snapshot_of_a_crashed_store_restores_with_its_journal(gateway, tmp_path):
    job = gateway.submit(pytorch("in-the-journal"))
    gateway.gateway.kill()
    (tmp_path / "data").rename(tmp_path / "snapshot")
    refusal = gateway.cli("restore", *place(gateway), tmp_path / "snapshot/muster.db", status=1).stderr
    assert "muster backup --data" in refusal
    gateway.cli("backup", "--data", tmp_path / "snapshot", tmp_path / "backup")
    gateway.cli("restore", *place(gateway), tmp_path / "backup")
    gateway.start_gateway()
    gateway.token = (tmp_path / "data/admin.token").read_text().strip()
    assert gateway.job(job)["name"] == "in-the-journal"


def test_a_copy_of_the_store_without_its_journal_is_refused(gateway, tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "hot.db")) as database:
        database.execute("PRAGMA journal_mode = WAL")
    assert "muster.db-wal" in gateway.cli("restore", "--data", tmp_path / "new", tmp_path / "hot.db", status=1).stderr


def test_postgresql_needs_its_flag_and_its_key(fleet, postgres, east, request):
    fleet.store = postgres.new_database()
    assert "no gateway has used" in fleet.cli("backup", *place(fleet), fleet.folder / "none", status=1).stderr
    fleet.join(east)
    backup, key = back_up(fleet), fleet.folder / "data/store.key"
    assert "which no gateway uses" in fleet.cli("restore", *place(fleet), backup, status=1).stderr
    fleet.gateway.stop()
    assert "--store" in fleet.cli("restore", "--data", fleet.folder / "data", backup, status=1).stderr
    fleet.store = postgres.new_database()
    fleet.cli("restore", *place(fleet), backup)
    key.rename(fleet.folder / "key")
    assert "store.key does not exist" in fleet.cli("gateway", *place(fleet), "--listen", "127.0.0.1:0", status=1).stderr
    (fleet.folder / "key").rename(key)
    fleet.start_gateway()
    eventually(lambda: fleet.cluster(east)["ready"])


def test_a_database_that_other_tools_restored_can_be_held_too(fleet, postgres):
    fleet.store = postgres.new_database()
    fleet.start_gateway()
    user = fleet.new_token("user", "user")
    fleet.gateway.stop()
    postgres.execute(fleet.store, "SELECT mark_restored(); UPDATE identity SET restored = 3")
    fleet.start_gateway()
    fleet.call("GET", "/v1/jobs", 403, headers=user)
    fleet.cli("restore", "--release")
    fleet.call("GET", "/v1/jobs", headers=user)


def test_a_job_that_was_placed_and_never_made_waits_for_the_release(fleet, east, request):
    relay, cut = Throttle(east), concurrent.futures.Future()

    def lose_creates(method, path, body):
        if method == "POST" and "musterjobs" in path and not cut.done():
            raise ConnectionError

    east.add_node("n")
    fleet.start_operator(east)
    fleet.add(east, through=relay.url)
    relay.before = lose_creates
    job = fleet.wait(fleet.submit(pytorch("placed")), "Starting")
    backup = back_up(fleet)
    fleet.gateway.kill()
    cut.set_result(None)
    restore(fleet, backup, request)
    eventually(lambda: not fleet.metric("muster_recovering"))
    steadily(lambda: not east.all("musterjobs") and held_back(fleet) == [["placed"], []])
    fleet.call("POST", "/v1/restore/release")
    fleet.wait(job, "Running", attempt=1)
    relay.shutdown()


def test_copies_made_after_the_backup_go_once_no_job_that_was_found_uses_them(fleet, one, request):
    def send(name, **secret):
        pod = needing_secret(name, 1)
        pod["metadata"]["labels"] = {"app": name}
        service = companion("Service", f"{name}-board", spec={"selector": {"app": name}, "ports": [{"port": 1}]})
        secret = companion("Secret", name, stringData={"token": "t", "username": "u"}, **secret)
        return fleet.wait(fleet.send_file(secret, service, pytorch(name, pod=pod))["items"][0], "Running")

    def copies():
        return sorted([*one.all("secrets"), *(name for name in one.all("services") if name.endswith("-board"))])

    one.create("secrets", "foreign", stringData={"token": "t"})
    remade = send("remade")
    backup = back_up(fleet)
    fleet.post(remade, "suspend")
    eventually(lambda: copies() == ["foreign"])
    fleet.post(remade, "resume")
    fleet.wait(remade, "Running")
    runs = send("runs")
    send("ends", type="kubernetes.io/basic-auth")
    send("vanishes")
    borrower = fleet.run(pytorch("borrower", pod=needing_secret("foreign", 1)))
    lose_all_but_the_key(fleet)
    one.end_pod("ends-worker-0")
    for name in ("vanishes", "remade"):
        one.delete("musterjobs", name)
    restore(fleet, backup, request)

    eventually(lambda: copies() == ["foreign", "runs", "runs-board"])
    steadily(lambda: copies() == ["foreign", "runs", "runs-board"], 1.5)
    fleet.post(remade, "cancel")
    fleet.call("POST", "/v1/restore/release")
    other = companion("Secret", "runs", stringData={"token": "other"})
    later = fleet.wait(fleet.send_file(other, pytorch("later", pod=needing_secret("runs", 1)))["items"][0], "Running")
    assert one.get("secrets", "runs")["data"]["token"] == "dA=="
    for job in (runs, borrower, later):
        fleet.post(job, "cancel")
    eventually(lambda: copies() == ["foreign"] and not receipts(fleet, one))


@pytest.mark.release
@pytest.mark.sqlite
def test_a_backup_of_the_last_release_restores_and_its_later_copies_are_swept(fleet, east, request):
    releases.use(fleet, releases.build("d35af14"))
    east.add_node("n", 1)
    fleet.join(east)
    waits, backup = fleet.submit(pytorch("waits", gpus=2)), back_up(fleet)
    secret = companion("Secret", "hub", stringData={"token": "t"})
    runs = fleet.wait(fleet.send_file(secret, pytorch("runs", pod=needing_secret("hub", 1)))["items"][0], "Running")
    fleet.gateway.kill()
    releases.upgrade_operators(fleet, east)
    fleet.programs["gateway"] = MUSTER
    restore(fleet, backup, request)
    fleet.wait(waits, "Queued", reason="AwaitingRelease")
    fleet.wait(runs, "Running")
    steadily(lambda: east.get("secrets", "hub"), 1.5)
    fleet.post(runs, "cancel")
    eventually(lambda: not east.get("secrets", "hub"))


@pytest.fixture
def with_blobs(gateway):
    for name, size in (("a/b/one", 70_000), ("a/two", 1), (".empty", 0)):
        path = gateway.folder / "data/blobs" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.urandom(size))
    gateway.submit(pytorch("stored"))
    return gateway


@pytest.mark.sqlite
def test_a_backup_goes_through_pipes_and_into_the_configured_folder(with_blobs, tmp_path):
    (tmp_path / "config").write_text(json.dumps({"blobs": {"folder": "elsewhere"}}))
    flags = ["--data", tmp_path / "new", "--config", tmp_path / "config"]
    piped = subprocess.check_output([MUSTER, "backup", *place(with_blobs), "-"])
    subprocess.run([MUSTER, "restore", *flags, "-"], input=piped, check=True)
    assert contents(tmp_path / "elsewhere") == contents(tmp_path / "data/blobs")
    assert os.listdir(tmp_path / "new") == ["muster.db"] and not list(tmp_path.glob("data/scratch*"))
    with_blobs.cli("backup", *flags, tmp_path / "again")
    with_blobs.cli("restore", "--data", tmp_path / "third", tmp_path / "again")
    assert contents(tmp_path / "third/blobs") == contents(tmp_path / "data/blobs")


@pytest.mark.sqlite
def test_a_backup_that_is_killed_leaves_no_copy_of_the_store(with_blobs, tmp_path):
    with subprocess.Popen([MUSTER, "backup", *place(with_blobs), "-"], stdout=subprocess.PIPE) as process:
        assert process.stdout.read(1) and list(tmp_path.glob("data/scratch*"))
        process.kill()
    eventually(lambda: not list(tmp_path.glob("data/scratch*")), timeout=10)


@pytest.mark.sqlite
def test_blobs_may_be_removed_while_a_backup_is_made(with_blobs, tmp_path):
    folder = tmp_path / "data/blobs/many"
    folder.mkdir()
    for number in range(40):
        (folder / str(number)).write_bytes(b"marked" * 50_000)
    with subprocess.Popen([MUSTER, "backup", *place(with_blobs), "-"], stdout=subprocess.PIPE) as process:
        taken = b""
        while b"markedmarked" not in taken:
            taken += process.stdout.read1() or pytest.fail("the backup has no blobs")
        shutil.rmtree(folder)
        (tmp_path / "backup").write_bytes(taken + process.stdout.read())
    assert process.returncode == 0
    with_blobs.cli("restore", "--data", tmp_path / "new", tmp_path / "backup")
    assert list(contents(tmp_path / "new/blobs/many").values()) == [b"marked" * 50_000]


@pytest.mark.sqlite
def test_a_restore_changes_nothing_for_a_bad_file_and_destroys_no_store(with_blobs, tmp_path):
    fleet, good = with_blobs, back_up(with_blobs).read_bytes()
    assert "stop it" in fleet.cli("restore", *place(fleet), tmp_path / "backup", status=1).stderr
    later = fleet.submit(pytorch("later"))
    fleet.gateway.kill()
    shutil.rmtree(tmp_path / "data/blobs/a")
    before, store = contents(tmp_path / "data"), struct.unpack(">H", good[16:18])[0] * int.from_bytes(good[28:32])
    outside = good[:store] + struct.pack(">II", 4, 0) + b"../x" + bytes(8)
    bad = [good[:length] for length in (0, 50, store // 2, store, store + 3, len(good) - 32, len(good) - 1)]
    bad += [good[:at] + bytes([good[at] ^ 1]) + good[at + 1:] for at in (0, 31, store - 9, store + 99, len(good) - 1)]
    for content in (*bad, good + b"\n", outside + hashlib.sha256(outside).digest()):
        (tmp_path / "bad").write_bytes(content)
        said = fleet.cli("restore", *place(fleet), tmp_path / "bad", status=1).stderr
        assert "damaged" in said or "not a file that" in said
        assert contents(tmp_path / "data") == before

    aside = fleet.cli("restore", *place(fleet), tmp_path / "backup").stdout.split("is now in ")[1].split()[0]
    fleet.start_gateway()
    fleet.call("GET", f"/v1/jobs/{later['id']}", 404)
    fleet.gateway.stop()
    fleet.start_gateway("--data", aside)
    fleet.token = (tmp_path / aside / "admin.token").read_text().strip()
    assert fleet.job(later)["name"] == "later"


def test_on_a_terminal_the_release_is_asked_about(gateway, request):
    gateway.submit(pytorch("waits", pod=template(1)))
    backup = back_up(gateway)
    gateway.gateway.stop()
    restore(gateway, backup, request)
    for answer, status in ((b"\n", 1), (b"y\n", 0)):
        keyboard, terminal = pty.openpty()
        process = gateway.start_cli("restore", "--release", stdin=terminal)
        eventually(lambda: "waits" in process.output() and "[y/N]" in process.output())
        os.write(keyboard, answer)
        assert process.wait(30) == status and gateway.call("GET", "/v1/restore")["awaitsRelease"] == bool(status)
        os.close(keyboard)
        os.close(terminal)

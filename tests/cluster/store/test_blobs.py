"""The blob store: one that is away has lost nothing, and a bucket is spoken to as its manual says."""
import contextlib
import http.server
import json
import re
import shutil
import sqlite3
import threading

import pytest
import yaml

from harness import ROOT, eventually, files_under, releases, steadily
from harness.bucket import KEYS, away, blobs_under
from harness.jobs import pytorch
from harness.logs import cancel, numbers, talker


def send_code(fleet, name, text="print(1)", status=0, held=False):
    (fleet.folder / "code").mkdir(exist_ok=True)
    (fleet.folder / "code/train.py").write_text(text)
    job, here = pytorch(name, runPolicy={"suspend": held}), ("-n", fleet.namespace)
    said = fleet.cli("submit", "-f-", "--workdir", fleet.folder / "code", *here, input=json.dumps(job), status=status)
    return said.stderr if status else fleet.call("GET", f"/v1/jobs/{name}?namespace={fleet.namespace}")


def resume_without_code(fleet, job):
    fleet.post(job, "resume")
    events = eventually(lambda: str(fleet.job(job, "/events")), lambda events: re.search("Code[MU]", events))
    assert "CodeUnavailable" in events and "CodeMissing" not in events


def await_writes(fleet):
    eventually(lambda: fleet.metric("muster_blobs_writable") == 1)


def restart(fleet):
    fleet.gateway.stop()
    fleet.start_gateway()


@pytest.mark.parametrize("how", ["renamed", "unmounted", "at a start"])
def test_a_folder_that_is_away_loses_no_code_and_is_not_made_afresh(fleet, one, how):
    job = send_code(fleet, "early", held=True)
    with away(fleet.folder / "data/blobs", how != "renamed"):
        if how == "at a start":
            restart(fleet)
        resume_without_code(fleet, job)
        assert "mount or copy them there" in send_code(fleet, "refused", "print(2)", status=1)
    await_writes(fleet)
    fleet.wait(send_code(fleet, "later"), "Running")
    assert len(blobs_under(fleet.folder / "data/blobs")) == 1 and not fleet.job(job)["finishedAt"]


def test_a_folder_that_is_away_at_a_start_is_not_made_afresh_though_it_has_no_blob_yet(gateway):
    eventually(lambda: files_under(gateway.folder / "data/blobs"), timeout=10)
    steadily(lambda: gateway.metric("muster_blobs_writable"), 1.5)
    with away(gateway.folder / "data/blobs", leaves_mount_point=True):
        restart(gateway)
        assert "mount or copy them there" in send_code(gateway, "refused", status=1)


def test_a_blob_that_is_gone_from_its_folder_is_asked_for_again(fleet, one):
    job = send_code(fleet, "early", held=True)
    shutil.rmtree(fleet.folder / "data/blobs/code")
    fleet.post(job, "resume")
    fleet.wait(job, "Failed", reason="CodeMissing")
    fleet.wait(send_code(fleet, "later"), "Running")


@pytest.mark.sqlite
@pytest.mark.parametrize("way_out", ["the fix that is named", "a backup"])
def test_a_gateway_goes_on_without_blobs_that_are_lost(fleet, one, way_out):
    job, folder = send_code(fleet, "early", held=True), fleet.folder / "data/blobs"
    fleet.gateway.stop()
    shutil.rmtree(folder)
    if way_out == "a backup":
        with contextlib.closing(sqlite3.connect(fleet.folder / "data/muster.db", isolation_level=None)) as store:
            store.execute("UPDATE identity SET restored = 1")
        fleet.start_gateway()
        eventually(lambda: files_under(folder))
        fleet.gateway.stop()
        with contextlib.closing(sqlite3.connect(fleet.folder / "data/muster.db", isolation_level=None)) as store:
            store.execute("UPDATE identity SET restored = 0")
        fleet.start_gateway()
    else:
        fleet.start_gateway()
        said = eventually(fleet.gateway.log.read_text, lambda said: "make an empty file" in said, 10)
        folder.mkdir()
        (folder / re.search(r"lacks the file (\S+),", said)[1]).touch()
    await_writes(fleet)
    fleet.post(job, "resume")
    fleet.wait(job, "Failed", reason="CodeMissing")
    fleet.wait(send_code(fleet, "later"), "Running")


@pytest.mark.sqlite
def test_blobs_with_no_mark_move_to_the_manuals_bucket_and_no_other_passes_for_it(bucket, fleet, one):
    """The first release with blobs made no mark."""
    jobs, folder = [send_code(fleet, name, name, held=True) for name in ("a", "b", "c")], fleet.folder / "data/blobs"
    example = yaml.safe_load(re.search("```yaml\n(.*?)```", (ROOT / "docs/logs.md").read_text(), re.DOTALL)[1])
    settings = {**bucket.settings, "prefix": example["blobs"]["prefix"]}
    for path in blobs_under(folder):
        bucket.put(f"{settings['prefix']}{path.relative_to(folder)}", path)
    for job, wrong in zip(jobs, ({"bucket": "absent"}, {"prefix": "other"})):
        fleet.config = {"blobs": {**settings, **wrong}}
        restart(fleet)
        resume_without_code(fleet, job)
    assert not (bucket.folder / "other").exists()
    fleet.config = {"blobs": settings}
    restart(fleet)
    fleet.post(jobs[2], "resume")
    fleet.wait(jobs[2], "Running")
    fleet.wait(send_code(fleet, "later", "new"), "Running")


@pytest.mark.release
@pytest.mark.parametrize("store", ["SQLite and a folder", "PostgreSQL and a bucket"])
def test_what_the_first_release_with_blobs_stored_opens_whole(fleet, east, store, request):
    releases.use(fleet, releases.build("d35af14"))
    fleet.store = None
    if store == "PostgreSQL and a bucket":
        fleet.store = request.getfixturevalue("postgres").new_database()
        fleet.config = {"blobs": request.getfixturevalue("bucket").settings}
    east.add_node("n")
    fleet.join(east)
    held, said = send_code(fleet, "held", held=True), fleet.run(talker("said", 9000))
    cancel(fleet, east, said)
    releases.upgrade(fleet, east)
    log = fleet.job(said, "/logs")
    assert numbers(log) == list(range(9000)) and "[muster" not in log
    fleet.post(held, "resume")
    fleet.wait(held, "Running")
    fleet.wait(send_code(fleet, "later", "new"), "Running")
    fleet.cli("delete", said["id"])
    eventually(lambda: fleet.metric("muster_log_bytes") == 0)


@pytest.mark.parametrize("source", ["environment", "file"])
def test_a_bucket_takes_temporary_keys(bucket, fleet, monkeypatch, source):
    keys, fleet.config = bucket.temporary_keys(), {"blobs": dict(bucket.settings)}
    if source == "file":
        (fleet.folder / "keys.json").write_text(json.dumps(dict(zip([*KEYS, "sessionToken"], keys))))
    else:
        del fleet.config["blobs"]["credentialsFile"]
        for name, value in zip(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"), keys):
            monkeypatch.setenv(name, value)
    fleet.start_gateway()
    send_code(fleet, "j")
    assert blobs_under(bucket.folder)


def test_a_bucket_that_asks_for_patience_is_asked_again(fleet):
    """MinIO cannot be made to throttle."""
    refusals, stored = [429, 503, 429, 503], []

    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status = refusals.pop(0) if "/code/" in self.path and refusals else 200
            body = b"<Error><Code>SlowDown</Code></Error>" if status != 200 else b""
            stored.extend([self.path] if status == 200 and "/code/" in self.path else [])
            self.wfile.write(b"HTTP/1.0 %d Said\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body))

        do_GET = do_PUT = do_DELETE = answer

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        (fleet.folder / "keys.json").write_text(json.dumps(KEYS))
        endpoint = f"http://127.0.0.1:{server.server_port}"
        fleet.config = {"blobs": {"endpoint": endpoint, "bucket": "b", "credentialsFile": "keys.json"}}
        fleet.start_gateway()
        send_code(fleet, "j")
        assert len(stored) == 1 and not refusals and "blob store" not in fleet.gateway.log.read_text()
        server.shutdown()

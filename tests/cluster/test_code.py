"""Packing, uploading and unpacking a folder of code. test_researcher.py runs it."""
import hashlib
import io
import json
import os
import random
import subprocess
import tarfile

import pytest
import yaml

from harness import MUSTER, eventually
from harness.jobs import batch, pytorch

IGNORED = "*.log\r\n!keep.log\r\n/top\nbuild/\ndocs/**/*.tmp\n**/cache\n"
IGNORED += "a?c\n[xy].bin\n\\#hash\ntrailing  \n# note\nout/**\n"
NAMES = ["a.log", "keep.log", "top", "build", "docs", "n.tmp", "cache", "abc", "x.bin", "z.bin", "#hash", "trailing"]
NAMES += ["out", "src", "é b.py", "# note"]


@pytest.fixture
def code(tmp_path):
    (tmp_path / "code").mkdir()
    return tmp_path / "code"


def upload(fleet, code, *flags, name="j", status=0):
    return fleet.cli("submit", "-f-", "--workdir", code, *flags, input=json.dumps(batch(name)), status=status)


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_what_reaches_a_cluster_is_what_git_would_add(fleet, one, code, tmp_path):
    draw = random.Random(3)
    for _ in range(1200):
        path = code.joinpath(*draw.choices(NAMES, k=draw.randint(1, 4)))
        if not path.exists() and not any(parent.is_file() for parent in path.parents):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(path.name)
    (code / ".gitignore").write_bytes(b"\xef\xbb\xbf" + IGNORED.encode())
    (code / "nested").mkdir()
    for name, text in {".gitignore": "!a.log\n/z.bin\n", "a.log": "", "z.bin": "", "data.npy": ""}.items():
        (code / "nested" / name).write_text(text)
    (code / ".musterignore").write_text("*.npy\n")
    git = {"cwd": code, "env": {"PATH": os.environ["PATH"]}, "check": True, "capture_output": True, "text": True}
    subprocess.run(["git", "init"], **git)
    listed = subprocess.run(["git", "ls-files", "-zo", "--exclude-standard"], **git).stdout
    expected = set(listed.strip("\0").split("\0")) - {"nested/data.npy"}

    upload(fleet, code, "-n", fleet.namespace)
    pod = one.await_pods(*eventually(one.pods))
    assert "muster-code" in str(pod)
    (piece,) = [each for name, each in one.all("configmaps").items() if name.startswith("muster-code-")]
    (tmp_path / "piece").write_bytes(yaml.safe_load("!!binary " + piece["binaryData"]["piece"]))
    (tmp_path / "unpacked").mkdir()
    fleet.cli("unpack", tmp_path / "unpacked", tmp_path / "piece")
    assert files_in(tmp_path / "unpacked") == expected and 20 < len(expected) < len(files_in(code)) / 2
    fleet.cli("delete", "j", "-n", fleet.namespace)
    eventually(lambda: list(one.all("configmaps")) == ["kube-root-ca.crt"])


def test_only_what_has_changed_is_sent_and_no_tenant_detects_anothers(gateway, code):
    (code / "a.py").write_text("one")
    (code / "weights").write_bytes(random.Random(1).randbytes(6 << 20))
    assert "sent 6.0 MiB" in upload(gateway, code, "-n", "a").stderr
    os.utime(code / "a.py", (1, 1))
    assert "nothing was sent" in upload(gateway, code, "-n", "a", name="same").stderr
    (code / "a.py").write_text("two " * 300)
    assert "sent 1 KiB" in upload(gateway, code, "-n", "a", name="edited").stderr
    notes = gateway.call("GET", "/v1/jobs/edited/manifest?namespace=a")["metadata"]["annotations"]

    gateway.become("b", "user", "b")
    problem = gateway.call("POST", "/v1/jobs", 422, json=pytorch("thief", annotations=notes))
    unknown = gateway.call("POST", "/v1/jobs", 422, json=pytorch("thief", annotations={"muster.dev/code": "0" * 64}))
    assert problem == unknown
    assert "sent 6.0 MiB" in upload(gateway, code).stderr
    gateway.call("POST", "/v1/code?namespace=a", 403, json={"parts": [{"digest": "0" * 64, "size": 1}]})
    gateway.call("PUT", f"/v1/code/parts/{'0' * 64}", 422, data=b"x")
    gateway.call("PUT", f"/v1/code/parts/{hashlib.sha256(b'x').hexdigest()}", 409, data=b"x")


def test_too_much_is_refused_at_once_by_its_largest_files(gateway, code):
    for name, size in (("small", 10), ("data.bin", 900 << 30), ("model.pt", 1 << 30)):
        with open(code / name, "w") as file:
            file.truncate(size)
    said = upload(gateway, code, status=1).stderr
    assert said.index("data.bin") < said.index("model.pt") and "512 MiB" in said and ".musterignore" in said


@pytest.mark.parametrize(
    "entries",
    [
        [("../outside/new", tarfile.REGTYPE, "")],
        [("OUTSIDE/new", tarfile.REGTYPE, "")],
        [("link", tarfile.SYMTYPE, "OUTSIDE"), ("link/new", tarfile.REGTYPE, "")],
        [("link", tarfile.LNKTYPE, "../outside/old")],
        [("link", tarfile.SYMTYPE, "OUTSIDE"), ("hard", tarfile.LNKTYPE, "link/old")],
        [("device", tarfile.CHRTYPE, "")],
    ],
)
def test_no_archive_writes_outside_its_folder(code, tmp_path, entries):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "old").write_text("kept")
    with tarfile.open(tmp_path / "bad.tar", "w") as archive:
        for name, kind, target in entries:
            entry = tarfile.TarInfo(name.replace("OUTSIDE", str(outside)))
            entry.type, entry.linkname = kind, target.replace("OUTSIDE", str(outside))
            archive.addfile(entry, io.BytesIO())
    result = subprocess.run([MUSTER, "unpack", code, tmp_path / "bad.tar"], capture_output=True, text=True)
    assert result.returncode == 1 and entries[-1][0].split("/")[-1] in result.stderr
    assert files_in(outside) == {"old"} and (outside / "old").stat().st_nlink == 1


def test_a_dry_run_prints_a_manifest_that_gives_torchrun_what_it_reads(gateway, monkeypatch):
    monkeypatch.setenv("HUB", "not-a-real-token")
    words = ("run", "--image", "i", "--nodes", 3, "--gpus", 8, "--secret", "HUB", "--dry-run")
    printed = gateway.cli(*words, "--", "torchrun", "--standalone", "$(HOME)").stdout
    secret, job = yaml.safe_load_all(printed)
    roles = job["spec"]["pytorchReplicaSpecs"]
    assert (secret["kind"], job["spec"]["nprocPerNode"], roles["Worker"]["replicas"]) == ("Secret", "8", 2)
    assert roles["Master"]["template"]["spec"]["containers"][0]["command"] == ["torchrun", "--standalone", "$$(HOME)"]
    assert "bm90LWEt" not in printed and gateway.call("GET", "/v1/jobs")["items"] == []


def test_a_run_that_ends_before_it_is_seen_running_says_so_once(gateway):
    run = gateway.start_cli("run", "--image", "i", "--name", "unplaced", "--", "true")
    eventually(run.output, lambda output: "unplaced is " in output)
    gateway.cli("cancel", "unplaced")
    assert run.wait(30) == 1 and run.output().count("unplaced is Cancelled") == 1

"""Packing, uploading and unpacking a folder of code. test_researcher.py runs it."""
import hashlib
import io
import json
import os
import pathlib
import random
import subprocess
import tarfile
import tempfile

import pytest
import yaml

from harness import MUSTER, eventually
from harness.bucket import blobs_under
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


def git(folder, *words):
    who = ("-c", "user.name=t", "-c", "user.email=t@example.invalid", "-c", "protocol.file.allow=always")
    return subprocess.run(["git", "-C", folder, *who, *words], check=True, capture_output=True, text=True).stdout


def write(folder, *names, text=""):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def deliver(fleet, one, tmp_path, monkeypatch):
    """Sends a folder to a cluster, and returns where that has been unpacked and what the command said."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))

    def deliver(folder):
        said = upload(fleet, folder, "-n", fleet.namespace).stderr
        assert "muster-code" in str(one.await_pods(*eventually(one.pods)))
        (piece,) = [each for name, each in one.all("configmaps").items() if name.startswith("muster-code-")]
        target = pathlib.Path(tempfile.mkdtemp(dir=tmp_path))
        (tmp_path / "piece").write_bytes(yaml.safe_load("!!binary " + piece["binaryData"]["piece"]))
        fleet.cli("unpack", target, tmp_path / "piece")
        fleet.cli("delete", "j", "-n", fleet.namespace)
        eventually(lambda: list(one.all("configmaps")) == ["kube-root-ca.crt"] and not one.pods())
        return target, said

    return deliver


def test_what_reaches_a_cluster_is_what_git_would_add_in_a_repository_or_outside_one(deliver, code):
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
    outside, count = files_in(deliver(code)[0]), len(files_in(code))
    git(code, "init")
    expected = set(git(code, "ls-files", "-zo", "--exclude-standard").strip("\0").split("\0")) - {"nested/data.npy"}
    assert files_in(deliver(code)[0]) == outside == expected and 20 < len(expected) < count / 2


def test_git_decides_by_what_it_tracks_and_by_all_its_ignore_files(deliver, code, tmp_path):
    library = tmp_path / "library"
    for folder in (code, library):
        write(folder, "model/data/loader.py", "model/data/set.bin", "data/raw/set.bin", "logs/a.log", "notes.swp")
        write(folder, ".gitignore", text="data/\n*.log\n")
        git(folder, "init")
        git(folder, "add", "-f", ".gitignore", "model/data/loader.py")
        git(folder, "commit", "-m", "first")
    git(code, "submodule", "add", library, "library")
    write(code, "library/data/set.bin", "new.py")
    write(tmp_path, "git/ignore", text="*.swp\n")
    own = {".gitignore", "model/data/loader.py"}
    sent = deliver(code)[0]
    assert files_in(sent) == {*own, *(f"library/{name}" for name in own), ".gitmodules", "new.py"}
    assert (sent / "logs").is_dir() and not (sent / "data").exists()
    assert files_in(deliver(code / "model")[0]) == {"data/loader.py"}
    assert files_in(deliver(code / "data/raw")[0]) == {"set.bin"}


def test_a_repository_that_git_cannot_read_is_refused(gateway, code):
    write(code, ".git", text="gitdir: gone\n")
    assert "make `git status` work there" in upload(gateway, code, status=1).stderr


def test_an_ignore_file_counts_however_it_is_saved_or_else_is_refused(gateway, code):
    write(code, "a.py", "private/notes", "draft")
    for text in ("private/\ndraft", "./private\r./draft \r", "\ufeff/private/\r\ndraft\r\n"):
        (code / ".musterignore").write_bytes(text.encode())
        assert "code: 2 files" in upload(gateway, code, "--replace").stderr
    (code / ".musterignore").write_text("draft", "utf-16")
    assert "save it as UTF-8" in upload(gateway, code, status=1).stderr


def test_credentials_and_environments_stay_behind_unless_they_are_tracked_or_named(deliver, code):
    personal = [".env", "src/.env.local", ".ssh/id_ed25519", ".aws/credentials", "key.pem", ".venv/lib/a.py"]
    write(code, *personal, "py311/pyvenv.cfg", "env/maze.py", ".env.example", ".aws/config", "tests/fake.pem")
    write(code, "project-1a2b.json", text=json.dumps({"key": "-----BEGIN PRIVATE KEY-----\n" + "A" * 64}))
    write(code, "parse.py", text='HEADER = "-----BEGIN PRIVATE KEY-----"')
    ordinary = {"env/maze.py", ".env.example", "parse.py"}
    sent, said = deliver(code)
    assert files_in(sent) == ordinary
    assert ": .aws/, .env, .ssh/, .venv/, key.pem, project-1a2b.json, py311/, src/.env.local, tests/fake.pem;" in said

    git(code, "init")
    git(code, "add", ".aws/config", "tests/fake.pem")
    write(code, ".musterignore", text="!*\r\n!src/\r\n!key.pem\r\n!.ssh/id_ed25519\r\n!.venv/\r\n")
    sent, said = deliver(code)
    tracked, named = {".aws/config", "tests/fake.pem"}, {"key.pem", ".ssh/id_ed25519", ".venv/lib/a.py"}
    assert files_in(sent) == {*ordinary, *tracked, *named, ".musterignore"}
    assert ": .aws/credentials, .env, project-1a2b.json, py311/, src/.env.local;" in said


def test_a_saved_token_stays_behind_whatever_its_name(kube, fleet, code):
    write(code, "muster.yaml", text=fleet.cli("kubeconfig").stdout)
    write(code, "mine", text=fleet.token)
    write(code, ".env~", ".env-prod", "#.env#", ".environment.yml", text="muster_jobs")
    assert ": #.env#, .env-prod, .env~, mine, muster.yaml;" in upload(fleet, code).stderr


def test_code_goes_with_the_last_job_that_has_it(gateway, code):
    write(code, "train.py", text="private")
    for name in ("first", "second"):
        upload(gateway, code, name=name)
    notes = gateway.call("GET", "/v1/jobs/first/manifest")["metadata"]["annotations"]
    gateway.cli("delete", "first")
    gateway.call("POST", "/v1/jobs", 201, json=pytorch("third", annotations=notes))
    gateway.cli("delete", "second", "third")
    eventually(lambda: not gateway.call("GET", "/v1/jobs")["items"])
    assert "names no code" in gateway.call("POST", "/v1/jobs", 422, json=pytorch("late", annotations=notes))["detail"]
    eventually(lambda: not blobs_under(gateway.folder / "data/blobs"))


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

"""A researcher with a user's token, and no other access, on a cluster that runs real containers."""
import fcntl
import hashlib
import json
import os
import pty
import random
import re
import signal
import socket
import struct
import subprocess
import termios

import pytest

from harness import CASES, eventually
from harness.jobs import pytorch, template

pytestmark = pytest.mark.late

RUN = ("run", "--image", "bash")
SCRIPT = """\
echo "rank $RANK of $PET_NNODES has a token of ${#HUB_TOKEN} characters"
sleep 2
[ "$RANK" = 0 ] || %s
until [ -e /tmp/done ]; do sleep 0.2; done
"""


@pytest.fixture
def user(kube, fleet, real):
    fleet.join(real)
    fleet.admin = fleet.become("ada", "user", fleet.namespace)
    kube.sign_in()
    return fleet


def bash(script, **spec):
    main = {"imagePullPolicy": "Never", "command": ["bash", "-c", script]}
    return template(main=main, terminationGracePeriodSeconds=1, **spec)


@pytest.mark.busy
def test_from_a_script_that_crashes_to_a_shell_in_the_mended_one(user, real, tmp_path, monkeypatch):
    code = tmp_path / "project"
    code.mkdir()
    (code / "train.sh").write_text("trap exit TERM\n" + SCRIPT % "{ trian; exit 7; }")
    monkeypatch.setenv("HUB_TOKEN", "not-a-real-token")
    run = (*RUN, "--nodes", 2, "--workdir", code, "--secret", "HUB_TOKEN")
    first = user.cli(*run, "--name", "first", "--", "bash", "train.sh", status=7)
    assert "[first-worker-0] rank 1 of 2 has a token of 16 characters" in first.stdout
    why = user.cli("why", "first").stdout
    assert "Pod first-worker-0 failed first" in why and "code 7" in why and "trian: command not found" in why

    (code / "train.sh").write_text("trap exit TERM\n" + SCRIPT % "echo trained")
    second = user.start_cli(*run, "--name", "second", "--", "bash", "train.sh")
    eventually(second.output, lambda output: "[second-worker-0] trained" in output, 90)
    second.send_signal(signal.SIGINT)
    assert second.wait(10) == 130 and "muster logs -f --all" in second.output() and "muster cancel" in second.output()
    shell = user.cli("exec", "-i", "second", "--", "bash", input="pwd; grep -c trained train.sh; exit 3", status=3)
    assert shell.stdout == "/workdir\n1\n"
    user.cli("cancel", "--wait", "second")

    real.delete("musterjobs")
    eventually(lambda: not real.pods())
    assert "trian: command not found" in user.cli("logs", "--all", "first").stdout
    assert "not-a-real-token" not in user.cli("describe", "first").stdout
    eventually(lambda: not real.all("secrets"))


def test_the_cases_keep_their_words_and_get_their_companions(user, real, kube):
    for case in ("crash", "slow-culprit", "with-companions"):
        user.cli("submit", "-f", CASES / f"{case}.yaml")
    assert "No module named foo" in user.cli("wait", "oops", status=1).stdout
    assert "out of memory" in user.cli("wait", "blame", status=1).stdout
    user.cli("wait", "ring")
    real.delete("musterjobs")
    eventually(lambda: not real.pods())
    assert user.cli("logs", "oops").stdout == kube.kubectl("logs", "oops-master-0").stdout == "No module named foo\n"
    said = user.cli("logs", "--all", "--timestamps", "blame").stdout.splitlines()
    assert said == sorted(said)
    lines = {line.split(" ", 1)[1] for line in said}
    assert lines == {"[blame-worker-0] out of memory", "[blame-master-0] peer has gone"}
    assert user.cli("logs", "--all", "ring").stdout.count("0.001 not-a-real-token") == 2


def test_last_words_and_init_containers_are_kept_while_the_gateway_is_down(user, real):
    init = {"name": "setup", "image": "bash", "imagePullPolicy": "Never", "command": ["echo", "set up"]}
    script = "trap 'echo checkpoint saved; exit' TERM; echo started; sleep 60 & wait"
    job = user.run(pytorch("brief", pod=bash(script, initContainers=[init]), runPolicy={"activeDeadlineSeconds": 8}))
    token = user.token
    user.gateway.kill()
    eventually(lambda: not real.pods())
    user.start_secure_gateway()
    user.token = token
    user.wait(job, "Failed")
    expected = "[brief-worker-0/setup] set up\n[brief-worker-0] started\n[brief-worker-0] checkpoint saved\n"
    assert user.cli("logs", "--all", "brief").stdout == expected


def test_100_mb_of_code_reach_every_restart(user, real, tmp_path):
    code = tmp_path / "big"
    code.mkdir()
    (code / "weights").write_bytes(random.Random(1).randbytes(101 << 20))
    digest = hashlib.sha256((code / "weights").read_bytes()).hexdigest()
    manifest = pytorch("big", pod=bash("trap exit TERM; sha256sum weights; sleep 300 & wait"))
    user.cli("submit", "-f-", "--workdir", code, input=json.dumps(manifest))
    follower = user.start_cli("logs", "-f", "big")
    eventually(follower.output, lambda output: digest in output, 120)
    real.delete("pods", "big-worker-0")
    eventually(follower.output, lambda output: output.count(digest) == 2, 120)


def test_a_rerun_has_the_same_code_and_secret_and_what_was_set(user, tmp_path, monkeypatch):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/train.sh").write_text('echo "$LR ${#HUB_TOKEN}"')
    monkeypatch.setenv("HUB_TOKEN", "12345")
    run = (*RUN, "--name", "sweep", "--workdir", tmp_path / "code", "-e", "LR=1", "--secret", "HUB_TOKEN")
    assert user.cli(*run, "--", "bash", "train.sh").stdout == "1 5\n"
    (tmp_path / "code/train.sh").unlink()
    path = "spec.pytorchReplicaSpecs.Master.template.spec.containers[0].env[LR].value"
    user.cli("rerun", "sweep", "--set", f"{path}=0.10", "--wait")
    assert user.cli("logs", "sweep").stdout == "0.10 5\n"


def read_until(terminal, wanted):
    said = b""
    while wanted not in said:
        said += os.read(terminal, 4096)


def echo_through(output):
    port = eventually(lambda: re.search(r"127.0.0.1:(\d+)", output()))[1]
    for message in (b"ping\n", bytes(range(256)) * 4000):
        with socket.create_connection(("127.0.0.1", int(port)), 30) as connection:
            connection.sendall(message)
            assert connection.makefile("rb").read(len(message)) == message


def test_shells_copies_and_ports_by_muster_and_by_kubectl(user, real, kube, tmp_path):
    job = user.run(pytorch("box", pod=bash("exec nc -ll -p 7000 -e cat")))
    failed = user.cli("exec", "box", "--", "bash", "-c", "echo out; echo err >&2; exit 5", status=5)
    assert (failed.stdout, failed.stderr) == ("out\n", "err\n")
    assert user.cli("exec", "box", "--", "echo", "a&b=$(c) %20").stdout == "a&b=$(c) %20\n"
    assert kube.kubectl("exec", "-i", "box-worker-0", "--", "bash", input="echo hi; exit 4", status=4).stdout == "hi\n"

    data, here = random.Random(2).randbytes(3 << 20), tmp_path / "here"
    (here / "deep").mkdir(parents=True)
    (here / "deep/a b").write_bytes(data)
    user.cli("cp", here, "box:/tmp/one")
    kube.kubectl("cp", "box-worker-0:/tmp/one", tmp_path / "by-kubectl")
    kube.kubectl("cp", tmp_path / "by-kubectl", "box-worker-0:/tmp/two")
    user.cli("cp", "box:/tmp/two", tmp_path / "back")
    assert (tmp_path / "back/deep/a b").read_bytes() == data
    assert "absent" in user.cli("cp", "box:/absent", tmp_path, status=1).stderr
    (here / "deep/a b").chmod(0)
    powerless = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", user.programs["cli"]]
    refused = subprocess.run(
        [*powerless, "cp", here / "deep/a b", "box:/tmp/one/deep"], env=user.environment(), capture_output=True
    )
    assert refused.returncode == 1 and b"Permission denied" in refused.stderr
    user.cli("cp", "box:/tmp/one/deep/a b", tmp_path / "kept")
    assert (tmp_path / "kept").read_bytes() == data

    echo_through(user.start_cli("port-forward", "box", ":7000").output)
    forwarder, output = kube.follow("forward.log", "port-forward", "box-worker-0", ":7000")
    user.clients.append(forwarder)
    echo_through(output.read_text)

    terminal, inner = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    watch = "while sleep 0.1; do stty size; done"
    shell = user.start_cli("exec", "-it", "box", "--", "bash", "-c", watch, stdin=inner, stdout=inner)
    os.close(inner)
    read_until(terminal, b"24 80")
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 50, 132, 0, 0))
    shell.send_signal(signal.SIGWINCH)
    read_until(terminal, b"50 132")

    user.token = user.admin
    user.call("DELETE", "/v1/tokens/ada")
    assert shell.wait(10) == 1
    os.close(terminal)
    records = user.call("GET", f"/v1/audit?subject={job['id']}")["items"]
    assert {record["action"] for record in records if record["actor"] == "ada"} >= {"job.exec", "job.portforward"}

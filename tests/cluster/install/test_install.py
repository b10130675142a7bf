"""Each installed form, outside the checkout; and the tools that go with them."""
import filecmp
import json
import os
import re
import shutil
import subprocess
import tarfile

import pytest
import yaml

from harness import MUSTER, ROOT, eventually, free_port
from harness.bucket import KEYS
from harness.fleet import Process
from harness.jobs import condition, pytorch
from harness.lab import manifests, programs

pytestmark = pytest.mark.release


def run(*command, **more):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, **more)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_package_and_its_unit(fleet, tmp_path):
    run(ROOT / "scripts/make-deb", tmp_path)
    (package,) = tmp_path.glob("*.deb")
    root = tmp_path / "root"
    run("dpkg-deb", "-x", package, root)
    assert "libsqlite3" in run("dpkg-deb", "-f", package, "Depends")
    run("mandoc", "-Tlint", "-Wwarning", root / "usr/share/man/man1/muster.1.gz")
    for typed, offered in {"clu": "cluster", "cluster dr": "drain", "get x --wa": "--watch"}.items():
        script = f'. "$0"; COMP_WORDS=(muster {typed}); COMP_CWORD={len(typed.split())}; _muster; echo "$COMPREPLY"'
        assert run("bash", "-c", script, root / "usr/share/bash-completion/completions/muster") == offered + "\n"

    flags = re.search('MUSTER_FLAGS="(.*)"', (root / "etc/default/muster-gateway").read_text())[1]
    line = re.search("ExecStart=(.*)", (root / "lib/systemd/system/muster-gateway.service").read_text())[1]
    program, *arguments = (
        line.replace("$MUSTER_FLAGS", flags).replace(" /", f" {root}/").replace("8443", str(fleet.port)).split()
    )
    fleet.gateway = Process(tmp_path / "log", *arguments, program=f"{root}{program}", cwd="/")
    eventually(lambda: "listening" in fleet.gateway.log.read_text())
    fleet.url, fleet.http.verify = f"https://localhost:{fleet.port}", str(root / "var/lib/muster/ca.crt")
    fleet.token = (root / "var/lib/muster/admin.token").read_text().strip()
    fleet.submit((root / "usr/share/doc/muster/examples/pytorch.yaml").read_text())


def test_the_image_is_small_and_not_root(image):
    with tarfile.open(image) as archive:

        def read(descriptor):
            return json.load(archive.extractfile("blobs/" + descriptor["digest"].replace(":", "/")))

        config = read(read(json.load(archive.extractfile("index.json"))["manifests"][0])["config"])
    assert config["config"]["User"] == "65532:65532" and image.stat().st_size < 20e6


def test_the_charts_copies_and_the_versions_are_current(tmp_path):
    run(ROOT / "scripts/make-chart", MUSTER, tmp_path)
    for path in tmp_path.glob("*/*"):
        assert filecmp.cmp(path, ROOT / "deploy/chart" / path.relative_to(tmp_path), False), "run `make chart`"
    version = run(MUSTER, "version").split()[1]
    assert yaml.safe_load((ROOT / "deploy/chart/Chart.yaml").read_text())["appVersion"] == version
    assert all(
        f"image: muster:{version}\n" in (ROOT / f"deploy/{part}.yaml").read_text() for part in ("operator", "gateway")
    )


def test_the_plain_manifests_are_valid(east):
    for path in ("chart/crds/muster.yaml", "operator.yaml", "gateway-access.yaml", "gateway.yaml"):
        east.kubectl("apply", "--server-side", "--dry-run=server", "--force-conflicts", "-f", ROOT / "deploy" / path)
    assert "image: mine" in manifests("gateway", "--image", "mine")


@pytest.fixture
def helm(real, tmp_path):
    homes = {f"HELM_{kind}_HOME": str(tmp_path / "helm") for kind in ("CACHE", "CONFIG", "DATA")}
    where = ("--kubeconfig", real.folder / "admin.kubeconfig", "-n", "muster-system")
    shutil.copytree(ROOT / "deploy/chart", tmp_path / "chart")
    program = programs("helm") / "helm"
    return lambda *arguments: run(program, *arguments, *where, cwd=tmp_path, env={**os.environ, **homes})


def test_the_chart_runs_the_operator_and_the_gateway_from_the_image(fleet, real, helm):
    def in_gateway(*arguments):
        return real.kubectl("exec", "-n", "muster-system", "deployment/muster-gateway", "--", *arguments).stdout

    volume = real.folder / "volume"
    volume.mkdir()
    shutil.chown(volume, 65532)
    real.apply(
        {
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {"name": "store"},
            "spec": {
                "capacity": {"storage": "10Gi"},
                "accessModes": ["ReadWriteOnce"],
                "hostPath": {"path": str(volume)},
            },
        }
    )
    for part in ("operator", "gateway-access"):
        documents = [
            item
            for item in yaml.safe_load_all((ROOT / f"deploy/{part}.yaml").read_text())
            if item["kind"] != "Namespace"
        ]
        real.kubectl("delete", "--ignore-not-found", "-f-", input=yaml.safe_dump_all(documents))
    helm("lint", "chart")
    try:
        helm(
            "install",
            "muster",
            "./chart",
            "--set",
            "gateway.enabled=true,operator.serve={jobs.batch}",
            "--wait",
            "--timeout",
            "120s",
        )
        holder = real.get("leases", "muster-operator", "muster-system")["spec"]["holderIdentity"].split("_")[0]
        assert real.get("pods", holder, "muster-system")["spec"]["serviceAccountName"] == "muster-operator"
        assert in_gateway("muster", "credentials", "--data", "/data", "token").startswith("muster_")
        in_gateway("muster", "backup", "--data", "/data", "/data/backup.db")
        real.lab("account", "muster-gateway")
        fleet.add(real)
        fleet.cli("submit", "-f", ROOT / "examples/musterjob.yaml", "-n", fleet.namespace, "--wait")
    finally:
        print(real.kubectl("get", "pods,events", "-n", "muster-system").stdout)
        helm("uninstall", "muster")


@pytest.mark.rollout
def test_the_chart_upgrades_two_gateways_one_at_a_time(real, helm, postgres, bucket):
    def pods():
        found = real.all("pods?labelSelector=app.kubernetes.io/name=muster-gateway", "muster-system").values()
        return [pod for pod in found if "deletionTimestamp" not in pod["metadata"]]

    def generations():
        now = pods()
        assert now, "both were replaced at once"
        return sorted((pod["spec"]["containers"][0]["args"][-1][-1], bool(condition(pod, "Ready"))) for pod in now)

    # The lab has no route out, so its node's address is joined to the servers through socket files.
    url, relays = postgres.new_database(), []
    inside = ["nsenter", f"--net=/proc/{real.pid('node')}/ns/net"]
    for port in (postgres.port, bucket.port):
        path = real.folder / f"{port}.sock"
        relays.append(subprocess.Popen(["socat", f"UNIX-LISTEN:{path},fork", f"TCP:127.0.0.1:{port}"]))
        relays.append(subprocess.Popen([*inside, "socat", f"TCP-LISTEN:{port},fork", f"UNIX-CONNECT:{path}"]))
    secret = {"STORE_URL": url.replace("127.0.0.1", "10.96.0.1"), "key": "k" * 32}
    secret.update(AWS_ACCESS_KEY_ID=KEYS["accessKeyId"], AWS_SECRET_ACCESS_KEY=KEYS["secretAccessKey"])
    real.create("secrets", "store", "muster-system", stringData=secret)
    values = "operator.enabled=false,gateway.enabled=true,gateway.storeSecret=store,gateway.keySecret=store"
    values += f",gateway.config.blobs.endpoint=http://10.96.0.1:{bucket.port},gateway.config.blobs.bucket=muster"
    arguments = ("muster", "./chart", "--set", values)
    try:
        helm("install", *arguments, "--wait=legacy", "--timeout=90s")
        eventually(generations, lambda now: now == [("1", False), ("1", True)])
        tokens = postgres.execute(url, "SELECT hash FROM tokens")
        helm("upgrade", *arguments)
        eventually(generations, lambda now: now == [("2", False), ("2", True)], 90)
        assert tokens and postgres.execute(url, "SELECT hash FROM tokens") == tokens
    finally:
        print(real.kubectl("get", "pods,events", "-n", "muster-system").stdout)
        helm("uninstall", "muster")
        for relay in relays:
            relay.kill()


def test_install_and_doctor(fleet, north):
    def doctor(*arguments, status=0):
        return [
            f"{check['message']}. {check['fix']}"
            for check in json.loads(fleet.cli("doctor", *arguments, "-o", "json", status=status).stdout)["items"]
            if not check["ok"]
        ]

    admin = north.folder / "admin.kubeconfig"
    north.kubectl(
        "delete",
        "crd,clusterrole",
        "--ignore-not-found",
        "musterjobs.muster.dev",
        "clusterreports.muster.dev",
        "muster-operator",
        "muster-gateway",
    )
    faults = "\n".join(eventually(lambda: doctor("--kubeconfig", admin, status=1), lambda faults: len(faults) == 4))
    assert "muster manifests crds" in faults and "muster-operator may not" in faults
    fleet.start_gateway()
    assert "no cluster yet" in doctor(status=1)[0]

    (fleet.folder / "pools.yaml").write_text("gangTimeout: 2m")
    fleet.cli(
        "cluster",
        "add",
        "north",
        "--kubeconfig",
        admin,
        "--install",
        "--image",
        "mine",
        "--operator-config",
        fleet.folder / "pools.yaml",
    )
    assert (
        north.get("apps/v1/deployments", "muster-operator", "muster-system")["spec"]["template"]["spec"]["containers"][
            0
        ]["image"]
        == "mine"
    )
    # No container runs in this lab, so the operator is started here, under the account that was installed.
    fleet.start_operator(north)
    eventually(lambda: fleet.cluster(north)["ready"])
    assert doctor(status=1) == [
        "no node is ready, and no pool can grow. add nodes, or describe a pool in the operator's config"
    ]
    north.add_node("n")
    fleet.run(pytorch("first"))
    assert doctor() == doctor("--kubeconfig", admin) == []
    # The gateway has the narrow account, and not the admin's.
    north.kubectl("delete", "clusterrolebinding", "muster-gateway")
    eventually(lambda: "the gateway may not get musterjobs" in str(doctor("north", status=1)))
    fleet.url = f"http://127.0.0.1:{free_port()}"
    assert "MUSTER_SERVER" in doctor(status=1)[0]


def test_metrics_and_alerts_pass_promtool(fleet, one):
    promtool = programs("promtool") / "promtool"
    fleet.run(pytorch("counted", gpus=2))
    gateway, operator = fleet.call("GET", "/metrics"), fleet.http.get(fleet.operators["east"].url + "/metrics").text
    for text in (gateway, operator):
        run(promtool, "check", "metrics", input=text)
    assert (
        'muster_jobs{state="Running"} 1\n' in gateway
        and 'muster_queue_accelerators{queue="default",kind="used"} 2\n' in gateway
    )
    run(promtool, "check", "rules", ROOT / "deploy/alerts.yaml")
    for name in re.findall(r"muster_\w+", (ROOT / "deploy/alerts.yaml").read_text()):
        assert f"# TYPE {name} " in gateway + operator

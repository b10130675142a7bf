"""Jobs in real containers. Programs too large for the lab's image are mounted from this machine."""
import json
import subprocess


import pytest
import yaml

from harness import ROOT, eventually, shared
from harness.jobs import elastic, mpi, pytorch, template, workers
from harness.lab import programs


@pytest.fixture(autouse=True)
def host_paths_allowed(gateway):
    gateway.allow_privilege()


def with_programs(name, script, container, **more):
    prefix = str(programs(name).parent)
    env = {
        "PATH": f"{prefix}/bin:/bin",
        "OMP_NUM_THREADS": "1",
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    }
    mounts = {"programs": (prefix, prefix), "scripts": (str(ROOT / "tests/cluster/scripts"), "/scripts")}
    main = {
        "imagePullPolicy": "Never",
        "command": ["bash", "-c", script.replace("PREFIX", prefix)],
        "env": [{"name": key, "value": value} for key, value in env.items()],
        "volumeMounts": [{"name": key, "mountPath": inside, "readOnly": True} for key, (_, inside) in mounts.items()],
    }
    volumes = [{"name": key, "hostPath": {"path": outside}} for key, (outside, _) in mounts.items()]
    return template(container=container, main=main, volumes=volumes, terminationGracePeriodSeconds=2, **more)


def succeeds(fleet, job, timeout=120):
    try:
        fleet.wait(job, "Succeeded", timeout)
    finally:
        logs = fleet.cli("logs", job["id"]).stdout
        print(logs)
    return logs


def test_the_renamed_job_prints_its_rank(fleet, real):
    text = shared("cases/bad-name.yaml").read_text().replace("name: 1test", "name: test")
    fleet.join(real)
    fleet.cli("submit", "-f", "-", "-n", fleet.namespace, input=text)
    assert fleet.cli("logs", "-f", "test").stdout == "rank 0 of 1 meets at test-master-0:23456\nunbuffered: 1\n"
    fleet.cli("wait", "test")


def test_workers_wait_for_the_masters_name_and_exit_codes_are_read(fleet, real):
    fleet.join(real, images={"wait": "bash"})
    script = 'if [ "$RANK" = 0 ]; then sleep 60; else ping -c1 "$MASTER_ADDR" && exit 7; fi'
    pod = template(
        main={"imagePullPolicy": "Never", "command": ["bash", "-c", script]}, terminationGracePeriodSeconds=1
    )
    job = fleet.submit(pytorch("dns", master=True, pod=pod))
    assert "dns-worker-0 failed: container pytorch exited with code 7" in fleet.wait(job, "Failed", 90)["message"]


@pytest.mark.parametrize("version", ["v1", "v2beta1"])
def test_mpirun_spans_two_workers(fleet, real, version):
    fleet.join(real, images={"kubectl": "bash"})
    ssh = "--mca plm_rsh_args '-o StrictHostKeyChecking=no -o ConnectionAttempts=30'"
    sshd = "ssh-keygen -q -t ed25519 -N '' -f /tmp/host && exec PREFIX/bin/sshd -De -h /tmp/host -o StrictModes=no"
    launcher = with_programs("mpi", f"mpirun --prefix PREFIX {ssh if version != 'v1' else ''} -np 2 hostname", "mpi")
    worker = with_programs("mpi", "sleep 600" if version == "v1" else sshd, "mpi")
    job = fleet.submit(mpi("ring", version, launcher, worker, runPolicy={"cleanPodPolicy": "Running"}))
    assert set(workers("ring", 2)) <= set(succeeds(fleet, job).split())


@pytest.mark.pytorch
def test_torchrun_all_reduce_submitted_by_curl(fleet, real):
    fleet.join(real)
    manifest = pytorch(
        "sum",
        master=True,
        nprocPerNode="1",
        pod=with_programs("pytorch", "exec torchrun /scripts/all_reduce.py", "pytorch"),
    )
    reply = subprocess.run(
        [
            "curl",
            "-sS",
            "--fail-with-body",
            "--noproxy",
            "*",
            "--data-binary",
            "@-",
            "-H",
            f"Authorization: Bearer {fleet.token}",
            f"{fleet.url}/v1/jobs?namespace={fleet.namespace}",
        ],
        input=yaml.safe_dump(manifest),
        text=True,
        stdout=subprocess.PIPE,
        check=True,
    )
    assert "rank 0 of 2: the sum is 3" in succeeds(fleet, json.loads(reply.stdout), 240)


@pytest.mark.pytorch
def test_elastic_torchrun_goes_from_2_workers_to_3_to_2(fleet, real):
    fleet.join(real)
    manifest = elastic(
        "flex", 2, 2, 3, nprocPerNode="1", pod=with_programs("pytorch", "exec torchrun /scripts/elastic.py", "pytorch")
    )
    manifest["spec"]["elasticPolicy"].update(maxRestarts=10, rdzvConf=[{"key": "last_call_timeout", "value": "5"}])
    job = fleet.wait(fleet.submit(manifest), "Running", 120)
    for size, following in [(2, 3), (3, 2)]:
        eventually(lambda: fleet.job(job, "/logs"), lambda log: f"world of {size} sums to {size}" in log, 240)
        fleet.post(job, "scale", replicas=following)
    assert "finished in a world of 2 after one of 3" in succeeds(fleet, job, 240)
    assert (fleet.job(job)["restarts"], fleet.job(job)["recoveries"]) == (0, 0)

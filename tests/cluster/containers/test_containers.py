"""Jobs in real containers. Programs too large for the lab's image are mounted from this machine."""
import json
import os
import signal
import subprocess
import time

import pytest
import yaml

from harness import ROOT, case, eventually, steadily
from harness.jobs import (
    batch,
    companion,
    elastic,
    jobset,
    mpi,
    pytorch,
    ray_group,
    rayjob,
    replicated,
    template,
    with_helper,
    workers,
)
from harness.lab import GPU, programs

pytestmark = pytest.mark.late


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
    mounts = {"programs": (prefix, prefix), "scripts": (str(ROOT / "tests/cluster/containers/scripts"), "/scripts")}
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
    text = case("bad-name.yaml").replace("name: 1test", "name: test")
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


def test_a_checkpoint_is_there_after_a_suspension(fleet, real):
    text = case("own-volume.yaml").replace("resources: {limits: {nvidia.com/gpu: 1}}", "")
    real.add_volumes(1, fleet.folder)
    fleet.join(real)
    job = fleet.run(text)
    eventually(lambda: list(fleet.folder.glob("*/step-100")))
    fleet.post(job, "suspend")
    fleet.wait(job, "Suspended")
    fleet.post(job, "resume")
    fleet.wait(job, "Running", attempt=2)
    eventually(lambda: fleet.job(job, "/logs") == "step-100\n")


def test_a_helper_container_does_not_keep_a_job_from_ending(fleet, real):
    fleet.join(real)
    pod = with_helper(template(main={"imagePullPolicy": "Never"}, terminationGracePeriodSeconds=1))
    pod["spec"]["containers"][0]["command"] = ["true"]
    fleet.wait(fleet.submit(pytorch("helped", pod=pod)), "Succeeded")
    assert real.get("pods", "helped-worker-0")["status"]["phase"] == "Running"


def test_a_leased_job_stops_itself_while_its_whole_control_plane_is_down(fleet, real):
    def is_running():
        """The container beats five times a second, so several beats fall between the two looks."""
        before = beat.read_text()
        time.sleep(1.5)
        return beat.read_text() != before

    lease, beat = 8, fleet.folder / "beat"
    script = "while sleep 0.2; do echo $MUSTER_ATTEMPT >>/out/beat; done"
    mount = {"name": "out", "mountPath": "/out"}
    pod = template(
        main={"imagePullPolicy": "Never", "command": ["bash", "-c", script], "volumeMounts": [mount]},
        volumes=[{"name": "out", "hostPath": {"path": str(fleet.folder)}}],
        terminationGracePeriodSeconds=1,
    )
    fleet.join(real)
    notes = {"muster.dev/failover-after": f"{lease}s"}
    job = fleet.run(pytorch("leased", pod=pod, restart="OnFailure", annotations=notes))
    # Without renewals, the lease would end, and the probe would fail within 10 s of that.
    time.sleep(lease + 11)
    assert is_running() and fleet.job(job)["recoveries"] == 0

    api_server = real.find_process("kube-apiserver")
    fleet.operators["real"].kill()
    os.kill(api_server, signal.SIGSTOP)
    try:
        eventually(lambda: not is_running(), timeout=lease + 30)
        steadily(lambda: not is_running(), 4)
    finally:
        os.kill(api_server, signal.SIGCONT)
    fleet.operators["real"].start()
    # It starts over in the same attempt if a renewal comes before the operator does, and else in the next.
    eventually(is_running, timeout=90)
    fleet.wait(job, "Running", restarts=0)
    assert "LeaseExpired" in [event["reason"] for event in fleet.job(job, "/events")["items"]]


@pytest.mark.parametrize("version", ["v1", "v2beta1"])
def test_mpirun_spans_two_workers(fleet, real, version):
    fleet.join(real, images={"kubectl": "bash"})
    ssh = "--mca plm_rsh_args '-o StrictHostKeyChecking=no -o ConnectionAttempts=30'"
    sshd = "ssh-keygen -q -t ed25519 -N '' -f /tmp/host && exec PREFIX/bin/sshd -De -h /tmp/host -o StrictModes=no"
    launcher = with_programs("mpi", f"mpirun --prefix PREFIX {ssh if version != 'v1' else ''} -np 2 hostname", "mpi")
    worker = with_programs("mpi", "sleep 600" if version == "v1" else sshd, "mpi")
    job = fleet.submit(mpi("ring", version, launcher, worker, runPolicy={"cleanPodPolicy": "Running"}))
    assert set(workers("ring", 2)) <= set(succeeds(fleet, job).split())


def test_the_example_of_each_kind_runs(fleet, real):
    told = {
        "jobset": [f"hello from slices-slice-{pod}" for pod in ("0-1", "1-0", "1-1")],
        "trainjob": ["fetching s3://data/words", "node 1 of 2 meets at tune-node-0-0.tune"],
        "job": ["shard 1", "shard 3"],
        "pod": ["I am alone"],
    }
    fleet.join(real)
    jobs = {kind: fleet.send_file((ROOT / f"examples/kinds/{kind}.yaml").read_text())["items"][0] for kind in told}
    for kind, job in jobs.items():
        fleet.wait(job, "Succeeded", 120, restarts=0)
        eventually(lambda: fleet.cli("logs", job["id"], "--all").stdout, lambda log: all(map(log.count, told[kind])))


def test_an_init_container_mounts_what_the_operator_adds(fleet, real):
    manifest = yaml.safe_load(case("mpi-mounts.yaml"))
    for role in manifest["spec"]["mpiReplicaSpecs"].values():
        spec = role["template"]["spec"]
        spec["terminationGracePeriodSeconds"] = 1
        for container in spec["containers"] + spec.get("initContainers", []):
            container["imagePullPolicy"] = "Never"
    fleet.join(real)
    job = fleet.wait(fleet.submit(manifest), "Succeeded", 90)
    assert "mounts-worker-0.mounts" in fleet.cli("logs", job["id"], "--container", "look").stdout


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


@pytest.mark.jax
@pytest.mark.parametrize("kind", ["JobSet", "Job"])
def test_jax_finds_its_peers_with_no_arguments(fleet, real, kind):
    real.create("serviceaccounts", "reads")
    create = ["create", "-n", real.namespace]
    real.kubectl(*create, "role", "reads", "--verb=get,list", "--resource=pods,jobs")
    real.kubectl(*create, "rolebinding", "reads", "--role=reads", f"--serviceaccount={real.namespace}:reads")
    fleet.join(real)
    pod = with_programs("jax", "exec python /scripts/jax_sum.py", "main", serviceAccountName="reads")
    pod["spec"]["restartPolicy"] = "Never"
    if kind == "JobSet":
        file = [jobset("sum", replicated("a", pods=2, pod=pod))]
    else:
        pod["spec"]["subdomain"] = "peers"
        file = [
            companion("Service", "peers", spec={"clusterIP": "None", "selector": {"job-name": "sum"}}),
            batch("sum", completions=2, parallelism=2, completionMode="Indexed", backoffLimit=0, template=pod),
        ]
    assert "process 0 of 2: the sum is 3" in succeeds(fleet, fleet.send_file(*file)["items"][0], 240)


@pytest.mark.ray
def test_ray_runs_an_entry_point_on_two_workers(fleet, real):
    def node():
        pod = with_programs("ray", "", "ray")
        del pod["spec"]["containers"][0]["command"]
        return pod

    flags = {"object-store-memory": "100000000", "disable-usage-stats": "true"}
    manifest = rayjob(
        "ray",
        ray_group("cpu", 2, node(), rayStartParams={"num-cpus": "1", **flags}),
        head=node(),
        submitterPodTemplate=node(),
        entrypoint="python /scripts/ray_hosts.py",
        runtimeEnvYAML="env_vars: {GREETING: says hello}",
    )
    manifest["spec"]["rayClusterSpec"]["headGroupSpec"]["rayStartParams"] = {"num-cpus": "0", **flags}
    # Only the head is given the token that it asks for.
    head = manifest["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]["containers"][0]
    head["env"] += [{"name": "RAY_AUTH_MODE", "value": "token"}, {"name": "RAY_AUTH_TOKEN", "value": "made-up"}]
    fleet.join(real)
    assert "ran on ['ray-cpu-0 says hello', 'ray-cpu-1 says hello']" in succeeds(fleet, fleet.submit(manifest), 300)
    eventually(lambda: set(real.pods()) <= {"ray-submitter-0"})

    manifest["metadata"]["name"], manifest["spec"]["entrypoint"] = "bad", "python -c 'raise SystemExit(5)'"
    manifest["spec"]["rayClusterSpec"]["workerGroupSpecs"] = []
    assert "bad-submitter-0 failed" in fleet.wait(fleet.submit(manifest), "Failed", 300)["message"]

    submit = 'ray job submit --address "http://$RAY_DASHBOARD_ADDRESS" --submission-id "$RAY_JOB_SUBMISSION_ID"'
    manifest["metadata"]["name"] = "own"
    manifest["spec"]["submitterPodTemplate"] = with_programs("ray", f"{submit} --no-wait -- false", "ray")
    failed = fleet.wait(fleet.submit(manifest), "Failed", 300)
    logs = fleet.cli("logs", "--all", failed["id"]).stdout
    assert "own-verdict-0 failed" in failed["message"] and "Job 'own' failed" in logs, logs


@pytest.mark.pytorch
@pytest.mark.busy
def test_a_users_plain_torchrun_gets_its_programs_from_a_profile(fleet, real, request):
    def offer(gpus):
        real.patch("nodes", "lab/status", {"status": {"capacity": {GPU: gpus}, "allocatable": {GPU: gpus}}})

    # The node only says that it has GPUs, and the ranks meet over Gloo.
    offer("2")
    request.addfinalizer(lambda: offer(None))
    fleet.join(real)
    fleet.cli("namespace", "restrict", fleet.namespace)
    needs = with_programs("pytorch", "", "main")["spec"]
    container = {key: needs["containers"][0][key] for key in ("env", "volumeMounts")}
    spec = {"when": "MultiNode", "pod": {"spec": {"volumes": needs["volumes"]}}, "container": container}
    fleet.send_file({"apiVersion": "muster.dev/v1", "kind": "Profile", "metadata": {"name": "torch"}, "spec": spec})
    fleet.become("ada", "user", fleet.namespace)
    fleet.submit(pytorch("own", pod=with_programs("pytorch", "true", "pytorch")), 422)
    run = ("run", "--image", "bash", "--nodes", 2, "--gpus", 1, "--name", "sum")
    assert "rank 0 of 2: the sum is 3" in fleet.cli(*run, "--", "torchrun", "/scripts/all_reduce.py").stdout
    assert fleet.call("GET", "/v1/jobs")["items"][0]["attempt"] == 1

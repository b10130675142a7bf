"""RayJob, on simulated nodes. `make test-ray` runs Ray itself."""
import json
import subprocess

import pytest
import yaml

from harness import ROOT, eventually, steadily
from harness.jobs import ray_group, rayjob, template, variables
from harness.lab import GPU

pytestmark = pytest.mark.patient

HEAD, SUBMITTER = "ray-head-0", "ray-submitter-0"


def test_the_cluster_runs_the_job_and_is_shut_down_after_its_ttl(kube, fleet, one):
    manifest = rayjob("ray", ray_group("gpu", 2), ttlSecondsAfterFinished=2, runtimeEnvYAML="pip: [rich]")
    manifest["spec"]["rayClusterSpec"]["headGroupSpec"]["rayStartParams"] = {"port": "6380", "no-monitor": "true"}
    kube.apply(manifest)
    pods = one.await_pods(HEAD, "ray-gpu-0", "ray-gpu-1", SUBMITTER)
    head = f"ray-head-svc.{fleet.namespace}.svc.cluster.local"
    start = variables(pods["ray-gpu-1"])["KUBERAY_GEN_RAY_START_CMD"].split()
    assert {f"--address={head}:6380", "--num-gpus=1", "--block"} <= set(start)
    assert {"--head", "--no-monitor", "--port=6380"} <= set(pods[HEAD]["spec"]["containers"][0]["args"][0].split())
    assert pods["ray-gpu-0"]["metadata"]["labels"]["ray.io/group"] == "gpu"
    (submitter,) = pods[SUBMITTER]["spec"]["containers"]
    assert submitter["args"] == ["python train.py", '--runtime-env-json={"pip":["rich"]}']
    assert variables(pods[SUBMITTER])["RAY_DASHBOARD_ADDRESS"] == f"{head}:8265"
    assert {6380, 8265} <= {port["port"] for port in one.get("services", "ray-head-svc")["spec"]["ports"]}
    assert SUBMITTER in fleet.cli("logs", "ray", "-n", fleet.namespace).stdout

    one.end_pod(SUBMITTER)
    kube.kubectl("wait", "--for=jsonpath={.status.jobStatus}=SUCCEEDED", "rayjob/ray")
    assert HEAD in one.pods()
    eventually(lambda: list(one.pods()) == [SUBMITTER])
    assert kube.get("rayjob", "ray")["status"]["jobDeploymentStatus"] == "Complete"


def test_the_head_and_the_minimum_are_the_gang(kube, fleet, one):
    big = fleet.submit(rayjob("big", ray_group("gpu", 9)))
    job = fleet.run(rayjob("ray", ray_group("gpu", 3, template(4, "ray"), minReplicas=1, maxReplicas=4)))
    one.await_pods(HEAD, "ray-gpu-0", "ray-gpu-1", SUBMITTER)
    assert fleet.job(big)["state"] == "Queued"
    fleet.post(job, "scale", replicas=1)
    one.await_pods(HEAD, "ray-gpu-0", SUBMITTER)
    assert kube.get("rayjob", "ray")["spec"]["rayClusterSpec"]["workerGroupSpecs"][0]["replicas"] == 1
    kube.kubectl("label", "rayjob", "ray", "team=vision")
    assert "above the maximum" in fleet.post(job, "scale", 422, replicas=5)["detail"]


def test_a_worker_is_replaced_alone_and_the_head_or_the_job_with_all(fleet, one):
    job = fleet.run(rayjob("ray", ray_group("gpu", 1), backoffLimit=1))
    names, pods = (HEAD, "ray-gpu-0", SUBMITTER), one.pods()
    one.end_pod("ray-gpu-0", 1)
    assert one.await_pods(*names, unlike=[pods["ray-gpu-0"]])[HEAD]["metadata"]["uid"] == pods[HEAD]["metadata"]["uid"]
    one.delete("pods", HEAD)
    pods = one.await_pods(*names, unlike=pods.values())
    fleet.wait(job, "Running", restarts=0, recoveries=2)
    one.end_pod(SUBMITTER, 1)
    one.await_pods(*names, unlike=pods.values())
    one.end_pod(SUBMITTER, 1)
    fleet.wait(job, "Failed", restarts=1)


@pytest.mark.parametrize("code, state", [(0, "Succeeded"), (1, "Failed")])
def test_after_a_submitter_of_the_users_own_ray_has_the_last_word(fleet, one, code, state):
    own = template(container="submit", main={"image": "curl", "command": ["submit"]}, restartPolicy="Never")
    job = fleet.run(rayjob("ray", submitterPodTemplate=own))
    pods = one.await_pods(HEAD, SUBMITTER)
    assert variables(pods[SUBMITTER])["RAY_JOB_SUBMISSION_ID"] == "ray"
    assert pods[HEAD]["spec"]["containers"][0]["readinessProbe"]["tcpSocket"]["port"] == 8265
    one.end_pod(SUBMITTER)
    verdict = eventually(lambda: one.get("pods", "ray-verdict-0"), lambda pod: pod and pod["status"].get("conditions"))
    assert verdict["spec"]["containers"][0]["image"] == "bash" and variables(verdict)["RAY_JOB_SUBMISSION_ID"] == "ray"
    assert not fleet.wait(job, "Running")["finishedAt"]
    one.end_pod("ray-verdict-0", code)
    fleet.wait(job, state)


@pytest.mark.parametrize("arguments", [[], ["python train.py"]], ids=["verdict", "submitter"])
@pytest.mark.parametrize("ending, code", [("succeeded", 0), ("was stopped", 0), ("failed", 1), (None, 1)])
def test_the_script_ends_by_rays_status(tmp_path, arguments, ending, code):
    status = f"echo \"Job 'id' {ending}\"" if ending else "exit 1"
    (tmp_path / "ray").write_text(f'#!/bin/sh\nif [ "$2" = status ]; then {status}; fi\n')
    (tmp_path / "ray").chmod(0o755)
    script = ["/bin/bash", ROOT / "api/kinds/ray/submit-to-ray.sh", *arguments]
    assert subprocess.run(script, env={"PATH": str(tmp_path), "RAY_JOB_SUBMISSION_ID": "id"}).returncode == code


def test_a_cluster_that_is_not_shut_down_stays_charged(fleet, one):
    job = fleet.submit(rayjob("ray", ray_group("gpu", 2), shutdownAfterJobFinishes=False, submissionMode="SidecarMode"))
    assert job["warnings"][0]["field"] == "spec.shutdownAfterJobFinishes"
    one.await_pods(HEAD, "ray-gpu-0", "ray-gpu-1")
    states = {"ray": {"running": {}}, "ray-job-submitter": {"terminated": {"exitCode": 0}}}
    common = {"image": "i", "imageID": "", "ready": False, "restartCount": 0}
    statuses = [{"name": name, "state": state, **common} for name, state in states.items()]
    one.patch("pods", HEAD + "/status", {"status": {"containerStatuses": statuses}})
    fleet.wait(job, "Succeeded")
    steadily(lambda: fleet.call("GET", "/v1/queues/default")["used"][GPU] == "2", 1)
    fleet.post(job, "cancel")
    eventually(lambda: not one.pods())


def test_the_hosts_of_one_replica_are_replaced_together(fleet, one):
    fleet.run(rayjob("ray", ray_group("slice", 2, numOfHosts=2)))
    pods = one.pods()
    assert pods["ray-slice-1-0"]["metadata"]["labels"]["ray.io/worker-group-replica-index"] == "1"
    one.delete("pods", "ray-slice-1-0")
    now = one.await_pods(*pods, unlike=[pods["ray-slice-1-0"], pods["ray-slice-1-1"]])
    assert now["ray-slice-0-1"]["metadata"]["uid"] == pods["ray-slice-0-1"]["metadata"]["uid"]


def test_a_served_job_has_upstreams_status(fleet, west):
    west.add_node("n", 8)
    fleet.start_operator(west, "--serve", "rayjobs.ray.io")
    west.apply(rayjob("ray", ray_group("gpu", 1, minReplicas=1, maxReplicas=1)))
    west.await_pods(HEAD, "ray-gpu-0", SUBMITTER)
    west.end_pod(SUBMITTER, 1)
    status = eventually(lambda: west.get("rayjobs", "ray")["status"], lambda now: now.get("jobStatus") == "FAILED")
    assert (status["jobDeploymentStatus"], status["reason"], status["failed"]) == ("Failed", "AppFailed", 1)


def test_the_older_version_is_read_alike(fleet):
    def pods(manifest):
        objects = yaml.safe_load_all(fleet.cli("render", "-f-", input=json.dumps(manifest)).stdout)
        return [each for each in objects if each["kind"] == "Pod"]

    manifest = rayjob("ray", ray_group("gpu", 1))
    assert pods({**manifest, "apiVersion": "ray.io/v1alpha1"}) == pods(manifest) != []


@pytest.mark.parametrize("field", ["gcsFaultToleranceOptions", "authOptions"])
def test_what_needs_kuberay_is_refused_by_field(fleet, field):
    manifest = rayjob("ray")
    manifest["spec"]["rayClusterSpec"][field] = {}
    errors = fleet.cli("lint", "-f-", input=json.dumps(manifest), status=1).stderr
    assert f"spec.rayClusterSpec.{field}:" in errors and "needs KubeRay itself" in errors

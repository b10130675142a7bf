"""What frameworks expect of the cluster around them. Most of it shows in what `muster render` prints."""
import json
import subprocess

import pytest
import yaml

from harness import MUSTER, case, eventually
from harness.jobs import (
    assert_owned,
    batch,
    jobset,
    manifest,
    mpi,
    pytorch,
    ray_group,
    rayjob,
    replicated,
    runtime,
    step,
    template,
    trainjob,
    variables,
    volcano,
)
from harness.lab import SERVED

EXCLUSIVE = {"alpha.jobset.sigs.k8s.io/exclusive-topology": "cloud.google.com/gke-nodepool"}
EVICTABLE = "cluster-autoscaler.kubernetes.io/safe-to-evict"


def render(*documents):
    """Returns the objects by KIND/NAME."""
    text = "\n---\n".join(each if isinstance(each, str) else json.dumps(each) for each in documents)
    printed = subprocess.run([MUSTER, "render", "-f", "-"], input=text, text=True, capture_output=True)
    assert printed.returncode == 0, printed.stderr
    objects = list(yaml.load_all(printed.stdout, yaml.CSafeLoader))
    named = {f"{each['kind']}/{each['metadata']['name']}": each for each in objects}
    assert len(named) == len(objects)
    return named


def told(pod, *prefixes):
    return {name: value for name, value in variables(pod).items() if name.startswith(prefixes)}


def env(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def on_tpus(topology="2x4", container="pytorch", main=None, **spec):
    selector = {"cloud.google.com/gke-tpu-accelerator": "tpu-v6e-slice", "cloud.google.com/gke-tpu-topology": topology}
    main = {"resources": {"limits": {"google.com/tpu": 4}}, **(main or {})}
    return template(container=container, main=main, nodeSelector=selector, **spec)


def indexed(name, pods, pod):
    return batch(name, completions=pods, parallelism=pods, completionMode="Indexed", template=pod)


def test_each_slice_of_a_jobset_knows_its_hosts_and_the_other_slices():
    assert told(render(case("tpu-multislice.yaml"))["Pod/slices-s-1-2"], "TPU", "MEGASCALE", "JAX") == {
        "TPU_WORKER_ID": "2",
        "TPU_WORKER_HOSTNAMES": ",".join(f"slices-s-1-{index}.slices" for index in range(4)),
        "MEGASCALE_NUM_SLICES": "2",
        "MEGASCALE_SLICE_ID": "1",
        "MEGASCALE_COORDINATOR_ADDRESS": "slices-s-0-0.slices",
    }


TWO_HOSTS = {
    "Job": [indexed("j", 2, on_tpus(restartPolicy="Never"))],
    "JobSet": [jobset("j", replicated("a", pods=2, pod=on_tpus()))],
    "JobSet with no Service": [jobset("j", replicated("a", 1, 2, on_tpus()), network={"enableDNSHostnames": False})],
    "TrainJob": [
        runtime("r", jobs=[step("node", pod=on_tpus(container="node"))]),
        trainjob("j", "r", trainer={"numNodes": 2}),
    ],
    "Master and Worker": [pytorch("j", master=True, pod=on_tpus())],
    "MPIJob": [mpi("j", "v2beta1", template(), on_tpus())],
    "Volcano": [volcano("j", [{"name": "a", "replicas": 2, "template": on_tpus()}], plugins={"svc": []})],
    "RayJob": [rayjob("j", ray_group("a", 1, on_tpus(), numOfHosts=2))],
    "RayJob with no numOfHosts": [rayjob("j", ray_group("a", 2, on_tpus()))],
    "MusterJob": [
        manifest("muster.dev/v1", "MusterJob", "j", {"roles": [{"name": "a", "replicas": 2, "template": on_tpus()}]})
    ],
}


@pytest.mark.parametrize("kind", TWO_HOSTS)
def test_the_hosts_of_a_slice_are_told_names_that_resolve(kind):
    objects = render(*TWO_HOSTS[kind])
    pods = [each for each in objects.values() if each["kind"] == "Pod" and "nodeSelector" in each["spec"]]
    names = ",".join(f"{pod['spec']['hostname']}.{pod['spec']['subdomain']}" for pod in pods)
    assert len(set(names.split(","))) == 2
    for index, pod in enumerate(pods):
        assert told(pod, "TPU_WORKER", "MEGASCALE") == {"TPU_WORKER_ID": str(index), "TPU_WORKER_HOSTNAMES": names}
        service = objects["Service/" + pod["spec"]["subdomain"]]["spec"]
        assert service["clusterIP"] == "None" and service["selector"].items() <= pod["metadata"]["labels"].items()
    assert ("Service/j-slices" in objects) == names.endswith(".j-slices")


def test_roles_that_share_slices_fill_them_in_turn():
    assert told(render(pytorch("j", 3, master=True, pod=on_tpus()))["Pod/j-worker-1"], "TPU") == {
        "TPU_WORKER_ID": "0",
        "TPU_WORKER_HOSTNAMES": "j-worker-1.j-slices,j-worker-2.j-slices",
    }


def test_rays_slices_have_the_names_that_gkes_webhook_would_give():
    pod = render(rayjob("j", ray_group("a", 2, on_tpus(), numOfHosts=2)))["Pod/j-a-1-1"]
    assert told(pod, "TPU", "MEGASCALE") == {
        "TPU_NAME": "a-1",
        "TPU_WORKER_ID": "1",
        "TPU_WORKER_HOSTNAMES": "a-1-0.j-headless,a-1-1.j-headless",
    }


def test_a_job_keeps_its_own_tpu_variables_and_names():
    own = {"TPU_WORKER_ID": "7", "TPU_WORKER_HOSTNAMES": "a,b"}
    objects = render(pytorch("j", 2, pod=on_tpus(main={"env": env(**own)})))
    assert told(objects["Pod/j-worker-1"], "TPU") == own
    assert "subdomain" not in objects["Pod/j-worker-1"]["spec"] and "Service/j-slices" not in objects


def test_slices_that_each_count_one_slice_stay_apart():
    own = {"MEGASCALE_NUM_SLICES": "1"}
    objects = render(jobset("j", replicated("a", 2, 2, on_tpus(main={"env": env(**own)}))))
    assert told(objects["Pod/j-a-1-0"], "MEGASCALE") == own


@pytest.mark.parametrize("notes", [{}, EXCLUSIVE])
def test_slices_of_one_host_are_joined_only_if_each_claims_a_pool(notes):
    pod = render(jobset("j", replicated("a", 2, pod=on_tpus("2x2")), annotations=notes))["Pod/j-a-1-0"]
    assert told(pod, "TPU") == {"TPU_WORKER_ID": "0", "TPU_WORKER_HOSTNAMES": "localhost"}
    assert variables(pod).get("MEGASCALE_COORDINATOR_ADDRESS") == ("j-a-0-0.j" if notes else None)


def test_a_name_that_is_too_long_for_a_slices_hosts_is_refused(fleet):
    text = json.dumps(batch("j" * 55, completions=2, parallelism=2, template=on_tpus(restartPolicy="Never")))
    assert "its pod's host name" in fleet.cli("lint", "-f", "-", input=text, status=1).stderr


def reader(**more):
    return template(restartPolicy="Never", **{"serviceAccountName": "reads", "subdomain": "peers", **more})


@pytest.mark.parametrize(
    "job",
    [
        indexed("j", 2, template(restartPolicy="Never", subdomain="peers")),
        indexed("j", 2, template(restartPolicy="Never", serviceAccountName="reads")),
        indexed("j", 2, reader(automountServiceAccountToken=False)),
        batch("j", template=reader()),
        jobset("j", replicated("a", 2, 2, on_tpus(serviceAccountName="reads"))),
    ],
    ids=["no account", "no subdomain", "no token", "not indexed", "TPUs"],
)
def test_pods_in_which_jax_would_read_no_job_get_none(job):
    objects = render(job).values()
    assert not any(each["kind"] == "Job" or (each["kind"] == "Pod" and told(each, "JAX")) for each in objects)


@pytest.mark.parametrize(
    "own, address",
    [
        ({}, "j-a-1-0.j:55527"),
        ({"JAX_COORDINATOR_PORT": "9"}, "j-a-1-0.j:$(JAX_COORDINATOR_PORT)"),
        ({"JAX_COORDINATOR_ADDRESS": "mine:1"}, "mine:1"),
    ],
)
def test_jax_is_told_the_first_pod_of_its_own_job(own, address):
    pod = render(jobset("j", replicated("a", 2, 2, reader(main={"env": env(**own)}))))["Pod/j-a-1-1"]
    assert variables(pod)["JAX_COORDINATOR_ADDRESS"] == address


@pytest.mark.patient
def test_jax_finds_a_job_that_runs_nothing_and_goes_with_its_pods(fleet, one):
    one.create("serviceaccounts", "reads-pods-and-jobs")
    jobs = [
        fleet.run(case("jax-auto-init.yaml")),
        fleet.run(indexed("plain", 2, reader(serviceAccountName="reads-pods-and-jobs"))),
    ]
    pods = one.await_pods("auto-w-0-0", "auto-w-0-1", "plain-worker-0", "plain-worker-1")
    for pod, owner, first in [("auto-w-0-1", "auto", "auto-w-0-0.auto"), ("plain-worker-1", "plain", "plain-0.peers")]:
        found = one.get("batch/v1/jobs", pods[pod]["metadata"]["labels"]["job-name"])
        assert found["spec"]["parallelism"] == 2 and not found["status"]
        assert variables(pods[pod])["JAX_COORDINATOR_ADDRESS"] == first + ":55527"
        assert_owned(found, one.get("musterjobs", owner))
    for pod in pods:
        one.end_pod(pod)
    for job in jobs:
        fleet.wait(job, "Succeeded")
    eventually(lambda: not one.all("batch/v1/jobs"))


@pytest.mark.patient
def test_a_served_job_is_the_one_that_jax_finds(fleet, east):
    east.add_node("n")
    east.create("serviceaccounts", "reads")
    fleet.start_operator(east, "--serve", SERVED)
    job = indexed("own", 1, reader())
    job["spec"]["managedBy"] = "muster.dev/operator"
    east.apply(job)
    pod = east.await_pods("own-worker-0")["own-worker-0"]
    assert_owned(pod, east.get("batch/v1/jobs", pod["metadata"]["labels"]["job-name"]))
    assert not told(pod, "JAX")


def containers(pod):
    return pod["spec"]["containers"] + pod["spec"].get("initContainers", [])


@pytest.mark.parametrize(
    "spec",
    [{}, {"submissionMode": "SidecarMode"}, {"submitterPodTemplate": template(main={"command": ["submit"]})}],
    ids=["a pod", "a sidecar", "a command of its own"],
)
def test_whatever_talks_to_a_ray_head_has_its_token(spec):
    job = yaml.safe_load(case("ray-token-auth.yaml"))
    job["spec"].update(spec)
    job["spec"]["rayClusterSpec"]["workerGroupSpecs"] = [ray_group("a", 1)]
    talkers = [each for pod in render(job).values() if pod["kind"] == "Pod" for each in containers(pod)]
    assert len(talkers) >= 4
    for container in talkers:
        given = [entry for entry in container["env"] if entry["name"].startswith("RAY_AUTH")]
        assert given == env(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN="made-up")


def test_a_ray_token_is_passed_on_from_a_file():
    mount, volume = {"name": "key", "mountPath": "/key"}, {"name": "key", "secret": {"secretName": "key"}}
    main = {"env": env(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN_PATH="/key/token"), "volumeMounts": [mount]}
    spec = render(rayjob("j", head=template(main=main, volumes=[volume])))["Pod/j-submitter-0"]["spec"]
    assert spec["volumes"] == [volume] and spec["containers"][0]["volumeMounts"] == [mount]


def test_a_ray_token_is_passed_on_from_a_whole_secret():
    main = {"env": env(RAY_AUTH_MODE="token"), "envFrom": [{"secretRef": {"name": "key"}}]}
    submitter = render(rayjob("j", head=template(main=main)))["Pod/j-submitter-0"]
    assert submitter["spec"]["containers"][0]["envFrom"] == main["envFrom"]


def test_a_ray_groups_resources_join_its_containers():
    objects = render(case("ray-custom-resource.yaml"))
    first, second = (variables(objects[f"Pod/tpu-{group}-0"])["KUBERAY_GEN_RAY_START_CMD"] for group in "ab")
    assert """--resources='{"fast":1.0,"TPU":4.0}'""" in first
    assert "--num-gpus=1 " in second and "--resources" not in second
    prepare = objects["Pod/tpu-a-0"]["spec"]["initContainers"][0]
    assert env(FQ_RAY_IP="tpu-head-svc.default.svc.cluster.local")[0] in prepare["env"]


@pytest.mark.parametrize(
    "written, flag",
    [("""'{"a": 1}'""", """'{"a":1,"TPU":4.0}'"""), ("""'{"TPU": 2}'""",) * 2, (r'"{\"a\": 1}"',) * 2],
)
def test_rays_start_parameters_get_the_accelerator_unless_they_decide(written, flag):
    pod = render(rayjob("j", ray_group("a", 1, on_tpus("2x2"), rayStartParams={"resources": written})))["Pod/j-a-0"]
    assert f"--resources={flag} " in variables(pod)["KUBERAY_GEN_RAY_START_CMD"]


def test_the_mpi_policy_replaces_the_volumes_that_a_runtime_declares_for_it():
    volumes = [{"name": name, "emptyDir": {}} for name in ("mpi-ssh-auth", "mpi-hostfile")]
    main = {"volumeMounts": [{"name": "mpi-ssh-auth", "mountPath": "/keys"}]}
    pod = template(container="node", main=main, volumes=volumes)
    jobs = [step("launcher", pod=pod), step("node", None, pod=pod)]
    objects = render(runtime("r", {"mpi": {}}, jobs), trainjob("j", "r"))
    sources = {
        role: [(each.pop("name"), *each) for each in objects[f"Pod/j-{role}-0-0"]["spec"]["volumes"]]
        for role in ("launcher", "node")
    }
    assert sources == {
        "launcher": [("mpi-ssh-auth", "secret"), ("mpi-hostfile", "configMap")],
        "node": [("mpi-hostfile", "emptyDir"), ("mpi-ssh-auth", "secret")],
    }


@pytest.mark.parametrize("operator, mark", [("In", None), ("NotIn", "false")])
def test_a_pod_whose_affinity_asks_for_spot_nodes_asks_for_no_extended_run_time(operator, mark):
    rule = {"key": "cloud.google.com/gke-spot", "operator": operator, "values": ["true"]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}}
    pod = render(pytorch("j", pod=template(affinity={"nodeAffinity": required})))["Pod/j-worker-0"]
    assert pod["metadata"]["annotations"].get(EVICTABLE) == mark

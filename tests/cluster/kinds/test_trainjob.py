"""TrainJob, and the runtimes that a gateway keeps for it."""
import json

import pytest
import yaml

from harness import ROOT, eventually
from harness.jobs import condition, runtime, step, template, trainjob, variables
from harness.lab import GPU, programs

pytestmark = pytest.mark.patient


def rendered(fleet, *documents):
    text = fleet.cli("render", "-f-", input="\n---\n".join(map(json.dumps, documents))).stdout
    return {f"{each['kind']}/{each['metadata']['name']}": each for each in yaml.safe_load_all(text)}


def test_kubeflows_sdk_can_train_list_read_logs_and_delete(kube, fleet, one):
    stored = runtime("torch-distributed")
    stored["metadata"]["labels"] = {"trainer.kubeflow.org/framework": "torch"}
    stored["spec"]["template"]["spec"]["replicatedJobs"] = [
        step("node", pod=template(container="node", annotations={"lab/run-for": "3s"}))
    ]
    kube.apply(stored)
    fleet.become("researcher", "user", fleet.namespace)
    kube.sign_in()
    assert "Forbidden" in kube.apply({**stored, "spec": runtime("", {"jax": {}})["spec"]}, status=1).stderr
    script = ROOT / "tests/cluster/kinds/scripts/trainer_requests.py"
    assert kube.run(programs("clients") / "python", script, fleet.namespace).stdout == "done\n"
    eventually(lambda: not one.pods())


def test_a_job_keeps_its_runtime_and_a_missing_one_is_refused(kube, fleet, one):
    own = runtime("own", kind="TrainingRuntime")
    (job,) = fleet.send_file(trainjob("kept", "own", "TrainingRuntime", suspend=True), own, runtime("torch"))["items"]
    (error,) = fleet.submit(trainjob("lost", "tourch"), 422)["errors"]
    assert error["field"] == "spec.runtimeRef.name"
    assert "ClusterTrainingRuntime torch, TrainingRuntime own" in error["message"]

    kube.kubectl("delete", "trainingruntime", "own")
    fleet.gateway.stop()
    fleet.start_secure_gateway()
    assert kube.get("clustertrainingruntime", "torch")["metadata"].get("namespace") is None
    fleet.submit(trainjob("after", "torch", suspend=True))
    kube.kubectl("patch", "trainjob", "kept", "--type=merge", "-p", '{"spec": {"suspend": false}}')
    fleet.wait(job, "Running")
    kube.kubectl("label", "trainjob", "kept", "team=vision")
    assert variables(one.pods()["kept-node-0-0"])["PET_MASTER_ADDR"] == "kept-node-0-0.kept"
    fleet.cli("companion", "delete", "clustertrainingruntimes/torch")
    assert "none exists" in fleet.submit(trainjob("late", "torch"), 422)["detail"]


def test_each_policy_tells_the_nodes_how_to_meet(fleet):
    def told(policy, **trainer):
        objects = rendered(fleet, runtime("r", {policy: {}}), trainjob("t", "r", trainer={"numNodes": 3, **trainer}))
        return variables(objects["Pod/t-node-0-2"])

    gpus = {"resourcesPerNode": {"limits": {GPU: 4}}}
    torch = {"NNODES": "3", "NODE_RANK": "2", "MASTER_ADDR": "t-node-0-0.t", "MASTER_PORT": "29500"}
    assert {key: told("torch")["PET_" + key] for key in torch} == torch
    for trainer, processes in [
        ({}, "1"),
        (gpus, "auto"),
        ({"numProcPerNode": 2, **gpus}, "2"),
        ({"resourcesPerNode": {"requests": {"cpu": "2500m"}}}, "3"),
    ]:
        assert told("torch", **trainer)["PET_NPROC_PER_NODE"] == processes
    jax = {"JAX_NUM_PROCESSES": "3", "JAX_PROCESS_ID": "2", "JAX_COORDINATOR_ADDRESS": "t-node-0-0.t:29500"}
    assert jax.items() <= told("jax").items()
    assert {"DMLC_NUM_WORKER": "12", "DMLC_TASK_ID": "2"}.items() <= told("xgboost", **gpus).items()


def test_an_mpi_launcher_gets_the_hosts_and_the_keys(fleet):
    stored = runtime("r", {"mpi": {"runLauncherAsNode": True}}, [step("launcher"), step("node", None)])
    trainer = {"numNodes": 3, "resourcesPerNode": {"limits": {GPU: 4}}}
    objects = rendered(fleet, stored, trainjob("t", "r", trainer=trainer))
    hosts = ["t-launcher-0-0", "t-node-0-0", "t-node-0-1"]
    assert objects["ConfigMap/t-mpi-hostfile"]["data"]["hostfile"] == "".join(f"{host}.t slots=4\n" for host in hosts)
    assert variables(objects["Pod/t-launcher-0-0"])["OMPI_MCA_orte_default_hostfile"] == "/etc/mpi/hostfile"
    node = objects["Pod/t-node-0-1"]["spec"]["containers"][0]
    assert node["resources"]["limits"] == {GPU: "4"} and node["volumeMounts"][0]["mountPath"] == "/root/.ssh"


def test_initializers_and_every_form_of_override(fleet):
    first = step("dataset-initializer", "dataset-initializer", "dataset-initializer")
    stored = runtime("r", jobs=[first, step("node", dependsOn=[{"name": "dataset-initializer", "status": "Complete"}])])
    target = {"targetJobs": [{"name": "node"}]}
    container = {"name": "node", "env": [{"name": "B", "value": "b"}]}
    patch = {"template": {"spec": {"template": {"spec": {"serviceAccountName": "trainer"}}}}, "name": "node"}
    job = trainjob(
        "t",
        "r",
        initializer={"dataset": {"storageUri": "hf://a/b", "secretRef": {"name": "hub"}}},
        trainer={"image": "mine", "env": [{"name": "A", "value": "job"}]},
        podSpecOverrides=[{**target, "nodeSelector": {"pool": "a"}}],
        podTemplateOverrides=[{**target, "spec": {"containers": [container]}}],
        runtimePatches=[{"manager": "m", "trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": [patch]}}}}],
    )
    objects = rendered(fleet, stored, job)
    fetch, node = objects["Pod/t-dataset-initializer-0-0"], objects["Pod/t-node-0-0"]
    assert variables(fetch)["STORAGE_URI"] == "hf://a/b"
    assert fetch["spec"]["containers"][0]["envFrom"] == [{"secretRef": {"name": "hub"}}]
    assert (node["spec"]["nodeSelector"], node["spec"]["serviceAccountName"]) == ({"pool": "a"}, "trainer")
    assert {"A": "job", "B": "b"}.items() <= variables(node).items()
    assert node["spec"]["containers"][0]["image"] == "mine"

    job["spec"]["initializer"]["model"] = {"storageUri": "hf://c"}
    job["spec"]["podSpecOverrides"][0]["targetJobs"] = [{"name": "nodes"}]
    job["spec"]["trainer"]["resourcesPerNode"] = {"limits": {GPU: "0.5"}}
    errors = fleet.cli("lint", "-f-", input=f"{json.dumps(stored)}\n---\n{json.dumps(job)}", status=1).stderr
    limit = f"trainer.resourcesPerNode.limits.{GPU}"
    for field in ("initializer.model", "podSpecOverrides[0].targetJobs[0].name", limit):
        assert f"error: spec.{field}:" in errors


def test_lint_alone_checks_what_it_can_and_render_needs_the_runtime(fleet):
    text = json.dumps(trainjob("t", "elsewhere", trainer={"numNodes": 2}))
    assert "is not among the files" in fleet.cli("lint", "-f-", input=text).stderr
    assert "add its manifest" in fleet.cli("render", "-f-", input=text, status=1).stderr


def test_a_runtime_with_no_trainer_step_runs_as_it_is_written(fleet):
    job = trainjob("t", "r", trainer={"image": "other", "numNodes": 2})
    plain = runtime("r", jobs=[step("own", role=None, container="main")])
    [pod] = [each for each in rendered(fleet, plain, job).values() if each["kind"] == "Pod"]
    assert pod["spec"]["containers"][0]["image"] == "bash" and "PET_NNODES" not in variables(pod)
    assert "is left out" in fleet.cli("lint", "-f-", input=yaml.safe_dump_all([plain, job])).stderr
    misnamed = yaml.safe_dump_all([runtime("r", jobs=[step("own", container="main")]), job])
    assert "container named node" in fleet.cli("lint", "-f-", input=misnamed, status=1).stderr


def test_a_served_job_keeps_its_runtime_too(fleet, west):
    west.add_node("n", 8)
    operator = fleet.start_operator(west, "--serve", "trainjobs.trainer.kubeflow.org")
    west.apply(trainjob("t", "own", "TrainingRuntime", trainer={"numNodes": 2}))
    west.apply(runtime("own", kind="TrainingRuntime"))
    pods = west.await_pods("t-node-0-0", "t-node-0-1")
    west.delete("trainer.kubeflow.org/v1alpha1/trainingruntimes", "own")
    operator.stop()
    operator.start()
    west.delete("pods", "t-node-0-1")
    west.await_pods(*pods, unlike=[pods["t-node-0-1"]])
    for name in pods:
        west.end_pod(name)
    eventually(lambda: condition(west.get("trainjobs", "t"), "Complete"))
    assert west.get("trainjobs", "t")["status"]["jobsStatus"][0]["succeeded"] == 1

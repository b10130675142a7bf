"""kubectl, Helm, TorchX and the Python client, pointed at the gateway and otherwise unchanged."""
import json
import re

import pytest

from harness import ROOT, eventually
from harness.jobs import CLAIM, batch, companion, elastic, mounting, needing_secret, pytorch, template, volcano, workers
from harness.kubeapi import HIDDEN, MERGE, as_sent
from harness.lab import programs

CHART = ROOT / "tests/cluster/clients/charts/train"


def test_kubectl_takes_a_job_through_its_life(fleet, kube, one):
    watcher, watched = kube.follow("watched", "get", "pytorchjobs", "-w")
    try:
        job = elastic("train", 2, 1, 4, gpus=1)
        assert kube.apply(job).stdout == "pytorchjob.kubeflow.org/train created\n"
        one.await_pods(*workers("train", 2))
        kube.kubectl("wait", "--for=condition=Running", "pytorchjob/train")
        generation = kube.get("pytorchjob", "train")["metadata"]["generation"]
        assert "created" not in kube.apply(job).stdout
        assert kube.get("pytorchjob", "train")["metadata"]["generation"] == generation

        job["metadata"]["labels"] = {"team": "vision"}
        job["spec"]["pytorchReplicaSpecs"]["Worker"]["replicas"] = 3
        assert kube.apply(job).stdout == "pytorchjob.kubeflow.org/train configured\n"
        one.await_pods(*workers("train", 3))
        assert as_sent(kube.get("pytorchjob", "train")) == job["spec"]
        eventually(
            lambda: kube.kubectl("get", "pytorchjobs", "-l", "team=vision").stdout.split(),
            lambda words: words[:11] == "NAME STATE CLUSTER GPUS QUEUE AGE train Running east 3 default".split(),
        )

        job["spec"]["pytorchReplicaSpecs"]["Worker"]["template"]["spec"]["containers"][0]["image"] = "other"
        refusal = kube.apply(job, status=1).stderr
        assert "spec.pytorchReplicaSpecs.Worker.template.spec.containers[0].image: cannot change" in refusal

        assert "scaled" in kube.kubectl("scale", "pytorchjob/train", "--replicas=1").stdout
        one.await_pods("train-worker-0")
        assert "4" in kube.kubectl("scale", "pytorchjob/train", "--replicas=9", status=1).stderr
        described = kube.kubectl("describe", "pytorchjob", "train").stdout
        assert re.search(r"Normal +Placed .* muster-gateway +.*east", described), described
        assert kube.kubectl("get", "pods").stdout.split()[4:7] == ["train-worker-0", "Running", "east"]

        logs, logged = kube.follow("logged", "logs", "-f", "train-worker-0")
        eventually(logged.read_text, lambda text: "pod train-worker-0" in text)
        one.end_pod("train-worker-0")
        assert logs.wait(30) == 0 and logged.read_text().endswith("ended as Succeeded\n")
        kube.kubectl("wait", "--for=condition=Succeeded", "pytorchjob/train")
        assert "AlreadyExists" in kube.kubectl("create", "-f-", input=job, status=1).stderr
        assert "deleted" in kube.kubectl("delete", "pytorchjob", "train").stdout
        eventually(lambda: not one.pods() and not one.all("musterjobs"))
        assert "NotFound" in kube.kubectl("get", "pytorchjob", "train", status=1).stderr
        assert "created" in kube.kubectl("create", "-f-", input=job).stdout
        eventually(watched.read_text, lambda text: re.search(r"(?s)train +Running.*Succeeded.*Deleted.*Running", text))
    finally:
        watcher.kill()
        watcher.wait()


def test_kubectl_applies_on_the_server_side(fleet, kube):
    job = pytorch("train", 2, annotations={"note": "first"})
    assert "serverside-applied" in kube.apply(job, "--server-side").stdout
    version = kube.get("pytorchjob", "train")["metadata"]["resourceVersion"]
    kube.apply(job, "--server-side")
    assert kube.get("pytorchjob", "train")["metadata"]["resourceVersion"] == version

    job = pytorch("train", 3)
    assert "+      replicas: 3" in kube.kubectl("diff", "--server-side", "-f-", input=job, status=1).stdout
    kube.apply(job, "--server-side")
    stored = kube.get("pytorchjob", "train")
    assert as_sent(stored) == job["spec"] and "note" not in stored["metadata"].get("annotations", {})

    rival = ("--server-side", "--field-manager=rival")
    assert 'conflict with "kubectl": .spec.pytorch' in kube.apply(pytorch("train", 4), *rival, status=1).stderr
    kube.apply(pytorch("train", 4), *rival, "--force-conflicts")
    assert fleet.call("GET", "/v1/jobs")["items"][0]["roles"][0]["replicas"] == 4


@pytest.mark.parametrize("by_kubectl", [True, False])
def test_an_apply_on_the_server_side_does_not_undo_a_resize(fleet, kube, by_kubectl):
    job = elastic("train", 2, 1, 4)
    kube.apply(job, "--server-side")
    if by_kubectl:
        kube.kubectl("scale", "pytorchjob/train", "--replicas=3")
    else:
        fleet.post({"id": kube.get("pytorchjob", "train")["metadata"]["uid"]}, "scale", replicas=3)
    refusal = kube.apply(job, "--server-side", status=1).stderr
    assert 'conflict with "muster": .spec.pytorchReplicaSpecs.Worker.replicas' in refusal
    del job["spec"]["pytorchReplicaSpecs"]["Worker"]["replicas"]
    kube.apply(job, "--server-side")
    assert kube.get("pytorchjob", "train")["spec"]["pytorchReplicaSpecs"]["Worker"]["replicas"] == 3


def test_kubectl_knows_every_kind_and_says_what_is_not_served(fleet, kube):
    assert "muster-" in kube.kubectl("version").stdout
    names = kube.kubectl("api-resources", "-oname").stdout.split()
    assert {"jobs.batch", "jobs.batch.volcano.sh", "tfjobs.training.kubedl.io", "musterjobs.muster.dev"} <= set(names)
    assert "pytorchReplicaSpecs" in kube.kubectl("explain", "pytorchjob.spec").stdout
    both = [batch("plain"), volcano("gang", [{"name": "w", "replicas": 2}])]
    kube.apply({"apiVersion": "v1", "kind": "List", "items": both})
    kube.kubectl("apply", "-f", ROOT / "examples/musterjob.yaml")
    assert kube.kubectl("get", "jobs", "-oname").stdout == "job.batch/plain\n"
    assert kube.kubectl("get", "vcjob", "-oname").stdout == "job.batch.volcano.sh/gang\n"
    assert len(kube.kubectl("get", "all", "-oname").stdout.split()) == 3
    assert "Submitted" in kube.kubectl("describe", "job", "plain").stdout

    both[0]["spec"]["template"]["spec"]["containers"][0]["image"] = "other"
    kube.apply(both[0])
    assert as_sent(kube.get("job", "plain")) == both[0]["spec"]
    kube.kubectl("label", "job", "plain", "a=b")
    kube.kubectl("patch", "job", "plain", "-p", '{"spec": {"suspend": true}}')
    assert fleet.call("GET", "/v1/jobs?name=plain")["items"][0]["state"] == "Suspended"

    assert "does not serve this" in kube.kubectl("get", "--raw", "/api/v1/nodes", status=1).stderr
    typo = pytorch("typo", runPolicy={"backofLimit": 1})
    assert 'did you mean "backoffLimit"' in kube.apply(typo, status=1).stderr
    assert "(server dry run)" in kube.apply(pytorch("tried"), "--dry-run=server").stdout
    assert not kube.get("pytorchjobs")["items"]


def test_torchx_runs_follows_and_cancels(fleet, kube, one):
    def torchx(*arguments):
        result = kube.run(programs("clients") / "torchx", *arguments)
        return result.stdout, result.stdout + result.stderr

    settings = f"queue=default,namespace={fleet.namespace}"
    started, _ = torchx(
        "run", "-s", "kubernetes", "-cfg", settings, "--workspace=", "utils.echo", "--image=bash", "--num_replicas=2"
    )
    handle = started.strip()
    name = handle.split(":")[-1]
    one.await_pods(f"{name}-echo-0-0", f"{name}-echo-1-0")
    eventually(lambda: torchx("status", handle)[1], lambda text: text.count("RUNNING") == 3)
    assert f"pod {name}-echo-1-0" in torchx("log", handle + "/echo/1")[1]
    torchx("cancel", handle)
    eventually(lambda: not one.pods())


def test_the_python_client_creates_and_watches(fleet, kube, one):
    job = pytorch("brief", 2, pod=template(annotations={"lab/run-for": "1s"}))
    script = ROOT / "tests/cluster/clients/scripts/kubernetes_client.py"
    lines = kube.run(programs("clients") / "python", script, fleet.namespace, input=json.dumps(job)).stdout.splitlines()
    assert lines[0].startswith("ADDED") and "MODIFIED Created Running" in lines
    assert lines[-3:] == ["MODIFIED Created Succeeded", "1", "Job typed other"]


def test_kubeflows_sdk_finds_a_run_policy_that_is_not_stored(fleet, kube):
    job = fleet.submit(pytorch("bare"))
    assert kube.call("GET", kube.jobs)["items"][0]["spec"]["runPolicy"] == {}
    kube.kubectl("label", "pytorchjob", "bare", "a=b")
    assert fleet.job(job, "/manifest")["spec"] == pytorch("bare")["spec"]


def test_kubectl_finds_a_jobs_own_pods(fleet, kube, one):
    for name in ("first", "second"):
        kube.apply(batch(name))
    one.await_pods("first-worker-0", "second-worker-0")
    for name in ("first", "second"):
        assert f"pod {name}-worker-0" in kube.kubectl("logs", f"job/{name}").stdout
        assert f"/pods/{name}-worker-0/exec" in kube.kubectl("exec", "-v6", f"job/{name}", "--", "id", status=1).stderr
    exported = kube.get("job", "first")
    by_uid = f"-lcontroller-uid={exported['metadata']['uid']}"
    assert kube.kubectl("get", "pods", by_uid, "-oname").stdout == "pod/first-worker-0\n"

    kube.apply({**batch("copy"), "spec": exported["spec"]})
    one.await_pods("first-worker-0", "second-worker-0", "copy-worker-0")
    assert "pod copy-worker-0" in kube.kubectl("logs", "job/copy").stdout

    one.end_pod("first-worker-0")
    kube.kubectl("wait", "--for=condition=Complete", "job/first")
    fleet.wait({"id": exported["metadata"]["uid"]}, "Succeeded")
    eventually(lambda: kube.kubectl("logs", "job/first", status=None).stdout, lambda text: "ended as Succeeded" in text)


def test_kubectl_is_told_what_a_token_may_do(fleet, kube):
    def allowed(*questions):
        answers = {each: kube.kubectl("auth", "can-i", *each.split(), status=None).stdout for each in questions}
        assert all(re.match("yes|no", answer) for answer in answers.values()), answers
        return {each for each in questions if answers[each] == "yes\n"}

    of_viewer = {"list pods", "list jobs -A", "get pods --subresource=log"}
    of_user = of_viewer | {"create pytorchjobs", "get secrets", "create pods --subresource=exec"}
    of_admin = of_user | {"get jobs -n other", "delete queues", "create localqueues"}
    questions = of_admin | {"list nodes", "delete events", "create jobs -n kube-system"}
    assert allowed(*questions) == of_admin
    admin = fleet.token
    for role, expected in (("user", of_user), ("viewer", of_viewer)):
        fleet.token = admin
        fleet.become(role, role, fleet.namespace)
        kube.sign_in()
        assert allowed(*questions) == expected
    rules = kube.kubectl("auth", "can-i", "--list").stdout
    assert re.search(r"jobs.batch .*\[get list watch\]", rules) and "secrets" not in rules
    assert "viewer" in kube.kubectl("auth", "whoami").stdout


@pytest.fixture
def helm(fleet, kube):
    program = programs("helm") / "helm"
    fleet.admin = fleet.become("ann", "user", fleet.namespace)
    kube.sign_in()
    return lambda *arguments, **more: kube.run(program, *arguments, **more)


@pytest.mark.parametrize("server_side", ["true", "false"])
def test_helm_takes_a_chart_through_its_life(fleet, kube, helm, server_side):
    helm("install", "run", CHART, f"--server-side={server_side}", "--create-namespace", "--set", "settings.OLD=1")
    (release,) = json.loads(helm("list", "-ojson").stdout)
    assert (release["name"], release["status"]) == ("run", "deployed")
    helm("upgrade", "run", CHART, "--set", "settings.NEW=2,image=other")
    assert kube.get("configmap", "run")["data"] == {"NEW": "2"}
    assert kube.get("job", "run")["spec"]["template"]["spec"]["containers"][0]["image"] == "other"
    helm("rollback", "run")
    assert kube.get("configmap", "run")["data"] == {"OLD": "1"}
    assert not helm("uninstall", "run", "--wait").stderr
    assert not kube.get("jobs,configmaps,secrets")["items"]


def test_helm_uninstalls_a_claim_that_only_its_own_release_uses(fleet, kube, helm, tmp_path):
    """Helm deletes a claim before it deletes a job of a kind that it does not know."""
    chart, pod = tmp_path / "chart", template(volumes=mounting("data"))
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: saver, version: 1.0.0}")
    (chart / "templates/job.yaml").write_text(json.dumps(pytorch("saver", pod=pod)))
    (chart / "templates/claim.yaml").write_text(json.dumps(companion("PersistentVolumeClaim", "data", spec=CLAIM)))
    helm("install", "run", chart)
    assert "unfinished job saver" in kube.kubectl("delete", "pvc", "data", status=1).stderr
    helm("uninstall", "run")
    assert not kube.get("pvc,pytorchjobs")["items"]
    helm("install", "run", chart)
    fleet.submit(pytorch("reader", pod=pod))
    assert "unfinished job reader" in helm("uninstall", "run", status=1).stderr


def test_helm_waits_for_a_job_to_end(fleet, kube, one, helm):
    waited = helm("install", "run", CHART, "--wait=legacy", "--wait-for-jobs", "--timeout=1s", status=1)
    assert "deadline exceeded" in waited.stderr
    one.await_pods("run-worker-0")
    one.end_pod("run-worker-0")
    helm("upgrade", "run", CHART, "--wait=legacy", "--wait-for-jobs", "--timeout=45s")
    kube.kubectl("label", "job", "run", "a=b")


def test_only_its_owner_reads_a_helm_release(fleet, kube, helm):
    helm("install", "run", CHART, "--set", "token=hunter2")
    assert "hunter2" in helm("get", "manifest", "run").stdout
    assert kube.get("secret", "run")["data"] == {"token": HIDDEN}
    secrets = f"/api/v1/namespaces/{fleet.namespace}/secrets/"
    refusal = kube.call("PATCH", secrets + "run", 422, json={"type": "helm.sh/release.v1"}, headers=MERGE)
    assert "type: cannot change" in refusal["message"]

    fleet.token = fleet.admin
    release = secrets + "sh.helm.release.v1.run.v1"
    assert kube.call("GET", release)["data"] != {"release": HIDDEN}
    fleet.become("bob", "user", fleet.namespace)
    kube.sign_in()
    listed = helm("list", "-ojson")
    assert json.loads(listed.stdout) == [] and "only whoever made a release" in listed.stderr
    assert kube.call("GET", release)["data"] == {"release": HIDDEN}
    kube.call("PATCH", release, 403, json={"stringData": {"more": "mine"}}, headers=MERGE)
    reader = pytorch("reader", pod=needing_secret("sh.helm.release.v1.run.v1", 0))
    assert "belongs to ann" in kube.call("POST", kube.jobs, 422, json=reader)["message"]

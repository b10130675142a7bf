"""Files that were written for Kueue and the other controllers, with what those have around a job."""
import json

import pytest
import yaml

from harness.jobs import (
    bare_pod,
    companion,
    jobset,
    manifest,
    pytorch,
    ray_group,
    rayjob,
    replicated,
    template,
    volcano,
)

QUEUE, RUN_TIME = "kueue.x-k8s.io/queue-name", "provreq.kueue.x-k8s.io/maxRunDurationSeconds"
EXCLUSIVE, TOPOLOGY = "alpha.jobset.sigs.k8s.io/exclusive-topology", "kueue.x-k8s.io/podset-required-topology"
PLACES = {
    "job": "metadata",
    "Job": "spec.replicatedJobs[0].template.metadata",
    "pod": "spec.replicatedJobs[0].template.spec.template.metadata",
}


def lint(fleet, *documents, status=0):
    text = yaml.safe_dump_all(documents)
    return json.loads(fleet.cli("lint", "-f", "-", "-o", "json", input=text, status=status).stdout)["items"]


def fields(findings):
    return [finding["field"] for finding in findings]


def metadata_at(job, place):
    inner = job["spec"]["replicatedJobs"][0]["template"]
    return {"job": job, "Job": inner, "pod": inner["spec"]["template"]}[place].setdefault("metadata", {})


@pytest.mark.parametrize(
    "entries, key, scheduler, honoured_at",
    [
        ("labels", QUEUE, None, ["job"]),
        ("annotations", QUEUE, None, []),
        ("labels", "kueue.x-k8s.io/max-exec-time-seconds", None, []),
        ("annotations", RUN_TIME, None, ["job"]),
        ("annotations", TOPOLOGY, None, ["pod"]),
        ("annotations", "kueue.x-k8s.io/podset-slice-size", None, []),
        ("annotations", "kueue.x-k8s.io/of-a-later-release", None, []),
        ("annotations", EXCLUSIVE, None, ["job", "Job"]),
        ("annotations", "alpha.jobset.sigs.k8s.io/no-schedule-taint", None, []),
        ("annotations", "volcano.sh/preemptable", None, []),
        ("annotations", "volcano.sh/preemptable", "volcano", ["job", "pod"]),
        ("annotations", "scheduling.k8s.io/group-name", "volcano", []),
        ("annotations", "trainer.kubeflow.org/progress", None, []),
        ("annotations", "poddefault.admission.kubeflow.org/exclude", None, ["pod"]),
        ("annotations", "example.com/owner", None, list(PLACES)),
    ],
)
def test_another_projects_key_is_honoured_where_it_stands_or_warned_of(fleet, entries, key, scheduler, honoured_at):
    jobs = [jobset("j", replicated("a", pod=template(schedulerName=scheduler))) for _ in PLACES]
    for job, place in zip(jobs, PLACES):
        metadata_at(job, place)[entries] = {key: "600" if key == RUN_TIME else "a"}
    assert [fields(item["warnings"]) for item in lint(fleet, *jobs)] == [
        [] if place in honoured_at else [f"{path}.{entries}.{key}"] for place, path in PLACES.items()
    ]


def test_a_template_may_repeat_what_its_job_says(fleet):
    job = jobset("j", replicated("a"))
    for place in ("job", "pod"):
        metadata_at(job, place).update(labels={QUEUE: "a"}, annotations={RUN_TIME: "600"})
    assert lint(fleet, job)[0]["warnings"] == []


def test_jobsets_annotation_is_warned_of_once_on_any_other_kind(fleet):
    jobs = [pytorch("j"), bare_pod("j"), volcano("j", [{"name": "a", "replicas": 1}])]
    for job in jobs:
        job["metadata"]["annotations"] = {EXCLUSIVE: "zone"}
    assert [fields(item["warnings"]) for item in lint(fleet, *jobs)] == [[f"metadata.annotations.{EXCLUSIVE}"]] * 3


def test_a_parameter_that_no_request_would_take_is_refused(fleet):
    (item,) = lint(fleet, pytorch("j", annotations={RUN_TIME: "9" * 256}), status=1)
    assert fields(item["errors"]) == [f"metadata.annotations.{RUN_TIME}"]


def test_a_run_time_that_is_no_number_of_seconds_is_warned_of(fleet):
    items = lint(fleet, *(pytorch("j", annotations={RUN_TIME: value}) for value in ("1h", "-5", "0", "")))
    assert [fields(item["warnings"]) for item in items] == [[f"metadata.annotations.{RUN_TIME}"]] * 4


def wrapper(*objects, version="v1beta2", **spec):
    components = [{"template": each, "podSets": [{"path": "template"}]} for each in objects]
    return manifest(f"workload.codeflare.dev/{version}", "AppWrapper", "around", {"components": components, **spec})


def test_a_file_with_its_namespace_and_an_appwrapper_is_taken_unchanged(gateway):
    retries, name = "workload.codeflare.dev.appwrapper/retryLimit", gateway.namespace
    gateway.queue("lab")
    wrapped = wrapper(companion("ConfigMap", "settings", data={"a": "b"}), pytorch("inner"))
    wrapped["metadata"].update(namespace=name, labels={QUEUE: "lab"}, annotations={retries: "1"})
    text = yaml.safe_dump_all([companion("Namespace", name, {"labels": {"istio-injection": "enabled"}}), wrapped])
    gateway.become("ada", "user", name)

    reply = gateway.call("POST", "/v1/files?dryRun=true", data=text)
    assert [each["name"] for each in reply["companions"]] == ["settings"]
    assert fields(reply["warnings"]) == ["", f"metadata.annotations.{retries}"]
    assert gateway.cli("submit", "-f", "-", input=text).stderr.count(f'of Namespace "{name}" are not applied') == 1
    job = gateway.call("GET", f"/v1/jobs/inner?namespace={name}")
    assert (job["kind"], job["queue"], job["state"]) == ("PyTorchJob", "lab", "Queued")


def test_one_wrapped_job_beside_its_namespace_is_one_job_to_the_gateway(gateway):
    namespace = companion("Namespace", gateway.namespace, {"annotations": {"owner": "ada"}})
    job = gateway.submit(yaml.safe_dump_all([namespace, wrapper(pytorch("inner"), suspend=True)]))
    assert job["state"] == "Suspended" and "are not applied" in job["warnings"][0]["message"]
    gateway.post(job, "resume")
    assert gateway.post(job, "cancel")["name"] == "inner"
    assert "submitted" in gateway.cli("rerun", job["id"]).stdout


def test_a_fault_in_a_wrapped_job_has_its_line(fleet):
    text = yaml.safe_dump(wrapper(pytorch("inner", runPolcy={})))
    line = next(number for number, each in enumerate(text.splitlines(), 1) if "runPolcy" in each)
    assert f":{line}: error: spec.runPolcy" in fleet.cli("lint", "-f", "-", input=text, status=1).stderr


@pytest.mark.parametrize(
    "document, field, advice",
    [
        (wrapper(pytorch("j"), suspnd=True), "spec.suspnd", '"suspend"'),
        (wrapper(), "spec.components", "is empty"),
        (wrapper(pytorch("a"), pytorch("b")), "spec.components", "would not start together"),
        (wrapper(wrapper(pytorch("j"))), "kind", "the job that is within it"),
        (wrapper(version="v1beta1"), "apiVersion", "GenericItems"),
        (companion("Namespace", "lab"), "kind", "muster team create lab"),
    ],
)
def test_a_wrapper_or_a_namespace_that_cannot_be_taken_is_refused_with_its_fix(fleet, document, field, advice):
    ((error,),) = [item["errors"] for item in lint(fleet, document, status=1)]
    assert error["field"] == field and advice in error["message"]


@pytest.mark.parametrize("beside_job", [False, True])
def test_an_unknown_kind_is_to_be_taken_out_only_if_a_job_would_remain(gateway, beside_job):
    other = pytorch("j") if beside_job else companion("ConfigMap", "settings")
    documents = [manifest("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "unknown", {}), other]
    for findings in (lint(gateway, *documents, status=1)[0], gateway.send_file(*documents, expect=422)):
        (error,) = findings["errors"]
        assert ("take it out" in error["message"]) == beside_job
        assert ("such as a JobSet" in error["message"]) != beside_job


def test_volcanos_pod_group_gives_way_to_the_jobs_own(fleet):
    pod = template(schedulerName="volcano", annotations={"scheduling.k8s.io/group-name": "theirs"})
    group = manifest("scheduling.volcano.sh/v1beta1", "PodGroup", "theirs", {})
    text = yaml.safe_dump_all([group, pytorch("j", pod=pod)])
    printed = fleet.cli("render", "-f", "-", input=text)
    objects = {each["kind"]: each["metadata"] for each in yaml.safe_load_all(printed.stdout)}
    assert objects["PodGroup"]["name"] == objects["Pod"]["annotations"]["scheduling.k8s.io/group-name"] == "j"
    assert 'PodGroup "theirs" is left out' in printed.stderr


@pytest.mark.parametrize("replicas, verdict", [(1, "warnings"), (0, "errors")])
def test_an_autoscaled_ray_cluster_is_taken_unless_a_group_would_stay_empty(fleet, replicas, verdict):
    job = rayjob("j", ray_group("a", replicas, maxReplicas=4))
    job["spec"]["rayClusterSpec"]["enableInTreeAutoscaling"] = True
    (item,) = lint(fleet, job, status=1 - replicas)
    assert fields(item[verdict]) == ["spec.rayClusterSpec.enableInTreeAutoscaling"]


def test_a_job_is_sent_without_the_queue_and_the_pod_group_beside_it(gateway):
    gateway.queue("lab")
    documents = [
        manifest("scheduling.volcano.sh/v1beta1", "Queue", "lab", {"weight": 1}),
        manifest("scheduling.x-k8s.io/v1alpha1", "PodGroup", "theirs", {"minMember": 1}),
        volcano("j", [{"name": "a", "replicas": 1}], queue="lab"),
    ]
    (error,) = gateway.send_file(*documents, expect=422)["errors"]
    assert "give it to `muster queue apply`" in error["message"]
    sent = gateway.cli("submit", "-f", "-", input=yaml.safe_dump_all(documents))
    assert "submitted" in sent.stdout and sent.stderr.count("is left out") == 2

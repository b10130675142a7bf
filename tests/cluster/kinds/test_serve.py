"""The operator in place of other operators, with no gateway."""
import pytest

from harness import eventually, steadily
from harness.crds import bare_crd
from harness.jobs import assert_owned, batch, condition, elastic, mpi, pytorch, template, volcano, workers
from harness.lab import SERVED

pytestmark = pytest.mark.patient

VOLCANO = "batch.volcano.sh/v1alpha1/jobs"


@pytest.fixture
def served(fleet, east):
    east.add_node("big", 8)
    fleet.start_operator(east, "--serve", SERVED)
    return east


def test_gangs_queue_in_the_cluster_and_status_has_the_kinds_shape(served):
    served.apply(pytorch("first", 2, gpus=4, runPolicy={"ttlSecondsAfterFinished": 1}))
    served.apply(pytorch("second", 2, gpus=4))
    for pod in served.await_pods(*workers("first", 2)).values():
        assert_owned(pod, served.get("pytorchjobs", "first"))
    status = eventually(lambda: served.get("pytorchjobs", "first"), lambda job: condition(job, "Running"))["status"]
    assert status["conditions"][-1]["type"] == "Running" and status["replicaStatuses"]["Worker"]["active"] == 2
    assert eventually(lambda: condition(served.get("pytorchjobs", "second"), "Created"))["reason"] == "NoRoom"
    for name in workers("first", 2):
        served.end_pod(name)
    served.await_pods(*workers("second", 2))
    assert not served.get("pytorchjobs", "first") and not served.all("musterjobs")


def test_our_crds_refuse_bad_names_and_keep_misspelt_fields_for_the_operator_to_name(served):
    served.apply(pytorch("a" * 54, 10))
    for bad in (
        pytorch("b" * 54, 11),
        elastic("c" * 54, 1, 1, 11),
        mpi("1x", "v2beta1", template(), template()),
        volcano("1x", [{"name": "w", "replicas": 1}], plugins={"svc": []}),
    ):
        assert "is invalid" in served.apply(bad, check=False).stderr
    served.apply(volcano("1x", [{"name": "w", "replicas": 1}]))
    served.apply(pytorch("typo", runPolicy={"backofLimit": 1}))
    assert '"backoffLimit"' in eventually(lambda: condition(served.get("pytorchjobs", "typo"), "Failed"))["message"]
    eventually(lambda: served.get(VOLCANO, "1x").get("status", {}).get("state", {}).get("phase") == "Running")
    assert not served.pods("typo")


def test_managed_by_and_a_bad_edit(served):
    served.apply(pytorch("theirs", runPolicy={"managedBy": "kueue.x-k8s.io/multikueue"}))
    served.apply(pytorch("ours", runPolicy={"managedBy": "muster.dev/operator"}))
    before = served.await_pods("ours-worker-0")
    eventually(lambda: condition(served.get("pytorchjobs", "ours"), "Running"))
    steadily(lambda: "status" not in served.get("pytorchjobs", "theirs"), 0.5)
    served.patch("pytorchjobs", "ours", {"spec": {"nonsense": 1}})
    eventually(lambda: condition(served.get("pytorchjobs", "ours"), "SpecInvalid"))
    assert served.pods() == before
    served.end_pod("ours-worker-0")
    eventually(lambda: condition(served.get("pytorchjobs", "ours"), "Succeeded"))


def test_both_versions_of_mpijob(served):
    for name, version in [("old", "v1"), ("new", "v2beta1")]:
        served.apply(mpi(name, version, template(container="mpi"), template(container="mpi"), 1))
    pods = served.await_pods("old-launcher-0", "old-worker-0", "new-launcher-0", "new-worker-0")
    assert pods["old-worker-0"]["spec"]["containers"][0]["command"] == ["sleep", "365d"]
    assert pods["new-worker-0"]["spec"]["containers"][0]["command"] == ["/usr/sbin/sshd", "-De"]
    assert len(served.all("secrets")) == 1 and list(served.all("services")) == ["new"]


@pytest.mark.parametrize("code, end", [(0, "Complete"), (1, "Failed")])
def test_a_batch_job_handed_to_muster(served, code, end):
    served.apply(batch("plain", managedBy="muster.dev/operator", backoffLimit=0))
    served.await_pods("plain-worker-0")
    served.end_pod("plain-worker-0", code)
    eventually(lambda: condition(served.get("batch/v1/jobs", "plain"), end))


@pytest.mark.parametrize("policy", ["Foreground", "Background"])
def test_deletion_makes_no_child_again_and_a_successor_takes_none(served, policy):
    job = pytorch("twice", 2, pod=template(annotations={"lab/stop-for": "1s"}))
    served.apply(job)
    first = served.await_pods(*workers("twice", 2))
    created = served.record_pods()
    served.delete("pytorchjobs", "twice", propagationPolicy=policy)
    eventually(lambda: not served.get("pytorchjobs", "twice"))
    served.apply(job)
    for pod in served.await_pods(*workers("twice", 2), unlike=first.values()).values():
        assert_owned(pod, served.get("pytorchjobs", "twice"))
    assert len(created()) == 2


def test_a_job_that_another_operator_has_run_is_left_alone(fleet, west):
    west.add_node("big")
    west.apply(pytorch("done"))
    west.patch("pytorchjobs", "done/status", {"status": {"conditions": [{"type": "Succeeded", "status": "True"}]}})
    fleet.start_operator(west, "--serve", SERVED)
    west.apply(volcano("vc", [{"name": "w", "replicas": 1}], schedulerName="default-scheduler"))
    west.await_pods("vc-w-0")
    west.end_pod("vc-w-0")
    eventually(lambda: west.get(VOLCANO, "vc")["status"]["state"]["phase"] == "Completed")
    steadily(lambda: not west.pods("done"), 0.3)


def test_coscheduling_installed_a_moment_ago_is_used(served):
    crd = bare_crd("scheduling.x-k8s.io/v1alpha1", "PodGroup")
    served.apply(crd)
    served.kubectl("wait", "--for=condition=Established", "crd/podgroups.scheduling.x-k8s.io")
    served.apply(pytorch("co", 2, pod=template(1, schedulerName="scheduler-plugins-scheduler")))
    group = eventually(lambda: served.get("scheduling.x-k8s.io/v1alpha1/podgroups", "co"))
    assert group["spec"]["minMember"] == 2
    assert_owned(group, served.get("pytorchjobs", "co"))
    pod = eventually(lambda: served.pods().get("co-worker-0"))
    assert pod["metadata"]["labels"]["scheduling.x-k8s.io/pod-group"] == "co"


def test_a_converted_name_stays_through_a_resize(fleet, west):
    west.add_node("big")
    fleet.start_operator(west, "--serve", SERVED)
    name = "1" + "x" * 62
    job = volcano(name, [{"name": "w", "replicas": 9}], plugins={"svc": []}, schedulerName="default-scheduler")
    job["metadata"]["annotations"] = {"muster.dev/names": "convert"}
    west.apply(job)
    first = set(eventually(west.pods, lambda pods: len(pods) == 9))
    for replicas, told in [(11, "stays at 9"), (10, "10 of 10")]:
        job["spec"]["tasks"][0]["replicas"] = replicas
        west.apply(job)
        eventually(lambda: told in west.get(VOLCANO, name)["status"]["state"]["message"])
    assert first < set(west.pods())

"""A job's claims outlive its attempts, and the job stays with the cluster that has them."""
import pytest

from harness import case, eventually, steadily
from harness.jobs import CLAIM, keeper, pytorch, template
from harness.kubeapi import MERGE
from harness.queues import into

pytestmark = pytest.mark.patient

ANY_CLUSTER = {"muster.dev/volumes": "any-cluster"}


def claim_of(pod):
    return next(each["persistentVolumeClaim"] for each in pod["spec"]["volumes"] if "persistentVolumeClaim" in each)


def reader(name, annotations=None):
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    pod = template(1, volumes=[volume], terminationGracePeriodSeconds=1)
    return pytorch(name, pod=pod, annotations=annotations)


@pytest.fixture
def data(east, west):
    """Both clusters have a claim of this name."""
    for lab in (east, west):
        lab.add_volumes(1)
        lab.create("persistentvolumeclaims", "data", spec=CLAIM)


def test_a_jobs_own_claim_outlives_all_but_its_deletion(quick, one):
    fleet = quick
    one.add_volumes(1)
    one.create("resourcequotas", "one-claim", spec={"hard": {"persistentvolumeclaims": "1"}})
    job = fleet.run(case("own-volume.yaml"))
    claims = one.claims()
    assert [claim["metadata"].get("ownerReferences") for claim in one.all("persistentvolumeclaims").values()] == [None]

    fleet.post(job, "suspend")
    fleet.wait(job, "Suspended")
    fleet.gateway.kill()
    fleet.start_gateway()
    fleet.post(job, "resume")
    fleet.wait(job, "Running", attempt=2)
    urgent = fleet.run(pytorch("urgent", gpus=8, annotations=into("default", 5)))
    fleet.post(urgent, "cancel")
    fleet.wait(job, "Running", attempt=3)
    assert [claim_of(one.get("pods", "keeper-w-0"))["claimName"]] == list(claims)

    fleet.post(job, "cancel")
    fleet.wait(job, "Cancelled")
    steadily(lambda: one.claims() == claims, 2.5)
    fleet.cli("delete", job["id"])
    eventually(lambda: not one.claims())


def test_a_claim_goes_at_its_jobs_ttl_and_not_with_the_retention_of_records(fleet, east):
    fleet.config = {"keepFinished": "1s"}
    east.add_node("n", 8)
    east.add_volumes(3)
    fleet.join(east)
    kept, brief = fleet.run(keeper("kept")), fleet.run(keeper("brief", ttlSecondsAfterFinished=3))
    for name in east.pods():
        east.end_pod(name)
    fleet.wait(kept, "Succeeded")
    claims = east.claims()
    assert len(claims) == 2
    del claims["brief-pvc-0"]
    eventually(lambda: east.claims() == claims and len(fleet.call("GET", "/v1/jobs")["items"]) == 1)
    fleet.call("GET", f"/v1/jobs/{brief['id']}", 404)

    namesake = fleet.run(keeper("kept"))
    assert claim_of(east.get("pods", "kept-w-0"))["claimName"] == f"kept-pvc-0-{namesake['id']}"
    fleet.cli("delete", namesake["id"])
    eventually(lambda: east.claims() == claims)


def test_a_job_resumes_only_where_its_data_is_until_its_owner_says_otherwise(fleet, kube, east, west, data):
    for lab, preference in ((east, 1), (west, 0)):
        lab.add_node("n", 8)
        fleet.join(lab, "--preference", preference)
    job = fleet.run(reader("tied"))
    fleet.post(job, "suspend")
    fleet.wait(job, "Suspended")
    fleet.cli("cluster", "drain", "east")
    kube.call("PATCH", kube.jobs + "/tied", headers=MERGE, json={"metadata": {"labels": {"edited": "yes"}}})
    fleet.post(job, "resume")
    fleet.gateway.stop()
    fleet.start_secure_gateway()
    eventually(lambda: fleet.cluster(west)["ready"] and fleet.cluster(east)["ready"])
    message = fleet.wait(job, "Queued", reason="WaitingForVolumes")["message"]
    assert "its volumes are on east" in message and "draining" in message and "any-cluster" in message
    assert fleet.why(job)["west"] == "lacks the job's volumes, which are on east"
    assert not west.pods()

    kube.kubectl("annotate", "pytorchjob", "tied", "muster.dev/volumes=any-cluster")
    fleet.wait(job, "Running", cluster="west")
    fleet.cli("delete", job["id"])
    eventually(lambda: not west.pods())
    steadily(lambda: "data" in east.claims() and "data" in west.claims(), 1.5)


def test_neither_failover_nor_a_lost_cluster_moves_a_job_away_from_its_data(fleet, east, west, data, link):
    leased = {"muster.dev/failover-after": "3s"}
    tied, fails_over = fleet.run(reader("tied")), fleet.run(reader("leased", leased))
    free = fleet.run(reader("free", {**leased, **ANY_CLUSTER}))
    link.up = False
    fleet.wait(free, "Running", cluster="west")
    fleet.wait(fails_over, "Queued", reason="WaitingForVolumes")
    fleet.cli("cluster", "lost", "east")
    assert "any-cluster" in fleet.wait(tied, "Queued", reason="WaitingForVolumes")["message"]
    steadily(lambda: list(west.pods()) == ["free-worker-0"])

    link.up = True
    fleet.cli("cluster", "undrain", "east")
    for job in (tied, fails_over):
        fleet.wait(job, "Running", cluster="east")


def test_a_job_that_never_had_a_node_is_not_tied_to_the_cluster(fleet, east, west):
    west.add_volumes(1)
    for lab, preference in ((east, 1), (west, 0)):
        lab.add_node("n", 8)
        fleet.join(lab, "--preference", preference, gangTimeout="2s")
    job = fleet.submit(keeper("unbound"))
    eventually(east.claims)
    fleet.wait(job, "Running", cluster="west")
    fleet.cli("delete", job["id"])
    eventually(lambda: not east.claims() and not west.claims())


def test_the_annotation_has_one_value(gateway):
    refusal = gateway.submit(reader("job", {"muster.dev/volumes": "anywhere"}), 422)["errors"][0]
    assert refusal["field"].endswith("muster.dev/volumes") and "any-cluster" in refusal["message"]

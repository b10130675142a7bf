"""NVIDIA's ComputeDomain as a companion. The tests play its controller, and no driver stands behind the devices."""
import pytest

from harness import eventually, steadily
from harness.crds import bare_crd
from harness.jobs import by_claim, companion, pytorch

pytestmark = pytest.mark.patient

GROUP = "resource.nvidia.com"
CRD = bare_crd(f"{GROUP}/v1beta1", "ComputeDomain")


def domain(name="channel", metadata=None, **spec):
    spec = {"numNodes": 0, "channel": {"resourceClaimTemplate": {"name": name}}, **spec}
    return {**companion("ComputeDomain", "nvlink", metadata, spec=spec), "apiVersion": f"{GROUP}/v1beta1"}


def member_of_domain(name):
    return pytorch(name, pod=by_claim("channel"))


def join(fleet, lab, *arguments):
    lab.add_node("n")
    lab.add_devices("n", 2)
    fleet.join(lab, *arguments)


@pytest.fixture
def driver(east):
    east.apply(CRD)
    east.kubectl("wait", "--for=condition=Established", "crd", CRD["metadata"]["name"])
    return east


def copy_in(lab):
    return (lab.get("computedomains", "nvlink") or {}).get("metadata")


def test_a_domain_goes_ahead_of_its_job_to_a_cluster_that_serves_it(fleet, driver, west):
    join(fleet, west, "--preference", 1)
    job = fleet.send_file(domain(), member_of_domain("first"))["items"][0]
    eventually(lambda: f"does not serve {GROUP}/v1beta1" in str(fleet.job(job, "/events")))
    join(fleet, driver)
    made = eventually(lambda: copy_in(driver))
    steadily(lambda: not driver.all("musterjobs"), 1.5)
    driver.add_claim_template("channel", 1)
    fleet.wait(job, "Running", cluster="east")

    fleet.send_file(domain(metadata={"labels": {"changed": "yes"}}))
    steadily(lambda: copy_in(driver)["uid"] == made["uid"], 2.5)
    (error,) = fleet.send_file(domain(numNodes=4), expect=422)["errors"]
    assert error["field"] == "spec" and "cannot change" in error["message"]

    driver.patch("computedomains", "nvlink", {"metadata": {"finalizers": [f"{GROUP}/computeDomain"]}})
    fleet.cli("cluster", "drain", "west")
    fleet.cli("cancel", "--wait", job["id"])
    eventually(lambda: "deletionTimestamp" in copy_in(driver))
    second = fleet.submit(member_of_domain("second"))
    steadily(lambda: not driver.all("musterjobs"), 2)
    driver.patch("computedomains", "nvlink", {"metadata": {"finalizers": None}})
    fleet.wait(second, "Running", cluster="east")
    assert copy_in(driver)["uid"] != made["uid"]


def test_a_job_is_told_when_no_controller_makes_its_template(fleet, driver):
    join(fleet, driver)
    job = fleet.send_file(domain(), member_of_domain("j"))["items"][0]
    eventually(lambda: "no controller has made ResourceClaimTemplate channel" in str(fleet.job(job, "/events")))
    assert not driver.pods()


@pytest.mark.parametrize(
    "document, field",
    [
        (domain("Not a name"), "spec.channel.resourceClaimTemplate.name"),
        (domain(channel={}), "spec.channel.resourceClaimTemplate"),
        (domain(numNodes=-1), "spec.numNodes"),
    ],
)
def test_a_bad_domain_is_refused_by_field(gateway, document, field):
    assert [error["field"] for error in gateway.send_file(document, expect=422)["errors"]] == [field]

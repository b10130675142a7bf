"""GPUs by dynamic resource allocation, with slices that no driver stands behind."""
import json

import pytest
import yaml

from harness import case, eventually, steadily
from harness.jobs import by_claim, is_placeholder, manifest, nodes_of, pool, pytorch, template
from harness.lab import GPU, GPU_DRIVER, device_slice

pytestmark = pytest.mark.patient

NAMED = f"device.attributes['{GPU_DRIVER}'].productName"


def used(fleet):
    return fleet.call("GET", "/v1/queues/default")["gpus"]["used"]


def gpus(fleet, lab):
    return {entry["model"]: (entry["total"], entry["used"]) for entry in fleet.cluster(lab)["gpus"]}


def test_a_claim_waits_for_what_it_lacks_and_is_then_charged(fleet, east):
    claim, batch = yaml.safe_load_all(case("device-claim.yaml"))
    for name in "ab":
        east.add_node(name)
    fleet.join(east)
    job = fleet.submit(batch)

    def waits_for(words):
        eventually(lambda: fleet.why(job), lambda why: words in why.get("east", ""))

    waits_for("ResourceClaimTemplate four-gpus does not exist")
    east.apply(claim)
    waits_for("DeviceClass gpu.nvidia.com does not exist")
    east.add_devices(None, 0)
    waits_for("needs 4 GPUs on one node, the most free is 0")
    east.add_devices("a", 4)
    waits_for("has room for 1 of the 2")
    east.add_devices("b", 6)
    assert fleet.wait(job, "Running", attempt=1)["gpus"] == 8 == used(fleet)
    assert sorted(nodes_of(east.pods())) == ["a", "b"]
    eventually(lambda: gpus(fleet, east) == {"NVIDIA-H100": (10, 8)})
    steadily(lambda: gpus(fleet, east) == {"NVIDIA-H100": (10, 8)})
    fleet.post(job, "cancel")
    eventually(lambda: gpus(fleet, east) == {"NVIDIA-H100": (10, 0)} and not used(fleet))
    assert "NVIDIA-H100" in json.dumps(fleet.call("GET", "/v1/usage"))


def test_claims_count_against_a_cap_and_others_claims_against_the_room(fleet, east):
    east.add_node("a")
    east.add_devices("a", 8)
    east.add_claim_template("two", 2)
    east.create("pods", "stranger", spec=by_claim("two")["spec"])
    fleet.join(east)
    eventually(lambda: gpus(fleet, east) == {"NVIDIA-H100": (8, 2)})
    assert "has room for 3" in fleet.dry_run(pytorch("probe", 4, pod=by_claim("two")))["clusters"][0]["message"]
    assert "only to device claims" in fleet.dry_run(pytorch("probe", gpus=1))["clusters"][0]["message"]
    fleet.queue("default", cap={GPU: 4})
    first, second = (fleet.submit(pytorch(name, size, pod=by_claim("two"))) for name, size in [("x", 2), ("y", 1)])
    fleet.wait(first, "Running")
    steadily(lambda: fleet.job(second)["state"] == "Queued" and used(fleet) == 4)


def test_selectors_choose_the_model_and_one_that_cannot_be_evaluated_is_tried_and_charged(fleet, east):
    for name, model in [("a", "NVIDIA L4"), ("b", "NVIDIA H100")]:
        east.add_node(name)
        east.add_devices(name, 2, model)
    east.add_claim_template("plain", 2, f"{NAMED} == 'NVIDIA H100'")
    east.add_claim_template("odd", 2, f"{NAMED}.matches('L[0-9]$')")
    fleet.join(east)
    assert fleet.dry_run(pytorch("probe", pod=by_claim("odd")))["clusters"][0]["reason"] == "Unproven"
    created = east.record_pods()
    for name in ("plain", "odd"):
        fleet.run(pytorch(name, pod=by_claim(name)))
    assert list(map(is_placeholder, created())) == [False, True, False]
    assert nodes_of(east.pods()) == ["a", "b"] and used(fleet) == 4


def test_a_job_with_claims_preempts_and_is_preempted(quick, east):
    east.add_node("a")
    east.add_devices("a", 4)
    east.add_claim_template("four", 4)
    quick.join(east)
    low = quick.run(pytorch("low", pod=by_claim("four")))
    quick.run(pytorch("high", pod=by_claim("four"), annotations={"muster.dev/priority": "9"}))
    quick.wait(low, "Queued")


def test_a_pool_grows_for_a_claim(fleet, east):
    bare = pool(allocatable={"cpu": "16", "memory": "64Gi", "pods": "110"})
    east.add_devices(None, 0)
    east.add_claim_template("four", 4)
    east.autoscale({**bare, "slice": device_slice("", 4)})
    fleet.join(east, pools=[{**bare, "deviceClasses": {GPU_DRIVER: 4}}])
    job = fleet.run(pytorch("grown", 2, pod=by_claim("four")))
    assert (job["attempt"], len(east.all("nodes")), used(fleet)) == (1, 2, 8)


def test_an_operator_that_may_not_list_devices_still_runs_other_jobs(fleet, east):
    role = east.get("clusterroles", "muster-operator")
    rules = [rule for rule in role["rules"] if "resource.k8s.io" not in rule["apiGroups"]]
    east.add_node("a", 1)
    try:
        east.patch("clusterroles", "muster-operator", {"rules": rules})
        fleet.join(east)
        fleet.run(pytorch("plain", pod=template(1)))
        told = fleet.cli("doctor", status=1).stdout
        assert "cannot list resourceclaims" in told and "not checked: that takes the cluster's admin" in told
    finally:
        east.patch("clusterroles", "muster-operator", {"rules": role["rules"]})


def own_template(count):
    devices = {"requests": [{"name": "gpus", "exactly": {"deviceClassName": GPU_DRIVER, "count": count}}]}
    return manifest("resource.k8s.io/v1", "ResourceClaimTemplate", "own", {"spec": {"devices": devices}})


def test_a_template_that_comes_with_the_job_is_counted_and_so_it_preempts(quick, east):
    east.add_node("a")
    east.add_devices("a", 4)
    east.add_claim_template("four", 4)
    quick.join(east)
    low = quick.run(pytorch("low", pod=by_claim("four")))
    urgent = pytorch("high", pod=by_claim("own"), annotations={"muster.dev/priority": "9"})
    quick.send_file(own_template(4), urgent)
    quick.wait({"id": f"high?namespace={quick.namespace}"}, "Running", attempt=1, gpus=4)
    quick.wait(low, "Queued")


def test_what_a_template_came_to_does_not_outlive_its_edit(fleet, east):
    east.add_node("a")
    east.add_devices("a", 8)
    fleet.join(east)
    fleet.queue("default", cap={GPU: 4})
    fleet.send_file(own_template(8))
    job = fleet.submit(pytorch("job", pod=by_claim("own")))
    assert "8 GPUs" in fleet.job(job)["message"]
    fleet.send_file(own_template(2), expect=None)
    fleet.wait(job, "Running", attempt=1, gpus=2)


def test_a_class_that_maps_the_resource_lets_a_plain_pod_have_gpus_that_are_only_in_slices(fleet, east):
    east.add_node("a")
    east.add_devices("a", 4)
    east.patch("nodes", "a/status", {"status": {"allocatable": {GPU: None}, "capacity": None}})
    east.patch("deviceclasses", GPU_DRIVER, {"spec": {"extendedResourceName": GPU}})
    east.add_claim_template("two", 2)
    fleet.join(east)
    fleet.run(pytorch("plain", gpus=2))
    assert east.all("resourceclaims")
    steadily(lambda: gpus(fleet, east) == {"NVIDIA-H100": (4, 2)})
    fleet.run(pytorch("claims", pod=by_claim("two")))
    assert fleet.dry_run(pytorch("probe", gpus=1))["cluster"] is None


@pytest.mark.parametrize("first, second", [(1, 16), (4, 1)])
def test_a_job_is_fitted_and_charged_with_the_edition_that_it_keeps(fleet, east, first, second):
    east.add_node("a")
    east.add_devices("a", 8)
    fleet.join(east)
    for name, count in (("first", first), ("second", second)):
        fleet.send_file(own_template(count), pytorch(name, 2, pod=by_claim("own"), runPolicy={"suspend": True}))
    fleet.gateway.stop()
    fleet.start_gateway()
    fleet.queue("default", cap={GPU: 2})
    fleet.cli("resume", "first", "-n", fleet.namespace)
    job = {"id": f"first?namespace={fleet.namespace}"}
    if first > 1:
        steadily(lambda: fleet.job(job)["attempt"] == 0)
        fleet.queue("default", cap={GPU: 8})
    fleet.wait(job, "Running", attempt=1, gpus=2 * first)


@pytest.mark.parametrize("how", ["sent apart", "edited", "rerun", "a teammate's change"])
def test_an_edition_counts_however_the_job_came_to_keep_it(fleet, east, how):
    east.add_node("a")
    east.add_devices("a", 8)
    fleet.join(east)
    admin = fleet.become("ada", "user", fleet.namespace)
    first = pytorch("first", 2, pod=by_claim("own"), runPolicy={"suspend": True})
    if how == "sent apart":
        fleet.send_file(own_template(1))
        fleet.submit(first)
    else:
        fleet.send_file(own_template(1), first)
    if how == "edited":
        first["spec"]["runPolicy"]["backoffLimit"] = 3
        fleet.cli("submit", "--replace", "-f-", input=json.dumps(first))
    fleet.token = admin
    fleet.become("bob", "user", fleet.namespace)
    second = pytorch("second", pod=by_claim("own"), runPolicy={"suspend": True})
    fleet.send_file(own_template(16), *[second] * (how != "a teammate's change"), expect=None)
    name = "again" if how == "rerun" else "first"
    fleet.token = admin
    if how == "rerun":
        fleet.cli("rerun", "first", "--name", name, "-n", fleet.namespace)
    fleet.cli("resume", name, "-n", fleet.namespace)
    fleet.wait({"id": f"{name}?namespace={fleet.namespace}"}, "Running", timeout=15, attempt=1, gpus=2)


@pytest.mark.parametrize("made_again", [False, True])
def test_a_job_keeps_its_edition_of_a_template_that_is_deleted(fleet, east, made_again):
    east.add_node("a")
    east.add_devices("a", 10)
    fleet.join(east)
    fleet.send_file(own_template(4), pytorch("first", pod=by_claim("own"), runPolicy={"suspend": True}))
    fleet.cli("companion", "delete", "resourceclaimtemplate/own", "-n", fleet.namespace)
    if made_again:
        second = fleet.send_file(own_template(6), pytorch("second", pod=by_claim("own")))["items"][0]
        fleet.wait(second, "Running", gpus=6)
    others, first = used(fleet), {"id": f"first?namespace={fleet.namespace}"}
    fleet.queue("default", cap={GPU: others + 3})
    fleet.cli("resume", "first", "-n", fleet.namespace)
    eventually(lambda: fleet.job(first), lambda job: job["state"] == "Queued" and "4 GPUs" in job["message"])
    fleet.queue("default", cap={GPU: others + 4})
    fleet.wait(first, "Running", gpus=4)


def test_a_job_cannot_name_an_edition_that_it_does_not_have(fleet, east):
    east.add_node("a")
    east.add_devices("a", 8)
    fleet.join(east)
    fleet.send_file(own_template(1), pytorch("small", pod=by_claim("own")))
    fleet.wait({"id": f"small?namespace={fleet.namespace}"}, "Running")
    [sent] = east.all("musterjobs").values()
    key = "gateway.muster.dev/claim-templates"
    fleet.send_file(own_template(4), pytorch("large", pod=by_claim("own"), runPolicy={"suspend": True}))
    fleet.queue("default", cap={GPU: 3})
    job = fleet.submit(pytorch("liar", pod=by_claim("own"), annotations={key: sent["metadata"]["annotations"][key]}))
    assert "4 GPUs" in fleet.job(job)["message"]

"""The fit, the quotas, the charge and the pin are all about the pod as the cluster admits it."""
import pytest

from harness import eventually, steadily
from harness.jobs import is_placeholder, nodes_of, pool, pytorch, template
from harness.lab import GPU, HOST
from harness.queues import events, into
from harness.webhook import Webhook

pytestmark = pytest.mark.patient

TERMS = [{"matchExpressions": [{"key": "tier", "operator": "In", "values": ["a"]}]}]
AFFINITY = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": TERMS}}}
SELECTOR = [{"op": "add", "path": "/spec/nodeSelector", "value": {"tier": "a"}}]


def proxy(cpu):
    container = {"name": "proxy", "image": "proxy", "resources": {"requests": {"cpu": cpu}}}
    return [{"op": "add", "path": "/spec/containers/-", "value": container}]


def test_a_selector_that_a_policy_adds_chooses_the_node_and_the_gateway_learns_it(fleet, east):
    east.add_node("allowed", 8, {"tier": "a"})
    east.add_node("snug", 4)
    with Webhook(east, SELECTOR):
        fleet.join(east)
        for name in ("first", "second"):
            assert fleet.run(pytorch(name, gpus=4))["attempt"] == 1
        assert nodes_of(east.pods()) == ["allowed"] * 2
        third = fleet.submit(pytorch("third", gpus=4))
        steadily(lambda: fleet.job(third)["attempt"] == 0)
    fleet.wait(third, "Running", attempt=1)


@pytest.mark.clean
def test_a_replaced_affinity_is_fitted_and_the_pin_survives_it(fleet, east):
    for name, labels in (("a1", {"tier": "a"}), ("a2", {"tier": "a"}), ("snug", {})):
        east.add_node(name, 4 if labels else 2, labels)
    with Webhook(east, [{"op": "add", "path": "/spec/affinity", "value": AFFINITY}]):
        fleet.join(east)
        assert fleet.run(pytorch("job", 2, gpus=2))["attempt"] == 1
    assert nodes_of(east.pods()) == ["a1", "a1"]
    assert {pod["spec"]["nodeSelector"][HOST] for pod in east.pods().values()} == {"a1"}


def test_an_added_toleration_opens_tainted_nodes(fleet, east):
    east.add_node("tainted", 8, taints=[{"key": "gpu", "effect": "NoSchedule"}])
    added = [{"op": "add", "path": "/spec/tolerations/-", "value": {"key": "gpu", "operator": "Exists"}}]
    with Webhook(east, added):
        fleet.join(east)
        fleet.run(pytorch("job", gpus=1))


@pytest.mark.clean
def test_an_injected_container_counts_against_a_quota_before_any_pod_is_made(fleet, east):
    east.add_node("n", 8)
    east.create("resourcequotas", "cpu", spec={"hard": {"requests.cpu": "5"}})
    eventually(lambda: east.get("resourcequotas", "cpu")["status"].get("used"))
    pod = template(main={"resources": {"requests": {"cpu": "1"}}})
    with Webhook(east, proxy("2")):
        fleet.join(east)
        job = fleet.submit(pytorch("job", 2, pod=pod))
        eventually(lambda: fleet.why(job), lambda why: "needs 6 of requests.cpu" in why.get("east", ""))
    assert not east.pods() and "AdmissionRefused" not in events(fleet, job)


@pytest.mark.clean
def test_a_pool_grows_by_the_nodes_that_the_admitted_pods_need(fleet, east):
    east.autoscale(pool())
    created = east.record_pods()
    with Webhook(east, proxy("4")):
        fleet.join(east, pools=[pool()])
        fleet.run(pytorch("job", 2, pod=template(main={"resources": {"requests": {"cpu": "6"}}})))
    assert len(east.all("nodes")) == 2
    assert {pod["spec"]["resources"]["requests"]["cpu"] for pod in created() if is_placeholder(pod)} == {"10"}


@pytest.mark.clean
def test_no_job_is_stopped_on_a_node_that_the_preemptor_may_not_use(quick, east):
    east.add_node("allowed", 8, {"tier": "a"})
    east.add_node("forbidden", 4)
    quick.join(east)
    small, large = (quick.run(pytorch(name, gpus=gpus)) for name, gpus in (("small", 4), ("large", 8)))
    with Webhook(east, SELECTOR):
        urgent = template(main={"resources": {"limits": {GPU: 3}}})
        assert quick.run(pytorch("urgent", pod=urgent, annotations=into("default", 5)))["attempt"] == 1
    assert [quick.job(job)["attempt"] for job in (small, large)] == [1, 1]
    assert [quick.job(job)["state"] for job in (small, large)] == ["Running", "Queued"]


def test_a_gang_goes_on_trial_where_a_webhook_refuses_dry_runs(fleet, east):
    east.add_node("allowed", 8, {"tier": "a"})
    east.add_node("snug", 4)
    east.busy.webhook(SELECTOR, refuses_dry_runs=True)
    fleet.join(east)
    job = fleet.run(pytorch("job", gpus=4))
    assert nodes_of(east.pods()) == ["allowed"] and job["attempt"] == 1


def test_jobs_of_one_template_share_a_dry_run_and_a_slow_webhook_holds_up_no_other_namespace(fleet, east):
    east.add_node("n", 8)
    east.add_namespace(east.busy.others)
    slow = east.busy.webhook(delay=4).subject
    fleet.join(east)
    jobs = [fleet.submit(pytorch(name, gpus=1)) for name in ("a", "b", "c")]
    other = fleet.call("POST", f"/v1/jobs?namespace={east.busy.others}", json=pytorch("other", gpus=1))
    fleet.wait(other, "Running")
    slow.delay = 0
    assert not east.pods()
    for job in jobs:
        fleet.wait(job, "Running", attempt=1)
    assert [request["dryRun"] for request in slow.requests] == [True, False, False, False]

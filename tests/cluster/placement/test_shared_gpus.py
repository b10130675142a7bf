"""Part of a GPU runs, and is charged as that part."""
import pytest

from harness import eventually, steadily
from harness.jobs import elastic, is_placeholder, nodes_of, pytorch, template
from harness.lab import GPU

pytestmark = pytest.mark.patient


def charged(fleet):
    return fleet.call("GET", "/v1/queues/default")["used"].get(GPU)


def bind_as_hami(lab, node):
    """HAMi's scheduler is not here, so the test binds what is meant for it."""
    for name, pod in lab.pods().items():
        if pod["spec"]["schedulerName"] == "hami-scheduler" and "nodeName" not in pod["spec"]:
            binding = {"metadata": {"name": name}, "target": {"kind": "Node", "name": node}}
            lab.http.post(lab.url("pods", name + "/binding"), json=binding)


@pytest.mark.parametrize(
    "label",
    [
        {"nvidia.com/gpu.replicas": "2"},
        {"cloud.google.com/gke-max-shared-clients-per-gpu": "2"},
        {"nvidia.com/gpu.product": "NVIDIA-A30-MIG-2g.12gb"},
    ],
)
def test_two_halves_that_a_node_offers_fill_a_cap_of_one(fleet, east, label):
    east.add_node("a", 4, label)
    fleet.join(east)
    fleet.queue("default", cap={GPU: 1})
    fleet.run(pytorch("first", gpus=1))
    assert charged(fleet) == "500m"
    fleet.run(pytorch("second", gpus=1))
    assert charged(fleet) == "1" and fleet.dry_run(pytorch("third", gpus=1))["cluster"] is None


def test_what_only_another_scheduler_can_fit_goes_on_trial_and_is_charged_its_part(fleet, east):
    east.add_node("a", 10)
    registered = {"hami.io/node-nvidia-register": "GPU-1,10,16000,100,NVIDIA-T4,0,true:"}
    east.patch("nodes", "a", {"metadata": {"annotations": registered}})
    fleet.join(east)
    fleet.queue("default", cap={GPU: 1})
    half = template(main={"resources": {"limits": {GPU: 1, "nvidia.com/gpumem": 8000}}}, schedulerName="hami-scheduler")
    foreseen = fleet.dry_run(pytorch("probe", pod=half))
    assert foreseen["clusters"][0]["reason"] == "Unproven" and not foreseen["warnings"]
    created = east.record_pods()
    jobs = [fleet.submit(pytorch(name, pod=half)) for name in ("first", "second", "third")]

    def states():
        bind_as_hami(east, "a")
        return [fleet.job(job)["state"] for job in jobs]

    eventually(states, lambda now: now == ["Running", "Running", "Queued"])
    steadily(lambda: charged(fleet) == "1")
    assert sum(map(is_placeholder, created())) == 2


def test_a_job_that_is_charged_for_parts_gets_no_whole_gpu(fleet, east):
    model = {"cloud.google.com/gke-accelerator": "nvidia-l4"}
    east.add_node("shared", 6, {**model, "cloud.google.com/gke-max-shared-clients-per-gpu": "4"})
    east.add_node("whole", 4, model)
    fleet.join(east)
    fleet.queue("default", cap={GPU: 2})
    job = fleet.run(elastic("job", 4, 4, 8, gpus=1))
    fleet.gateway.stop()
    fleet.start_gateway()
    fleet.post(job, "scale", replicas=8)
    eventually(lambda: nodes_of(east.pods()) == ["shared"] * 6)
    steadily(lambda: charged(fleet) == "1500m" and len(east.pods()) == 6)
    east.patch("nodes", "shared", {"spec": {"unschedulable": True}})
    for index in range(3):
        east.evict(f"job-worker-{index}")
    steadily(lambda: "whole" not in nodes_of(east.pods()), 2)

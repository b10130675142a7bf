"""Gangs and roles in a hierarchy of blocks and sub-blocks."""
import pytest

from harness import eventually, steadily
from harness.jobs import nodes_of, pytorch, template, workers
from harness.lab import HOST

pytestmark = pytest.mark.patient

BLOCK, SUBBLOCK = (f"cloud.google.com/gce-topology-{level}" for level in ("block", "subblock"))
POOL, TPU = "cloud.google.com/gke-nodepool", "google.com/tpu"


def add_blocks(lab, **sizes):
    """A name such as a1 is sub-block 1 of block a. Names do not sort as the hierarchy does."""
    for subblock, count in sizes.items():
        for number in range(count):
            lab.add_node(f"n{number}-{subblock}", 8, {BLOCK: subblock[0], SUBBLOCK: subblock})


def subblocks(lab, job):
    return [node[-2:] for node in nodes_of(lab.pods(f"{job}-worker"))]


@pytest.mark.clean
def test_the_smallest_domain_is_taken_and_neighbouring_ranks_are_neighbours(fleet, east):
    add_blocks(east, a1=4, a2=3, b1=2, b2=1, c1=4, c2=4)
    fleet.join(east)
    required, preferred = {"muster.dev/topology": BLOCK}, {"muster.dev/topology-preferred": BLOCK}
    fleet.run(pytorch("two", 2, gpus=8, annotations=required))
    fleet.run(pytorch("six", 6, gpus=8, annotations=required))
    assert (subblocks(east, "two"), subblocks(east, "six")) == (["b1"] * 2, ["a1"] * 4 + ["a2"] * 2)
    refused = fleet.dry_run(pytorch("nine", 9, gpus=8, annotations=required))["clusters"][0]
    assert refused["message"] == f"no one value of {BLOCK} has room for the whole gang"
    fleet.run(pytorch("nine", 9, gpus=8, annotations=preferred))
    assert subblocks(east, "nine")[:8] == ["c1"] * 4 + ["c2"] * 4


def test_kueue_s_annotation_holds_for_a_role_and_for_a_pod_that_is_replaced(fleet, east):
    add_blocks(east, a1=1, b1=2)
    fleet.join(east)
    pod = template(8, annotations={"kueue.x-k8s.io/podset-required-topology": SUBBLOCK})
    job = fleet.run(pytorch("kept", 2, pod=pod, restart="OnFailure"))
    assert subblocks(east, "kept") == ["b1"] * 2
    lost = east.pods()["kept-worker-1"]
    east.patch("nodes", lost["spec"]["nodeName"], {"spec": {"unschedulable": True}})
    east.delete("pods", "kept-worker-1", gracePeriodSeconds=0)
    eventually(lambda: fleet.job(job)["state"] != "Running")
    steadily(lambda: all(pod["spec"].get("nodeName") != "n0-a1" for pod in east.pods().values()))
    east.add_node("n9-b1", 8, {BLOCK: "b", SUBBLOCK: "b1"})
    east.await_pods(*workers("kept", 2), unlike=[lost])
    assert subblocks(east, "kept") == ["b1"] * 2


def test_preemption_frees_one_domain(quick, east):
    add_blocks(east, a1=2, b1=2)
    quick.join(east)
    priorities = {"n0-a1": "1", "n1-a1": "1", "n0-b1": "0", "n1-b1": "9"}
    jobs = {}
    for node, priority in priorities.items():
        pod = template(8, nodeSelector={HOST: node})
        jobs[node] = quick.run(pytorch(node, pod=pod, annotations={"muster.dev/priority": priority}))
    quick.run(pytorch("urgent", 2, gpus=8, annotations={"muster.dev/topology": BLOCK, "muster.dev/priority": "5"}))
    assert subblocks(east, "urgent") == ["a1"] * 2
    quick.wait(jobs["n0-b1"], "Running", attempt=1)


def test_a_tpu_slice_is_taken_whole(fleet, east):
    shape = {"cloud.google.com/gke-tpu-accelerator": "tpu-v5p-slice", "cloud.google.com/gke-tpu-topology": "2x2x2"}
    for name in ("a0", "b0", "a1", "b1"):
        east.add_node(name, labels={**shape, POOL: name[0]}, allocatable={TPU: "4"})
    pod = template(main={"resources": {"limits": {TPU: 4}}}, nodeSelector=shape)
    east.create("pods", "stranger", spec={**pod["spec"], "nodeName": "a0"})
    fleet.join(east)
    fleet.run(pytorch("slice", 2, pod=pod))
    assert sorted(nodes_of(east.pods("slice"))) == ["b0", "b1"]
    (refused,) = fleet.dry_run(pytorch("probe", pod=pod))["clusters"]
    assert "no TPU slice of 2 hosts is wholly free" in refused["message"]

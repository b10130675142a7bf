"""Resizing, by every road."""
from harness import eventually, steadily
from harness.jobs import condition, elastic, mpi, pytorch, template, volcano, workers


def test_it_starts_at_its_minimum_and_grows_as_room_allows(fleet, east):
    east.add_node("a", 2)
    fleet.join(east)
    job = fleet.run(elastic("grow", 4, 2, 4, gpus=1))
    first = east.await_pods(*workers("grow", 2))
    east.add_node("b", 1)
    east.await_pods(*workers("grow", 3))
    east.add_node("c", 8)
    assert east.await_pods(*workers("grow", 4))["grow-worker-0"] == first["grow-worker-0"]
    fleet.wait(job, "Running", restarts=0, recoveries=0)


def test_every_road_resizes_and_the_gateway_fights_none(fleet, one):
    job = fleet.run(elastic("flex", 2, 1, 4))

    def settles_at(size):
        one.await_pods(*workers("flex", size))
        eventually(lambda: sorted(one.all("services")) == workers("flex", size))
        eventually(lambda: fleet.job(job)["roles"][0]["replicas"] == size)

    fleet.cli("scale", "flex", "--replicas", "4")
    settles_at(4)
    one.kubectl("scale", "musterjob/flex", "--replicas=1", "-n", fleet.namespace)
    settles_at(1)
    fleet.gateway.kill()
    fleet.start_gateway()
    eventually(lambda: fleet.cluster(one)["ready"])
    steadily(lambda: len(one.pods()) == 1)
    fleet.post(job, "scale", replicas=3)
    settles_at(3)
    fleet.post(job, "suspend")
    fleet.wait(job, "Suspended")
    fleet.post(job, "scale", replicas=2)
    fleet.post(job, "resume")
    settles_at(2)
    fleet.wait(job, "Running", restarts=0, recoveries=0)


def test_a_pod_that_fails_as_it_is_scaled_away_is_no_failure(fleet, one):
    job = fleet.run(
        elastic("calm", 2, 1, 2, pod=template(annotations={"lab/stop-for": "1s"}), runPolicy={"backoffLimit": 0})
    )
    first = one.await_pods(*workers("calm", 2))
    fleet.post(job, "scale", replicas=1)
    eventually(lambda: one.get("pods", "calm-worker-1")["metadata"].get("deletionTimestamp"))
    one.end_pod("calm-worker-1", 143)
    fleet.post(job, "scale", replicas=2)
    eventually(one.pods, lambda pods: len(pods) == 2 and pods["calm-worker-1"]["status"]["phase"] == "Running")
    assert one.pods()["calm-worker-0"] == first["calm-worker-0"]
    fleet.wait(job, "Running", restarts=0, recoveries=0)


def test_refusals_name_the_reason_and_edits_in_the_cluster_change_nothing(fleet, one):
    fixed, bounded = fleet.run(pytorch("fixed", 2)), fleet.run(elastic("bounded", 2, 2, 3))
    assert "elasticPolicy" in fleet.post(fixed, "scale", 422, replicas=3)["detail"]
    assert "above the maximum of 3" in fleet.post(bounded, "scale", 422, replicas=4)["detail"]
    assert "below the minimum of 2" in fleet.post(bounded, "scale", 422, replicas=1)["detail"]
    assert "no such role" in fleet.post(bounded, "scale", 422, replicas=2, role="ps")["detail"]
    before = one.pods()
    for name in ("fixed", "bounded"):
        one.kubectl("scale", f"musterjob/{name}", "--replicas=9", "-n", fleet.namespace)
        assert "stays at 2" in eventually(lambda: condition(one.get("musterjobs", name), "ResizeRefused"))["message"]
    assert one.pods() == before
    one.kubectl("scale", "musterjob/fixed", "--replicas=2", "-n", fleet.namespace)
    eventually(lambda: not condition(one.get("musterjobs", "fixed"), "ResizeRefused"))


def test_host_files_follow_the_size(fleet, one):
    launcher = template(
        container="mpi", main={"command": ["horovodrun", "--host-discovery-script", "/etc/mpi/discover_hosts.sh"]}
    )
    job = fleet.run(mpi("hvd", "v1", launcher, template(container="mpi"), 3, slotsPerWorker=2))
    fleet.post(job, "scale", replicas=2)
    eventually(
        lambda: one.get("configmaps", "hvd-config")["data"],
        lambda data: (
            data["hostfile"] == "hvd-worker-0 slots=2\nhvd-worker-1 slots=2\n"
            and data["discover_hosts.sh"] == "#!/bin/sh\necho hvd-worker-0:2\necho hvd-worker-1:2\n"
        ),
    )
    job = fleet.run(
        volcano("vc", [{"name": "ps", "replicas": 1}, {"name": "worker", "replicas": 1}], plugins={"svc": []})
    )
    fleet.post(job, "scale", 422, replicas=2)
    fleet.post(job, "scale", replicas=2, role="ps")
    eventually(lambda: one.get("configmaps", "vc-svc")["data"]["ps.host"] == "vc-ps-0.vc\nvc-ps-1.vc")

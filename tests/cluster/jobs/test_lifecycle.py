"""Restarts, losses, limits and clean-up."""
import pytest

from harness import eventually, steadily
from harness.jobs import batch, condition, manifest, mpi, pytorch, template, variables, volcano, workers


def test_exit_code_restarts_the_whole_gang_within_the_backoff_limit(fleet, one):
    job = fleet.run(pytorch("retry", 2, restart="ExitCode", runPolicy={"backoffLimit": 1}))
    first = one.pods().values()
    one.end_pod("retry-worker-1", 137)
    one.await_pods(*workers("retry", 2), unlike=first)
    fleet.wait(job, "Running", restarts=1)
    one.end_pod("retry-worker-0", 137, "OOMKilled")
    assert "OOMKilled" in fleet.wait(job, "Failed", reason="BackoffLimitExceeded", restarts=1)["message"]
    eventually(lambda: list(one.pods()) == ["retry-worker-0"])


@pytest.mark.parametrize(
    "restart, code, cause, reason", [("ExitCode", 1, "Error", "PodFailed"), ("Never", 137, "OOMKilled", "OOMKilled")]
)
def test_a_failure_that_is_not_retried(fleet, one, restart, code, cause, reason):
    job = fleet.run(pytorch("once", 2, restart=restart))
    one.end_pod("once-worker-1", code, cause)
    assert "once-worker-1" in fleet.wait(job, "Failed", reason=reason, restarts=0)["message"]


def test_container_restarts_count_and_a_bad_image_shows(fleet, one):
    job = fleet.submit(
        pytorch("loop", restart="OnFailure", pod=template(annotations={"lab/hold": "1"}), runPolicy={"backoffLimit": 2})
    )
    eventually(lambda: one.pods().get("loop-worker-0", {}).get("spec", {}).get("nodeName"))
    one.set_container(
        "loop-worker-0", "Pending", {"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}}
    )
    assert "no such image" in fleet.wait(job, "Starting", reason="ImagePullBackOff")["message"]
    crash = {"waiting": {"reason": "CrashLoopBackOff"}}
    one.set_container("loop-worker-0", "Running", crash, restartCount=2, lastState={"terminated": {"exitCode": 3}})
    fleet.wait(job, "Running", reason="CrashLoopBackOff", restarts=2)
    one.set_container("loop-worker-0", "Running", crash, restartCount=3, lastState={"terminated": {"exitCode": 3}})
    fleet.wait(job, "Failed", reason="BackoffLimitExceeded")


def test_a_dead_parameter_server_fails_the_job(fleet, one):
    roles = {role: {"template": template(container="tensorflow")} for role in ("PS", "Worker")}
    job = fleet.run(manifest("kubeflow.org/v1", "TFJob", "tf", {"tfReplicaSpecs": roles}))
    one.end_pod("tf-ps-0", 1)
    fleet.wait(job, "Failed")


def evict(lab, pod):
    lab.evict(pod["metadata"]["name"])


def reclaim(lab, pod):
    lab.patch(
        "pods",
        pod["metadata"]["name"] + "/status",
        {
            "status": {
                "phase": "Failed",
                "reason": "Terminated",
                "message": "Pod was terminated in response to imminent node shutdown.",
            }
        },
    )


def delete_node(lab, pod):
    lab.delete("nodes", pod["spec"]["nodeName"])


def silence_node(lab, pod):
    lab.patch(
        "nodes",
        pod["spec"]["nodeName"] + "/status",
        {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}},
    )


@pytest.mark.parametrize("mishap", [evict, reclaim, delete_node, silence_node])
def test_what_the_cluster_does_costs_no_retry(fleet, east, mishap):
    for number in range(3):
        east.add_node(f"n{number}", 1)
    fleet.join(east, nodeLostAfter="500ms")
    job = fleet.run(
        pytorch("tough", 2, pod=template(1, terminationGracePeriodSeconds=1), runPolicy={"backoffLimit": 0})
    )
    first = east.pods()
    mishap(east, first["tough-worker-1"])
    east.await_pods(*workers("tough", 2), unlike=first.values())
    fleet.wait(job, "Running", restarts=0, recoveries=1, attempt=1)


def test_a_job_that_loses_its_only_node_moves_with_its_counts(fleet, one, west):
    job = fleet.run(pytorch("mover", gpus=8))
    west.add_node("spare", 8)
    fleet.join(west)
    one.delete("nodes", "big")
    fleet.wait(job, "Running", cluster="west", attempt=2, recoveries=1, restarts=0)
    assert not one.pods()


def test_a_deadline_fires_by_itself_across_a_restart(fleet, one):
    job = fleet.run(pytorch("late", runPolicy={"activeDeadlineSeconds": 3, "cleanPodPolicy": "None"}))
    fleet.operators["east"].kill()
    fleet.operators["east"].start()
    fleet.wait(job, "Failed", reason="DeadlineExceeded")
    eventually(lambda: not one.pods())


@pytest.mark.parametrize("policy, pods, services", [("None", 2, 2), ("Running", 1, 0), ("All", 0, 0)])
def test_clean_pod_policy_and_a_final_state_stays_final(fleet, one, policy, pods, services):
    job = fleet.run(pytorch("tidy", master=True, runPolicy={"cleanPodPolicy": policy}))
    one.end_pod("tidy-master-0")
    fleet.wait(job, "Succeeded")

    def counts():
        return len(one.pods()), len(one.all("services"))

    eventually(lambda: counts() == (pods, services))
    steadily(lambda: counts() == (pods, services), 0.3)
    one.delete("pods")
    fleet.operators["east"].kill()
    fleet.start_operator(one)
    eventually(lambda: not one.pods())
    steadily(lambda: not one.pods(), 0.5)


def test_suspend_frees_room_and_resume_takes_it_again(fleet, one):
    first = fleet.run(pytorch("first", 2, gpus=4))
    second = fleet.submit(pytorch("second", gpus=8))
    fleet.cli("suspend", "first")
    fleet.wait(first, "Suspended", cluster=None)
    fleet.wait(second, "Running")
    assert list(one.pods()) == ["second-worker-0"]
    fleet.cli("resume", "first")
    fleet.wait(first, "Queued", reason="NoRoom")
    fleet.cli("cancel", "second")
    fleet.wait(first, "Running", attempt=2, restarts=0)
    assert fleet.submit(pytorch("born-asleep", runPolicy={"suspend": True}))["state"] == "Suspended"


def test_a_name_used_again_gets_pods_of_its_own_and_delete_leaves_nothing(fleet, one):
    old = fleet.run(pytorch("again"))
    before = one.pods().values()
    one.end_pod("again-worker-0")
    fleet.wait(old, "Succeeded")
    new = fleet.run(pytorch("again"))
    one.await_pods("again-worker-0", unlike=before)
    assert [fleet.job(job, "/logs").endswith("ended as Succeeded\n") for job in (old, new)] == [True, False]
    fleet.call("DELETE", f"/v1/jobs/{old['id']}", 204)
    steadily(lambda: fleet.job(new)["state"] == "Running", 0.5)
    fleet.call("DELETE", f"/v1/jobs/{new['id']}", 202)
    eventually(lambda: not fleet.call("GET", "/v1/jobs")["items"])
    assert not one.all("musterjobs") and not one.pods() and not one.all("services")


def test_anothers_object_of_the_same_name_is_left_alone(fleet, one):
    theirs = one.create("services", "clash-worker-0", spec={"clusterIP": "None"})
    job = fleet.wait(fleet.submit(pytorch("clash")), "Starting", reason="NameInUse")
    assert not one.pods() and one.get("services", "clash-worker-0") == theirs
    one.delete("services", "clash-worker-0")
    fleet.wait(job, "Running")


def test_a_pod_that_admission_refuses_shows_and_leaves_no_partial_gang(fleet, one):
    fleet.allow_privilege()
    one.busy.pod_security()
    refused = pytorch("half", master=True)
    refused["spec"]["pytorchReplicaSpecs"]["Worker"]["template"] = template(hostPID=True)
    job = fleet.wait(fleet.submit(refused), "Queued", reason="AdmissionRefused")
    assert "PodSecurity" in job["message"]
    eventually(lambda: not one.pods())
    invalid = fleet.submit(
        pytorch("invalid", pod=template(main={"ports": [{"containerPort": 1, "name": "NOT VALID"}]}))
    )
    assert "ports[0].name" in fleet.wait(invalid, "Failed", reason="Invalid")["message"]


def test_a_gang_that_is_not_wholly_bound_in_time_is_wholly_removed(fleet, east):
    east.add_node("only")
    fleet.join(east, gangTimeout="1s", maxRecoveries=1)
    manifest = pytorch("halved", master=True)
    manifest["spec"]["pytorchReplicaSpecs"]["Master"]["template"] = template(schedulerName="absent")
    job = fleet.submit(manifest)
    assert "only 1 of its 2 pods had a node" in fleet.wait(job, "Queued", reason="GangTimeout")["message"]
    assert not east.pods()
    fleet.wait(job, "Failed", reason="RecoveryLimitExceeded")
    eventually(lambda: not east.pods())


def test_two_gangs_do_not_split_a_resource_quota(fleet, east):
    east.add_node("big", 16)
    east.create("resourcequotas", "team", spec={"hard": {"requests.nvidia.com/gpu": "6"}})
    eventually(lambda: east.get("resourcequotas", "team")["status"].get("used"))
    fleet.join(east)
    created = east.record_pods()
    first, second = fleet.submit(pytorch("first", 4, gpus=1)), fleet.submit(pytorch("second", 4, gpus=1))
    fleet.wait(first, "Running")
    assert "ResourceQuota team has 2 left" in fleet.wait(second, "Queued", reason="QuotaExceeded")["message"]
    assert sorted(pod["metadata"]["name"] for pod in created()) == workers("first", 4)
    fleet.post(first, "cancel")
    fleet.wait(second, "Running")


def test_a_launcher_waits_for_its_workers_with_its_room_kept(fleet, one):
    job = fleet.submit(mpi("ring", "v1", template(2, "mpi"), template(3, "mpi", {"lab/hold": "1"})))
    eventually(lambda: set(one.pods()) == set(workers("ring", 2)))
    rival = fleet.submit(pytorch("rival", gpus=1))
    steadily(lambda: len(one.pods()) == 2)
    for name in workers("ring", 2):
        one.patch("pods", name, {"metadata": {"annotations": {"lab/hold": None}}})
    fleet.wait(job, "Running")
    assert fleet.job(rival)["attempt"] == 0
    assert one.get("roles", "ring-launcher")["rules"][1]["resourceNames"] == workers("ring", 2)


def test_an_indexed_batch_job_runs_each_index_within_its_parallelism(fleet, one):
    job = fleet.run(batch("1-indexed", completions=3, parallelism=2, completionMode="Indexed"))
    name = job["name"]
    first = one.await_pods(*workers(name, 2))
    one.end_pod(f"{name}-worker-1", 1)
    eventually(
        lambda: one.pods().get(f"{name}-worker-1", first[f"{name}-worker-1"])["metadata"]["uid"]
        != first[f"{name}-worker-1"]["metadata"]["uid"]
    )
    for index in range(3):
        pod = eventually(lambda: one.pods().get(f"{name}-worker-{index}"), lambda pod: condition(pod, "Ready"))
        assert variables(pod)["JOB_COMPLETION_INDEX"] == str(index) and pod["spec"]["hostname"] == f"{name}-{index}"
        assert sum(pod["status"]["phase"] != "Succeeded" for pod in one.pods().values()) <= 2
        one.end_pod(f"{name}-worker-{index}")
    fleet.wait(job, "Succeeded", restarts=1)
    assert not one.all("services")


def test_volcano_policies_and_dependencies(fleet, one):
    tasks = [
        {
            "name": "boss",
            "replicas": 1,
            "dependsOn": {"name": ["worker"]},
            "policies": [{"event": "TaskCompleted", "action": "CompleteJob"}],
        },
        {"name": "worker", "replicas": 2},
    ]
    created = one.record_pods()
    job = fleet.run(volcano("vc", tasks, policies=[{"exitCode": 3, "action": "RestartJob"}]))
    assert "Volcano is not installed" in job["warnings"][0]["message"]
    assert created()[-1]["metadata"]["name"] == "vc-boss-0"
    first = one.pods().values()
    one.end_pod("vc-worker-0", 3)
    one.await_pods("vc-boss-0", *workers("vc", 2), unlike=first)
    one.end_pod("vc-worker-0", 4)
    fleet.wait(job, "Running", reason="PodFailed", restarts=1)
    one.end_pod("vc-boss-0")
    fleet.wait(job, "Succeeded")


def test_a_gang_of_many_tasks_is_made_over_several_passes(fleet, one):
    tasks = [{"name": f"trainer-{number}", "replicas": 1} for number in range(100)]
    created = one.record_pods()
    fleet.wait(fleet.submit(volcano("wide", tasks, plugins={"env": [], "svc": []})), "Running", recoveries=0)
    assert len(created()) == 100

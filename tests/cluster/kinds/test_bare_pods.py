"""A bare Pod is a job of one."""
import json

from harness import eventually
from harness.jobs import bare_pod, pytorch
from harness.lab import GPU


def test_kubectl_run_counts_against_a_queue(kube, fleet, one):
    fleet.queue("default", cap={GPU: 8})
    gpus = {"spec": {"containers": [{"name": "first", "resources": {"limits": {GPU: "6"}}}]}}
    kube.kubectl("run", "first", "--image=bash", "--override-type=strategic", "--overrides", json.dumps(gpus))
    kube.kubectl("wait", "--for=jsonpath={.status.phase}=Running", "pod/first")
    assert one.await_pods("first")["first"]["metadata"]["labels"]["run"] == "first"
    assert "first" in kube.kubectl("logs", "first").stdout

    kube.apply(bare_pod("second", 6, restartPolicy="Never"))
    assert [line.split()[:2] for line in kube.kubectl("get", "pods").stdout.splitlines()[1:]] == [
        ["first", "Running"],
        ["second", "Pending"],
    ]
    assert "cap" in eventually(lambda: kube.get("pod", "second")["status"]["message"], lambda told: "cap" in told)
    kube.kubectl("delete", "pod", "first")
    one.await_pods("second")
    one.end_pod("second", 3)
    job = fleet.call("GET", f"/v1/jobs/second?namespace={fleet.namespace}")
    assert "exited with code 3" in fleet.wait(job, "Failed", kind="Pod", restarts=0)["message"]


def test_another_jobs_pod_is_not_to_be_changed(kube, fleet, one):
    fleet.run(pytorch("torch"))
    assert "change the job instead" in kube.kubectl("delete", "pod", "torch-worker-0", status=1).stderr
    kube.kubectl("delete", "pod", "absent", "--ignore-not-found")
    assert "spec.hostPID" in kube.apply(bare_pod("nosy", hostPID=True), status=1).stderr
    fleet.become("looker", "viewer")
    kube.sign_in()
    assert "Forbidden" in kube.apply(bare_pod("mine"), status=1).stderr

"""A plain job gets the profile of the nodes that it lands on, and its user gains no rights by that."""
import json

import pytest
import yaml

from harness import ROOT, eventually, steadily
from harness.jobs import elastic, is_placeholder, mpi, nodes_of, pool, pytorch, template, variables
from harness.lab import GPU
from harness.queues import into

pytestmark = pytest.mark.patient

FABRIC = {"fabric": "fast"}
CARD = "rdma/fast"
DAEMON = {"name": "daemon", "image": "daemon", "resources": {"requests": {"cpu": "2"}}}
TOLERATION = {"key": "fast", "operator": "Exists"}
TAINTS = [{"key": "fast", "effect": "NoSchedule"}]
EXAMPLES = ROOT / "examples/profiles"


def profile(name="fast", **spec):
    return {"apiVersion": "muster.dev/v1", "kind": "Profile", "metadata": {"name": name}, "spec": spec}


def fast(name="fast", value="fast", **more):
    mounts = [{"name": "drivers", "mountPath": "/drivers", "readOnly": True}]
    pod = {
        "volumes": [{"name": "drivers", "hostPath": {"path": "/opt/drivers"}}],
        "containers": [{**DAEMON, "volumeMounts": [{"name": "drivers", "mountPath": "/host"}]}],
        "tolerations": [TOLERATION],
    }
    container = {
        "env": [{"name": "NET", "value": value}, {"name": "DEBUG", "value": "off"}],
        "volumeMounts": mounts,
        "securityContext": {"capabilities": {"add": ["IPC_LOCK"]}},
        "resources": {"limits": {CARD: 1}},
    }
    spec = {"nodeSelector": FABRIC, "when": "MultiNode", "pod": {"spec": pod}, "container": container}
    return profile(name, **{**spec, **more})


def apply(fleet, *profiles, status=0):
    fleet.lift_pod_security()
    return fleet.cli("profile", "apply", "-f-", input=yaml.safe_dump_all(profiles), status=status)


def add_fast_nodes(lab, *names, cards=1, **more):
    for name in names:
        lab.add_node(name, 8, FABRIC, allocatable={CARD: str(cards)}, **more)


def profiles_of(lab, prefix):
    return {pod["metadata"]["annotations"].get("muster.dev/profile") for pod in lab.pods(prefix).values()}


def asking(name):
    return {"muster.dev/profile": name}


def test_a_users_plain_job_gets_the_profile_and_everything_says_so(fleet, east):
    add_fast_nodes(east, "a", "b", taints=TAINTS)
    fleet.join(east)
    apply(fleet, fast())
    fleet.become("ada", "user", fleet.namespace)
    assert "fast MultiNode all fabric=fast" in " ".join(fleet.cli("profile", "list").stdout.split())
    apply(fleet, fast("mine"), status=1)
    fleet.cli("profile", "delete", "fast", status=1)
    own = template(4, main={"env": [{"name": "DEBUG", "value": "on"}]})
    assert fleet.dry_run(pytorch("job", 2, pod=own))["clusters"][0]["profile"] == "fast"
    job = fleet.run(pytorch("job", 2, pod=own))
    assert job["attempt"] == 1 and nodes_of(east.pods()) == ["a", "b"]
    for pod in east.pods().values():
        main = pod["spec"]["containers"][0]
        assert (variables(pod)["NET"], variables(pod)["DEBUG"]) == ("fast", "on")
        assert main["securityContext"]["capabilities"]["add"] == ["IPC_LOCK"]
        assert main["resources"]["limits"] == {GPU: "4", CARD: "1"}
        [daemon] = [each for each in pod["spec"]["initContainers"] if each["name"] == "daemon"]
        assert daemon["restartPolicy"] == "Always"
    for command in ("why", "describe"):
        assert "fast" in fleet.cli(command, "job").stdout.lower().split("profile")[1]
    assert "only an admin may enter" in fleet.cli("exec", "job", "--container", "daemon", "--", "sh", status=1).stderr

    # The nodes have GPUs left, but no card.
    second = fleet.submit(pytorch("second", 2, gpus=4))
    assert CARD in fleet.why(second)["east"] and fleet.job(second)["attempt"] == 0


def test_which_jobs_get_which_profile(fleet, east):
    add_fast_nodes(east, "a", "b", cards=8)
    fleet.join(east)
    apply(fleet, fast(), profile("debug", when="Asked"), profile("theirs", namespaces=["other"]))
    for name, count, gpus, notes, expected in [
        ("alone", 1, 1, None, None),
        ("cpu", 2, 0, None, None),
        ("declines", 2, 1, asking("none"), None),
        ("insists", 1, 1, asking("fast"), "fast"),
        ("both", 2, 1, asking("debug"), "debug,fast"),
    ]:
        fleet.run(pytorch(name, count, gpus, annotations=notes))
        assert profiles_of(east, name) == {expected}, name
    for name in ("theirs", "typo"):
        assert "muster profile list" in json.dumps(fleet.submit(pytorch("job", annotations=asking(name)), 422))
    fleet.become("ada", "user", fleet.namespace)
    assert [item["name"] for item in fleet.call("GET", "/v1/profiles")["items"]] == ["debug", "fast"]


def test_a_gang_stays_on_nodes_of_one_profile(fleet, east):
    add_fast_nodes(east, "a")
    east.add_node("plain", 8)
    fleet.join(east)
    apply(fleet, fast())
    job = fleet.submit(pytorch("job", 2, gpus=8))
    steadily(lambda: fleet.job(job)["attempt"] == 0)
    east.add_node("plain-too", 8)
    fleet.wait(job, "Running")
    assert sorted(nodes_of(east.pods())) == ["plain", "plain-too"] and profiles_of(east, "job") == {None}


def test_a_job_cannot_reach_a_profiles_volume_or_stand_in_for_its_container(fleet, east):
    add_fast_nodes(east, "a", "b")
    fleet.join(east)
    given = fast()
    given["spec"]["pod"]["metadata"] = {"annotations": {"devices.gke.io/container.daemon": "- path: /dev/mem"}}
    apply(fleet, given)
    fleet.become("ada", "user", fleet.namespace)
    mounts = {"volumeMounts": [{"name": "drivers", "mountPath": "/mine"}]}
    fleet.submit(pytorch("borrows", 2, pod=template(1, main=mounts)), 422)
    pod = template(1, main=mounts, volumes=[{"name": "drivers", "emptyDir": {}}])
    pod["spec"]["containers"].append({"name": "daemon", "image": "mine"})
    fleet.run(pytorch("job", 2, pod=pod))
    made = east.pods()["job-worker-0"]
    volumes = {volume["name"]: volume for volume in made["spec"]["volumes"]}
    mounted = {mount["mountPath"]: volumes[mount["name"]] for mount in made["spec"]["containers"][0]["volumeMounts"]}
    assert "emptyDir" in mounted["/mine"] and "hostPath" in mounted["/drivers"]
    assert "devices.gke.io/container.daemon" not in made["metadata"]["annotations"]
    assert "/host" not in json.dumps(made["spec"])


def test_a_running_job_keeps_the_profile_that_it_started_with(fleet, east):
    add_fast_nodes(east, "a", "b", "c", "d")
    fleet.join(east)
    apply(fleet, fast())
    job = fleet.run(elastic("job", 2, 2, 4, gpus=8))
    apply(fleet, fast(value="changed"))
    for size in (3, 4):
        fleet.post(job, "scale", replicas=size)
        eventually(lambda: len(east.pods()) == size)
        assert {variables(pod)["NET"] for pod in east.pods().values()} == {"fast"}
        if size == 3:
            fleet.cli("profile", "delete", "fast")
            fleet.gateway.stop()
            fleet.start_gateway()
    assert "there is no Profile" in fleet.cli("profile", "delete", "fast", status=1).stderr


@pytest.mark.clean
def test_a_profile_counts_in_the_charge(fleet, east):
    add_fast_nodes(east, "a", "b", cards=8)
    fleet.join(east)
    apply(fleet, fast())
    fleet.queue("team", cap={"cpu": "7"})
    pod = template(main={"resources": {"limits": {GPU: 1, "cpu": "1"}}})
    fleet.run(pytorch("first", 2, pod=pod, annotations=into("team", 0)))
    assert fleet.call("GET", "/v1/queues/team")["used"]["cpu"] == "6"
    second = fleet.submit(pytorch("second", 2, pod=pod, annotations=into("team", 0)))
    steadily(lambda: fleet.job(second)["attempt"] == 0)


def test_a_job_takes_plain_nodes_if_its_queue_has_no_room_for_a_profile(fleet, east):
    add_fast_nodes(east, "a", "b")
    for name in "cd":
        east.add_node(name, 8)
    fleet.join(east)
    apply(fleet, fast())
    fleet.queue("team", cap={CARD: 1})
    fleet.run(pytorch("job", 2, gpus=8, annotations=into("team")))
    assert nodes_of(east.pods()) == ["c", "d"] and profiles_of(east, "job") == {None}


def test_a_job_is_told_that_the_nodes_which_it_selects_lack_its_profile(fleet, east):
    add_fast_nodes(east, "a")
    east.add_node("b", 8, {"rack": "b"}, allocatable={CARD: "1"})
    add_fast_nodes(east, "c", cards=2)
    fleet.join(east)
    apply(fleet, fast())
    job = fleet.submit(pytorch("job", pod=template(1, nodeSelector={"rack": "b"}), annotations=asking("fast")))
    assert "no node that would hold it has profile fast" in fleet.why(job)["east"]
    fleet.cli("profile", "delete", "fast")
    records = fleet.call("GET", "/v1/audit")["items"]
    assert {each["action"] for each in records if each["subject"] == "fast"} == {"profile.apply", "profile.delete"}


def test_a_job_preempts_for_nodes_that_only_a_profile_opens(quick, east):
    add_fast_nodes(east, "a", "b", taints=TAINTS)
    quick.join(east)
    apply(quick, fast())
    low = quick.run(pytorch("low", 2, gpus=1))
    assert quick.run(pytorch("high", 2, gpus=1, annotations=into("default", 5)))["attempt"] == 1
    quick.wait(low, "Queued")


def test_a_pool_grows_for_pods_with_its_profile(fleet, east):
    offered = {**pool()["allocatable"], CARD: "1"}
    quad = pool(labels={"pool": "quad", **FABRIC}, allocatable=offered, taints=TAINTS)
    east.autoscale(quad)
    created = east.record_pods()
    fleet.join(east, pools=[quad])
    apply(fleet, fast())
    fleet.run(pytorch("job", 2, gpus=1))
    assert len(east.all("nodes")) == 2 and profiles_of(east, "job") == {"fast"}
    assert all(TOLERATION in pod["spec"]["tolerations"] for pod in created() if is_placeholder(pod))


def test_profiles_that_only_tolerate_open_their_nodes_to_every_pod_and_split_no_gang(fleet, east):
    for name in ("a", "b", "closed"):
        east.add_node(name, 8, {"flavor": name}, taints=TAINTS)
    fleet.join(east)
    pod = {"spec": {"tolerations": [TOLERATION]}}
    apply(fleet, *(profile(name, nodeSelector={"flavor": name}, pod=pod) for name in "ab"))
    assert fleet.dry_run(pytorch("large", 3, gpus=8))["cluster"] is None
    fleet.run(mpi("job", "v2beta1", template(), template(8)))
    assert len(east.pods()) == 3 and set(nodes_of(east.pods())) == {"a", "b"}


def test_a_job_waits_for_a_profile_that_is_at_fault_and_stops_no_other(quick, east):
    add_fast_nodes(east, "a")
    quick.join(east)
    low = quick.run(pytorch("low", gpus=8))
    apply(quick, profile(when="MultiNode", pod={"spec": {"hostNetwork": True}}))
    job = quick.submit(pytorch("job", 2, gpus=1, annotations=into("default", 5)))
    steadily(lambda: quick.job(low)["state"] == "Running", 2)
    apply(quick, profile(when="MultiNode", pod={"spec": {"volumes": [{"name": "x", "configMap": {"name": "gone"}}]}}))
    eventually(lambda: "ConfigMap gone does not exist" in quick.why(job)["east"])
    apply(quick, profile(when="MultiNode", pod={"spec": {"containers": [{"name": "imageless", "image": " "}]}}))
    quick.post(low, "cancel")
    eventually(lambda: "with profile fast" in quick.job(job)["message"])
    quick.cli("profile", "delete", "fast")
    quick.wait(job, "Running")


def test_a_cluster_that_refuses_the_profile_says_so_and_no_pod_is_made(fleet, east):
    add_fast_nodes(east, "a", "b")
    fleet.join(east)
    apply(fleet, fast())
    east.busy.pod_security("baseline")
    job = fleet.submit(pytorch("job", 2, gpus=1))
    eventually(lambda: fleet.why(job)["east"], lambda why: "PodSecurity" in why)
    assert not east.pods()


@pytest.mark.parametrize(
    "spec, field",
    [
        ({"when": "Sometimes"}, "spec.when"),
        ({"pod": {"spec": {"volumes": [{"name": "x", "hostPath": {"path": "/x", "type": "dir"}}]}}}, "hostPath.type"),
        ({"container": {"resources": {"limits": {GPU: 1}}}}, "is an accelerator"),
        ({"container": {"volumeMounts": [{"name": "x", "mountPath": "/x"}]}}, "volumeMounts[0].name"),
        ({"pod": {"spec": {"nodeSelector": FABRIC}}}, "move it to spec.nodeSelector"),
        ({"pod": {"spec": {"containers": [{**DAEMON, "envFrom": [{"secretRef": {"name": "s"}}]}]}}}, "envFrom"),
    ],
)
def test_a_bad_profile_is_refused_with_its_field_and_none_of_its_file_is_stored(gateway, spec, field):
    assert field in apply(gateway, fast("good"), profile(**spec), status=1).stderr
    assert gateway.call("GET", "/v1/profiles")["items"] == []


@pytest.mark.parametrize("path", sorted(EXAMPLES.iterdir()), ids=lambda path: path.stem)
@pytest.mark.clean
def test_doctor_names_each_example_and_a_cluster_takes_its_pods(fleet, east, path):
    example = yaml.safe_load(path.read_text())["spec"]
    offered = example["container"].get("resources", {}).get("limits", {})
    for name in "ab":
        east.add_node(name, 8, example["nodeSelector"], allocatable={key: str(offered[key]) for key in offered})
    fleet.join(east)
    assert f"examples/profiles/{path.name}" in json.dumps(fleet.call("GET", "/v1/checks"))
    fleet.lift_pod_security()
    fleet.cli("profile", "apply", "-f", EXAMPLES)
    assert "examples/profiles" not in json.dumps(fleet.call("GET", "/v1/checks"))
    fleet.run(pytorch("job", 2, gpus=8))
    assert profiles_of(east, "job") == {path.stem}


def test_render_shows_the_profile_in_the_same_input(fleet):
    text = yaml.safe_dump_all([fast(), pytorch("job", 2, gpus=1)])
    made = json.loads(fleet.cli("render", "-f-", "-o", "json", input=text).stdout)["items"]
    assert [variables(each)["NET"] for each in made if each["kind"] == "Pod"] == ["fast", "fast"]

"""A job runs with the ConfigMaps and Secrets that it was sent with, and a personal Secret stays its owner's."""
import json

import pytest
import yaml

from harness import ROOT, eventually, steadily
from harness.editions import rates, send, settings, trainer, waiting
from harness.jobs import companion, needing_secret, pytorch, template
from harness.kubeapi import MERGE

pytestmark = pytest.mark.patient

UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket"}


def copies(lab):
    return [name for kind in ("configmaps", "secrets") for name in lab.all(kind) if name != "kube-root-ca.crt"]


@pytest.mark.threads
def test_each_job_gets_what_came_with_it_and_an_edit_reaches_those_that_follow(kube, fleet, one):
    first = send(fleet, "0.1", waiting("first"))
    fleet.wait(send(fleet, "0.5", trainer("second")), "Running")
    fleet.wait(send(fleet, "0.9", trainer("third")), "Running")
    fleet.gateway.kill()
    fleet.start_secure_gateway()
    fleet.post(first, "move", priority=3)
    fleet.post(first, "resume")
    fleet.run(trainer("alone"))
    names = ("first", "second", "third", "alone")
    assert [rates(one, name) for name in names] == [{"0.1"}, {"0.5"}, {"0.9"}, {"0.9"}]
    assert kube.get("cm", "hparams")["data"] == {"LR": "0.9"} and len(fleet.call("GET", "/v1/companions")["items"]) == 2

    for edited in settings("0.7"):
        kube.apply(edited)
    eventually(lambda: [rates(one, name) for name in names] == [{"0.1"}, {"0.5"}, {"0.7"}, {"0.7"}])
    (borrowed, *_) = [name for name in one.all("secrets") if name != "hub"]
    assert "Muster's copy" in fleet.submit(pytorch("peek", pod=needing_secret(borrowed, 1)), 422)["detail"]
    fleet.cli("delete", *names, "-n", fleet.namespace)
    eventually(lambda: not copies(one))


def test_a_rerun_gets_what_its_original_had_and_a_free_name_is_kept(fleet, one):
    first = fleet.wait(send(fleet, "0.1", trainer("first")), "Running")
    one.end_pod("first-worker-0")
    fleet.wait(first, "Succeeded")
    send(fleet, "0.9", trainer("second"))
    assert rates(one, "second") == {"0.9"} and copies(one) == ["hparams", "hub"]
    fleet.cli("rerun", first["id"], "--name", "again")
    assert rates(one, "again") == {"0.1"} and rates(one, "second") == {"0.9"}


def test_a_deletion_takes_nothing_from_the_job_that_brought_it(fleet, one):
    brought = send(fleet, "0.1", waiting("brought"))
    follower = fleet.submit(waiting("follower"))
    for name in ("cm/hparams", "secret/hub"):
        fleet.cli("companion", "delete", name, "-n", fleet.namespace)
    fleet.gateway.stop()
    fleet.start_gateway()
    assert fleet.call("GET", "/v1/companions")["items"] == []
    fleet.post(brought, "resume")
    assert rates(one, "brought") == {"0.1"}
    fleet.post(follower, "resume")
    eventually(lambda: "does not exist" in str(fleet.job(follower, "/events")))
    fleet.send_file(*settings("0.9"))
    assert rates(one, "follower") == {"0.9"} and rates(one, "brought") == {"0.1"}


@pytest.mark.parametrize("layout", ["folder", "parts"])
def test_what_one_command_sends_in_several_requests_belongs_together(fleet, one, tmp_path, layout):
    first = send(fleet, "0.1", waiting("first"))
    folder = tmp_path / "manifests"
    folder.mkdir()
    padding = [companion("ConfigMap", f"pad-{number}", data={"k": "x" * 900_000}) for number in range(2)]
    job, rate = trainer("second"), settings("0.9")
    files = {"folder": [[job], rate], "parts": [[job, *padding, *rate]]}
    for number, documents in enumerate(files[layout]):
        (folder / f"{number}.json").write_text("".join(map(json.dumps, documents)))
    fleet.cli("submit", "-f", folder, "-n", fleet.namespace)
    fleet.post(first, "resume")
    assert (rates(one, "first"), rates(one, "second")) == ({"0.1"}, {"0.9"})

    (folder / "1.json").write_text(json.dumps(companion("ConfigMap", "hparams", data={"LR": 0.5})))
    (folder / "0.json").write_text(json.dumps(trainer("third")))
    assert "no job was sent" in fleet.cli("submit", "-f", folder, "-n", fleet.namespace, status=1).stderr


def test_commands_that_run_at_once_each_keep_their_own(fleet, one, tmp_path):
    for number in range(6):
        (tmp_path / f"x{number}").mkdir()
        for document in (*settings(str(number)), trainer(f"j{number}")):
            (tmp_path / f"x{number}/{document['kind']}.json").write_text(json.dumps(document))
    here = ("-n", fleet.namespace)
    both = ("-f", tmp_path / "x0", "-f", tmp_path / "x1")
    assert "hold different ones" in fleet.cli("submit", *both, *here, status=1).stderr
    commands = [fleet.start_cli("submit", "-f", tmp_path / f"x{number}", *here) for number in range(6)]
    assert [command.wait(30) for command in commands] == [0] * 6
    assert commands[0].output().count("ConfigMap") == 1
    assert [rates(one, f"j{number}") for number in range(6)] == [{str(number)} for number in range(6)]


def test_a_teammates_edit_or_deletion_does_not_reach_what_a_job_came_with(kube, fleet, one):
    bob = fleet.new_token("bob", "user", fleet.namespace)
    fleet.become("ada", "user", fleet.namespace)
    first = fleet.wait(send(fleet, "0.1", trainer("first")), "Running")
    fleet.send_file(*settings("0.2"), headers=bob)
    fleet.run(trainer("follower"))
    assert (rates(one, "first"), rates(one, "follower")) == ({"0.1"}, {"0.2"})
    kube.sign_in()
    assert kube.kubectl("diff", "-f-", input=settings("0.3")[1], status=1).stdout
    assert "job first keeps the ConfigMap" in kube.apply(settings("0.3")[0]).stderr

    one.end_pod("first-worker-0")
    eventually(lambda: fleet.call("GET", "/v1/queues/default")["running"] == 1)
    fleet.call("DELETE", f"/v1/companions/hparams?kind=ConfigMap&namespace={fleet.namespace}", headers=bob)
    fleet.send_file(*settings("0.9"), waiting("bobs"), headers=bob)
    assert "ConfigMap/hparams that the earlier job had" in fleet.cli("rerun", first["id"], status=1).stderr


def test_a_rerun_keeps_its_runtime(fleet, one):
    runtime, job = yaml.safe_load_all((ROOT / "examples/kinds/trainjob.yaml").read_text())
    job["spec"]["suspend"] = True
    (first,) = fleet.send_file(runtime, job)["items"]
    runtime["spec"]["template"]["spec"]["replicatedJobs"].pop(0)
    runtime["spec"]["template"]["spec"]["replicatedJobs"][-1].pop("dependsOn")
    fleet.send_file(runtime)
    again = json.loads(fleet.cli("rerun", first["id"], "--name", "again", "-ojson").stdout)
    assert [role["name"] for role in again["roles"]] == [role["name"] for role in first["roles"]]


def test_no_other_jobs_file_changes_a_service_or_an_account_that_is_in_use(gateway):
    def documents(name, port=1, mounts=True):
        pod = template(serviceAccountName="trainer")
        pod["metadata"]["labels"] = {"app": "train"}
        service = companion("Service", "board", spec={"selector": {"app": "train"}, "ports": [{"port": port}]})
        account = companion("ServiceAccount", "trainer", {"labels": {"by": name}}, automountServiceAccountToken=mounts)
        return [service, account, pytorch(name, pod=pod)]

    (first,) = gateway.send_file(*documents("first"))["items"]
    gateway.post(first, "move", priority=1)
    for change in ({"port": 2}, {"mounts": False}):
        (error,) = gateway.send_file(*documents("second", **change), expect=409)["errors"]
        assert "unfinished job first" in error["message"]
    changed = "".join(map(json.dumps, documents("first", 2, False)))
    gateway.cli("submit", "-f-", "--replace", "-n", gateway.namespace, input=changed)
    gateway.send_file(*documents("second", 2, False))
    gateway.send_file(*documents("third", 3)[:2])


def test_a_secret_of_run_is_its_submitters_alone(kube, fleet, one, monkeypatch):
    monkeypatch.setenv("HUB", "not-a-real-token")
    here = ("-n", fleet.namespace)
    ada, bob = (fleet.new_token(name, "user", fleet.namespace) for name in ("ada", "bob"))
    admin = {"Authorization": f"Bearer {fleet.token}"}

    def cli(caller, *words, **more):
        fleet.token = caller["Authorization"].split()[1]
        return fleet.cli(*words, **more)

    def is_kept_out(caller):
        pod = f"/api/v1/namespaces/{fleet.namespace}/pods/mine-master-0"
        paths = [f"{pod}/exec?command=env&stdout=true", f"{pod}/portforward?ports=1"]
        paths += [f"/v1/jobs/mine/exec?namespace={fleet.namespace}&command=env&stdout=true"]
        replies = [kube.send("GET", path, {**caller, **UPGRADE}) for path in paths]
        return {reply.status_code == 403 and "belongs to ada" in reply.text for reply in replies}

    for name, gpus in (("mine", 8), ("waits", 1)):
        cli(ada, "run", "--image", "i", "--name", name, "--gpus", gpus, "--secret", "HUB", "-d", "--", "env")
        one.await_pods("mine-master-0")
    (secret,) = one.all("secrets")
    assert [is_kept_out(caller) for caller in (bob, ada, admin)] == [{True}, {False}, {False}]
    for caller in (bob, admin):
        assert "belongs to ada" in cli(caller, "rerun", "mine", "--name", "copy", *here, status=1).stderr
    thief = pytorch("thief", pod=needing_secret(secret, 1))
    assert "belongs to ada" in fleet.submit(thief, 422, headers=bob)["detail"]
    fleet.send_file(companion("Secret", secret), thief, expect=403, headers=bob)
    cli(bob, "companion", "delete", f"secret/{secret}", *here, status=1)
    edit = {"metadata": {"annotations": {"muster.dev/code": "0" * 64}}}
    assert "may edit" in kube.call("PATCH", f"{kube.jobs}/waits", 422, headers={**bob, **MERGE}, json=edit)["message"]
    cli(bob, "move", "waits", "--priority", 1, *here)
    cli(ada, "rerun", "mine", "--name", "again", *here)

    cli(ada, "companion", "delete", f"secret/{secret}", *here)
    fleet.gateway.stop()
    fleet.start_secure_gateway()
    eventually(lambda: is_kept_out(bob) == {True})
    assert "belongs to ada" in fleet.submit(thief, 422, headers=bob)["detail"]


def test_a_job_that_named_a_personal_secret_before_it_existed_does_not_get_it(fleet, one):
    bob = fleet.new_token("bob", "user", fleet.namespace)
    early = fleet.submit(pytorch("early", pod=needing_secret("own", 1), runPolicy={"suspend": True}), headers=bob)
    own = companion("Secret", "own", {"annotations": {"muster.dev/temporary": "true"}}, stringData={"token": "t"})
    fleet.wait(fleet.send_file(own, pytorch("mine", pod=needing_secret("own", 1)))["items"][0], "Running")
    assert "own" not in one.all("secrets"), "a pod that runs already would get it under that name"
    fleet.post(early, "resume")
    eventually(lambda: "for the jobs of admin alone" in str(fleet.job(early, "/events")))
    steadily(lambda: not one.pods("early"), 0.5)

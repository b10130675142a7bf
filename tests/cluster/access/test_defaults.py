"""What a token may see and do when nobody has said more."""
import os

import pytest

from harness.issuer import StubIssuer
from harness.jobs import pytorch
from harness.kubeapi import QUEUES

pytestmark = pytest.mark.patient


def test_a_token_gets_every_namespace_only_when_that_is_asked_for(gateway):
    for role in ("user", "viewer"):
        assert "--all-namespaces" in gateway.cli("token", "create", "t", "--role", role, status=2).stderr
        for scope in ({}, {"namespaces": []}, {"namespaces": ["a"], "allNamespaces": True}):
            (error,) = gateway.call("POST", "/v1/tokens", 422, json={"name": "t", "role": role, **scope})["errors"]
            assert error["field"] == "namespaces" and "allNamespaces" in error["message"]
    gateway.token = gateway.cli("token", "create", "t", "--role", "user", "--all-namespaces").stdout.strip()
    gateway.submit(pytorch("anywhere"))
    gateway.call("GET", "/metrics")


def test_the_role_metrics_reads_nothing_else(kube, fleet):
    job = fleet.submit(pytorch("private"))
    token = fleet.cli("token", "create", "prometheus", "--role", "metrics").stdout.strip()
    fleet.gateway.stop()
    fleet.start_secure_gateway()
    fleet.token = token
    assert fleet.metric('muster_jobs{state="Queued"}') == 1
    for path in ("/v1/jobs", f"/v1/jobs/{job['id']}/logs", "/v1/queues", "/v1/usage", "/v1/clusters", "/v1/events"):
        fleet.call("GET", path, 403)
    kube.call("GET", "/api/v1/pods", 403)
    fleet.submit(pytorch("mine"), 403)


@pytest.mark.sqlite
def test_a_credential_that_is_sent_to_a_new_file_is_its_owners_alone(kube, fleet, tmp_path):
    data = ("--data", tmp_path / "data")
    commands = [("token", "create", "t", "--role", "metrics"), ("kubeconfig",), ("credentials", *data, "key")]
    for number, command in enumerate([*commands, ("backup", *data, "-")]):
        with open(tmp_path / str(number), "w") as output:
            os.fchmod(output.fileno(), 0o644)
            assert fleet.start_cli(*command, stdout=output).wait(30) == 0
            assert os.fstat(output.fileno()).st_mode & 0o777 == 0o600, command


def test_a_deleted_team_takes_no_more_jobs_from_its_tokens_or_its_group(fleet):
    issuer, team = StubIssuer(), fleet.namespace
    fleet.config = {"oidc": {"issuer": issuer.url, "audience": "muster", "groups": [{"group": "team", "team": team}]}}
    fleet.start_gateway()
    fleet.cli("team", "create", team)
    own, shared = fleet.new_token("own", "user", team), fleet.new_token("shared", "user", team, "other")
    fleet.submit(pytorch("j"), 200, "&dryRun=true", headers=issuer.token())
    fleet.cli("team", "delete", team)
    for _ in range(2):
        for caller, status in ((own, 401), (shared, 403), (issuer.token(), 403)):
            fleet.submit(pytorch("j"), status, headers=caller)
        assert fleet.call("GET", "/v1/whoami", headers=shared)["namespaces"] == ["other"]
        fleet.gateway.kill()
        fleet.start_gateway()
    assert fleet.call("GET", "/v1/audit?subject=own")["items"][0]["action"] == "token.revoke"
    issuer.shutdown()


def test_a_user_learns_only_of_the_queues_that_it_may_use(kube, fleet):
    team = fleet.namespace
    fleet.queue("research")
    fleet.queue("closed", state="Closed", maxPriority=0)
    fleet.queue("lent", namespaces=[team])
    for name in (team, "rival"):
        fleet.cli("team", "create", name, "--parent", "research")
    loner = fleet.new_token("loner", "user", "alone")
    fleet.become("ada", "user", team)

    def names(headers=None):
        return {queue["name"] for queue in fleet.call("GET", "/v1/queues", headers=headers)["items"]}

    assert names() == {team, "lent"} and names(loner) == {"default", "closed"}
    assert {each["metadata"]["name"] for each in kube.call("GET", QUEUES)["items"]} == names()
    unknown = fleet.submit(pytorch("j", annotations={"muster.dev/queue": "nowhere"}), 422)
    for name in ("research", "closed", "rival"):
        fleet.call("GET", f"/v1/queues/{name}", 404)
        refusal = fleet.submit(pytorch("j", annotations={"muster.dev/queue": name}), 422)
        assert str(refusal) == str(unknown).replace("nowhere", name)


@pytest.mark.parametrize(
    "value", ["*hush", "!hush", "!hush x", "&hush", "{hush}", "[hush]", "@hush", "%hush", "hush: x", '"hush', "0x1e240"]
)
def test_no_error_repeats_a_secrets_value(gateway, value):
    head = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"
    texts = [f"{head}{field}:\n  k: {value}\n" for field in ("stringData", "data")]
    texts += [f"{head}stringData: {value}\n", '{"kind": "Secret", "stringData": {"k": %s"' % value]
    headers = {"Authorization": f"Bearer {gateway.token}"}
    for text in texts:
        said = gateway.http.post(f"{gateway.url}/v1/files", text, headers=headers).text
        assert "123456" not in said and ("hush" not in said or text.endswith("stringData: {hush}\n")), text

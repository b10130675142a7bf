import json

import yaml

from harness import ROOT
from harness.jobs import pytorch


def test_a_job_from_submit_to_delete(fleet, one):
    submitted = fleet.cli("submit", "-f", ROOT / "examples/pytorch.yaml", "-n", fleet.namespace, "-o", "json")
    job = json.loads(submitted.stdout)
    assert "RANK=0" in fleet.cli("logs", "-f", "hello").stdout
    assert "RANK=2" in fleet.cli("logs", job["id"], "--role", "worker", "--index", "1").stdout
    assert "Succeeded" in fleet.cli("wait", "hello").stdout
    header, row = fleet.cli("get").stdout.splitlines()
    assert header.index("STATE") == row.index("Succeeded") and header.index("CLUSTER") == row.index("east")
    assert "chosen" in fleet.cli("why", "hello").stdout and "Placed" in fleet.cli("events", "hello").stdout
    assert "already ended" in fleet.cli("cancel", "hello", status=1).stderr
    assert "is deleted" in fleet.cli("delete", "hello").stdout
    assert "no job" in fleet.cli("get", "hello", status=1).stderr


def test_a_folder_with_waiting(fleet, one):
    fleet.cli("submit", "-f", ROOT / "examples/musterjob.yaml", "-n", fleet.namespace, "--wait")
    assert fleet.cli("submit", "-f", ROOT / "examples", "-n", fleet.namespace, "--dry-run").stdout.count("chosen") == 3
    assert len(json.loads(fleet.cli("get", "-o", "json").stdout)["items"]) == 1


def test_a_document_that_cannot_be_taken_is_named_and_holds_back_its_file(fleet):
    fleet.start_gateway()
    text = yaml.safe_dump_all([{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "extra"}}, pytorch("ok")])
    result = fleet.cli("submit", "-f", "-", input=text, status=1)
    assert '(standard input):2: error: kind: Node "extra" is not a job' in result.stderr
    assert "nothing of the file was taken" in result.stderr
    assert "default/ok submitted" in fleet.cli("submit", "-f", "-", input=yaml.safe_dump(pytorch("ok"))).stdout
    assert "timed out" in fleet.cli("wait", "ok", "--timeout", "300ms", status=1).stderr


def test_usage_and_offline_commands(fleet):
    fleet.token = ""
    commands = [line[2:].split("  ")[0] for line in fleet.cli("--help").stdout.splitlines() if line.startswith("  ")]
    assert len(commands) == 69
    for command in commands:
        assert fleet.cli(*command.split(), "--help").stdout.startswith(f"Usage: muster {command}")
    for wrong in (
        ["sumbit"],
        ["submit"],
        ["get", "--bogus"],
        ["get", "-o", "xml"],
        ["why"],
        ["cluster"],
        ["manifests", "crds", "--serve", "pods"],
    ):
        fleet.cli(*wrong, status=2)
    assert "with" not in fleet.cli("lint", "-f", ROOT / "examples").stdout.replace(str(ROOT), "")
    assert "No such file" in fleet.cli("lint", "-f", fleet.folder / "absent", status=1).stderr
    rendered = list(yaml.safe_load_all(fleet.cli("render", "-f", ROOT / "examples/pytorch.yaml").stdout))
    assert [item["kind"] for item in rendered] == ["MusterJob"] + ["Service"] * 3 + ["Pod"] * 3
    assert (
        rendered == json.loads(fleet.cli("render", "-f", ROOT / "examples/pytorch.yaml", "-o", "json").stdout)["items"]
    )
    (fleet.folder / "bad.yaml").write_text("pools: [{name: p, maxNode: 1}]")
    assert 'did you mean "maxNodes"' in fleet.cli("operator", "--config", fleet.folder / "bad.yaml", status=1).stderr
    health = "nodeHealth: {conditions: [Ready, Both], conditionsBadWhenFalse: [Both], endingTaints: ['a=b:NoSchedule']}"
    (fleet.folder / "bad.yaml").write_text(health)
    refusal = fleet.cli("operator", "--config", fleet.folder / "bad.yaml", status=1).stderr
    assert all(f"nodeHealth.{field}: " in refusal for field in ("conditions[0]", "conditions[1]", "endingTaints[0]"))

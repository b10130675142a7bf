"""The gateway's Kubernetes API, request by request."""
import json

import pytest
import yaml

from harness import case, eventually
from harness.jobs import batch, condition, elastic, manifest, mpi, pytorch, template, volcano, workers
from harness.kubeapi import HIDDEN, MERGE, QUEUES, TORCH, as_sent

TABLE = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}


def names(page):
    return [item["metadata"]["name"] for item in page["items"]]


def labelled(name, **labels):
    job = pytorch(name)
    job["metadata"]["labels"] = labels
    return job


def outline(reply):
    """What a client may rely on: the code, the kind, the fields, and of a refusal its reason and subject."""
    body = reply.json()
    metadata = set(body.get("metadata", {})) - {"managedFields", "remainingItemCount", "annotations"}
    details = body.get("details") or {}
    spec = body.get("spec") and as_sent(body)
    return {
        "code": reply.status_code,
        "type": (body["kind"], body["apiVersion"]),
        "fields": sorted(set(body) - {"status", "details"}),
        "metadata": sorted(metadata),
        "labels": body.get("metadata", {}).get("labels"),
        "spec": spec,
        "reason": body.get("reason"),
        # Kubernetes names the kind in some refusals, and its plural in others.
        "subject": [details.get("name"), details.get("group"), details.get("kind", "").lower().rstrip("s")]
        if reply.status_code != 422
        else None,
        "items": [(item["kind"], item["metadata"]["name"]) for item in body.get("items", [])],
        "more": bool(body.get("metadata", {}).get("continue")),
        "rows": [(row["cells"][0], row["object"]["kind"]) for row in body.get("rows") or []],
    }


def test_replies_match_a_real_api_servers(fleet, kube, upstream):
    jobs, a = kube.jobs, kube.jobs + "/a"
    stale = labelled("a")
    stale["metadata"]["resourceVersion"] = "1"
    elsewhere = pytorch("c")
    elsewhere["metadata"]["namespace"] = "elsewhere"
    operations = {"Content-Type": "application/json-patch+json"}
    applying = {"Content-Type": "application/apply-patch+yaml"}
    script = [
        ("GET", jobs),
        ("POST", jobs, labelled("a", team="x")),
        ("POST", jobs, labelled("a")),
        ("POST", jobs, elastic("b", 2, 1, 4)),
        ("POST", jobs + "?dryRun=All", pytorch("dry")),
        ("GET", jobs + "/dry"),
        ("POST", jobs, pytorch("Bad_Name")),
        ("POST", jobs, pytorch("c", workers="two")),
        ("POST", jobs, elsewhere),
        ("POST", jobs, "{"),
        ("GET", a),
        ("GET", a + "/status"),
        ("GET", a, None, TABLE),
        ("GET", jobs, None, TABLE),
        ("GET", jobs + "?limit=1"),
        ("GET", jobs + "?labelSelector=team in (x,y)"),
        ("GET", jobs + "?labelSelector=!team"),
        ("GET", jobs + "?labelSelector=a in"),
        ("GET", jobs + "?fieldSelector=metadata.name!=a"),
        ("GET", jobs + "?fieldSelector=spec.nothing=a"),
        ("GET", f"/api/v1/namespaces/{fleet.namespace}/secrets?fieldSelector=tipe!=Opaque"),
        ("GET", jobs + "?limit=1&continue=nonsense"),
        ("PUT", a, stale),
        ("PUT", a, pytorch("other")),
        ("PATCH", a, {"metadata": {"labels": {"team": None, "new": "y"}}}, MERGE),
        ("PATCH", a + "?dryRun=All", {"metadata": {"labels": {"dry": "y"}}}, MERGE),
        ("PATCH", a, [{"op": "replace", "path": "/spec/pytorchReplicaSpecs/Worker/replicas", "value": 3}], operations),
        ("PATCH", a, [{"op": "test", "path": "/kind", "value": "Other"}], operations),
        ("PATCH", a, {}, {"Content-Type": "application/strategic-merge-patch+json"}),
        ("PATCH", jobs + "/none", {}, MERGE),
        ("PATCH", jobs + "/d?fieldManager=one", pytorch("d"), applying),
        ("PATCH", jobs + "/d?fieldManager=one", pytorch("d", 2), applying),
        ("PATCH", jobs + "/d", pytorch("d", 2), applying),
        ("GET", jobs + "/b/scale"),
        ("PATCH", jobs + "/b/scale", {"spec": {"replicas": 3}}, MERGE),
        ("GET", jobs + "/b"),
        ("DELETE", a, {"preconditions": {"uid": "other"}}),
        ("DELETE", a + "?dryRun=All"),
        ("DELETE", a),
        ("DELETE", a),
        ("GET", jobs),
        ("GET", "/apis/kubeflow.org/v1"),
        ("GET", "/apis/kubeflow.org"),
        ("GET", "/apis"),
        ("GET", jobs, None, {"Authorization": "Bearer wrong"}),
    ]
    differences = []
    for step in script:
        method, path, body, headers = (*step, None, None)[:4]
        sent = {"data": body if isinstance(body, str) else body is not None and json.dumps(body) or None}
        sent["headers"] = {"Content-Type": "application/json", **(headers or {})}
        real = outline(upstream.http.request(method, upstream.server + path, **sent))
        ours = outline(kube.send(method, path, **sent))
        differences += [(method, path, key, real[key], ours[key]) for key in real if real[key] != ours[key]]
    assert not differences, "\n".join(map(str, differences))


def test_every_kind_reads_back_as_sent_with_its_own_status(fleet, kube, one):
    def family(group, kind, field, role, container):
        roles = {role: {"replicas": 1, "restartPolicy": "Never", "template": template(container=container)}}
        return manifest(group, kind, f"{kind}-{group.split('.')[0]}".lower(), {field: roles})

    jobs = [
        family("kubeflow.org/v1", "TFJob", "tfReplicaSpecs", "Worker", "tensorflow"),
        family("kubeflow.org/v1", "XGBoostJob", "xgbReplicaSpecs", "Master", "xgboost"),
        family("kubeflow.org/v1", "JAXJob", "jaxReplicaSpecs", "Worker", "jax"),
        family("kubeflow.org/v1", "PaddleJob", "paddleReplicaSpecs", "Worker", "paddle"),
        family("training.kubedl.io/v1alpha1", "TFJob", "tfReplicaSpecs", "Worker", "tensorflow"),
        family("training.kubedl.io/v1alpha1", "PyTorchJob", "pytorchReplicaSpecs", "Master", "pytorch"),
        mpi("mpi", "v2beta1", template(), template()),
        volcano("gang", [{"name": "w", "replicas": 2}]),
        batch("plain"),
    ]
    paths = [f"/apis/{job['apiVersion']}/namespaces/{fleet.namespace}/{job['kind'].lower()}s" for job in jobs]
    for job, path in zip(jobs, paths):
        assert as_sent(kube.call("POST", path, 201, json=job)) == job["spec"]
    eventually(lambda: len(fleet.call("GET", "/v1/jobs?state=Running")["items"]) == len(jobs))
    stored = [kube.call("GET", path)["items"] for path in paths]
    assert [[as_sent(item) for item in items] for items in stored] == [[job["spec"]] for job in jobs]
    assert all(condition(items[0], "Running") and items[0]["status"]["replicaStatuses"] for items in stored[:-2])
    assert stored[-2][0]["status"]["state"]["phase"] == "Running" and stored[-2][0]["status"]["running"] == 2
    assert stored[-1][0]["status"]["active"] == 1


@pytest.mark.threads
def test_lists_page_through_a_selection_and_show_jobs_sent_to_v1(fleet, kube):
    for number in range(230):
        fleet.submit(yaml.safe_dump(labelled(f"job-{number:03}", odd=str(number % 2))))
    found, query = [], {"limit": 40, "labelSelector": "odd=1", "continue": ""}
    while not found or query["continue"]:
        page = kube.call("GET", kube.jobs, params=query)
        found += [names(page)]
        query["continue"] = page["metadata"]["continue"]
    assert [len(page) for page in found] == [40, 40, 35]
    assert sum(found, []) == [f"job-{number:03}" for number in range(1, 230, 2)]
    assert len(kube.call("GET", "/apis/kubeflow.org/v1/pytorchjobs")["items"]) == 230
    events = kube.watch(kube.jobs, timeoutSeconds=1)
    assert [event["type"] for event in events] == ["ADDED"] * 230


@pytest.mark.threads
def test_a_watch_resumes_across_a_restart_and_expires(fleet, kube):
    def seen(**query):
        events = kube.watch(kube.jobs, timeoutSeconds=1, **query)
        return [(event["type"], event["object"].get("code") or event["object"]["metadata"]["name"]) for event in events]

    for name in ("kept", "changed", "gone"):
        kube.call("POST", kube.jobs, json=labelled(name, team="x"))
    version = kube.call("GET", kube.jobs)["metadata"]["resourceVersion"]
    kube.call("PATCH", kube.jobs + "/changed", json={"metadata": {"labels": {"team": "y"}}}, headers=MERGE)
    kube.call("DELETE", kube.jobs + "/gone")
    kube.call("POST", kube.jobs, json=labelled("new", team="x"))
    fleet.gateway.kill()
    fleet.start_secure_gateway()
    assert seen(resourceVersion=version) == [("MODIFIED", "changed"), ("DELETED", "gone"), ("ADDED", "new")]
    assert seen(resourceVersion=version, labelSelector="team=x")[0] == ("DELETED", "changed")
    assert seen(fieldSelector="metadata.name=kept") == [("ADDED", "kept")]

    fleet.gateway.stop()
    fleet.config["keepDeletions"] = "1ms"
    fleet.start_secure_gateway()
    eventually(lambda: seen(resourceVersion=version) == [("ERROR", 410)])
    assert seen(resourceVersion=kube.call("GET", kube.jobs)["metadata"]["resourceVersion"]) == []


def test_a_watch_of_secrets_tells_of_each_change_and_of_no_value(fleet, kube):
    def seen():
        event = next(events)
        return event["type"], event["object"]["metadata"].get("name"), list(event["object"].get("data", {}).values())

    secrets = f"/api/v1/namespaces/{fleet.namespace}/secrets"
    kube.call("POST", secrets, json={"metadata": {"name": "a"}, "stringData": {"token": "x"}})
    events = kube.watch(secrets, sendInitialEvents="true")
    assert [seen(), seen()] == [("ADDED", "a", [HIDDEN]), ("BOOKMARK", None, [])]
    kube.call("PATCH", secrets + "/a", json={"stringData": {"token": "y"}}, headers=MERGE)
    assert seen() == ("MODIFIED", "a", [HIDDEN])
    version = kube.call("GET", secrets)["metadata"]["resourceVersion"]
    kube.call("DELETE", secrets + "/a")
    assert seen() == ("DELETED", "a", [])
    events = kube.watch(secrets, fieldSelector="metadata.name=a", resourceVersion=version)
    assert seen() == ("DELETED", "a", [])


def test_refusals_have_causes_and_lint_has_warnings(fleet, kube):
    bad = kube.call("POST", kube.jobs, 422, json=pytorch("bad", workers=-1))
    assert [cause["field"] for cause in bad["details"]["causes"]] == ["spec.pytorchReplicaSpecs.Worker.replicas"]
    odd = pytorch("odd", pod=template(main={"resources": {"limits": {"memory": "100m"}}}))
    warnings = fleet.dry_run(odd)["warnings"]
    header = kube.send("POST", kube.jobs, json=odd).headers["Warning"]
    assert warnings and header.startswith(f'299 - "{warnings[0]["field"]}: ')
    kube.call("GET", "/api/v1/namespaces?watch=1", 405)
    kube.call("DELETE", f"/api/v1/namespaces/{fleet.namespace}/pods", 405)
    kube.call("PUT", kube.jobs + "/odd/status", 405, json=odd)
    kube.call("GET", f"/api/v1/namespaces/{fleet.namespace}/endpoints", 404)
    kube.call("POST", TORCH.format("kube-system"), 403, json=pytorch("a"))
    privileged = {"spec": {"pytorchReplicaSpecs": {"Worker": {"template": {"spec": {"hostPID": True}}}}}}
    assert "hostPID" in kube.call("PATCH", kube.jobs + "/odd", 422, json=privileged, headers=MERGE)["message"]


def test_a_suspended_job_takes_any_change_and_a_finished_one_none(fleet, kube, one):
    def patch(expect=200, **spec):
        return kube.call("PATCH", kube.jobs + "/a", expect, json={"spec": spec}, headers=MERGE)

    job = {"id": kube.call("POST", kube.jobs, json=pytorch("a", 2))["metadata"]["uid"]}
    one.await_pods(*workers("a", 2))
    patch(422, pytorchReplicaSpecs={"Worker": {"replicas": 3}})
    patch(runPolicy={"suspend": True})
    fleet.wait(job, "Suspended")
    patch(runPolicy={"suspend": False}, pytorchReplicaSpecs={"Worker": {"replicas": 3, "template": template(1)}})
    pods = one.await_pods(*workers("a", 3))
    assert pods["a-worker-2"]["spec"]["containers"][0]["resources"]["limits"] == {"nvidia.com/gpu": "1"}
    fleet.post(job, "cancel")
    fleet.wait(job, "Cancelled")
    assert condition(kube.call("GET", kube.jobs + "/a"), "Failed")["reason"] == "Cancelled"
    assert "has ended" in patch(422, nprocPerNode="2")["message"]


def test_queues_are_volcanos_kind(fleet, kube):
    sent = yaml.safe_load(case("pool-at-zero.queue.yaml"))
    kube.apply(sent)
    assert kube.get("queue", "default")["spec"] == sent["spec"]
    name = sent["metadata"]["name"] = "team"
    events = kube.watch(QUEUES, fieldSelector=f"metadata.name={name}")
    kube.apply(sent)
    assert next(events)["type"] == "ADDED"
    stored = kube.get("queue", name)
    assert stored["spec"] == sent["spec"] and stored["status"]["state"] == "Open"
    kube.call("POST", QUEUES, 409, json=sent)
    kube.kubectl("patch", "queue", name, "--type=merge", "-p", '{"spec": {"weight": 7}}')
    assert next(events)["object"]["spec"]["weight"] == fleet.call("GET", f"/v1/queues/{name}")["weight"] == 7
    fleet.queue("native", cap={"nvidia.com/gpu": 4})
    assert kube.get("queue", "native")["spec"]["capability"] == {"nvidia.com/gpu": "4"}
    assert "GUARANTEED" in kube.kubectl("get", "queues").stdout
    kube.kubectl("delete", "queue", name)
    assert next(events)["type"] == "DELETED" and names(kube.call("GET", QUEUES)) == ["default", "native"]


def test_a_tenant_sees_and_changes_only_its_own(fleet, kube, one):
    core, every = f"/api/v1/namespaces/{fleet.namespace}", "/apis/kubeflow.org/v1/pytorchjobs"
    other = fleet.new_token("other", "user", "other")
    viewer = fleet.new_token("viewer", "viewer", fleet.namespace)
    user = fleet.new_token("user", "user", fleet.namespace)
    events = kube.watch(every, other)
    kube.call("POST", kube.jobs, 201, json=pytorch("secret"), headers=user)
    one.await_pods("secret-worker-0")
    eventually(lambda: names(kube.call("GET", "/api/v1/pods", headers=viewer)) == ["secret-worker-0"])
    one.create("pods", "secret-worker-9", spec={"containers": [{"name": "a", "image": "a"}]})
    kube.call("GET", core + "/pods/secret-worker-9", 404)

    job, pod = kube.jobs + "/secret", core + "/pods/secret-worker-0"
    for path in (kube.jobs, job, job + "/scale", core + "/pods", pod, pod + "/log", core + "/events", core):
        assert kube.send("GET", path, viewer).ok
        kube.call("GET", path, 403, headers=other)
        kube.call("GET", path, 401, headers={"Authorization": ""})
    for path in (every, "/api/v1/pods", "/api/v1/events", "/api/v1/namespaces"):
        assert kube.call("GET", path, headers=viewer)["items"] and not kube.call("GET", path, headers=other)["items"]
    for method, path in (("POST", kube.jobs), ("PUT", job), ("PATCH", job), ("PUT", job + "/scale"), ("DELETE", job)):
        for token in (other, viewer):
            kube.call(method, path, 403, json=pytorch("secret"), headers=token)
    kube.call("DELETE", QUEUES + "/default", 403, headers=user)
    smuggled = pytorch("smuggled")
    smuggled["metadata"]["namespace"] = fleet.namespace
    kube.call("POST", TORCH.format("other"), 400, json=smuggled, headers=other)

    kube.call("DELETE", job, headers=user)
    eventually(lambda: not kube.call("GET", kube.jobs)["items"])
    kube.call("POST", TORCH.format("other"), json=pytorch("own"), headers=other)
    assert next(events)["object"]["metadata"]["name"] == "own"

"""Random sequences of writes must leave the same objects at the gateway as at a real API server.

API_STEPS and API_SEED make a longer run, or another. Each step does one sort of write to an object of every kind.
"""
import base64
import functools
import json
import os
import random
import re

import pytest

pytestmark = pytest.mark.patient

STEPS, SEED = int(os.environ.get("API_STEPS", 60)), int(os.environ.get("API_SEED", 1))
CUSTOM = ("kubeflow.org/v1", "PyTorchJob")
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
TYPES = {
    "apply": "application/apply-patch+yaml",
    "strategic": "application/strategic-merge-patch+json",
    "merge": "application/merge-patch+json",
    "json": "application/json-patch+json",
}
MERGE_KEYS = {
    **dict.fromkeys(["containers", "initContainers", "env", "volumes", "imagePullSecrets", "secrets"], "name"),
    "volumeMounts": "mountPath",
    "hostAliases": "ip",
    "topologySpreadConstraints": "topologyKey",
}
# The gateway adds no defaults, and the sequences never set these.
DEFAULTED = set(
    """imagePullPolicy terminationMessagePath terminationMessagePolicy dnsPolicy schedulerName restartPolicy
    terminationGracePeriodSeconds defaultMode suspend clusterIPs internalTrafficPolicy ipFamilies ipFamilyPolicy
    sessionAffinity targetPort type""".split()
)
# When an apply empties a map or a list, Kubernetes leaves a null there. It then refuses its own result, or later finds
# a conflict on the field that has gone. The gateway does neither, so such an object is begun again.
KUBERNETES_FAULTS = (
    r'Invalid value: "null"|\.(labels|annotations|data|secrets|limits|initContainers|env|ports|volumeMounts|hostAliases'
    r"|spec\.imagePullSecrets|topologySpreadConstraints)$"
)


class Dice(random.Random):
    def some(self, choices):
        return self.sample(list(choices), self.randint(0, len(choices)))

    def value(self):
        return self.choice("xxy")

    def entries(self, encode=str):
        return {key: encode(self.value()) for key in self.some("abc")}

    def fields(self, **all):
        return {key: value for key, value in all.items() if value and self.random() < 0.7}

    def named(self, prefix):
        return [{"name": prefix + letter} for letter in self.some("abc")]


def container(dice, name):
    return {
        "name": name,
        "image": "bash",
        **dice.fields(
            args=dice.some("ab"),
            env=[{"name": letter, "value": dice.value()} for letter in dice.some("ABCD")],
            ports=[{"containerPort": port, "protocol": "TCP"} for port in dice.some([80, 81, 82])],
            volumeMounts=[{"name": "base", "mountPath": "/" + path} for path in dice.some("abc")],
            resources=dice.fields(limits=dice.fields(cpu=dice.choice("112"), memory="1Gi")),
        ),
    }


def pod(dice):
    volumes = [{**each, "configMap": {"name": "c", "optional": dice.value() == "x"}} for each in dice.named("v")]
    volumes.insert(dice.randint(0, len(volumes)), {"name": "base", "emptyDir": {"sizeLimit": "1Gi"}})
    spread = {"maxSkew": 1, "nodeTaintsPolicy": dice.choice(["Honor", "Ignore"]), "whenUnsatisfiable": "ScheduleAnyway"}
    return {
        "containers": [container(dice, name) for name in ["pytorch", *dice.some(["proxy"])]],
        "volumes": volumes,
        **dice.fields(
            initContainers=[container(dice, each["name"]) for each in dice.named("init-")],
            imagePullSecrets=dice.named("pull-"),
            nodeSelector=dice.entries(),
            tolerations=[{"key": key, "operator": "Exists"} for key in dice.some("ab")],
            hostAliases=[{"ip": f"127.0.0.{last}", "hostnames": [dice.value()]} for last in dice.some("12")],
            topologySpreadConstraints=[{"topologyKey": key, **spread} for key in dice.some("ab")],
        ),
    }


def service(dice):
    ports = [
        {"name": f"p{port}", "port": port, "protocol": "TCP", "appProtocol": dice.value()}
        for port in dice.some([80, 81, 82])
    ]
    headless = {"clusterIP": "None", "ipFamilyPolicy": "SingleStack"}
    return {"spec": {**headless, **dice.fields(selector=dice.entries(), ports=ports)}}


def secret(dice):
    data = dice.entries(lambda text: base64.b64encode(text.encode()).decode())
    return dice.fields(data=data, stringData=dice.random() < 0.3 and {dice.choice("cd"): dice.value()})


def pytorch(dice):
    worker = {"replicas": dice.choice([1, 1, 2]), "template": {"spec": pod(dice)}}
    return {"spec": {"pytorchReplicaSpecs": {"Worker": worker}, **dice.fields(runPolicy={"backoffLimit": 1})}}


KINDS = {
    ("v1", "ConfigMap"): lambda dice: dice.fields(data=dice.entries()),
    ("v1", "Secret"): secret,
    ("v1", "Service"): service,
    ("v1", "ServiceAccount"): lambda dice: dice.fields(imagePullSecrets=dice.named("p"), secrets=dice.named("s")),
    ("batch/v1", "Job"): lambda dice: {"spec": {"template": {"spec": {"restartPolicy": "Never", **pod(dice)}}}},
    CUSTOM: pytorch,
}


def manifest(dice, api_version, kind):
    metadata = {"name": kind.lower(), **dice.fields(labels=dice.entries(), annotations=dice.entries())}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **KINDS[api_version, kind](dice)}


def with_nulls(dice, value, field=None):
    if not isinstance(value, dict):
        return value
    removed = dice.some("abc") if field in ("labels", "annotations", "data", "nodeSelector", "selector") else []
    return {**{key: with_nulls(dice, each, key) for key, each in value.items()}, **dict.fromkeys(removed)}


def with_directives(dice, value, in_pod=False):
    """Keeps the main container and the volume that is mounted, without which no pod is valid.

    Kubernetes takes directives in an item that is new for its content, so only the main container gets any.
    """
    result = {}
    in_pod |= "containers" in value
    for field, each in value.items():
        key = MERGE_KEYS.get(field) if in_pod or field == "secrets" else None
        key = key or field == "ports" and ("containerPort" if in_pod else "port")
        if isinstance(each, dict):
            each = with_directives(dice, each, in_pod)
            if field in ("labels", "data", "nodeSelector") and dice.random() < 0.2 and all(each.values()):
                each["$patch"] = "replace"
        elif key:
            gone = [item for item in each if item[key] not in ("pytorch", "base") and dice.random() < 0.25]
            each = [item for item in each if item not in gone]
            each = [with_directives(dice, item, in_pod) if item[key] == "pytorch" else item for item in each]
            if each and dice.random() < 0.4:
                result[f"$setElementOrder/{field}"] = [{key: item[key]} for item in each]
            each += [{key: item[key], "$patch": "delete"} for item in gone]
        result[field] = each
    return result


def tidy(value):
    if isinstance(value, list):
        return [tidy(each) for each in value]
    if not isinstance(value, dict):
        return value
    fields = {key: tidy(each) for key, each in value.items() if key not in DEFAULTED}
    return {key: each for key, each in fields.items() if each not in (None, {}, [])}


def outline(stored):
    if stored["kind"] == "Status":
        return None
    metadata = stored["metadata"]
    notes = {key: key == LAST_APPLIED or value for key, value in metadata.get("annotations", {}).items()}
    body = {key: value for key, value in stored.items() if key not in ("apiVersion", "kind", "metadata", "status")}
    if stored["kind"] in ("Job", "ReplicaSet"):
        body = stored["spec"]["template"]["spec"]
    if stored["kind"] == "Secret":
        body["data"] = sorted(body.get("data", {}))
    return tidy({"labels": metadata.get("labels"), "annotations": notes, **body})


def as_replica_set(body):
    """Kubernetes lets nobody change a Job's pods, so an empty ReplicaSet stands in, with them at the same path."""
    if not isinstance(body, dict) or body.get("kind") != "Job":
        return body
    labels = {"app": "none"}
    template = {"metadata": {"labels": labels}, "spec": {**body["spec"]["template"]["spec"], "restartPolicy": "Always"}}
    spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": template}
    return {**body, "apiVersion": "apps/v1", "kind": "ReplicaSet", "spec": spec}


class Server:
    def __init__(self, namespace, send, kubectl, translate=lambda body: body):
        self.namespace, self.send, self.kubectl, self.translate = namespace, send, kubectl, translate
        self.said = []

    def path(self, api_version, kind):
        own = self.translate(manifest(Dice(0), api_version, kind))
        root = "api" if api_version == "v1" else "apis"
        return f"/{root}/{own['apiVersion']}/namespaces/{self.namespace}/{own['kind'].lower()}s"

    def get(self, kind):
        return self.send("GET", f"{self.path(*kind)}/{kind[1].lower()}").json()

    def write(self, kind, method, body, patch=None, **query):
        body = self.translate(body)
        if method == "PUT" and kind == CUSTOM:
            version = self.get(kind)["metadata"].get("resourceVersion")
            body = {**body, "metadata": {**body["metadata"], "resourceVersion": version}}
        path = self.path(*kind) + ("" if method == "POST" else f"/{kind[1].lower()}")
        headers = {"Content-Type": TYPES.get(patch, "application/json")}
        reply = self.send(method, path, data=json.dumps(body), headers=headers, params=query)
        self.said.append(reply.json().get("message"))
        return reply.status_code

    def apply(self, manifests, *flags):
        items = {"apiVersion": "v1", "kind": "List", "items": [self.translate(each) for each in manifests]}
        result = self.kubectl("apply", "-n", self.namespace, "-f-", *flags, input=json.dumps(items))
        self.said.append(result.stdout + result.stderr)
        return result.returncode, len(result.stdout.splitlines())


def choose_step(dice):
    """Gives its name, what it sends by kind, and a function that does it to a server."""
    sent = {kind: manifest(dice, *kind) for kind in KINDS}
    weights = {"create": 1, "delete": 1, "replace": 1, "apply": 8, "strategic": 3, "merge": 1, "json": 1, "kubectl": 4}
    (name,) = dice.choices(list(weights), list(weights.values()))
    query = {"fieldManager": dice.choice(["one", "two"])}
    if name == "kubectl":
        flags = dice.choice([[], [], ["--server-side"], ["--server-side", "--force-conflicts"]])
        return f"kubectl apply {flags}", sent, lambda server: server.apply(sent.values(), *flags)
    if name == "apply":
        query["force"] = dice.choice(["true", "false"])
    for kind, body in sent.items():
        if name in ("merge", "strategic"):
            body = with_nulls(dice, body)
        if name == "strategic":
            body = with_directives(dice, body)
        if name == "json":
            body = [{"op": "add", "path": "/metadata/labels", "value": dice.entries()}]
        sent[kind] = {} if name == "delete" else body
    method = {"create": "POST", "delete": "DELETE", "replace": "PUT"}.get(name, "PATCH")
    return (
        f"{name} {query}",
        sent,
        lambda server: {kind: server.write(kind, method, body, name, **query) for kind, body in sent.items()},
    )


def test_writes_leave_what_they_would_at_a_real_api_server(fleet, kube, upstream):
    ours = Server(fleet.namespace, kube.send, functools.partial(kube.kubectl, status=None))
    real = Server(
        fleet.namespace,
        lambda method, path, **more: upstream.http.request(method, upstream.server + path, **more),
        functools.partial(upstream.kubectl, check=False),
        as_replica_set,
    )
    dice, before, codes = Dice(SEED), {}, set()
    for number in range(STEPS):
        name, sent, act = choose_step(dice)
        ours.said, real.said = [], []
        results = act(ours), act(real)
        after = {kind: (ours.get(kind), real.get(kind)) for kind in KINDS}
        story = f"step {number}, {name}: the gateway said {ours.said}, and Kubernetes {real.said}"
        at_fault = any(re.search(KUBERNETES_FAULTS, text or "", re.MULTILINE) for text in real.said)
        for kind, (own, wanted) in after.items():
            if outline(own) == outline(wanted):
                continue
            print(json.dumps({"was": before.get(kind), "sent": sent[kind], "is": after[kind]}))
            assert at_fault and outline(wanted) == outline(before[kind][1]), story
            ours.write(kind, "DELETE", {})
            real.write(kind, "DELETE", {})
        assert at_fault or results[0] == results[1], story
        codes |= set(results[1].values()) if isinstance(results[1], dict) else set()
        before = after
    assert {200, 201, 409} <= codes

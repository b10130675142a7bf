"""The costliest legal request that we know for each route, and a tenant who sends them all without pause."""
import collections
import hashlib
import http.client
import os
import random
import threading

import yaml

from harness import ROOT
from harness.jobs import batch, companion, pytorch, template
from harness.noise import aliased_job, bushy_pod, bushy_runtime, compact, crumbs, large_config_map
from harness.noise import tolerating, wide_jobset

Request = collections.namedtuple("Request", "method path body type", defaults=("", "application/json"))
PART = random.Random(0).randbytes(900 << 10)
PART_DIGEST = hashlib.sha256(PART).hexdigest()
# Each request gets a number of its own in place of this.
NUMBER = "nnnnnnnn"


def long_job(name):
    """It has 1.2 MB of variables, and fits nowhere."""
    variables = [{"name": f"V{number}", "value": "1"} for number in range(40_000)]
    return pytorch(name, pod=template(99, main={"env": variables}))


def wide_job(name):
    """It has 1,000 groups and a shape of its own, and fits nowhere."""
    return wide_jobset(name, nodeSelector={"job": name})


def furnish(fleet, token):
    """Gives the tenant, whose namespace is the fleet's, the most to read."""
    heavy = [large_config_map(f"c{number}") for number in range(40)]
    heavy += [bushy_runtime(f"r{number}") for number in range(10)]
    heavy += [companion("Secret", f"s{number}", stringData={"k": "x" * 700_000}) for number in range(10)]
    heavy += [job(f"{job.__name__[:4]}{number}") for job in (long_job, wide_job) for number in range(10)]
    for document in heavy:
        fleet.send_file(compact(document), headers=token)
    fleet.send_file(*(companion("ConfigMap", f"small{number}") for number in range(1000)), headers=token)
    fleet.send_file(*(pytorch(f"waits{number}", gpus=99) for number in range(1000)), headers=token)
    offer = {"parts": [{"digest": PART_DIGEST, "size": len(PART)}]}
    fleet.call("POST", "/v1/code", headers=token, json=offer)
    talker = pytorch("talker", 50, pod=template(annotations={"lab/log-lines": "4000"}))
    for job in (talker, pytorch("bushy", 30, pod=bushy_pod())):
        fleet.wait(fleet.submit(job, headers=token), "Running", timeout=120)


def rest_requests():
    """Yields at least one for each operation in api/openapi.yaml. One that has a body must be listed here, or be
    closed to tenants; it then gets the largest body."""
    name, largest = "j" + NUMBER, "#" * (1280 << 10)
    many = [batch(f"{name}-{number}", suspend=True) for number in range(1000)]
    secrets = [{"secretRef": {"name": f"no{number}"}} for number in range(256)]
    bodies = {
        "/v1/jobs": [
            ("", long_job(name)),
            ("", wide_job(name)),
            ("", aliased_job(name)),
            ("?dryRun=true", wide_jobset(name, **tolerating(80))),
            ("?dryRun=true", pytorch(name, pod=template(main={"envFrom": secrets}))),
        ],
        "/v1/files": [
            ("", "\n".join(map(compact, many))),
            ("", {**bushy_runtime("r0"), "metadata": {"name": "r0", "labels": {"n": NUMBER}}}),
            ("?dryRun=true", "\n".join(compact(wide_job(f"{name}-{number}")) for number in range(12))),
            ("?dryRun=true", "\n".join(compact(wide_job(f"{name}-{number}")) for number in range(1000))),
        ],
        "/v1/code": [("", compact(crumbs(0)).replace(crumbs(0, 1)["parts"][0]["digest"][:8], NUMBER))],
        "/v1/code/parts/{digest}": [("", PART)],
        "/v1/jobs/{id}/scale": [("", {"replicas": 2})],
        "/v1/jobs/{id}/move": [("", {"priority": 0})],
    }
    queries = {
        "/v1/jobs": ["?limit=1000", "?search=none", "?labelSelector=no%3Dsuch&limit=1000"],
        "/v1/jobs/{id}/logs": ["?all=true"],
        "/v1/events": ["?after=0"],
        "/v1/history": ["?limit=1000", "?reason=None"],
        "/v1/usage": ["?step=1h&by=job"],
        "/v1/companions/{name}": ["?kind=TrainingRuntime&dryRun=true"],
    }
    for route, operations in yaml.safe_load((ROOT / "api/openapi.yaml").read_text())["paths"].items():
        live = route.endswith(("logs", "pods", "exec", "portforward"))
        for method in (each.upper() for each in operations if each != "parameters"):
            ends_job = method == "DELETE" or route.endswith("cancel")
            for job in ["talker"] if live else ["long9"] if ends_job else ["long0", "wide0"][: 1 + ("{id}" in route)]:
                path = route.format(id=job, name="r1", digest=PART_DIGEST)
                if "requestBody" not in operations[method.lower()]:
                    yield from (Request(method, path + query) for query in queries.get(route, [""]))
                    continue
                closed = route.startswith(("/login", "/v1/clusters", "/v1/queues", "/v1/teams", "/v1/tokens"))
                closed = closed or route.startswith(("/v1/namespaces", "/v1/restore"))
                for query, body in [("", largest)] if closed else bodies[route]:
                    yield Request(method, path + query, body)


def kubernetes_requests(fleet):
    """Yields one for each verb of each resource that discovery lists."""
    objects = {
        "pytorchjobs": ("long1", long_job),
        "jobsets": ("wide1", wide_job),
        "configmaps": ("c1", large_config_map),
        "trainingruntimes": ("r2", bushy_runtime),
        "secrets": ("s1", aliased_job),
        "pods": ("talker-worker-0", aliased_job),
    }

    def discover(path):
        return fleet.http.get(fleet.url + path, headers={"Authorization": f"Bearer {fleet.token}"}).json()

    groups = discover("/apis")["groups"]
    for root in ["/api/v1", *(f"/apis/{each['groupVersion']}" for group in groups for each in group["versions"])]:
        for resource in discover(root)["resources"]:
            plural, _, part = resource["name"].partition("/")
            name, make = objects.get(plural, ("none", aliased_job))
            every = f"{root}{f'/namespaces/{fleet.namespace}' if resource['namespaced'] else ''}/{plural}"
            one = f"{every}/{name}/{part}".rstrip("/")
            label = {"metadata": {"labels": {"n": NUMBER}}}
            requests = {
                "get": Request("GET", one),
                "list": Request("GET", every),
                "watch": Request("GET", every + "?watch=true"),
                "create": Request("POST", (one if part else every) + "?dryRun=All", make("j" + NUMBER)),
                "update": Request("PUT", one + "?dryRun=All", make(name)),
                "patch": Request("PATCH", one, label, "application/merge-patch+json"),
                "delete": Request("DELETE", one + "?dryRun=All"),
            }
            yield from (requests[verb] for verb in resource["verbs"])


def send(connection, token, request):
    """Returns the status. A stream is left once it has been quiet for a moment."""
    body = request.body and request.body.replace(NUMBER.encode(), b"%08x" % random.getrandbits(32))
    connection.request(request.method, request.path, body, {**token, "Content-Type": request.type})
    reply = connection.getresponse()
    if "/v1/events" in request.path or "watch=true" in request.path:
        connection.sock.settimeout(0.2)
    try:
        while reply.read(1 << 20):
            pass
    except TimeoutError:
        connection.close()
    return reply.status


def send_again_and_again(port, token, request, stop, statuses):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=90)
    while not stop.is_set():
        try:
            statuses[send(connection, token, request)] += 1
        except (OSError, http.client.HTTPException):
            statuses["closed"] += 1
            connection.close()


def every_request(fleet):
    def encoded(body):
        return body if isinstance(body, bytes) else compact(body).encode()

    return [each._replace(body=encoded(each.body)) for each in (*rest_requests(), *kubernetes_requests(fleet))]


def make_noise(port, token, requests, end, results):
    """This is for a process of its own. It yields the cores to the gateway, as one on another machine would."""
    os.nice(19)
    stop, statuses = threading.Event(), collections.Counter()
    for request in requests:
        threading.Thread(target=send_again_and_again, args=(port, token, request, stop, statuses), daemon=True).start()
    end.wait()
    stop.set()
    results.send(dict(statuses))

"""Input that is legal, or nearly so, and costs a gateway far more than its size."""
import hashlib
import json
import socket

from .jobs import companion, jobset, replicated, runtime, step, template


def wide_jobset(name, groups=1000, **pod):
    return jobset(name, replicated("w", groups, pod=template(restartPolicy="Never", **pod)))


def tolerating(count):
    return {"tolerations": [{"key": f"k{number}", "operator": "Exists"} for number in range(count)]}


def bushy_runtime(name, values=120_000):
    """Its text has three bytes for each value."""
    pod = template(container="node", tolerations=[{}] * values)
    return runtime(name, jobs=[step("node", pod=pod)], kind="TrainingRuntime")


def bushy_pod():
    """It takes 20 MB as a tree."""
    return template(annotations={"lab/log-lines": "1"}, main={"args": ["a"] * 240_000})


def large_config_map(name):
    return companion("ConfigMap", name, data={"k": "x" * 1_000_000})


def aliased_job(name):
    """Aliases make 120,000 values of a few hundred bytes."""
    leaves, lists = ",".join(["{}"] * 50), ",".join(["*a"] * 50)
    notes = f"{{a: &a [{leaves}], b: &b [{lists}], c: [{','.join(['*b'] * 46)}]}}"
    return f"{{apiVersion: batch/v1, kind: Job, metadata: {{name: {name}}}, spec: {notes}}}"


def crumbs(seed, count=10_000):
    """An offer of code in one-byte parts."""
    digests = (hashlib.sha256(f"{seed}.{number}".encode()).hexdigest() for number in range(count))
    return {"parts": [{"digest": digest, "size": 1} for digest in digests]}


def compact(document):
    return document if isinstance(document, str) else json.dumps(document, separators=(",", ":"))


def send_unread(fleet, token, method, path, body=""):
    """Returns a socket that has sent the request, and has little room for a reply."""
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    connection.settimeout(120)
    connection.connect(("127.0.0.1", fleet.port))
    head = f"{method} {path} HTTP/1.1\r\nHost: a\r\nAuthorization: {token['Authorization']}\r\n"
    connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
    return connection

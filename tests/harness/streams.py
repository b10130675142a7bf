"""Many watches on large jobs, and what they cost the gateway."""
import socket
import time

from . import eventually
from .calls import Caller
from .jobs import pytorch, template
from .kubeapi import TORCH


def open_watches(fleet, count, query=""):
    """They read nothing until the test does."""
    request = f"GET {TORCH.format(fleet.namespace)}?watch=true{query} HTTP/1.1\r\nHost: a\r\n"
    watches = [socket.create_connection(("127.0.0.1", fleet.port), 60) for _ in range(count)]
    for watch in watches:
        watch.sendall(f"{request}Authorization: Bearer {fleet.token}\r\n\r\n".encode())
    return watches


def submit_large_jobs(fleet, count, size=100_000):
    pod = template(main={"args": ["x" * size]})
    for number in range(count):
        Caller(fleet).ok("POST", f"/v1/jobs?namespace={fleet.namespace}", pytorch(f"job-{number}", pod=pod))


def peak_megabytes(process):
    with open(f"/proc/{process.process.pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1000


def await_idle(process):
    def is_idle():
        before = process.cpu_seconds()
        time.sleep(0.5)
        return process.cpu_seconds() - before < 0.05

    eventually(is_idle, timeout=600)

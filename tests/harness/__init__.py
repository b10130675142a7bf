"""What the cluster tests drive: labs, Muster's processes, and manifests."""
import os
import pathlib
import socket
import time

import pytest

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("MUSTER_BUILD", "build")
MUSTER = str(BUILD / "muster")
SHARED = ROOT.parent / "shared"


def shared(path):
    if not (SHARED / path).exists():
        pytest.skip(f"../shared/{path} is absent")
    return SHARED / path


def eventually(probe, accept=bool, timeout=45):
    """Returns the first result of `probe` that `accept` takes."""
    deadline = time.monotonic() + timeout
    while True:
        result = probe()
        if accept(result):
            return result
        assert time.monotonic() < deadline, f"still {str(result)[:1500]}"
        time.sleep(0.05)


def steadily(probe, seconds=1.0):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert probe()
        time.sleep(0.05)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]

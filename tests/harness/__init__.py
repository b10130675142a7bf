"""What the cluster tests drive: labs, Muster's processes, and manifests."""
import os
import pathlib
import subprocess
import time

import pytest

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("MUSTER_BUILD", "build")
MUSTER = str(BUILD / "muster")
CASES, SHARED = ROOT / "tests/cases", ROOT.parent / "shared"


def case(name):
    return (CASES / name).read_text()


def shared(path):
    """Returns the place of other projects' files, or skips the test."""
    if not (SHARED / path).exists():
        pytest.skip(f"../shared/{path} is absent")
    return SHARED / path


def eventually(probe, accept=bool, timeout=45):
    """Returns the first result of `probe` that `accept` takes. A probe may look into an object, a field or a file
    that is not there yet, or has just gone; that is an error only when the time is up."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            result = probe()
            if accept(result):
                return result
            assert time.monotonic() < deadline, f"still {str(result)[:1500]}"
        except (LookupError, TypeError, StopIteration, FileNotFoundError):
            if time.monotonic() >= deadline:
                raise
        time.sleep(0.05)


def files_under(folder):
    """Unlike `rglob`, this passes over a folder that is deleted during the walk."""
    return [pathlib.Path(parent, name) for parent, _, names in os.walk(folder) for name in names]


def steadily(probe, seconds=1.0):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert probe()
        time.sleep(0.05)


def free_port():
    return int(subprocess.check_output(ROOT / "tests/lab/free-port"))

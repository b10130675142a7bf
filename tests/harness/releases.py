"""Released versions of Muster, built from git history."""
import os
import subprocess

import pytest

from . import MUSTER, ROOT, eventually

# Oldest first.
COMMITS = ["84beb31", "d35af14"]


def build(commit):
    """Returns the folder of that commit's tree, with `build/muster` in it."""
    folder = ROOT / "build/releases" / commit
    if not (folder / "Makefile").exists():
        if not (ROOT / ".git").exists():
            pytest.skip("a release is built from git history, and this tree has none")
        tree = subprocess.run(["git", "-C", ROOT, "archive", commit], check=True, stdout=subprocess.PIPE).stdout
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-x", "-C", folder], input=tree, check=True)
    subprocess.run(["make", "-s", f"-j{os.cpu_count()}", "-C", folder], env={"PATH": os.environ["PATH"]}, check=True)
    return folder


def use(fleet, tree):
    """Has the fleet start that release's programs."""
    fleet.programs = dict.fromkeys(fleet.programs, tree / "build/muster")


def upgrade_operators(fleet, *labs):
    fleet.programs.update(operator=MUSTER, cli=MUSTER)
    for lab in labs:
        fleet.operators[lab.name].stop()
        fleet.start_operator(lab)


def upgrade_gateway(fleet):
    fleet.programs.update(gateway=MUSTER, cli=MUSTER)
    fleet.gateway.stop()
    fleet.start_gateway()


def upgrade(fleet, *labs):
    """Keeps to the manual's order."""
    upgrade_operators(fleet, *labs)
    upgrade_gateway(fleet)
    eventually(lambda: all(fleet.cluster(lab)["ready"] for lab in labs))

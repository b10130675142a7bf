"""Two control planes last for the whole run. Each test gets its own namespace, nodes, gateway and operators.

`east` has Muster's small CRDs for the served kinds and no gang scheduler. `west` also has Volcano's PodGroup and
ProvisioningRequest. Its CRDs are the upstream ones where ../shared is present, and else small ones of our own.
With MUSTER_STORE=postgresql, each gateway has a database there in place of SQLite.
With MUSTER_LAB=busy, or for a test that is marked `busy`, each lab has what `Busy.as_usual` turns on.
"""
import itertools
import os
import subprocess

import pytest

from harness import ROOT, crds, shared
from harness.bucket import Bucket
from harness.busy import Busy
from harness.fleet import Fleet
from harness.kubeapi import KubeApi
from harness.lab import SERVED, Lab, manifests
from harness.link import Link
from harness.postgres import Postgres

numbers = itertools.count()


def running_lab(*arguments):
    lab = Lab(*arguments)
    yield lab
    lab.stop()


@pytest.fixture(scope="session")
def east_lab():
    yield from running_lab("east", "simulated", [manifests("crds", "--serve", SERVED)])


@pytest.fixture(scope="session")
def west_lab():
    yield from running_lab("west", "simulated", crds.upstream_or_small())


@pytest.fixture(scope="module")
def north_lab():
    yield from running_lab("north", "simulated", [manifests("crds")])


@pytest.fixture(scope="session")
def image():
    subprocess.run(["make", "-s", "-C", ROOT, "build/muster-image.tar", "SANITIZE="], check=True)
    return ROOT / "build/muster-image.tar"


@pytest.fixture(scope="module")
def container_lab(image):
    if os.geteuid() != 0:
        pytest.skip("running containers needs root")
    yield from running_lab("real", "containers", [manifests("crds")], image)


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.remove()


@pytest.fixture
def fleet(tmp_path, request):
    fleet = Fleet(tmp_path, f"test-{next(numbers)}")
    if os.environ.get("MUSTER_STORE") == "postgresql":
        if request.node.get_closest_marker("sqlite"):
            pytest.skip("it works on SQLite's own files")
        fleet.store = request.getfixturevalue("postgres").new_database()
    yield fleet
    fleet.stop()


def lend(lab, fleet, request):
    lab.namespace, lab.busy = fleet.namespace, Busy(lab)
    lab.add_namespace(fleet.namespace)
    fleet.labs.append(lab)
    marked = request.node.get_closest_marker
    if marked("busy") or (os.environ.get("MUSTER_LAB") == "busy" and not marked("clean")):
        lab.busy.as_usual(fleet.pod_security)
    yield lab
    try:
        # Or it would place its waiting jobs in what is being cleared.
        if fleet.gateway:
            fleet.gateway.stop()
        if lab.name in fleet.operators:
            fleet.operators[lab.name].stop()
    finally:
        lab.busy.close()
        lab.autoscale()
        lab.clear(fleet.namespace)
        lab.delete("clusterreports")
        if lab.simulated:
            lab.delete("nodes")


@pytest.fixture
def east(east_lab, fleet, request):
    yield from lend(east_lab, fleet, request)


@pytest.fixture
def west(west_lab, fleet, request):
    yield from lend(west_lab, fleet, request)


@pytest.fixture
def north(north_lab, fleet, request):
    yield from lend(north_lab, fleet, request)


@pytest.fixture
def neighbour(fleet, east):
    """Runs a job in another namespace."""
    name = fleet.namespace + "-b"
    east.add_namespace(name)
    return lambda manifest: fleet.wait(fleet.call("POST", f"/v1/jobs?namespace={name}", json=manifest), "Running")


@pytest.fixture
def bucket(tmp_path):
    with Bucket(tmp_path) as bucket:
        yield bucket


@pytest.fixture
def gateway(fleet):
    fleet.start_gateway()
    return fleet


@pytest.fixture
def quick(fleet):
    """Ask for it before anything that would start the gateway."""
    fleet.config = {"minRunTime": "1ms", "reserveAfter": "1ms", "priorityClasses": {"urgent": 7}}
    return fleet


@pytest.fixture
def link(fleet, east, west):
    """East is preferred, and reached through this link."""
    link = Link(east)
    fleet.config = {"failoverMargin": "2s"}
    for lab in (east, west):
        lab.add_node("n", 8)
    fleet.start_operator(east)
    fleet.add(east, "--preference", "1", through=link.url)
    fleet.join(west)
    yield link
    link.running = False


@pytest.fixture
def kube(fleet):
    """The gateway, as a Kubernetes API. Ask for it before anything that would start the gateway."""
    fleet.start_secure_gateway()
    return KubeApi(fleet)


@pytest.fixture
def upstream(west):
    """`west`, for a test whose subject is the upstream CRDs themselves."""
    shared("public/crds")
    return west


@pytest.fixture
def real(container_lab, fleet, request):
    yield from lend(container_lab, fleet, request)


@pytest.fixture
def one(east, fleet):
    """`east`, joined, with one node of 8 GPUs."""
    east.add_node("big", 8)
    fleet.join(east)
    return east

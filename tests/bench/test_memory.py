"""Prints resident memory. It is a measurement, run by `make bench`, and sets no limit."""
import time

from harness import eventually
from harness.jobs import pytorch, template


def test_resident_memory(fleet, east, west):
    for lab in (east, west):
        for number in range(4):
            lab.add_node(f"n{number}", 8)
        fleet.join(lab)

    def report(moment):
        time.sleep(12)
        sizes = [process.resident_bytes() / 1e6 for process in (fleet.gateway, fleet.operators["east"])]
        assert all(sizes)
        print(f"\n{moment}: gateway {sizes[0]:.1f} MB, operator {sizes[1]:.1f} MB resident")

    report("idle, two clusters of four nodes")
    brief = template(1, annotations={"lab/run-for": "100ms"})
    for number in range(100):
        fleet.submit(pytorch(f"job-{number}", 4, pod=brief))
    eventually(lambda: len(fleet.call("GET", "/v1/jobs?state=Succeeded")["items"]) == 100, timeout=180)
    report("idle again, after 100 jobs of 4 pods")

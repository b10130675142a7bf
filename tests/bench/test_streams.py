"""What one token's watches cost in memory."""
import pytest

from harness import BUILD
from harness.streams import await_idle, open_watches, peak_megabytes, submit_large_jobs
from measure import Run, figure, judge

NOTHING = "&labelSelector=no%3Dsuch"


@pytest.mark.parametrize(
    "jobs, size, watches, query",
    [(100, 100_000, 40, NOTHING), (100, 100_000, 256, NOTHING), (100, 100_000, 256, ""), (100, 1_000_000, 256, "")],
    ids=["40", "256", "256-unread", "256-unread-large"],
)
def test_watches(gateway, jobs, size, watches, query):
    if Run.build != BUILD and watches > 40:
        pytest.skip("a build that does not bound its watches would take up to 50 GB")
    submit_large_jobs(gateway, jobs, size)
    opened = open_watches(gateway, watches, query)
    await_idle(gateway.gateway)
    name = f"peak with {watches} watches that {'match nothing' if query else 'go unread'}, on {jobs} jobs of {size} B"
    judge(name, figure(name, [peak_megabytes(gateway.gateway)], "MB"), at_most=200)
    for watch in opened:
        watch.close()

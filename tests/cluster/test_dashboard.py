"""The dashboard in a real browser. Each test leaves its screenshots in its temporary folder."""
import pytest
import yaml

from harness import eventually
from harness.browser import Browser
from harness.jobs import elastic, pytorch, template, workers
from harness.lab import GPU

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def browser(gateway):
    browser = Browser(gateway)
    try:
        yield browser
        assert not browser.faults()
        loaded = browser.script("return performance.getEntriesByType('resource').map(entry => entry.name)")
        assert all(url.startswith(gateway.url) for url in loaded)
    finally:
        browser.driver.quit()


def test_the_fleet_and_its_queues_are_pictured_live(fleet, browser, east, west):
    def model(pool, name):
        return {"cloud.google.com/gke-nodepool": pool, "nvidia.com/gpu.product": name}

    browser.sign_in(fleet.token)
    browser.sees("There is no cluster yet")
    for number in range(6):
        east.add_node(f"a{number}", 8, model("a100", "A100-80GB"))
        west.add_node(f"h{number}", 8, model("h100", "H100"))
        east.add_node(f"l{number}", 4, model("l4", "L4"))
    offer = {"cpu": "64", "memory": "256Gi", GPU: "8"}
    fleet.join(east)
    fleet.join(west, pools=[{"name": "spot", "maxNodes": 5, "labels": model("spot", "H100"), "allocatable": offer}])
    fleet.queue("vision", guarantee={GPU: 32}, cap={GPU: 64})
    fleet.queue("speech", guarantee={GPU: 48})
    for name, size, queue, gpu in (
        ("detect", 5, "vision", "H100"),
        ("segment", 2, "vision", "A100-80GB"),
        ("asr", 2, "speech", "A100-80GB"),
    ):
        pod = template(8, nodeSelector={"nvidia.com/gpu.product": gpu})
        fleet.run(pytorch(name, size, pod=pod, annotations={"muster.dev/queue": queue}))
    eventually(lambda: [browser.count(f".gpus .{kind}") for kind in ("used", "free", "obtainable")] == [72, 48, 40])
    browser.sees("A100-80GB: 32 used, 16 free", "Ready")
    backgrounds = set()
    for scheme in ("dark", "light"):
        browser.use_scheme(scheme)
        browser.picture(f"fleet-{scheme}")
        backgrounds.add(browser.script("return getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2

    browser.press("Queues")
    browser.sees("56 used, 32 guaranteed, cap 64", "16 used, 48 guaranteed, no cap", "tallest bar")
    browser.picture("queues")
    browser.press("vision")
    browser.sees("segment")
    assert "asr" not in browser.text()
    browser.picture("jobs")


def test_a_job_is_checked_sent_and_steered_by_keyboard(fleet, browser, one):
    browser.sign_in(fleet.token, "submit")
    browser.fill("#namespace", fleet.namespace)
    browser.fill("textarea", yaml.safe_dump(pytorch("train", **{MARKUP: 1})))
    browser.press("Check")
    browser.sees("It was not taken", f"spec.{MARKUP}: unknown field")
    pod = template(2, main={"env": [{"name": "NOTE", "value": MARKUP}]})
    browser.fill("textarea", yaml.safe_dump(elastic("train", 2, 1, 4, pod=pod)))
    browser.press("Check")
    browser.sees("would be placed on east")
    browser.picture("submit")
    assert not fleet.call("GET", "/v1/jobs")["items"]
    browser.press("Send")
    browser.sees("Running on east", "train-worker-1", f"NOTE={MARKUP}", "Placed")
    assert browser.count("main img") == 0
    browser.picture("job")

    browser.driver.refresh()
    browser.fill("[aria-label=Replicas]", "9")
    browser.press("Scale")
    assert "4" in browser.find("main [role=alert]").text
    browser.fill("[aria-label=Replicas]", "3")
    browser.press("Scale")
    one.await_pods(*workers("train", 3))
    browser.sees("train-worker-2")
    browser.press("Suspend")
    browser.press("Resume")
    browser.sees("Running on east", "attempt 2")
    browser.press("Cancel job")
    browser.driver.switch_to.alert.accept()
    browser.sees("Cancelled", "nothing of it runs")

    waiting = fleet.submit(pytorch("huge", gpus=16))
    browser.open(f"jobs/{waiting['id']}")
    browser.sees("Queued", "needs 16 GPUs on one node, the most free is 8", "Number 1 of 1")


def test_each_sees_their_own_in_pages_and_is_told_of_trouble(fleet, browser):
    own = [fleet.submit(pytorch(f"own-{number}")) for number in range(60)]
    secret = fleet.call("POST", "/v1/jobs?namespace=other", json=pytorch("secret"))
    token = fleet.new_token("viewer", "viewer", fleet.namespace)["Authorization"].split()[1]
    browser.sign_in("wrong", "jobs")
    browser.sees("the token is not known here")
    browser.sign_in(token, "jobs")
    browser.sees("own-59")
    assert browser.count("tbody tr") == 50 and "secret" not in browser.text()
    browser.press("Older")
    browser.sees("own-0")
    assert browser.count("tbody tr") == 10
    browser.fill("[name=queue]", "none\n")
    browser.sees("No job matches")
    browser.open(f"jobs/{secret['id']}")
    browser.sees("no job has the id")
    browser.open(f"jobs/{own[0]['id']}")
    browser.sees("own-0")
    assert "Cancel job" not in browser.text()

    browser.open("jobs")
    fleet.gateway.kill()
    browser.sees("cannot be reached")
    fleet.start_gateway()
    fleet.submit(pytorch("later"))
    browser.sees("later")
    eventually(lambda: "cannot be reached" not in browser.text())
    fleet.call("DELETE", "/v1/tokens/viewer")
    browser.sees("Sign in")
    assert "own-" not in browser.text()

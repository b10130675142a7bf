"""The dashboard in a real browser. Each test leaves its screenshots in its temporary folder."""
import json
import signal

import pytest
import yaml

from harness import ROOT, eventually, steadily
from harness.browser import Browser
from harness.jobs import companion, elastic, pool, pytorch, template, workers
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

    deadlock = [{"type": "Ready", "status": "True"}, {"type": "KernelDeadlock", "status": "True", "message": MARKUP}]
    east.patch("nodes", "l0/status", {"status": {"conditions": deadlock}})
    browser.sees("Left out", f"KernelDeadlock: {MARKUP}")

    browser.press("Queues")
    browser.sees("56 used, 32 guaranteed, 24 borrowed, cap 64", "48 guaranteed, 0 borrowed, no cap", "tallest bar")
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
    browser.find("textarea").send_keys("#")
    assert "It was not taken" not in browser.text()
    pod = template(2, main={"env": [{"name": "NOTE", "value": MARKUP}]})
    browser.fill("textarea", yaml.safe_dump(elastic("train", 2, 1, 4, pod=pod)))
    browser.press("Check")
    browser.sees("would be placed on east")
    browser.picture("submit")
    assert not fleet.call("GET", "/v1/jobs")["items"]
    browser.press("Fleet")
    browser.driver.back()
    browser.press("Send")
    browser.sees("Running on east", "train-worker-1", f"NOTE={MARKUP}", "Placed")
    eventually(lambda: browser.driver.title == "train: Running · Muster")
    assert browser.count("main img") == 0
    browser.picture("job")

    browser.driver.refresh()
    browser.fill("[aria-label=Replicas]", "9")
    browser.press("Scale")
    assert "4" in browser.find("main [role=alert]").text
    browser.fill("[aria-label=Replicas]", "3")
    assert not browser.count("main [role=alert]")
    browser.press("Scale")
    one.await_pods(*workers("train", 3))
    browser.sees("train-worker-2")
    # However slow the double click, its second half resumes nothing.
    browser.click_at("Suspend", then=lambda: browser.sees("Resume"))
    steadily(lambda: fleet.call("GET", "/v1/jobs")["items"][0]["state"] == "Suspended", 0.5)
    browser.press("Resume")
    browser.sees("Running on east", "attempt 2")
    browser.press("Cancel job")
    browser.driver.switch_to.alert.accept()
    browser.sees("Cancelled", "nothing of it runs")

    fleet.run(pytorch("hour", gpus=8, annotations={"muster.dev/run-time": "1h"}))
    waiting = fleet.submit(pytorch("next", gpus=8))
    eventually(lambda: fleet.job(waiting)["estimatedStart"])
    browser.open(f"jobs/{waiting['id']}")
    browser.sees("It starts at about")
    fleet.post(waiting, "cancel")
    fleet.cli("cancel", "hour", "-n", fleet.namespace)

    waiting = fleet.submit(pytorch("huge", gpus=16))
    browser.open(f"jobs/{waiting['id']}")
    browser.sees("Queued", "needs 16 GPUs on one node, the most free is 8", "Number 1 of 1", "Suspend")
    assert "Scale" not in browser.text()


def test_a_failed_job_opens_on_the_failed_pod_and_keeps_apart_from_its_namesake(fleet, browser, one):
    pod = template(initContainers=[{"name": "fetch", "image": "bash", "env": [{"name": "STEP", "value": "init"}]}])
    job = fleet.run(pytorch("oops", 2, pod=pod, runPolicy={"ttlSecondsAfterFinished": 0}))
    fetched = {"status": {"initContainerStatuses": [{"name": "fetch", "state": {"terminated": {"exitCode": 0}}}]}}
    one.patch("pods", "oops-worker-0/status", fetched)
    fleet.post(job, "suspend")
    fleet.wait(job, "Suspended")
    fleet.post(job, "resume")
    fleet.wait(job, "Running", attempt=2)
    one.patch("pods", "oops-worker-0/status", fetched)
    one.end_pod("oops-worker-1", 3)
    fleet.wait(job, "Failed")
    eventually(lambda: not one.pods())
    fleet.run(pytorch("oops", 3))
    browser.sign_in(fleet.token, f"jobs/{job['id']}")
    browser.sees("Pod oops-worker-1 failed first, on node big", "code 3", "Log of worker 1", "has no pod of it")
    eventually(browser.log, lambda log: "worker-1 would" in log and "ATTEMPT=2" in log and "ended as Failed" in log)
    browser.sees("Incidents", "Job (on big)", "FailJob")
    browser.picture("failed")
    browser.choose("Run", "Attempt 1")
    browser.press("All pods")
    eventually(browser.log, lambda log: all(f"[oops-worker-{n}] (simulated)   MUSTER_ATTEMPT=1" in log for n in (0, 1)))
    browser.choose("Run", "Previous run")
    browser.press("Show")
    eventually(browser.log, lambda log: "worker-0 would" in log and "ATTEMPT=1" in log and "[oops" not in log)
    assert "STEP=init" not in browser.log()
    browser.choose("Container", "fetch (init)")
    browser.press("Show")
    eventually(browser.log, lambda log: "STEP=init" in log)


def test_a_live_log_follows_and_is_clean(fleet, browser, one):
    litter = [{"name": "BAR", "value": "10%\r\x1b[32m100% done\x1b[0m\r"}]
    busy = template(annotations={"lab/log-rate": "200"}, main={"env": litter})
    job = fleet.run(pytorch("chatty", pod=busy))
    browser.sign_in(fleet.token, f"jobs/{job['id']}")
    first = eventually(browser.log, lambda log: log.count("\n") > 100)
    assert "\n100% done\n" in first and "10%" not in first and "[32m" not in first
    browser.script("getSelection().selectAllChildren(document.querySelector('[role=log] div'))")
    selected = browser.script("return String(getSelection())")
    lines = eventually(browser.log, lambda log: log.count("\n") > first.count("\n") + 400).splitlines()
    assert selected and browser.script("return String(getSelection())") == selected
    numbers = [int(line) for line in lines if line.isdigit()]
    assert numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    below = "const l = document.querySelector('[role=log]'); return l.scrollHeight - l.scrollTop - l.clientHeight"
    assert browser.script(below) < 8

    many = fleet.submit(pytorch("many", 300, gpus=1))
    browser.open(f"jobs/{many['id']}")
    browser.sees("0 of 300")
    browser.fill("[aria-label='Index of the pod']", "250\n")
    browser.sees("Log of worker 250", "has no pod yet")


def test_many_tabs_work_and_nothing_is_done_late(fleet, browser, one):
    job = fleet.run(pytorch("watched"))
    for _ in range(8):
        browser.driver.switch_to.new_window("window")
        browser.sign_in(fleet.token, f"jobs/{job['id']}")
        eventually(browser.log, lambda log: "watched-worker-0" in log)
    browser.press("Suspend")
    fleet.wait(job, "Suspended")
    browser.sees("Resume")
    browser.keep_one_window()
    fleet.gateway.process.send_signal(signal.SIGSTOP)
    try:
        browser.press("Resume")
        browser.sees("cannot be reached", "did not answer the resume")
    finally:
        fleet.gateway.process.send_signal(signal.SIGCONT)
    eventually(lambda: "cannot be reached" not in browser.text())
    steadily(lambda: fleet.job(job)["state"] == "Suspended")


def test_a_pasted_secret_goes_once_it_is_sent_and_is_shown_to_no_other_caller(fleet, browser):
    def draft():
        browser.press("Submit")
        return browser.find("textarea").get_property("value")

    text = json.dumps(companion("Secret", "hub", stringData={"k": "hush"})) + json.dumps(pytorch("sent"))
    browser.sign_in(fleet.new_token("ada", "user", "default")["Authorization"].split()[1], "submit")
    browser.fill("textarea", text)
    browser.press("Send")
    browser.sees("Sent by ada")
    assert draft() == ""
    browser.fill("textarea", text)
    browser.press("Jobs")
    fleet.call("DELETE", "/v1/tokens/ada")
    browser.fill("#token", fleet.token)
    browser.press("Sign in")
    browser.sees("admin (admin)")
    assert draft() == ""


def test_a_submission_whose_reply_is_lost_is_not_called_refused(fleet, browser):
    browser.sign_in(fleet.token, "submit")
    browser.fill("textarea", json.dumps(pytorch("once")))
    browser.script(
        "const real = fetch;"
        "window.fetch = (path, init) => real(path, init).then((reply) => {"
        "  if (!init.method) return reply;"
        "  window.fetch = real;"
        "  throw new TypeError('Failed to fetch');"
        "});"
    )
    browser.press("Send")
    browser.sees("The job may have been taken")
    browser.press("Send")
    browser.sees("Queued", "Sent by admin")
    assert len(fleet.call("GET", "/v1/jobs")["items"]) == 1


def test_parents_teams_companions_and_a_job_that_cannot_grow(fleet, browser, one):
    fleet.queue("research")
    fleet.cli("team", "create", fleet.namespace, "--guarantee", f"{GPU}=2", "--cap", f"{GPU}=3")
    fleet.call("PATCH", f"/v1/queues/{fleet.namespace}", json={"parent": "research"})
    pod = template(1, volumes=[{"name": "settings", "configMap": {"name": "settings"}}])
    browser.sign_in(fleet.token, "queues")
    fleet.become("ada", "user", fleet.namespace)
    (job,) = fleet.send_file(companion("ConfigMap", "settings"), elastic("stretchy", 4, 1, 4, pod=pod))["items"]
    one.await_pods(*workers("stretchy", 3))
    browser.sees("3 used, 0 guaranteed, 1 borrowed, no cap", "3 used, 2 guaranteed, 1 borrowed, cap 3", "a team")
    assert "stretchy" in fleet.cli("get", "--queue", "research").stdout
    browser.press("research")
    browser.sees("stretchy", "ada")
    browser.press("stretchy")
    stunted = f"it has 3 of the 4 worker pods that it wants; one more needs 1 GPU, and queue {fleet.namespace} uses 3"
    browser.sees(stunted, "settings", "as a companion")
    assert stunted in fleet.cli("why", job["id"]).stdout
    browser.press("Teams")
    browser.sees("1 running, 0 waiting", "ada")
    browser.picture("teams")


def test_pools_that_grow_or_cannot_and_clusters_that_take_no_job(fleet, browser, east, west):
    def totals():
        return browser.script("return [...document.querySelectorAll('.figure b')].map((each) => each.textContent)")

    west.add_node("n", 8)
    fleet.join(west)
    fleet.run(pytorch("steady", gpus=6))
    east.autoscale(pool(stock=1, silent=True))
    fleet.join(east, pools=[pool()], scaleUpGrace="100ms")
    browser.sign_in(fleet.token)
    growing = fleet.submit(pytorch("two", 2, gpus=4))
    browser.sees("Growing for two: 1 of 2 nodes ready in pool quad")
    east.autoscale(pool(stock=1))
    browser.sees("Out of stock")
    fleet.post(growing, "cancel")
    eventually(totals, ["6", "6", "0"].__eq__)
    fleet.call("POST", "/v1/clusters/east/drain")
    eventually(totals, ["6", "2", "0"].__eq__)
    fleet.operators["west"].kill()
    west.delete("clusterreports")
    browser.sees("Not ready", "6 used")
    assert totals() == ["6", "0", "0"]
    fleet.call("POST", "/v1/clusters/west/lost")
    browser.sees("Lost", "none of its GPUs is counted")
    assert totals() == ["0", "0", "0"]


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
    browser.press("Newer")
    browser.sees("own-59")
    for words, found in (("N-5", 11), (own[7]["id"], 1), ("ecre", 0), (secret["id"], 0), ("%", 0), ("", 50)):
        browser.fill("[name=search]", words + "\n")
        eventually(lambda: words in browser.driver.title and "Loading" not in browser.text())
        eventually(lambda: browser.count("tbody tr"), found.__eq__)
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


def test_a_job_with_groups_is_sent_with_its_runtime_and_shown(fleet, browser, one):
    browser.sign_in(fleet.token, "submit")
    browser.fill("#namespace", fleet.namespace)
    runtime, job = yaml.safe_load_all((ROOT / "examples/kinds/trainjob.yaml").read_text())
    browser.fill("textarea", f"{json.dumps(runtime)}\n---\n{json.dumps(job)}")
    browser.press("Send")
    browser.sees("TrainJob", "tune-dataset-initializer-0-0")
    browser.sees("tune-node-0-1", "a group of node")
    browser.picture("groups")

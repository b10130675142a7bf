"""Whatever one tenant sends, the gateway's memory stays bounded and other tenants are served."""
import collections
import contextlib
import http.client
import itertools
import json
import resource
import socket
import threading

import pytest

from harness import MUSTER, eventually, files_under, releases
from harness.jobs import batch, companion, pytorch, runtime, template, trainjob, workers
from harness.link import Throttle
from harness.noise import aliased_job, bushy_pod, bushy_runtime, compact, crumbs, large_config_map, send_unread
from harness.noise import tolerating, wide_jobset
from harness.streams import await_idle, peak_megabytes, submit_large_jobs

pytestmark = pytest.mark.release


@pytest.fixture
def capped(gateway):
    """A gateway with 2 GB of address space, and a user's token in `tenant`."""
    resource.prlimit(gateway.gateway.process.pid, resource.RLIMIT_AS, (2 << 30, 2 << 30))
    gateway.tenant = gateway.new_token("tenant", "user", gateway.namespace)
    return gateway


def reply_to(connection):
    with connection:
        reply = http.client.HTTPResponse(connection)
        reply.begin()
        return reply.status, reply.read()


def statuses(connections):
    return {reply_to(each)[0] for each in connections}


def test_a_file_is_counted_at_its_expanded_size(capped):
    documents = [wide_jobset(f"j{number}") for number in range(1000)]
    refusal = capped.send_file(*documents, expect=413, headers=capped.tenant, params={"dryRun": "true"})
    assert "split" in refusal["detail"] and peak_megabytes(capped.gateway) < 150
    capped.send_file(*documents[:3], headers=capped.tenant)


def test_the_command_sends_a_file_that_expands_too_far_in_parts(capped):
    text = "\n".join(json.dumps(wide_jobset(f"j{number}", **tolerating(40))) for number in range(7))
    assert capped.cli("submit", "-f-", input=text).stdout.count("submitted as") == 7


def test_groups_are_counted_with_what_each_has(capped):
    job = wide_jobset("j", **tolerating(20_000))
    assert "groups" in capped.submit(job, 413, headers=capped.tenant)["detail"]
    assert "groups" in capped.cli("lint", "-f-", input=json.dumps(job), status=1).stderr
    assert peak_megabytes(capped.gateway) < 150


@pytest.mark.parametrize("route", ["/v1/jobs?dryRun=true&namespace={}", "/apis/batch/v1/namespaces/{}/jobs"])
def test_small_requests_that_expand_take_turns(capped, route):
    path = route.format(capped.namespace)
    sent = [send_unread(capped, capped.tenant, "POST", path, aliased_job(f"j{number}")) for number in range(12)]
    assert statuses(sent) == {422} and peak_megabytes(capped.gateway) < 300


def test_runtimes_are_kept_as_text(capped):
    assert "so many values" in capped.send_file(compact(bushy_runtime("r", 300_000)), expect=422)["detail"]
    for number in range(8):
        capped.send_file(compact(bushy_runtime(f"r{number}")), headers=capped.tenant)
    capped.gateway.stop()
    capped.start_gateway()
    assert peak_megabytes(capped.gateway) < 60
    jobs = [trainjob(f"t{number}", "r0", "TrainingRuntime") for number in range(1000)]
    capped.send_file(*jobs, expect=413, headers=capped.tenant)
    assert peak_megabytes(capped.gateway) < 200


def test_the_runtimes_that_a_release_stored_are_kept_as_text_too(fleet):
    fleet.programs["gateway"] = releases.build("d35af14") / "build/muster"
    fleet.start_gateway()
    for document in (runtime("plain"), *(bushy_runtime(f"r{number}") for number in range(6))):
        fleet.send_file(compact(document))
    fleet.gateway.stop()
    fleet.programs["gateway"] = MUSTER
    fleet.start_gateway()
    fleet.submit(trainjob("t", "plain"))
    assert peak_megabytes(fleet.gateway) < 100


def test_waiting_jobs_of_many_shapes_are_limited(capped):
    def submit(number):
        job = wide_jobset(f"j{number}", nodeSelector={"n": str(number)}, **tolerating(40))
        return capped.http.post(capped.url + "/v1/jobs", headers=capped.tenant, json=job)

    refusal = next(reply for reply in map(submit, range(40)) if not reply.ok)
    assert refusal.status_code == 429 and "cancel" in refusal.text and peak_megabytes(capped.gateway) < 250
    capped.call("POST", "/v1/jobs", 201, capped.new_token("other", "user", "other"), json=batch("j"))
    capped.cli("cancel", "j0", "j1", "-n", capped.namespace)
    assert submit(99).status_code == 201


def test_a_limit_counts_the_other_documents_of_the_file(capped):
    for first in (0, 900):
        capped.send_file(*(companion("ConfigMap", f"c{first + number}") for number in range(900)))
    refusal = capped.send_file(*(companion("ConfigMap", f"d{number}") for number in range(900)), expect=422)
    assert "2000 companions" in refusal["detail"] and refusal["errors"][0]["document"] == 201


@pytest.mark.parametrize("query", ["limit=500", "watch=true"])
def test_unread_lists_and_watches_of_companions_wait_for_their_readers(capped, query):
    for number in range(16):
        capped.send_file(large_config_map(f"c{number:02}"))
    viewer, path = capped.new_token("viewer", "viewer", capped.namespace), f"/api/v1/configmaps?{query}"
    with contextlib.ExitStack() as stack:
        unread = [stack.enter_context(send_unread(capped, viewer, "GET", path)) for _ in range(60)]
        await_idle(capped.gateway)
        assert peak_megabytes(capped.gateway) < 150
        listed = capped.http.get(capped.url + "/api/v1/configmaps", headers=capped.tenant).json()
        assert [item["metadata"]["name"] for item in listed["items"]] == [f"c{number:02}" for number in range(16)]
        for each in unread[1:]:
            each.close()
        reply = http.client.HTTPResponse(unread[0])
        reply.begin()
        items = json.load(reply)["items"] if "limit" in query else [json.loads(reply.readline()) for _ in range(16)]
        assert len(items) == 16


def test_unread_replies_are_charged_to_their_caller(capped):
    submit_large_jobs(capped, 1, 1_200_000)
    request = f"GET /v1/jobs/job-0/manifest HTTP/1.1\r\nAuthorization: {capped.tenant['Authorization']}\r\n\r\n"
    with contextlib.ExitStack() as stack:
        for _ in range(150):
            connection = stack.enter_context(send_unread(capped, capped.tenant, "GET", "/v1/whoami"))
            connection.sendall(request.encode() * 6)
        await_idle(capped.gateway)
        assert peak_megabytes(capped.gateway) < 150
        capped.call("GET", "/v1/jobs", headers=capped.new_token("teammate", "viewer", capped.namespace))


def test_a_tenant_cannot_take_every_connection(fleet):
    fleet.config = {"limits": {"connections": 1300}}
    fleet.start_gateway()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    tokens = [fleet.new_token(f"t{number}", "viewer", "noisy") for number in range(6)]
    with contextlib.ExitStack() as stack:
        begun = set()
        for token in tokens * 250:
            begun.add(stack.enter_context(send_unread(fleet, token, "GET", "/v1/events")).recv(12))
        assert begun == {b"HTTP/1.1 200", b"HTTP/1.1 429"}
        assert reply_to(send_unread(fleet, fleet.new_token("other", "viewer", "other"), "GET", "/v1/jobs"))[0] == 200


@pytest.mark.sqlite
def test_offers_of_code_that_is_never_sent_are_limited(capped):
    def offer(seed, token=capped.tenant):
        return capped.http.post(capped.url + "/v1/code", headers=token, json=crumbs(seed))

    replies = [offer(seed) for seed in range(12)]
    assert [reply.status_code for reply in replies] == [200] * 2 + [429] * 10 and "upload" in replies[-1].text
    assert sum(path.stat().st_size for path in files_under(capped.folder / "data")) < 40e6
    assert offer(0).ok and offer(0, capped.new_token("other", "user", "other")).ok


@pytest.mark.parametrize("place", ["initContainers", "containers"])
def test_no_container_passes_for_the_one_that_brings_code(gateway, place):
    job = batch("j")
    job["spec"]["template"]["spec"].setdefault(place, []).append({"name": "muster-code", "image": "i"})
    (error,) = gateway.submit(job, 422)["errors"]
    assert error["field"].startswith(f"spec.template.spec.{place}[") and "use another" in error["message"]


def test_pods_that_never_read_their_code_leave_slots_for_others(fleet, east, tmp_path):
    relay, pushed, end = Throttle(east), set(), threading.Event()
    relay.before = lambda method, path, body: "/exec?" in path and (pushed.add(path.split("/")[4]) or end.wait(120))
    east.add_node("n")
    fleet.start_operator(east)
    fleet.add(east, through=relay.url)
    (tmp_path / "code").mkdir()
    with open("/dev/urandom", "rb") as noise:
        (tmp_path / "code/weights").write_bytes(noise.read(5 << 20))
    waiting = {"name": "muster-code", "image": "i", "imageID": "", "ready": False, "restartCount": 0}
    other = fleet.namespace + "-other"
    east.add_namespace(other)
    try:
        for east.namespace, pods in ((fleet.namespace, 16), (other, 1)):
            job = pytorch("j", pods, pod=template(annotations={"lab/hold": "true"}))
            fleet.cli("submit", "-f-", "-n", east.namespace, "--workdir", tmp_path / "code", input=json.dumps(job))
            for name in eventually(east.pods, lambda found: len(found) == pods):
                status = {"initContainerStatuses": [{**waiting, "state": {"running": {}}}]}
                east.patch("pods", name + "/status", {"status": status})
            eventually(lambda: east.namespace in pushed)
    finally:
        end.set()
        fleet.gateway.stop()
        fleet.operators["east"].stop()
        relay.shutdown()


def first_event(watch):
    """Returns its type, or an error's code."""
    with watch.makefile("rb") as lines:
        event = next(json.loads(line) for line in lines if line.startswith(b"{"))
    return event["object"].get("code", event["type"])


def test_what_watches_remember_is_charged(capped):
    for first in (0, 1000):
        labelled = (companion("ConfigMap", f"c{first + n}", {"labels": {"k": "v" * 60}}) for n in range(1000))
        capped.send_file(*labelled)
    listed = capped.http.get(capped.url + "/api/v1/configmaps", headers=capped.tenant).json()
    path = f"/api/v1/configmaps?watch=true&resourceVersion={listed['metadata']['resourceVersion']}"
    with contextlib.ExitStack() as stack:
        watches = [stack.enter_context(send_unread(capped, capped.tenant, "GET", path)) for _ in range(100)]
        capped.send_file(companion("ConfigMap", "c0", data={"k": "edited"}))
        events = collections.Counter(first_event(each) for each in watches)
        assert set(events) == {429, "MODIFIED"} and 10 < events[429] < 90
        assert peak_megabytes(capped.gateway) < 150


def test_a_stalled_upload_gives_way_to_one_that_goes_on(capped):
    with contextlib.ExitStack() as stack:
        for _ in range(140):
            stalled = stack.enter_context(socket.create_connection(("127.0.0.1", capped.port)))
            stalled.sendall(b"POST /v1/jobs HTTP/1.1\r\nContent-Length: 1200000\r\n\r\n" + b"#" * 1_000_000)
        await_idle(capped.gateway)
        capped.send_file(large_config_map("c"), headers=capped.tenant)


@pytest.mark.parametrize("variables", [18_000, 62_000])
def test_server_side_apply_of_many_fields_takes_bounded_memory(capped, variables):
    for manager, status in (("a", 201), ("b", 200 if variables < 30_000 else 413)):
        job = batch("j", suspend=True)
        job["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": f"{manager}{n}"} for n in range(variables)]
        reply = capped.http.patch(
            f"{capped.url}/apis/batch/v1/namespaces/{capped.namespace}/jobs/j?fieldManager={manager}",
            headers={**capped.tenant, "Content-Type": "application/apply-patch+yaml"},
            data=compact(job),
        )
        assert reply.status_code == status
    assert peak_megabytes(capped.gateway) < 350


def pods_reply(fleet, query="", **headers):
    url = f"{fleet.url}/api/v1/namespaces/{fleet.namespace}/pods{query}"
    return fleet.http.get(url, headers={**fleet.tenant, **headers}, stream=True)


def test_large_pods_are_read_one_at_a_time_for_logs_lists_and_watches(capped, one):
    job = capped.wait(capped.submit(pytorch("many", 12, pod=bushy_pod()), headers=capped.tenant), "Running", 120)
    eventually(lambda: capped.metric("muster_logs_followed") == 12, timeout=120)
    assert len(pods_reply(capped).json()["items"]) == len(capped.job(job, "/pods")["items"]) == 12
    with pods_reply(capped, "?watch=true") as watch:
        events = [json.loads(line) for line in itertools.islice(watch.iter_lines(None), 12)]
    added = {event["object"]["metadata"]["name"] for event in events}
    assert added == set(workers("many", 12)) and peak_megabytes(capped.gateway) < 150


def test_large_jobs_are_read_one_at_a_time_at_a_start(capped, one):
    jobs = [capped.submit(pytorch(f"j{number}", pod=bushy_pod()), headers=capped.tenant) for number in range(12)]
    for job in jobs:
        capped.wait(job, "Running", 120)
    for process in (capped.gateway, capped.operators["east"]):
        process.stop()
    capped.start_operator(one)
    capped.start_gateway()
    eventually(lambda: capped.metric("muster_logs_followed") == 12, timeout=120)
    assert peak_megabytes(capped.gateway) < 150


def test_a_list_of_pods_that_is_too_large_is_refused_and_can_be_narrowed(capped, one):
    pod = template(main={"args": ["a" * 100_000] * 10})
    capped.wait(capped.submit(pytorch("many", 52, pod=pod), headers=capped.tenant), "Running", 120)
    refusal = pods_reply(capped)
    assert refusal.status_code == 413 and "selector" in refusal.json()["message"]
    assert "selector" in pods_reply(capped, "?watch=true").json()["object"]["message"]
    assert len(pods_reply(capped, Accept="application/json;as=Table;v=v1;g=meta.k8s.io").json()["rows"]) == 52
    assert len(pods_reply(capped, "?fieldSelector=metadata.name!=many-worker-0,spec.nodeName=no").json()["items"]) == 0
    assert peak_megabytes(capped.gateway) < 200

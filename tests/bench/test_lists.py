"""The gateway's CPU time where its work is mostly reading and writing JSON."""
from harness import eventually
from measure import Server, figure
from simulated import metric, node_jobs, simulated_fleet

JOBS, ROUNDS = 5000, 5


def test_lists_and_watches(tmp_path):
    def microseconds_a_job(work):
        before = fleet.gateway.cpu_seconds()
        work()
        return (fleet.gateway.cpu_seconds() - before) * 1e6 / JOBS

    def start():
        Server.of_gateway(fleet).post("/v1/jobs", node_jobs(brief=False), JOBS)
        eventually(lambda: metric(fleet, 'jobs{state="Running"}') == JOBS, timeout=120)

    def get(path):
        reply = fleet.http.get(fleet.url + path, headers={"Authorization": f"Bearer {fleet.token}"})
        assert reply.ok
        return reply

    def list_rest():
        for _ in range(JOBS // 100):
            assert len(get("/v1/jobs?limit=100").json()["items"]) == 100

    def list_objects():
        assert len(get(objects).json()["items"]) == JOBS

    def watch_objects():
        assert get(objects + "?watch=1&timeoutSeconds=3").text.count('"ADDED"') == JOBS

    objects = "/apis/kubeflow.org/v1/pytorchjobs"
    with simulated_fleet(tmp_path / "fleet", 10, JOBS // 10) as fleet:
        figure("CPU a job, to start it and follow its member's watch", [microseconds_a_job(start)], "µs")
        for name, work in (("REST list", list_rest), ("Kubernetes list", list_objects), ("watch", watch_objects)):
            figure(f"CPU a job in a {name}", [microseconds_a_job(work) for _ in range(ROUNDS)], "µs")

"""Durable submissions a second, beside an API server and beside SQLite alone."""
import shutil

from harness import BUILD
from harness.jobs import pytorch, template
from harness.kubeapi import TORCH
from measure import Server, figure, in_turns, judge, probing, program

ROUNDS, GATEWAY_JOBS, API_SERVER_JOBS = 7, 16000, 1000


def training_job(gpus):
    main = {
        "image": "training/resnet:1.4",
        "command": ["torchrun", "train.py", "--epochs=90", "--data=/data/imagenet", "--run=bench-00000000"],
        "env": [{"name": "NCCL_DEBUG", "value": "WARN"}],
        "resources": {"limits": {"nvidia.com/gpu": gpus, "cpu": 8 * gpus, "memory": f"{64 * gpus}Gi"}},
    }
    return pytorch("first", 7, pod=template(main=main), master=True)


def test_submissions(fleet, kube, upstream):
    assert BUILD.name == "build", "benchmarks are for the release build"
    jobs = [training_job(gpus) for gpus in (1, 2, 4, 8)]
    gateway, api_server, store = Server.of_gateway(fleet), Server.of_lab(upstream), fleet.folder / "floor.db"
    fleet.submit(jobs[0])
    fleet.cli("backup", "--data", fleet.folder / "data", store)
    inserted = iter(range(0, 1 << 30, GATEWAY_JOBS))
    # This gateway has no cluster, so that placing the jobs takes no CPU from either side.
    with probing(gateway, "under submissions"):
        rates = in_turns(
            ROUNDS,
            lambda: gateway.post("/v1/jobs", jobs, GATEWAY_JOBS),
            lambda: api_server.post(TORCH.format(fleet.namespace), jobs, API_SERVER_JOBS),
            lambda: GATEWAY_JOBS / float(program("inserts", store, next(inserted), GATEWAY_JOBS)),
        )
    fleet.gateway.kill()
    fleet.start_secure_gateway()
    assert fleet.call("GET", "/v1/queues/default")["waiting"] == ROUNDS * GATEWAY_JOBS + 1
    names = ("submissions to the gateway", "creations on kube-apiserver", "inserts into SQLite")
    ours, kubernetes, sqlite = (figure(name, rate, "a second") for name, rate in zip(names, rates))
    judge("submissions, beside kube-apiserver", ours / kubernetes, at_least=20)
    judge("submissions, beside SQLite", ours / sqlite, at_least=0.25)
    fleet.gateway.stop()
    shutil.rmtree(fleet.folder / "data")
    store.unlink()

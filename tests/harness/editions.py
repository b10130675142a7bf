"""A job that reads one learning rate from both a ConfigMap and a Secret."""
import base64

from . import eventually
from .jobs import companion, pytorch, template


def settings(rate):
    return [companion("ConfigMap", "hparams", data={"LR": rate}), companion("Secret", "hub", stringData={"LR": rate})]


def trainer(name, gpus=1, **more):
    main = {"envFrom": [{"secretRef": {"name": "hub"}}]}
    volumes = [{"name": "v", "configMap": {"name": "hparams"}}]
    return pytorch(name, pod=template(gpus, main=main, volumes=volumes), **more)


def waiting(name):
    return trainer(name, runPolicy={"suspend": True})


def send(fleet, rate, job):
    return fleet.send_file(*settings(rate), job)["items"][0]


def rates(lab, name):
    """What the job's pod would read from its ConfigMap and its Secret."""
    spec = eventually(lambda: lab.get("pods", f"{name}-worker-0"))["spec"]
    settings = lab.get("configmaps", spec["volumes"][0]["configMap"]["name"])
    secret = lab.get("secrets", spec["containers"][0]["envFrom"][0]["secretRef"]["name"])
    return {settings["data"]["LR"], base64.b64decode(secret["data"]["LR"]).decode()}

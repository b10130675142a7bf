"""A real PostgreSQL server, and gateways that share it."""
import itertools
import pathlib
import shutil
import subprocess
import tempfile

import requests

from . import ROOT, eventually, free_port
from .fleet import Fleet


class Postgres:
    def __init__(self):
        self.folder, self.port = pathlib.Path(tempfile.mkdtemp(prefix="muster-postgres-")), free_port()
        self.server, self.numbers = f"postgresql://muster@127.0.0.1:{self.port}", itertools.count()
        self.control("start")

    def control(self, verb):
        subprocess.run([ROOT / "tests/lab/postgres", verb, self.folder, str(self.port)], check=True)

    def remove(self):
        self.control("crash")
        shutil.rmtree(self.folder)

    def execute(self, url, sql):
        return subprocess.check_output(["psql", "-XAtqc", sql, url], text=True).strip()

    def new_database(self):
        name = f"store{next(self.numbers)}"
        self.execute(f"{self.server}/postgres", f"CREATE DATABASE {name}")
        return f"{self.server}/{name}"


def second_gateway(first, *arguments):
    """It has a folder of its own, with nothing of the first's but the key. It is not waited for to lead."""
    folder = pathlib.Path(tempfile.mkdtemp(dir=first.folder))
    second = Fleet(folder, first.namespace)
    second.config, second.store, second.token = first.config, first.store, first.token
    if first.ca:
        second.url, second.http.verify, second.ca = second.url.replace("http:", "https:"), first.ca, first.ca
        arguments = ("--tls-name", "localhost", *arguments)
    second.launch_gateway("--key-file", first.folder / "data/store.key", *arguments)
    return second


class Pair:
    """Two gateways under a supervisor. The fleet's gateway and its address are those of the one that leads."""

    def __init__(self, fleet):
        self.fleet, self.other = fleet, second_gateway(fleet)

    def find_leader(self):
        for each in (self.other, self.fleet):
            if not each.gateway.process or each.gateway.process.poll() is not None:
                each.gateway.start()
            try:
                if each.http.get(each.url + "/readyz", timeout=0.3).ok:
                    return each
            except requests.RequestException:
                pass

    def await_leader(self):
        if eventually(self.find_leader, timeout=120) is self.other:
            for name in ("gateway", "port", "url"):
                own, others = getattr(self.fleet, name), getattr(self.other, name)
                setattr(self.fleet, name, others)
                setattr(self.other, name, own)

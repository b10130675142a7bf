"""A gateway and operators, started and stopped by one test."""
import json
import os
import subprocess
import sys

import requests

from . import MUSTER, eventually, free_port, openapi


def resident_bytes(pid):
    with open(f"/proc/{pid}/statm") as numbers:
        return int(numbers.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


class Process:
    def __init__(self, log, *arguments, program=MUSTER, cwd=None):
        self.program, self.cwd = program, cwd
        self.log, self.arguments, self.process = log, [str(argument) for argument in arguments], None
        self.start()

    def start(self):
        with open(self.log, "a") as log:
            self.process = subprocess.Popen([self.program, *self.arguments], stdout=log, stderr=log, cwd=self.cwd)

    def kill(self):
        assert self.process.poll() is None, self.log.read_text()
        self.process.kill()
        self.process.wait()
        self.process = None

    def stop(self):
        """Under the sanitizers, the exit status also tells of leaks."""
        process, self.process = self.process, None
        if process:
            process.terminate()
            assert process.wait(30) == 0, self.log.read_text()

    def resident_bytes(self):
        return resident_bytes(self.process.pid)

    def loop_seconds(self):
        """The CPU time of its first thread."""
        with open(f"/proc/{self.process.pid}/schedstat") as numbers:
            return int(numbers.read().split()[0]) / 1e9

    def cpu_seconds(self):
        with open(f"/proc/{self.process.pid}/stat") as numbers:
            return sum(map(int, numbers.read().split()[13:15])) / os.sysconf("SC_CLK_TCK")


class Fleet:
    def __init__(self, folder, namespace):
        self.folder, self.namespace = folder, namespace
        self.gateway, self.operators, self.clients, self.seen = None, {}, [], set()
        self.programs = dict.fromkeys(("gateway", "operator", "cli"), MUSTER)
        self.port, self.config, self.token = free_port(), {}, ""
        self.url = f"http://127.0.0.1:{self.port}"
        self.http, self.ca = requests.Session(), None
        self.http.trust_env = False
        self.store, self.labs, self.pod_security = None, [], "baseline"

    def answers(self, url):
        try:
            return self.http.get(url).ok
        except OSError:
            return False

    def launch_gateway(self, *arguments):
        (self.folder / "gateway.json").write_text(json.dumps(self.config))
        self.gateway = Process(
            self.folder / "gateway.log",
            "gateway",
            "--data",
            self.folder / "data",
            "--listen",
            f"127.0.0.1:{self.port}",
            "--config",
            self.folder / "gateway.json",
            *(["--store", self.store] if self.store else []),
            *arguments,
            program=self.programs["gateway"],
        )

    def start_gateway(self, *arguments):
        self.launch_gateway(*arguments)
        eventually(lambda: self.answers(self.url + "/readyz"), timeout=120)
        self.token = (self.folder / "data/admin.token").read_text().strip()

    def start_secure_gateway(self):
        self.url = self.url.replace("http:", "https:")
        self.http.verify = self.ca = str(self.folder / "data/ca.crt")
        self.start_gateway("--tls-name", "localhost")

    def start_operator(self, lab, *arguments, kubeconfig=None, name=None, **config):
        name = name or lab.name
        path, port = self.folder / f"{name}.json", free_port()
        path.write_text(json.dumps(config))
        self.operators[name] = Process(
            self.folder / f"{name}.log",
            "operator",
            "--config",
            path,
            "--listen",
            f"127.0.0.1:{port}",
            "--kubeconfig",
            kubeconfig or lab.folder / "muster-operator.kubeconfig",
            *arguments,
            program=self.programs["operator"],
        )
        self.operators[name].url = f"http://127.0.0.1:{port}"
        eventually(lambda: self.answers(self.operators[name].url + "/readyz"))
        return self.operators[name]

    def add(self, lab, *flags, through=None):
        if not self.gateway:
            self.start_gateway()
        self.cli(
            "cluster",
            "add",
            lab.name,
            "--kubeconfig",
            lab.kubeconfig_through(through or lab.server, self.folder),
            *flags,
        )
        eventually(lambda: self.cluster(lab), lambda cluster: cluster["ready"])

    def join(self, lab, *flags, **config):
        self.start_operator(lab, **config)
        self.add(lab, *flags)

    def stop(self):
        for client in self.clients:
            client.kill()
            client.wait()
        processes = [process for process in [self.gateway, *self.operators.values()] if process]
        for process in processes:
            print(f"--- {process.log.name}\n{process.log.read_text()[-3000:]}", file=sys.stderr)
        try:
            for process in processes:
                process.stop()
        finally:
            for process in processes:
                if process.process:
                    process.process.kill()

    def call(self, method, path, expect=None, headers=None, **more):
        reply = self.http.request(
            method, self.url + path, headers={"Authorization": f"Bearer {self.token}", **(headers or {})}, **more
        )
        assert reply.status_code == expect if expect else reply.ok, f"{reply.status_code} {reply.text}"
        operation = openapi.check(method, path.split("?")[0], reply)
        if reply.ok:
            self.seen.add(operation)
        return reply.json() if "json" in reply.headers.get("Content-Type", "") else reply.text

    def environment(self):
        return {
            **os.environ,
            "MUSTER_SERVER": self.url,
            "MUSTER_TOKEN": self.token,
            "XDG_CONFIG_HOME": str(self.folder),
            **({"MUSTER_CA": self.ca} if self.ca else {}),
        }

    def cli(self, *arguments, status=0, input=None):
        result = subprocess.run(
            [self.programs["cli"], *map(str, arguments)],
            env=self.environment(),
            input=input,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def start_cli(self, *arguments, **more):
        """Returns the process, whose `output()` is what it has printed so far."""
        path = self.folder / f"cli-{len(self.clients)}.log"
        with open(path, "w") as output:
            more = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output, **more}
            process = subprocess.Popen([self.programs["cli"], *map(str, arguments)], env=self.environment(), **more)
        process.output = path.read_text
        self.clients.append(process)
        return process

    def become(self, name, role, *namespaces):
        """From now on, calls and commands have a new token. Returns the one that they had."""
        before, self.token = self.token, self.new_token(name, role, *namespaces)["Authorization"].split()[1]
        return before

    def send_file(self, *documents, expect=201, **more):
        text = "\n---\n".join(each if isinstance(each, str) else json.dumps(each) for each in documents)
        return self.call("POST", f"/v1/files?namespace={self.namespace}", expect, data=text, **more)

    def metric(self, name):
        lines = self.call("GET", "/metrics").splitlines()
        return next(float(line.split()[1]) for line in lines if line.startswith(name + " "))

    def submit(self, manifest, expect=201, query="", **more):
        body = manifest if isinstance(manifest, (str, bytes)) else json.dumps(manifest)
        return self.call("POST", f"/v1/jobs?namespace={self.namespace}{query}", expect, data=body, **more)

    def new_token(self, name, role, *namespaces, **more):
        body = {"name": name, "role": role, "namespaces": namespaces, **more}
        if not namespaces and role in ("user", "viewer"):
            body["allNamespaces"] = True
        return {"Authorization": "Bearer " + self.call("POST", "/v1/tokens", 201, json=body)["token"]}

    def allow_privilege(self, namespace=None):
        self.call("PUT", f"/v1/namespaces/{namespace or self.namespace}", json={"podSecurity": "privileged"})
        if namespace in (None, self.namespace):
            self.lift_pod_security()

    def lift_pod_security(self):
        """Does what the admin of a busy cluster must, before a pod that is beyond the baseline can run there."""
        self.pod_security = "privileged"
        for lab in self.labs:
            if lab.busy.is_usual:
                lab.busy.pod_security("privileged")

    def events(self, query="", headers=None):
        """Opens /v1/events, and returns its (id, event) pairs as they come."""
        reply = self.http.get(
            f"{self.url}/v1/events{query}",
            headers={"Authorization": f"Bearer {self.token}", **(headers or {})},
            stream=True,
            timeout=30,
        )
        assert reply.ok and reply.headers["Content-Type"] == "text/event-stream"
        self.seen.add(("GET", "/v1/events"))

        def pairs():
            with reply:
                for line in reply.iter_lines(None, True):
                    if line.startswith("id: "):
                        number = int(line[4:])
                    elif line.startswith("data: "):
                        yield number, json.loads(line[6:])

        return pairs()

    def queue(self, name, expect=None, **settings):
        return self.call("PUT", f"/v1/queues/{name}", expect, json={"name": name, **settings})

    def dry_run(self, manifest):
        return self.submit(manifest, 200, "&dryRun=true")

    def job(self, job, suffix=""):
        return self.call("GET", f"/v1/jobs/{job['id']}{suffix}")

    def incidents(self, job, *fields):
        """Returns the job's incidents, or with `fields` a tuple of those for each."""
        items = self.job(job, "/incidents")["items"]
        return [tuple(item[field] for field in fields) for item in items] if fields else items

    def post(self, job, verb, expect=None, **body):
        return self.call("POST", f"/v1/jobs/{job['id']}/{verb}", expect, json=body or None)

    def wait(self, job, state, timeout=45, **fields):
        def reached(now):
            assert now["state"] == state or not now["finishedAt"], now
            return now["state"] == state and all(now[key] == value for key, value in fields.items())

        return eventually(lambda: self.job(job), reached, timeout)

    def run(self, manifest):
        return self.wait(self.submit(manifest), "Running")

    def why(self, job):
        return {cluster["name"]: cluster["message"] for cluster in self.job(job, "/why")["clusters"]}

    def cluster(self, lab):
        return self.call("GET", f"/v1/clusters/{lab.name}")

"""A real MinIO server, and ways to look at blobs and to take them away."""
import contextlib
import json
import os
import re
import subprocess

import requests

from . import eventually, files_under, free_port
from .lab import programs

KEYS = {"accessKeyId": "tester", "secretAccessKey": "not-a-real-key"}


def blobs_under(folder):
    """The files of logs and code, without the store's mark."""
    return [path for path in files_under(folder) if {"logs", "code"} & set(path.relative_to(folder).parts)]


@contextlib.contextmanager
def away(folder, leaves_mount_point=False):
    aside = folder.rename(folder.with_name("aside"))
    if leaves_mount_point:
        folder.mkdir()
    try:
        yield
        assert os.listdir(folder) == [] if leaves_mount_point else not folder.exists()
    finally:
        aside.rename(folder)


class Bucket:
    def __init__(self, folder):
        self.port, self.folder = free_port(), folder / "s3/muster"
        self.endpoint, keys = f"http://127.0.0.1:{self.port}", folder / "keys.json"
        self.settings = {"endpoint": self.endpoint, "bucket": "muster", "credentialsFile": str(keys)}
        self.folder.mkdir(parents=True)
        keys.write_text(json.dumps(KEYS))
        root = {"MINIO_ROOT_USER": KEYS["accessKeyId"], "MINIO_ROOT_PASSWORD": KEYS["secretAccessKey"]}
        quiet = {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
        self.server = subprocess.Popen(
            [programs("s3") / "minio", "server", "--quiet", "--address", f"127.0.0.1:{self.port}", folder / "s3"],
            env={"HOME": str(folder), "PATH": os.environ["PATH"], **root, **quiet},
        )

    def is_ready(self):
        with requests.Session() as http, contextlib.suppress(OSError):
            http.trust_env = False
            return http.get(self.endpoint + "/minio/health/cluster").ok

    def __enter__(self):
        try:
            eventually(self.is_ready)
        except AssertionError:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.server.kill()
        self.server.wait()

    def send(self, service, path, *arguments):
        signed = ("--aws-sigv4", f"aws:amz:us-east-1:{service}", "--user", ":".join(KEYS.values()))
        return subprocess.check_output(["curl", "-sSf", "--noproxy", "*", *signed, *arguments, self.endpoint + path])

    def put(self, key, path):
        self.send("s3", f"/muster/{key}", "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "-T", path)

    def temporary_keys(self):
        """Returns the key's id, its secret and its session token."""
        reply = self.send("sts", "/", "-d", "Action=AssumeRole&Version=2011-06-15").decode()
        return [re.search(f"<{name}>(.*?)<", reply)[1] for name in ("AccessKeyId", "SecretAccessKey", "SessionToken")]

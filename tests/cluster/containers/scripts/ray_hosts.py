"""Holds the one CPU of each of two workers at once, so that both must have joined."""
import os
import socket

import ray


@ray.remote(num_cpus=1)
class Host:
    def name(self):
        return f"{socket.gethostname()} {os.environ['GREETING']}"


hosts = [Host.remote(), Host.remote()]
print("ran on", sorted(ray.get([host.name.remote() for host in hosts])))

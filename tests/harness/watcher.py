"""Judges Muster by its pods alone, straight from the API servers. It shares nothing with Muster."""
import collections
import json
import threading
import time

import requests

LEFTOVERS = ("musterjobs", "pods", "services", "configmaps")
Pod = collections.namedtuple("Pod", "lab name job attempt size")


def is_live(pod):
    return pod["status"]["phase"] not in ("Succeeded", "Failed")


class Watcher:
    """Each pod must have the annotation chaos/size: how many its gang has."""

    def __init__(self, labs, patience):
        self.labs, self.patience, self.watching, self.lock = labs, patience, True, threading.Lock()
        self.live = collections.defaultdict(dict)  # by job, then by the pod's UID
        self.bound, self.succeeded = collections.defaultdict(set), collections.defaultdict(set)  # by job and attempt
        self.completions, self.partial_since = collections.defaultdict(set), {}
        self.twice, self.partial = set(), set()
        for target, arguments in [(self.follow, (lab,)) for lab in labs] + [(self.time_gangs, ())]:
            threading.Thread(target=target, args=arguments, daemon=True).start()

    def is_still_live(self, pod, uid):
        """Events from two clusters can arrive out of order, so an overlap counts only if it can be read back."""
        while self.watching:
            try:
                now = pod.lab.get("pods", pod.name)
                return bool(now) and now["metadata"]["uid"] == uid and is_live(now)
            except (requests.RequestException, AssertionError):
                time.sleep(0.1)

    def see(self, lab, item, deleted=False):
        meta = item["metadata"]
        pod = Pod(
            lab,
            meta["name"],
            meta["labels"]["muster.dev/job-name"],
            meta["labels"]["muster.dev/job-uid"],
            int(meta["annotations"]["chaos/size"]),
        )
        gang = (pod.job, pod.attempt)
        with self.lock:
            live = self.live[pod.job]
            rivals = [
                (other, uid)
                for uid, other in live.items()
                if other.attempt != pod.attempt and meta["uid"] not in live and is_live(item) and not deleted
            ]
            live.pop(meta["uid"], None)
            if is_live(item) and not deleted:
                live[meta["uid"]] = pod
            if item["spec"].get("nodeName"):
                self.bound[gang].add(pod.name)
            # A pod that exits with 0 once it is told to stop has not finished.
            if item["status"]["phase"] == "Succeeded" and "deletionTimestamp" not in meta:
                self.succeeded[gang].add(pod.name)
            if len(self.succeeded[gang]) == pod.size:
                self.completions[pod.job].add(pod.attempt)
        if len(self.completions[pod.job]) > 1 or (
            any(self.is_still_live(*rival) for rival in rivals) and self.is_still_live(pod, meta["uid"])
        ):
            self.twice.add(pod.job)

    def follow(self, lab):
        while self.watching:
            try:
                listing = lab.get("pods", "")
                present = {item["metadata"]["uid"] for item in listing["items"]}
                with self.lock:
                    for live in self.live.values():
                        for uid in [uid for uid, pod in live.items() if pod.lab is lab and uid not in present]:
                            del live[uid]
                for item in listing["items"]:
                    self.see(lab, item)
                query = {"watch": 1, "resourceVersion": listing["metadata"]["resourceVersion"], "timeoutSeconds": 30}
                with lab.http.get(lab.url("pods"), params=query, stream=True) as reply:
                    for event in map(json.loads, reply.iter_lines(None)):
                        if event.get("type", "ERROR") == "ERROR" or not self.watching:
                            break
                        self.see(lab, event["object"], event["type"] == "DELETED")
            except (requests.RequestException, AssertionError, json.JSONDecodeError):
                # While its API server is down, nobody can act on a gang there.
                with self.lock:
                    self.partial_since = {
                        gang: since for gang, since in self.partial_since.items() if gang[0] is not lab
                    }
                time.sleep(0.1)

    def time_gangs(self):
        while self.watching:
            with self.lock:
                short = {
                    (pod.lab, pod.job, pod.attempt)
                    for live in self.live.values()
                    for pod in live.values()
                    if 0 < len(self.bound[pod.job, pod.attempt]) < pod.size
                }
                self.partial_since = {gang: self.partial_since.get(gang, time.monotonic()) for gang in short}
                self.partial |= {
                    gang[1] for gang, since in self.partial_since.items() if time.monotonic() > since + self.patience
                }
            time.sleep(0.2)

    def lost(self, acknowledged):
        return sorted(job for job in acknowledged if not self.completions[job])

    def leaked(self):
        return [
            f"{lab.name}/{resource}/{name}"
            for lab in self.labs
            for resource in LEFTOVERS
            for name in lab.all(resource)
            if name != "kube-root-ca.crt"
        ]

"""Judges Muster by its pods alone, straight from the API servers. It shares nothing with Muster."""
import collections
import contextlib
import json
import threading
import time

import requests

from .jobs import condition, is_placeholder
from .lab import GPU

LEFTOVERS = ("musterjobs", "pods", "services", "configmaps", "secrets", "persistentvolumeclaims")
OUT_OF_REACH = (requests.RequestException, AssertionError, json.JSONDecodeError)
# A pod's lease ends at most this many seconds before its kubelet would stop it.
FENCE_SLACK = 6
Pod = collections.namedtuple("Pod", "lab name job attempt size stop_at deleting untried")
# This is one start of a job's gang. Its attempt is the gateway's number.
Round = collections.namedtuple("Round", "job attempt number")


def stop_at(pod):
    """When its kubelet stops it, whatever the control plane does. The pod's status may show that much later."""
    return float(pod["metadata"]["annotations"].get("muster.dev/stop-at", "inf"))


def has_ended(pod):
    return pod["status"]["phase"] in ("Succeeded", "Failed")


def is_live(pod):
    return not has_ended(pod) and time.time() < stop_at(pod)


def has_succeeded(pod):
    """A pod that exits with 0 once it is told to stop has not finished."""
    main = pod["status"].get("containerStatuses", [{}])[0].get("state", {}).get("terminated", {})
    return main.get("exitCode") == 0 and "deletionTimestamp" not in pod["metadata"]


def scheduling_of(pod):
    """Returns kube-scheduler's word on the pod, or None if it has not tried it."""
    return next((each for each in pod["status"].get("conditions", []) if each["type"] == "PodScheduled"), None)


def round_of(pod):
    meta, env = pod["metadata"], pod["spec"]["containers"][0].get("env", [])
    attempt = next((int(each["value"]) for each in env if each["name"] == "MUSTER_ATTEMPT"), 1)
    return Round(meta["labels"]["muster.dev/job-name"], attempt, int(meta["annotations"].get("muster.dev/round", 0)))


def troubles_of(pod):
    """Returns what the cluster has done to the pod. That it is being deleted is no trouble by itself."""
    status, is_deleted = pod["status"], "deletionTimestamp" in pod["metadata"]
    shown = {
        "evicted": condition(pod, "DisruptionTarget"),
        "rejected": status["phase"] == "Failed" and status.get("reason"),
        "unrenewed": (is_deleted or has_ended(pod)) and time.time() >= stop_at(pod) - FENCE_SLACK,
        "unschedulable": (scheduling_of(pod) or {}).get("status") == "False",
        "unstarted": status["phase"] == "Pending" and pod["spec"].get("nodeName") and is_deleted,
    }
    return {trouble for trouble, shows in shown.items() if shows}


class Watcher:
    """Each pod must have the annotation chaos/size: how many its gang has.

    If only some of them must succeed for the job to, each of those has chaos/decides: how many they are.
    """

    def __init__(self, labs, patience):
        self.labs, self.patience, self.watching, self.lock = labs, patience, True, threading.Lock()
        self.live = collections.defaultdict(dict)  # by job, then by the pod's UID
        self.bound, self.succeeded = collections.defaultdict(set), collections.defaultdict(set)  # by job and attempt
        self.completions, self.partial_for = collections.defaultdict(set), {}
        self.twice, self.partial, self.leased = set(), set(), set()
        self.rounds = collections.defaultdict(dict)  # by the pod's name, then by its UID
        self.troubles = collections.defaultdict(set)  # by round
        for target, arguments in [(self.follow, (lab,)) for lab in labs] + [(self.time_gangs, ())]:
            threading.Thread(target=target, args=arguments, daemon=True).start()

    def is_still_live(self, pod, uid):
        """Events from two clusters can arrive out of order, so an overlap counts only if it can be read back.

        Where the API server is down, a pod runs on as it was last seen, unless it was being deleted.
        """
        asked_at = time.time()
        try:
            now = pod.lab.get("pods", pod.name)
            return bool(now) and now["metadata"]["uid"] == uid and is_live(now)
        except OUT_OF_REACH:
            time.sleep(1)
            last = self.live[pod.job].get(uid)
            return bool(last) and not last.deleting and asked_at < last.stop_at

    def see(self, lab, item, deleted=False):
        if is_placeholder(item):
            return
        meta, notes = item["metadata"], item["metadata"]["annotations"]
        job, attempt = gang = meta["labels"]["muster.dev/job-name"], meta["labels"]["muster.dev/job-uid"]
        size, untried = int(notes["chaos/size"]), not item["spec"].get("nodeName") and not scheduling_of(item)
        pod = Pod(lab, meta["name"], job, attempt, size, stop_at(item), "deletionTimestamp" in meta, untried)
        with self.lock:
            self.rounds[pod.name][meta["uid"]] = its_round = round_of(item)
            self.troubles[its_round] |= troubles_of(item)
            if "muster.dev/stop-at" in notes:
                self.leased.add(job)
            live = self.live[job]
            before = live.pop(meta["uid"], None)
            starts = is_live(item) and not deleted and not (before and time.time() < before.stop_at)
            rivals = [(other, uid) for uid, other in live.items() if starts and other.attempt != attempt]
            if not has_ended(item) and not deleted:
                live[meta["uid"]] = pod
            if item["spec"].get("nodeName"):
                self.bound[gang].add(pod.name)
            if has_succeeded(item):
                self.succeeded[gang].add(pod.name)
                if len(self.succeeded[gang]) >= int(notes.get("chaos/decides", pod.size)):
                    self.completions[job].add(attempt)
        if any(self.is_still_live(*rival) for rival in rivals) and self.is_still_live(pod, meta["uid"]):
            self.twice.add(job)

    def watch(self, lab, version):
        """Goes on from the last event while it can: a new list would miss a pod that ended and went in between."""
        while self.watching:
            query = {"watch": 1, "resourceVersion": version, "timeoutSeconds": 30}
            with lab.http.get(lab.url("pods"), params=query, stream=True) as reply:
                for event in map(json.loads, reply.iter_lines(None)):
                    if event.get("type", "ERROR") == "ERROR" or not self.watching:
                        return
                    version = event["object"]["metadata"]["resourceVersion"]
                    self.see(lab, event["object"], event["type"] == "DELETED")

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
                self.watch(lab, listing["metadata"]["resourceVersion"])
            except OUT_OF_REACH:
                # While its API server is down, nobody can act on a gang there.
                with self.lock:
                    self.partial_for = {gang: lasted for gang, lasted in self.partial_for.items() if gang[0] is not lab}
                time.sleep(0.1)

    def time_gangs(self):
        """A gang's clock stands while kube-scheduler has yet to try one of its pods."""
        now = time.monotonic()
        while self.watching:
            with self.lock:
                before, now, stands = now, time.monotonic(), collections.defaultdict(bool)
                for pod in (pod for live in self.live.values() for pod in live.values()):
                    if 0 < len(self.bound[pod.job, pod.attempt]) < pod.size:
                        stands[pod.lab, pod.job, pod.attempt] |= pod.untried
                self.partial_for = {
                    gang: self.partial_for.get(gang, 0) + (0 if stands[gang] else now - before) for gang in stands
                }
                self.partial |= {gang[1] for gang, lasted in self.partial_for.items() if lasted > self.patience}
            time.sleep(0.2)

    def restarts(self):
        """Returns the troubles of each round that had a pod which was made again later."""
        with self.lock:
            replaced = {each for rounds in self.rounds.values() for each in sorted(rounds.values())[:-1]}
            return {each: set(self.troubles[each]) for each in replaced}

    def lost(self, acknowledged):
        return sorted(job for job in acknowledged if not self.completions[job])

    def finished_twice(self):
        return {job for job, attempts in self.completions.items() if len(attempts) > 1}

    def leaked(self):
        """A list that times out shows nothing to be gone."""
        try:
            return [
                f"{lab.name}/{resource}/{name}"
                for lab in self.labs
                for resource in LEFTOVERS
                for name in lab.all(resource)
                if name != "kube-root-ca.crt"
            ]
        except OUT_OF_REACH as failure:
            return [f"not known: {failure}"]


class Sampler(threading.Thread):
    """Calls `sample` again and again, and counts the times that it could be taken."""

    def __init__(self, labs):
        super().__init__(daemon=True)
        self.labs, self.watching, self.samples, self.breaches = labs, True, 0, []

    def read(self, resource):
        """From every cluster that answers, by UID."""
        found = {}
        for lab in self.labs:
            with contextlib.suppress(*OUT_OF_REACH):
                found.update({item["metadata"]["uid"]: (lab, item) for item in lab.all(resource).values()})
        return found

    def run(self):
        while self.watching:
            with contextlib.suppress(*OUT_OF_REACH):
                self.sample()
                self.samples += 1
            time.sleep(0.5)


class QuotaWatcher(Sampler):
    """The GPUs that a queue's pods hold are never above its charge or its cap.

    A pod names its queue in the label chaos/queue, since a placeholder has its pod's labels but not its annotations.
    """

    def __init__(self, labs, read_queues):
        super().__init__(labs)
        self.read_queues = read_queues
        self.start()

    def holders(self):
        """Pods that have ended are kept for their logs, and are too many to read each time."""
        found = self.read("pods?fieldSelector=status.phase!%3DSucceeded")
        return {uid: pod for uid, (_, pod) in found.items() if is_live(pod) and pod["spec"].get("nodeName")}

    def sample(self):
        """A pod that is there before and after the charge is read was there when it was read."""
        before, queues, after = self.holders(), self.read_queues(), self.holders()
        held = collections.Counter()
        for pod in (after[uid] for uid in before.keys() & after.keys()):
            gpus = sum(int(each["resources"].get("limits", {}).get(GPU, 0)) for each in pod["spec"]["containers"])
            held[pod["metadata"]["labels"].get("chaos/queue", "default")] += gpus
        for queue in queues:
            charged, cap = queue["gpus"]["used"], queue["gpus"]["cap"]
            if held[queue["name"]] > (charged if cap is None else min(charged, cap)):
                self.breaches.append(f"{time.time()}: {queue['name']} held {held[queue['name']]}, charged {charged}")


class ClaimWatcher(Sampler):
    """No claim goes, and no job has pods beside two claims."""

    def __init__(self, labs):
        super().__init__(labs)
        self.seen, self.homes = {}, collections.defaultdict(set)
        self.start()

    def sample(self):
        for uid, (lab, claim) in self.read("persistentvolumeclaims").items():
            self.seen[uid] = (lab, claim["metadata"]["name"])
        for lab, pod in self.read("pods?labelSelector=chaos/claim").values():
            if pod["spec"].get("nodeName") and not is_placeholder(pod):
                self.homes[pod["metadata"]["labels"]["muster.dev/job-name"]].add(lab.name)

    def lost(self):
        present = {uid for lab in self.labs for uid in lab.claims().values()}
        return sorted(name for uid, (_, name) in list(self.seen.items()) if uid not in present)

    def left_behind(self):
        return sorted(job for job, labs in list(self.homes.items()) if len(labs) > 1)

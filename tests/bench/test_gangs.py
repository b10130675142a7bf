"""Until a gang is bound, beside creating its pods and Services directly. Both sides use one real control plane."""
import collections
import time

import pytest

from measure import figure, in_turns, judge, probing
from race import GANG, Race


@pytest.fixture
def race(fleet, kube, east):
    fleet.join(east)
    race = Race(fleet, east)
    yield race
    race.stop()


def test_one_gang(race):
    race.lab.add_node("only", GANG)
    race.cleared(race.directly(1))
    race.cleared(race.through_muster(1))
    with probing(race.gateway, "around single gangs"):
        times = in_turns(
            15,
            lambda: race.cleared(race.directly(1)) * 1000,
            lambda: race.cleared(race.through_muster(1)) * 1000,
            lambda: race.cleared(race.after_another()) * 1000,
        )
    names = ("a gang created directly", "a gang submitted", "a gang after the last one's end")
    direct, submitted, following = (figure(name, each, "ms") for name, each in zip(names, times))
    judge("submit to bound, beside direct creation", submitted / direct, at_most=2.5)
    judge("last pod's end to next gang bound, beside direct creation", following / direct, at_most=3)


def test_a_failed_gang(race):
    race.lab.add_node("only", GANG)
    sides = (race.replaced_directly, race.after_failure)
    times = in_turns(9, *(lambda side=side: race.cleared(side()) * 1000 for side in sides))
    names = ("a gang's pods deleted and created directly", "a pod's failure to its gang bound again")
    direct, restarted = (figure(name, each, "ms") for name, each in zip(names, times))
    judge("failure to bound, beside deleting and creating directly", restarted / direct, at_most=2)


def test_many_gangs(race):
    jobs = 200
    for number in range(jobs):
        race.lab.add_node(f"n{number}", GANG)
    with probing(race.gateway, "while 200 gangs start"):
        times = in_turns(3, lambda: race.cleared(race.directly(jobs)), lambda: race.cleared(race.through_muster(jobs)))
    names = ("200 gangs created directly", "200 gangs submitted")
    direct, submitted = (figure(name, each, "s") for name, each in zip(names, times))
    judge("rate of 200 gangs, beside direct creation", direct / submitted, at_least=0.7)


def test_writes(race):
    def count(what, action):
        before = len(race.lab.writes())
        action()
        time.sleep(2)
        writes = collections.Counter(race.lab.writes()[before:])
        print(
            f"\nwrites {what}: {sum(writes.values())}",
            *(f"{n} {' '.join(each)}" for each, n in writes.items()),
            sep="\n  ",
            end="",
        )
        return writes

    race.lab.add_node("only", GANG)
    time.sleep(2)
    count("to start a gang of 8", lambda: race.through_muster(1))
    settled = count("in 30 s of it running", lambda: time.sleep(28))
    assert {resource for _, _, resource in settled} == {"clusterreports", "leases"}
    count("as it ends", lambda: [race.lab.end_pod(pod) for pod in race.lab.pods()])
    assert race.fleet.call("GET", "/v1/jobs")["items"][0]["state"] == "Succeeded"
    count("in the 30 s after that", lambda: time.sleep(28))
    count("to delete it", lambda: race.fleet.cli("delete", "job-0", "-n", race.fleet.namespace))

"""The scheduler alone, in simulations."""
import json

from harness import shared
from measure import figure, in_turns, judge, program

NODES = (500, 1500, 5000)


def test_placement_against_fleet_size():
    runs = in_turns(5, *(lambda nodes=nodes: list(map(float, program("placements", nodes).split())) for nodes in NODES))
    both = {}
    for nodes, each in zip(NODES, runs):
        figure(f"CPU a placement, {nodes} nodes", [run[0] * 1000 for run in each], "ms")
        figure(f"CPU a report, {nodes} nodes", [run[1] * 1000 for run in each], "ms")
        both[nodes] = figure(f"CPU for both, {nodes} nodes", [sum(run[:2]) * 1000 for run in each], "ms")
        figure(f"groups in a report, {nodes} nodes", [each[0][2]], "")
        if each[0][3:]:
            figure(f"CPU a heartbeat, {nodes} nodes", [run[3] * 1000 for run in each], "ms")
            figure(f"reports after a placement that were whole, {nodes} nodes", [each[0][4] * 100], "%")
    judge("CPU a placement and its report, beside a tenth of the nodes", both[5000] / both[500], at_most=1.3)


def test_packing():
    print("\n" + program("packing", shared("traces")))


def test_queues():
    print("\n" + program("queues"))


def test_backfill():
    trace, runs = shared("traces/philly_jobs.csv"), {}
    for times in ("none", "true", "long"):
        runs[times] = json.loads(program("backfill", trace, times))
        print(f"\nsimulated, with run times {times}, in minutes: {runs[times]}", end="")
    judge("share of GPUs busy while work waits", runs["true"]["busy"], at_least=0.97)
    judge("mean wait, beside that with no run times", runs["true"]["wait"] / runs["none"]["wait"], at_most=0.333)
    large = runs["true"]["largeWait"] / runs["none"]["largeWait"]
    judge("mean wait of a large gang, beside that with no run times", large, at_most=1)


def test_faults():
    runs = list(map(json.loads, program("faults", shared("traces/infinitehbd_fault_trace.json")).splitlines()))
    for learns, how in ((False, "taking the first free node"), (True, "with the nodes' records")):
        own = [run for run in runs if run["learns"] == learns]
        figure(f"simulated faults of the gang's nodes, {how}", [run["hits"] for run in own], "")
        figure(f"interruptions in the second half, {how}", [run["second"] for run in own], "")
        figure(f"goodput, {how}", [run["goodput"] * 100 for run in own], "%")
        total = figure(f"interruptions, {how}", [run["first"] + run["second"] for run in own], "")
    judge("interruptions", total, at_most=240)

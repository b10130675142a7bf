"""The scheduler alone, in simulations."""
from harness import shared
from measure import figure, in_turns, judge, program

NODES = (500, 1500, 5000)


def test_placement_against_fleet_size():
    runs = in_turns(5, *(lambda nodes=nodes: list(map(float, program("placements", nodes).split())) for nodes in NODES))
    placing = {}
    for nodes, each in zip(NODES, runs):
        placing[nodes] = figure(f"CPU a placement, {nodes} nodes", [run[0] * 1000 for run in each], "ms")
        figure(f"CPU a report, {nodes} nodes", [run[1] * 1000 for run in each], "ms")
        figure(f"groups in a report, {nodes} nodes", [each[0][2]], "")
    judge("CPU a placement, beside a tenth of the nodes", placing[5000] / placing[500], at_most=2)


def test_packing():
    print("\n" + program("packing", shared("traces")))


def test_queues():
    print("\n" + program("queues"))

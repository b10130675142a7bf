"""Usage: plot.py FIGURES PICTURE. Draws cost against the fleet's size and the queue's."""
import json
import pathlib
import re
import statistics
import sys

from matplotlib.figure import Figure

PANELS = [
    ("nodes", "nodes in each of 100 simulated clusters", "CPU, ms", ["CPU a placement", "CPU a report"]),
    ("waiting", "jobs waiting", "time, ms", ["page", "placement", "submit"]),
]

path = pathlib.Path(sys.argv[1])
figures = json.loads(path.read_text()) if path.exists() else {}
picture = Figure(figsize=(9, 3.2), layout="constrained")
for axes, (unit, across, up, series) in zip(picture.subplots(1, 2), PANELS):
    for label in series:
        matches = (re.fullmatch(rf"{label}, (\d+) {unit}", name) for name in figures)
        points = sorted((int(match[1]), figures[match[0]]) for match in matches if match)
        if not points:
            print(f"no plot, since '{label}' has not been measured")
            sys.exit()
        sizes = [size for size, _ in points]
        axes.plot(sizes, [statistics.median(samples) for _, samples in points], "o-", label=label)
        axes.fill_between(sizes, *([end(samples) for _, samples in points] for end in (min, max)), alpha=0.2)
    axes.set(xscale="log", xlabel=across, ylabel=up, ylim=0)
    axes.legend(frameon=False)
picture.savefig(sys.argv[2], dpi=110, metadata={"Software": None})

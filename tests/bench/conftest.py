"""With BESIDE, a commit or a built checkout, every benchmark runs on that build and on this one, TURNS times each."""
import os
import pathlib
import statistics
import subprocess

import pytest

import harness.fleet
from harness import BUILD, releases
from measure import Run

BESIDE, TURNS = os.environ.get("BESIDE"), int(os.environ.get("TURNS") or 1)
# Figures in other units are counts or shares, which are neither better nor worse for being lower.
COSTS, RATES = ("µs", "ms", "s", "MB", "GB", "% of a core"), ("a second",)
MOST_WORSE = 1.15


@pytest.fixture(scope="session")
def other_build():
    folder = pathlib.Path(BESIDE).resolve() if os.path.isdir(BESIDE) else releases.build(BESIDE)
    if (folder / "Makefile").exists():
        subprocess.run(["make", "-s", f"-j{os.cpu_count()}", "-C", folder, "programs"], check=True)
    return folder / "build"


def pytest_generate_tests(metafunc):
    if BESIDE:
        sides = [side for turn in range(TURNS) for side in ("other", "this")[:: -1 if turn % 2 else 1]]
        metafunc.parametrize("build", sides, indirect=True)


@pytest.fixture(autouse=True)
def build(request, monkeypatch):
    Run.build = request.getfixturevalue("other_build") if getattr(request, "param", "") == "other" else BUILD
    monkeypatch.setattr(harness.fleet, "MUSTER", str(Run.build / "muster"))
    print(f"\n\n{request.node.name}", end="")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call):
    """An earlier build lacks what came later."""
    report = (yield).get_result()
    if report.failed and Run.build != BUILD and call.when == "call":
        report.outcome, report.wasxfail = "skipped", f"{BESIDE} cannot run it: {call.excinfo.exconly()[:200]}"


def pytest_terminal_summary(terminalreporter):
    for (name, unit), sides in Run.figures.items():
        if len(sides) < 2 or unit not in COSTS + RATES:
            continue
        ours, theirs = (statistics.median(sides[each]) for each in sorted(sides, key=lambda each: each != BUILD))
        worse = ours / theirs if unit in COSTS else theirs / ours
        verdict = "; MORE THAN 15% WORSE" if worse > MOST_WORSE else ""
        terminalreporter.line(f"{name}: {ours:.4g} {unit}, beside {theirs:.4g}: {ours / theirs:.2f}{verdict}")

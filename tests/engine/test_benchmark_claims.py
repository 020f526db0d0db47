"""Claims over `benchmark` experiments."""

import pytest
from suites import benchmarks

import claimcube

RACE = """
class Race:
    params, param_names = (["ours", "theirs", "absent"], [10, 2]), ("tool", "size")

    def setup(self, tool, size):
        if tool == "absent":
            raise NotImplementedError

    def time_sort(self, tool, size):
        library.work(size if tool == "ours" else 3 * size / library.COST)

def track_cost():
    return library.COST

def timeraw_nothing():
    return "pass"
timeraw_nothing.warmup_time = 0

def time_real():
    sum(range(1000))
time_real.timer = __import__("timeit").default_timer

def time_broken():
    raise KeyError("gone")
"""
EXPERIMENT = """
[experiment.race]
benchmark = "speed.{}"
grid.round = [0, 1]
"""
FASTER = """
[claim.faster]
value = 'seconds.sel(tool="theirs") / seconds.sel(tool="ours")'
at_least = 2
"""


@pytest.fixture
def race(suite):
    benchmarks(suite, RACE)
    suite.claims(EXPERIMENT.format("Race.time_sort"), FASTER)
    return suite


def test_a_timing_is_never_cached_and_only_its_verdict_can_change(race):
    assert race("record").code == 0
    race.edit("library.py", "1.0,", "1.2,")
    moved = race.check("--strict")
    assert (moved.code, moved.cells_run, moved.claim["drifted"]) == (0, 2, False)
    assert moved.claim["estimate"] == pytest.approx(2.5, rel=1e-2)
    race.edit("library.py", "1.2,", "2.0,")
    slowed = race.check()
    assert (slowed.code, slowed.claim["verdict"], slowed.claim["changed"]) == (1, "fails", True)


def test_parameters_are_dimensions_and_rounds_are_replicates(race):

    race.claims('[experiment.race]\nbenchmark = "speed.time_real"')
    cube = claimcube.run("t/race")
    assert dict(cube.sizes) == {"round": 8} and set(cube) == {"seconds", "cpu_seconds"}
    race.claims(EXPERIMENT.format("Race.time_sort"))
    seconds = claimcube.run("t/race").seconds
    assert seconds.sel(tool="theirs", size=10).values == pytest.approx([30, 30], rel=1e-2)
    assert seconds.sel(tool="absent").isnull().all()


@pytest.mark.parametrize(
    "name, variable", [("track_cost", "value"), ("timeraw_nothing", "seconds")]
)
def test_other_kinds_of_benchmark(race, name, variable):
    claim = f"[claim.c]\nvalue = '{variable}'\nat_least = 0\nevery = true"
    race.claims(EXPERIMENT.format(name), claim)
    assert race.check().claim["verdict"] == "holds"


def test_explain_and_report_time_nothing(race):
    race.edit("benchmarks/speed.py", "class Race", "raise SystemExit\nclass Race")
    told = race("explain", "t/faster").text
    assert "a timing is never cached" in told
    assert "verdict not known until its cells have run" in told
    assert race("report").code == 0


@pytest.mark.parametrize(
    "experiment, message",
    [
        (EXPERIMENT.format("Race.time_srot"), "did you mean 'speed.Race.time_sort'"),
        (EXPERIMENT.format("time_broken"), "speed.time_broken: it raised KeyError"),
        (EXPERIMENT.format("time_real") + "grid.size = [1]", "has its own parameters"),
    ],
)
def test_mistakes(race, experiment, message):
    race.claims(experiment, FASTER)
    ran = race("check")
    assert ran.code == 2 and message in ran.text

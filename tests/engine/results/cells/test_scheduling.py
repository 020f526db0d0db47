"""Which worker runs what, and in which order the verdicts come."""

import importlib
from pathlib import Path
from types import SimpleNamespace

import pytest
from projects import CLAIM, EXPERIMENT

from claimcube.results.cells.job import Task
from claimcube.results.cells.lanes import Lane, Lanes

CHEAP, DEAR = Lane(True, 1, "cheap"), Lane(True, 9, "dear")
HEADLINE = Lane(False, 1, "headline")
# Each loading and each cell leaves a line. Ten seeds are too few for the lead, and twenty enough.
LOGGED = """
import time
def log(line):
    with open("log.txt", "a") as file:
        print(line, file=file)
log(f"load {__name__}")
time.sleep(2 * (__name__ == "slow"))
def measure(arm, seed):
    log(f"{__name__} {seed}")
    return {"score": (1 + 1.2 * (-1) ** seed) * (arm == "new")}
"""


def lanes_of(*lanes, cells=100, keep_modules=True):
    made, job = Lanes(2, keep_modules), SimpleNamespace
    for lane in lanes:
        made.add(lane, [Task(job, cell, lane.module.encode()) for cell in range(cells)])
    return made


def taken(lanes, *workers):
    chosen = []
    for worker in workers:
        chosen.append(lane := lanes.choice(worker, lambda _: True))
        if lane:
            lanes.take(worker, lane, 1, None)
    return chosen


def test_workers_start_different_modules_and_keep_them():
    assert taken(lanes_of(DEAR, CHEAP), "a", "b", "b", "a") == [CHEAP, DEAR, DEAR, CHEAP]


@pytest.mark.parametrize(("a_cell", "third"), [(0.001, None), (10, CHEAP)])
def test_a_worker_with_nothing_else_to_do_loads_a_module_only_if_that_repays(a_cell, third):
    lanes = lanes_of(DEAR, CHEAP)
    assert taken(lanes, "a", "b", "c") == [CHEAP, DEAR, None]
    lanes.loaded(CHEAP, 100)
    lanes.timed(CHEAP, a_cell)
    assert taken(lanes, "c") == [third]


def test_very_many_cells_repay_any_loading():
    assert taken(lanes_of(CHEAP, cells=1000), "a", "b") == [CHEAP, CHEAP]


def test_on_a_cluster_cells_go_in_order():
    assert taken(lanes_of(DEAR, CHEAP, keep_modules=False), "a", "b") == [CHEAP, CHEAP]


@pytest.mark.parametrize(
    ("first", "a_cell", "joins"),
    [(CHEAP, 0.1, False), (CHEAP, 1, True), (HEADLINE, 0.01, False), (HEADLINE, 0.1, True)],
)
def test_a_worker_joins_an_earlier_module_if_enough_is_left_to_repay_loading(first, a_cell, joins):
    lanes = lanes_of(first, DEAR)
    assert taken(lanes, "a", "b") == [first, DEAR]
    lanes.loaded(first, 1)
    lanes.timed(first, 60)  # it compiled
    assert taken(lanes, "b") == [DEAR]
    lanes.timed(first, a_cell)
    assert taken(lanes, "b") == [first if joins else DEAR]


def test_cells_that_a_headline_comes_to_need_move_ahead():
    lanes = lanes_of(CHEAP, DEAR, cells=2)
    needed = Task(SimpleNamespace, 1, b"dear")
    lanes.hurry(urgent := Lane(False, 1, "dear"), [needed])
    assert lanes.choice("a", lambda _: True) == urgent
    assert lanes.take("a", urgent, 1, None) == [needed]
    assert taken(lanes, "a", "a", "a") == [CHEAP, CHEAP, DEAR]
    assert not lanes


def source(project, name, seeds=5, claims=CLAIM):
    project.write(f"{name}.py", LOGGED)
    experiment = EXPERIMENT.replace("trial:", f"{name}:").replace("[0, 1, 2, 3, 4]", "{seeds}")
    experiment = experiment.format(seeds=list(range(seeds)))
    project.write(f"claims/{name}.toml", f"{experiment}isolate = false\n{claims}")


def logged():
    return Path("log.txt").read_text().splitlines()


def test_added_seeds_run_while_their_module_is_loaded(project):
    Path("claims/t.toml").unlink()
    source(project, "slow", claims=CLAIM + "max_replicates = 20")
    source(project, "then", seeds=6)
    importlib.import_module("claimcube.verdicts.judge")  # so that a verdict is quicker than a load
    ran = project.check("--jobs", 1)
    assert (ran.claim["basis"], ran.json["cells"]) == ("20 seeds", {"run": 52, "cached": 0})
    assert [line for line in logged() if line.startswith("load")] == ["load slow", "load then"]


def test_headlines_and_then_the_cheapest_come_first_though_modules_run_side_by_side(project):
    Path("claims/t.toml").unlink()
    part = "[claim.part]\nvalue = 'score.sel(arm=\"old\")'\nat_least = 0\nheadline = true\n"
    source(project, "dear", seeds=9, claims=CLAIM + part)
    source(project, "middle", seeds=7)
    source(project, "small", seeds=3)
    said = [line.split()[0] for line in project("replicate", "--jobs", 3).out.split("\n") if line]
    claims = [word for word in said if word.endswith(("/better", "/part"))]
    assert claims[:4] == ["dear/part", "small/better", "dear/better", "middle/better"]
    assert sum(not line.startswith("load") for line in logged()) == 2 * (9 + 7 + 3)

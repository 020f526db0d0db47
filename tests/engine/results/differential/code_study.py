"""A project with some edits to code, each reached in some ways, before the edits and after."""

import sys
from typing import NamedTuple

import pytest
from projects import Project
from results.differential.callers import OWN_MEASURE, set_up
from results.differential.code_edits import modules_of

import claimcube


class Scores(NamedTuple):
    before: float  # from an empty cache
    warm: float
    empty: float
    reverted: float  # from a cache that was empty after the edit, so that each edit goes both ways


def _tables(project, edit, caller):
    """The claim is on the last cell, so that a shared process has run another."""
    last = int(caller.endswith("shared"))
    name, keys = f"{edit}-{caller}", set_up(project, caller, f"m_{edit}", sys.executable)
    claim = f"experiment = '{name}'\nvalue = 'x.sel(seed={last}) + 0 * x.sel(seed=0)'\nabove = 0"
    grid = f"grid.seed = {list(range(last + 1))}"
    return f"[experiment.{name}]\n{keys}\n{grid}\n[claim.{name}]\n{claim}"


def compare(folder, pairs, observer, both_ways=True):
    """By each pair of an edit and a caller."""
    project = Project(folder / "project")
    project.claims(*(_tables(project, *pair) for pair in pairs))

    def scores(is_made, cache):
        for edit in {edit for edit, _ in pairs}:
            modules = modules_of(edit, is_made)
            modules[f"m_{edit}"] += OWN_MEASURE
            for name, text in modules.items():
                project.write(f"{name}.py", text)
        results = claimcube.check(cache=folder / cache, jobs=2)
        return {tuple(r.id[2:].split("-")): r.reason or r.estimate for r in results}

    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("CLAIMCUBE_OBSERVE", observer)
        environment.chdir(project.root)
        steps = [scores(False, "first"), scores(True, "first"), scores(True, "second")]
        steps.append(scores(False, "second") if both_ways else steps[0])
    return {pair: Scores(*(step[pair] for step in steps)) for pair in pairs}

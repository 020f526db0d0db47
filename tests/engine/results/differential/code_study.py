"""A project with some edits to code, each reached in some ways, before the edits and after."""

import sys
from typing import NamedTuple

import pytest
from projects import Project
from results.differential.callers import CALLERS_MODULE, OWN_MEASURE, keys_of
from results.differential.code_edits import CODE_EDITS, versions

import claimcube


class Scores(NamedTuple):
    before: float  # from an empty cache
    warm: float
    empty: float
    reverted: float  # from a cache that was empty after the edit, so that each edit goes both ways


def _tables(edit, caller):
    last = int(caller.endswith("shared"))
    name, keys = f"{edit}-{caller}", keys_of(caller, f"m_{edit}", sys.executable)
    claim = f"experiment = '{name}'\nvalue = 'x.sel(seed={last}) + 0 * x.sel(seed=0)'\nabove = 0"
    grid = f"grid.seed = {list(range(last + 1))}"
    return f"[experiment.{name}]\n{keys}\n{grid}\n[claim.{name}]\n{claim}"


def compare(folder, pairs, observer, both_ways=True):
    """By each pair of an edit and a caller."""
    project = Project(folder / "project")
    project.write("callers.py", CALLERS_MODULE)
    project.claims(*(_tables(*pair) for pair in pairs))

    def scores(version, cache):
        for edit in {edit for edit, _ in pairs}:
            project.write(f"m_{edit}.py", versions(CODE_EDITS[edit])[version] + OWN_MEASURE)
        results = claimcube.check(cache=folder / cache, jobs=2)
        return {tuple(r.id[2:].split("-")): r.reason or r.estimate for r in results}

    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("CLAIMCUBE_OBSERVE", observer)
        environment.chdir(project.root)
        steps = [scores(0, "first"), scores(1, "first"), scores(1, "second")]
        steps.append(scores(0, "second") if both_ways else steps[0])
    return {pair: Scores(*(step[pair] for step in steps)) for pair in pairs}

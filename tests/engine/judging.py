"""Judge a few numbers, with no project around them."""

from pathlib import Path

import msgspec
import numpy as np
import xarray as xr

from claimcube.claimfiles.load import assertion_of
from claimcube.claimfiles.model import Experiment
from claimcube.claimfiles.schema import ClaimTable
from claimcube.records.format import Record, parse_record, record_text
from claimcube.results.cells.kinds import Function
from claimcube.verdicts.judge import judge
from claimcube.verdicts.judgement import RestsOn


def made(value="x", replicate="seed", rows=(), grid=None, **keys):
    given = {"grid": grid or {}, "published": tuple(rows)}
    experiment = Experiment("t", "e", Path("t.toml"), Function("m:f"), **given)
    return assertion_of(ClaimTable(value=value, replicate=replicate, **keys), experiment)


def judged(numbers, code="same", **claim):
    numbers = np.array(numbers, float)
    dims = ("arm", "seed")[2 - numbers.ndim :]
    axes = {dim: np.arange(n) for dim, n in zip(dims, numbers.shape, strict=True)}
    claim.setdefault("replicate", "seed" if numbers.ndim else None)
    judgement = judge(made(**claim), "finding", xr.Dataset({"x": (dims, numbers)}, axes)).judgement
    return msgspec.structs.replace(judgement, rests_on=code and RestsOn({}, "", code))


def judged_on(value, variables, coords=None, **claim):
    """Each variable is a list along the seeds, or a pair of dimensions and numbers."""
    arrays = {
        name: given if isinstance(given, tuple) else ("seed", np.array(given, float))
        for name, given in variables.items()
    }
    return judge(made(value, **claim), "finding", xr.Dataset(arrays, coords)).judgement


def on_record(value, code, variables, **claim):
    """A judgement as a record gives it back, and as it was made."""
    judgement = msgspec.structs.replace(
        judged_on(value, variables, **claim), rests_on=RestsOn({}, "", code)
    )
    return parse_record(record_text(Record(claims={"c": judgement}))).claims["c"], judgement

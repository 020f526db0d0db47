"""Judge a claim on data in memory, with no claim file, cache or record."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr

from claimcube.claimfiles.bounds import claim_table
from claimcube.claimfiles.load import claim_of
from claimcube.claimfiles.model import Experiment, Origin
from claimcube.claimfiles.published import published_rows
from claimcube.cubes.assemble import assemble
from claimcube.errors import UsageError, within
from claimcube.records.claim_result import ClaimResult
from claimcube.results.files.formats import Wanted
from claimcube.results.files.frames import frame_table
from claimcube.results.rows import Rows, Where
from claimcube.verdicts import judge as verdicts
from claimcube.verdicts.judgement import Judgement


class _InMemory(Origin, frozen=True):
    data: str
    has_cells: ClassVar[bool] = False


def judge(
    data: xr.Dataset | xr.DataArray | pd.DataFrame | pd.Series,
    value: str,
    *,
    dims: str | Sequence[str] | None = None,
    where: Where | None = None,
    text: str | Sequence[str] = (),
    **keys: Any,
) -> ClaimResult:
    """The verdict on `value`. Any key of a claim is a keyword, as in `above=0, replicate="seed"`.

    A data frame is read as a table is, with `dims`, `where` and `text`; its `dims` default to the
    names of its index. `published` may also be an experiment's rows or table. A mistake, or a
    missing number, raises UsageError.
    """
    data = _with_names(data)
    if isinstance(data, xr.Dataset) and (dims or where or text):
        raise UsageError("dims, where and text are for a data frame: a Dataset has its dimensions")
    dims = _dims(data, dims) if isinstance(data, pd.DataFrame) else []
    keys = {k: v.item() if isinstance(v, np.generic) else v for k, v in keys.items()}
    here, rows = Path("claim.toml"), keys.get("published")
    is_rows = isinstance(rows, list | dict | str | Path)
    with within("published"):
        published = published_rows(keys.pop("published"), here, {}, dims) if is_rows else ()
    name, origin = keys.get("experiment") or "data", _InMemory(type(data).__name__)
    experiment = Experiment("data", name, here, origin, dims=tuple(dims), published=published)
    claim = claim_of(
        "data", "claim", here, claim_table(keys | {"value": value}), {name: experiment}
    )
    if (assertion := claim.assertion) is None:
        return ClaimResult(value, Judgement("skipped", claim.kind, reason=claim.skip), claim)
    names, groups = assertion.reads, _listed(assertion.cluster or ())
    if isinstance(data, pd.DataFrame):
        where, text = where or {}, _listed(text)
        wanted = Wanted(dims, [*where, *text, *groups], names)
        table = frame_table(data, wanted, lambda row: f"the row at position {row}")
        data = Rows(table, dims, where, text).cube(names, groups)
    judged = verdicts.judge(assertion, claim.kind, assemble({}, data, names))
    return ClaimResult(
        assertion.text,
        judged.judgement,
        claim,
        judged.on_published,
        why_not_on_published=judged.why_not_on_published,
    )


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _with_names(data: object) -> xr.Dataset | pd.DataFrame:
    if isinstance(data, xr.DataArray | pd.Series):
        if data.name is None:
            raise UsageError('the data needs a name for the value to use: add .rename("score")')
        return data.to_dataset() if isinstance(data, xr.DataArray) else data.to_frame()
    if not isinstance(data, xr.Dataset | pd.DataFrame):
        raise UsageError(
            f"takes an xarray Dataset or a pandas DataFrame, not {type(data).__name__}"
        )
    return data


def _dims(frame: pd.DataFrame, given: str | Sequence[str] | None) -> list[str]:
    dims = [name for name in frame.index.names if name] if given is None else _listed(given)
    if not dims or len(set(dims)) < len(dims):
        raise UsageError('a data frame needs dims, the columns that label a row: dims=["seed"]')
    return dims

"""An experiment's cube, with where it came from.

What needs xarray is imported in the functions, so that the workers start without waiting for it.
"""

import datetime
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from claimcube import git
from claimcube.claimfiles.model import Experiment
from claimcube.claimfiles.settings import check_overrides, with_settings
from claimcube.claimfiles.spelling import Labels
from claimcube.claimfiles.syntax import Number, Select
from claimcube.commands.options import CubeOptions, Options
from claimcube.commands.pipeline import producing
from claimcube.commands.selection import listener_of, load
from claimcube.errors import UsageError, within
from claimcube.labels import Label, size
from claimcube.plan.selection import selected
from claimcube.results.contract import Receipt, Request
from claimcube.results.files.patterns import matching
from claimcube.results.inputs import Unavailable
from claimcube.results.producers import Producers

if TYPE_CHECKING:
    import xarray as xr

FORMAT = 1
FOR_A_FILE = "claimcube.cubes.evaluate", "netCDF4"  # what saving a cube will import


def run(
    experiment: str,
    sel: Mapping[str, Label | Sequence[Label]] | None = None,
    output: Path | str | None = None,
    **given: Unpack[CubeOptions],
) -> "xr.Dataset":
    """The cube of "source/experiment", or the part of it at the labels in `sel`.

    With `output` it is saved there too.
    """
    options = Options.of(given, CubeOptions)
    project, records = load(options)
    chosen = project.experiment(experiment)
    check_overrides([chosen], options.settings, options.inputs)
    if output and is_read_by(chosen, Path(output)):
        raise UsageError(f"{output} is what {chosen.id} reads: save the cube elsewhere")
    wanted = {dim: labels_given(dim, labels) for dim, labels in (sel or {}).items()}
    chosen = narrowed(with_settings(chosen, options.settings), wanted)
    with producing(options, records, stand_ins=True, will_import=FOR_A_FILE) as producers:
        try:
            request = whole(chosen, producers)
        except Unavailable as problem:
            raise UsageError(str(problem)) from None
        listener_of(options).began(project.bundled, request.inputs)
        ((receipt,),) = producers.obtain([request])
        if caveat := _caveat(receipt):
            listener_of(options).warned(caveat)
        cube = cube_of(request, producers)
    from claimcube.cubes.assemble import labels_along
    from claimcube.cubes.evaluate import part_of
    from claimcube.netcdf import save

    with within("--sel"):
        inner = {
            dim: _like(own, labels_along(cube, dim) if dim in cube.dims else ())
            for dim, own in wanted.items()
            if dim not in chosen.grid
        }
        cube = with_provenance(part_of(cube, inner), receipt)
    if output:
        save(cube, output)
    return cube


def labels_given(dim: str, given: Label | Sequence[Label]) -> list[Label]:
    import numpy as np

    labels = list(np.ravel(np.array(given, object)))
    labels = [label.item() if isinstance(label, np.generic) else label for label in labels]
    if not all(isinstance(label, Label) for label in labels):
        raise UsageError(f"sel: {dim} takes a label or a list of labels, not {given!r}")
    return labels


def _like(labels: list[Label], known: Sequence[Label]) -> list[Label]:
    """The command line gives text, and only the dimension knows whether 3.10 is a number."""
    names = Labels(known)
    return [label if (own := names.find(str(label))) is None else own for label in labels]


def narrowed(experiment: Experiment, wanted: Mapping[str, list[Label]]) -> Experiment:
    grid = dict(experiment.grid)
    for dim in wanted.keys() & grid.keys():
        with within("--sel"):
            labels = tuple(_like(wanted[dim], grid[dim]))
            kept = set(selected(Select(Number(0), dim, labels, "sel"), grid[dim]))
        grid[dim] = tuple(label for label in grid[dim] if label in kept)
    return replace(experiment, grid=grid)


def _caveat(receipt: Receipt) -> str | None:
    """Raises UsageError unless there is a cube to give."""
    if (problem := receipt.problem) is None:
        return None
    if problem.verdict == "error":
        raise UsageError("\n".join(filter(None, [problem.reason, problem.traceback])))
    if not receipt.seconds:
        raise UsageError(f"every cell was skipped: {problem.reason}")
    skipped = len(receipt.request.cells) - len(receipt.seconds)
    return f"{skipped} cells were skipped, and are NaN in the cube: {problem.reason}"


def is_read_by(experiment: Experiment, path: Path) -> bool:
    read = [file for path in experiment.origin.paths() for file in matching(path)]
    read += [item.path for item in experiment.inputs if item.path]
    return any(source.resolve() == path.resolve() for source in read)


def whole(experiment: Experiment, producers: Producers) -> Request:
    return producers.request(experiment, range(size(experiment.grid)))


def cube_of(request: Request, producers: Producers) -> "xr.Dataset":
    """From this run's cells, and any others of the request that are in the cache."""
    from claimcube.cubes.assemble import assemble

    measured = producers.read(request)
    with within(request.experiment.place):
        return assemble(request.experiment.grid, measured, request.variables)


def with_provenance(cube: "xr.Dataset", receipt: Receipt, **more: Any) -> "xr.Dataset":
    from importlib.metadata import version

    experiment = receipt.request.experiment
    commit, dirty = git.state(experiment.claim_file.parent)
    provenance = {
        "format": FORMAT,
        "experiment": experiment.id,
        "created": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "commit": commit,
        "dirty": dirty,
        "claimcube": version("claimcube"),
        **experiment.origin.settings(),
        "params": experiment.params,
        "inputs": {
            found.name: {"name": found.label, "origin": found.origin, "sha256": found.digest}
            for found in receipt.request.inputs
        },
        **receipt.provenance,
        **more,
    }
    # netCDF attributes cannot hold a bool, None or a mapping, so provenance is one JSON string.
    return cube.drop_encoding().assign_attrs(provenance=json.dumps(provenance, default=str))

"""Judge claims or run one experiment, and keep the cubes."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from claimcube import git
from claimcube.cells.inputs import Unavailable, content_digest
from claimcube.errors import UsageError, nearest, within
from claimcube.judging.verdict import Results
from claimcube.labels import Axes, Label, size
from claimcube.options import Options, Shared
from claimcube.session import Session, failure
from claimcube.spec.model import Experiment
from claimcube.value.labelled import Cube, Labelled

if TYPE_CHECKING:
    import xarray as xr


def replicate(*patterns: str, output: Path | str = "results", **shared: Unpack[Shared]) -> Results:
    """Judge the claims, cheapest first, and write their cubes and the report to `output`.

    `exit_code` is 0 whatever the verdicts, and 2 if a claim is in error.
    """
    with Session(Options(**shared)) as session:
        verdicts = session.judge(session.select(patterns)[0])
        results = session.results(verdicts, 2 * any(v.verdict == "error" for v in verdicts))
        from claimcube.cubes.netcdf import save

        judged = (v.claim.test for v in verdicts if v.claim and v.judgement.points)
        for experiment in dict.fromkeys(test.experiment for test in judged if test):
            path = Path(output, experiment.source, f"{experiment.name}.nc")
            try:
                if not _is_read_by(experiment, path):  # else it is there already, with more in it
                    save(dataset(session, experiment, session.cube(experiment)), path)
            except UsageError as mistake:  # the other cubes are still worth having
                session.options.listener.warned(f"no cube for {experiment.id}: {mistake}")
                results = replace(results, exit_code=2)
        from claimcube.page.render import write_page

        write_page(session, verdicts, output)
        return results


def run(
    experiment: str,
    sel: Mapping[str, Label | Sequence[Label]] | None = None,
    output: Path | str | None = None,
    **shared: Unpack[Shared],
) -> "xr.Dataset":
    """The cube of "source/experiment", or the part of it at the labels in `sel`.

    With `output` it is saved there too.
    """
    with Session(Options(**shared)) as session:
        chosen = session.suite.experiment(experiment)
        session.lab.check_overrides([chosen])
        if output and _is_read_by(chosen, Path(output)):
            raise UsageError(f"{output} is what {chosen.id} reads: save the cube elsewhere")
        if chosen.run:
            chosen = replace(chosen, grid={**chosen.grid, **_picked(chosen.grid, sel or {})})
            _run_all(session, chosen)
        cube = session.cube(chosen)
        axes = {dim: labels for array in cube.values() for dim, labels in array.axes.items()}
        for dim in (sel or {}).keys() - axes.keys():
            raise UsageError(f"--sel: there is no dimension {dim!r}; {nearest(dim, axes)}")
        cube = {name: array.part(_picked(array.axes, sel or {})) for name, array in cube.items()}
        result = dataset(session, chosen, cube)
        if output:
            from claimcube.cubes.netcdf import save

            save(result, output)
        return result


def _is_read_by(experiment: Experiment, path: Path) -> bool:
    read = [experiment.file, *(item.path for item in experiment.inputs)]
    return any(source.resolve() == path.resolve() for source in read if source)


def _picked(axes: Axes, sel: Mapping[str, Label | Sequence[Label]]) -> Axes:
    picked = {}
    for dim in sel.keys() & axes.keys():
        labels = np.ravel(sel[dim]).tolist()
        if not all(isinstance(label, Label) for label in labels):
            raise UsageError(f"sel: {dim} takes a label or a list of labels, not {sel[dim]!r}")
        if isinstance(axes[dim][0], str):  # on the command line, the label "1" looks like a number
            labels = [str(label) for label in labels]
        with within("--sel"):
            where = Labelled(axes, 0).locate(dim, tuple(labels), by_position=False)
        assert isinstance(where, list)
        picked[dim] = tuple(axes[dim][i] for i in sorted(where))
    return picked


def _run_all(session: Session, experiment: Experiment) -> None:
    lab, listener = session.lab, session.options.listener
    try:
        job = lab.job(experiment)
    except Unavailable as problem:
        raise UsageError(str(problem)) from None
    missing = lab.fetch(job, range(size(experiment.grid)))
    listener.began(session.suite.bundled, job.inputs)
    list(lab.complete({job: missing}, session.seconds_a_cell))
    outcomes = dict(sorted(job.outcomes.items()))
    if errors := {cell: outcome.error for cell, outcome in outcomes.items() if outcome.error}:
        raise UsageError("\n".join(filter(None, failure(job, errors))))
    skips = [outcome.skipped for outcome in outcomes.values() if outcome.skipped]
    if len(skips) == len(outcomes):
        raise UsageError(f"every cell was skipped: {skips[0]}")
    if skips:
        listener.warned(f"{len(skips)} cells were skipped, and are NaN in the cube: {skips[0]}")


def dataset(session: Session, experiment: Experiment, cube: Cube, **more: Any) -> "xr.Dataset":
    """A cube with its provenance."""
    from importlib.metadata import version

    from claimcube.cubes.netcdf import to_dataset

    commit, dirty = git.state(experiment.claim_file.parent)
    provenance: dict[str, Any] = {
        "experiment": experiment.id,
        "created": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "commit": commit,
        "dirty": dirty,
        "claimcube": version("claimcube"),
        **more,
    }
    if experiment.file:
        digest = content_digest(experiment.file)
        provenance["inputs"] = {"file": {"name": experiment.file.name, "sha256": digest}}
    else:
        job = session.lab.job(experiment)
        provenance |= {
            "run": job.function,
            "params": job.experiment.params,
            "code": job.code.digest,
            "libraries": job.code.libraries,
            "inputs": {
                found.name: {"name": found.label, "origin": found.origin, "sha256": found.digest}
                for found in job.inputs
            },
        }
    return to_dataset(cube, provenance)

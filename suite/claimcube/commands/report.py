"""Gather all that the report shows, and write it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from claimcube import git
from claimcube.claimfiles.model import Experiment, Plot
from claimcube.claimfiles.project import Project
from claimcube.claimfiles.settings import with_settings
from claimcube.claimfiles.syntax import variables
from claimcube.commands.cubes import cube_of, whole
from claimcube.commands.options import Options, ReportOptions
from claimcube.commands.pipeline import judge_claims, producing, summed_up
from claimcube.commands.selection import choose, load, recorded_results
from claimcube.errors import UsageError, within
from claimcube.files import shown, write_text
from claimcube.html_report.charts import charts
from claimcube.html_report.contents import Contents, Cost, Plotted
from claimcube.html_report.plot_files import plot_file
from claimcube.html_report.render import page
from claimcube.output.listener import Listener
from claimcube.plan.reads import Outline, cells_read
from claimcube.records.claim_result import ClaimResult, ResultSet
from claimcube.records.history import history
from claimcube.records.store import Records
from claimcube.results.inputs import Unavailable
from claimcube.results.producers import Producers
from claimcube.verdicts.curves import curves

Cell = tuple[int, ...]  # its index along each dimension of the grid
_NOT_RUN = "the cells have not run"


def report(*patterns: str, output: Path | str = "results", **given: Unpack[ReportOptions]) -> Path:
    """Write `index.html` in `output`, and give its path. No cell is run.

    A claim whose cells are not all in the cache shows its record.
    """
    options = Options.of(given, ReportOptions)
    project, records = load(options)
    claims, gone = choose(project, records, patterns, options)
    with producing(options, records, stand_ins=False, may_run=False) as producers:
        judged = judge_claims(claims, project, records, producers, options)
        results = summed_up(judged, 0, producers, options)
        contents = contents_of(results, gone, project, records, producers, options)
    return write_page(contents, Path(output))


def write_page(contents: Contents, folder: Path) -> Path:
    write_text(path := folder / "index.html", page(contents))
    return path


def write_plots(contents: Contents, folder: Path, listener: Listener) -> None:
    """Each as an SVG file beside its source's cubes."""
    for source, plotted in contents.plots.items():
        for chart in charts(plotted):
            path = folder / source / f"{chart.plot.name}{contents.project.preset_suffix}.svg"
            if not chart.problem:
                write_text(path, plot_file(chart))
            elif path.exists():
                listener.warned(f"{shown(path)} is left from an earlier run: {chart.problem}")


def contents_of(
    results: ResultSet,
    gone: Sequence[ClaimResult],
    project: Project,
    records: Records,
    producers: Producers,
    options: Options,
) -> Contents:
    sources = dict.fromkeys(result.claim.source for result in results if result.claim)
    fitted = {c.assertion.experiment for c in project.claims.values() if c.fitted and c.assertion}
    plots = {
        name: [
            replace(_plotted(plot, producers, options), fitted=plot.experiment in fitted)
            for plot in project.sources[name].plots
        ]
        for name in sources
    }
    return Contents(
        project,
        results,
        gone,
        {old.id: old for old in recorded_results(project, records, list(project.claims))},
        history(records, project.folder),
        plots,
        _costs(results, records),
        list({str(found): found for found in producers.inputs.used}.values()),
        None if options.claims is None else shown(Path(options.claims)),
        *git.state(project.folder),
    )


def _plotted(plot: Plot, producers: Producers, options: Options) -> Plotted:
    """From the cells that the cache has."""
    try:
        with within(plot.place):
            Outline(plot.value, plot.experiment.grid)
            request = whole(with_settings(plot.experiment, options.settings), producers)
            if plot.experiment.origin.has_cells and not producers.read(request):
                return Plotted(plot, problem=_NOT_RUN)
            found = curves(
                plot, cube_of(replace(request, variables=variables(plot.value)), producers)
            )
    except Unavailable:
        return Plotted(plot, problem="the input is not available here")
    except UsageError as mistake:
        return Plotted(plot, problem=str(mistake))
    if np.isnan(found.estimate).all():
        return Plotted(plot, problem=f"{_NOT_RUN}, or give no number")
    return Plotted(plot, found, inputs=request.inputs)


def _placed(experiment: Experiment, cells: Sequence[int]) -> list[Cell]:
    """Flat positions differ between the grids that `max_replicates` grows, and these do not."""
    shape = [len(labels) for labels in experiment.grid.values()] or [1]
    indices = np.unravel_index(np.array(cells, dtype=int), shape)
    return list(zip(*(index.tolist() for index in indices), strict=True))


def _costs(results: ResultSet, records: Records) -> dict[str, list[Cost]]:
    read: dict[Experiment, set[Cell]] = defaultdict(set)
    took: dict[Experiment, dict[Cell, float]] = defaultdict(dict)
    for result in results:
        if not (assertion := result.claim and result.claim.assertion):
            continue
        experiment, own = assertion.experiment, read[assertion.experiment]
        if experiment.origin.has_cells:
            own.update(_placed(experiment, cells_read(assertion)))
        if (receipt := result.receipt) and receipt.seconds:
            timed = _placed(receipt.request.experiment, list(receipt.seconds))
            own.update(timed)
            took[experiment].update(zip(timed, receipt.seconds.values(), strict=True))
    costs = defaultdict(list)
    for experiment, cells in read.items():
        each = records.of(experiment.source).seconds_a_cell.get(experiment.name)
        cost = Cost(experiment, len(cells), each and each * len(cells), from_record=True)
        if cells and cells <= took[experiment].keys():
            cost = Cost(experiment, len(cells), sum(took[experiment].values()))
        costs[experiment.source].append(cost)
    return costs

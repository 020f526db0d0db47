"""Judge claims, and keep their cubes, their plots and the report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from claimcube.commands.cubes import FOR_A_FILE, cube_of, is_read_by, whole, with_provenance
from claimcube.commands.options import CheckOptions, Options
from claimcube.commands.pipeline import judge_claims, producing, summed_up
from claimcube.commands.selection import choose, listener_of, load
from claimcube.errors import UsageError
from claimcube.labels import size
from claimcube.output.notebook import Results
from claimcube.records.claim_result import ClaimResult
from claimcube.results.producers import Producers


def replicate(
    *patterns: str, output: Path | str = "results", **given: Unpack[CheckOptions]
) -> Results:
    """Judge the claims, headlines first, and write their cubes, plots and report to `output`.

    `exit_code` is 0 whatever the verdicts, and 2 if a claim is in error.
    """
    options = Options.of(given, CheckOptions)
    project, records = load(options)
    claims, gone = choose(project, records, patterns, options)
    with producing(options, records, stand_ins=True, will_import=FOR_A_FILE) as producers:
        judged = judge_claims(claims, project, records, producers, options, headlines_first=True)
        saved = _save_cubes(judged, Path(output), project.preset_suffix, producers, options)
        failed = not saved or any(result.verdict == "error" for result in judged)
        results = summed_up(judged, 2 * failed, producers, options)
        from claimcube.commands import report  # no worker waits for its imports

        contents = report.contents_of(results, gone, project, records, producers, options)
        report.write_page(contents, Path(output))
        report.write_plots(contents, Path(output), listener_of(options))
    return results


def _save_cubes(
    results: Sequence[ClaimResult],
    folder: Path,
    preset: str,
    producers: Producers,
    options: Options,
) -> bool:
    """Whether all could be saved. If one cannot, the others are still worth having."""
    from claimcube.netcdf import save

    judged = (r.receipt for r in results if r.receipt and r.judgement.points)
    saved = True
    # Where `max_replicates` added seeds, the cube has the most that any claim took.
    by_size = sorted(judged, key=lambda receipt: size(receipt.request.experiment.grid))
    for receipt in {r.request.experiment.id: r for r in by_size}.values():
        experiment = receipt.request.experiment
        path = folder / experiment.source / f"{experiment.name}{preset}.nc"
        try:
            if not is_read_by(experiment, path):  # else it is there already, with more in it
                save(
                    with_provenance(cube_of(whole(experiment, producers), producers), receipt), path
                )
        except UsageError as mistake:
            listener_of(options).warned(f"no cube for {experiment.id}: {mistake}")
            saved = False
    return saved

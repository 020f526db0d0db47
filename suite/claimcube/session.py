"""One run: from claims to the cells that they read, to cubes, to verdicts."""

import contextlib
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from typing import Self

from claimcube.cells.inputs import Found, Unavailable
from claimcube.cells.job import Job
from claimcube.cells.lab import Lab
from claimcube.cells.needs import cells_of_claim
from claimcube.cubes.assemble import assemble, is_ragged
from claimcube.cubes.rows import TableCube
from claimcube.cubes.table import read_rows
from claimcube.errors import UsageError, within
from claimcube.judging.drift import compare
from claimcube.judging.judge import judge, judge_published
from claimcube.judging.verdict import FIGURE_ELSEWHERE, Judgement, Results, Verdict, Word
from claimcube.labels import describe, size
from claimcube.options import Options
from claimcube.spec.experiments import is_table
from claimcube.spec.model import Claim, Experiment
from claimcube.suite import Suite
from claimcube.value.labelled import Cube

NOT_RUN = "its cells are not in the cache"


class Session:
    """`gate` is for check and record, which take neither the bundled claims nor a stand-in."""

    def __init__(self, options: Options, gate: bool = False, stand_ins: bool = True) -> None:
        self.options = options
        self.suite = Suite(options.claims, or_bundled=not gate)
        self.lab = Lab(options, fall_back=stand_ins and not gate)
        self._files: dict[Experiment, Cube] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.lab.close()
        self.options.listener.ended(self.lab.ran, len(self.lab.cached))

    def select(self, patterns: Sequence[str]) -> tuple[list[Claim], list[Verdict]]:
        return self.suite.select(patterns, self.options.kinds)

    def results(self, verdicts: Sequence[Verdict], exit_code: int) -> Results:
        return Results(
            verdicts, exit_code, self.lab.ran, len(self.lab.cached), self.options.settings
        )

    def judge(self, claims: Sequence[Claim], run: bool = True) -> list[Verdict]:
        """In the order given; the listener hears of each as soon as it is known."""
        found: dict[Claim, Verdict] = {}
        with contextlib.closing(self._judged(claims, run)) as groups:
            for verdicts in groups:
                self.options.listener.judged(verdicts)
                found |= {verdict.claim: verdict for verdict in verdicts if verdict.claim}
        return [found[claim] for claim in claims]

    def _judged(self, claims: Sequence[Claim], run: bool) -> Generator[list[Verdict], None, None]:
        cells: dict[Claim, list[int]] = {}
        readers: dict[Experiment, list[Claim]] = defaultdict(list)
        for claim in claims:
            if claim.test:
                with within(f"{claim.place}: value"):
                    cells[claim] = cells_of_claim(claim.test)
                readers[claim.test.experiment].append(claim)
        self.lab.check_overrides(list(readers))
        at_once = [self._unjudged(claim, "skipped", claim.skip) for claim in claims if claim.skip]
        jobs: dict[Job, list[Claim]] = {}
        for experiment, group in readers.items():
            if experiment.file:
                at_once += [self._on_cube(claim, self._file_cube(experiment)) for claim in group]
                continue
            try:
                job = self.lab.job(experiment)
            except Unavailable as problem:
                at_once += [self._unjudged(claim, "skipped", str(problem)) for claim in group]
                continue
            if other := [found for found in job.inputs if found.origin != "declared"]:
                why = f"{FIGURE_ELSEWHERE}, and this run has {other[0]}"
                figures = [claim for claim in group if claim.kind == "figure"]
                at_once += [self._unjudged(claim, "skipped", why, job.inputs) for claim in figures]
                group = [claim for claim in group if claim.kind != "figure"]
            jobs[job] = group
        missing = {
            job: self.lab.fetch(job, sorted(set().union(*(cells[claim] for claim in group))))
            for job, group in jobs.items()
        }
        self.options.listener.began(self.suite.bundled, self.lab.inputs.used)
        yield at_once
        for job in self.lab.complete(missing, self.seconds_a_cell) if run else jobs:
            yield list(self._on_cells(job, {claim: cells[claim] for claim in jobs[job]}))

    def seconds_a_cell(self, job: Job) -> float:
        experiment = job.experiment
        return self.suite.record(experiment.source).seconds_a_cell.get(experiment.name) or 1.0

    def cube(self, experiment: Experiment) -> Cube:
        """All that is known of an experiment: this run's cells, and any others in the cache."""
        if experiment.file:
            return self._file_cube(experiment)
        job = self.lab.job(experiment)
        self.lab.fetch(job, range(size(experiment.grid)), counted=False)  # no claim asked for these
        with within(experiment.place):
            return assemble(experiment.grid, job.measured())

    def _file_cube(self, experiment: Experiment) -> Cube:
        if experiment not in self._files:
            assert experiment.file
            with within(f"{experiment.place}: file"):
                if is_table(experiment.file):
                    rows = read_rows(experiment.file, experiment.dims, all_dims=True)
                    self._files[experiment] = TableCube(rows, experiment.dims)
                else:
                    from claimcube.cubes.netcdf import read_cube

                    self._files[experiment] = read_cube(experiment.file)
        return self._files[experiment]

    def _on_cells(self, job: Job, cells: dict[Claim, list[int]]) -> Iterator[Verdict]:
        grid, measured, shared = job.experiment.grid, job.measured(), None
        # Where cells differ in their inner labels, other claims' cells must not widen this one's.
        ragged = is_ragged(measured)
        for claim, own in cells.items():
            if lacking := [cell for cell in own if cell not in measured]:
                yield self._lacking(claim, job, lacking)
                continue
            try:
                if ragged or shared is None:
                    shared = assemble(grid, job.measured(own) if ragged else measured)
            except UsageError as mistake:
                yield self._unjudged(claim, "error", f"{job.function}: {mistake}", job.inputs)
            else:
                yield self._on_cube(claim, shared, job.inputs)

    def _lacking(self, claim: Claim, job: Job, cells: list[int]) -> Verdict:
        known = {cell: job.outcomes[cell] for cell in cells if cell in job.outcomes}
        if failed := {cell: o.error for cell, o in known.items() if o.error}:
            reason, traceback = failure(job, failed)
            return replace(self._unjudged(claim, "error", reason, job.inputs), traceback=traceback)
        reason = next((o.skipped for o in known.values() if o.skipped), NOT_RUN)
        return self._unjudged(claim, "skipped", reason, job.inputs)

    def _unjudged(
        self, claim: Claim, word: Word, reason: str | None, inputs: Sequence[Found] = ()
    ) -> Verdict:
        return self._verdict(claim, Judgement(word, claim.kind, reason=reason), None, inputs)

    def _on_cube(self, claim: Claim, cube: Cube, inputs: Sequence[Found] = ()) -> Verdict:
        assert claim.test
        try:
            judgement = judge(claim.test, claim.kind, cube)
        except UsageError as mistake:
            return self._unjudged(claim, "error", f"{claim.place}: {mistake}", inputs)
        return self._verdict(claim, judgement, cube, inputs)

    def _verdict(
        self, claim: Claim, judgement: Judgement, cube: Cube | None, inputs: Sequence[Found]
    ) -> Verdict:
        on_published = judge_published(claim.test, cube) if claim.test else None
        verdict = Verdict(claim.id, judgement, claim, on_published, inputs=tuple(inputs))
        record = self.suite.recorded(claim.id)
        if record is None or any(found.origin != "declared" for found in inputs):
            return verdict
        if not (judgement.points or claim.skip):
            return replace(verdict, record=record)
        return replace(verdict, record=record, difference=compare(record, judgement))


def failure(job: Job, errors: dict[int, str]) -> tuple[str, str | None]:
    """One line on the first failed cell, and its traceback if it has one."""
    cell, error = next(iter(errors.items()))
    others = f" (and {len(errors) - 1} more)" if len(errors) > 1 else ""
    name = describe(job.points([cell])[0]) or job.function
    lines = error.splitlines()
    frames = [i for i, text in enumerate(lines) if text.startswith('  File "')]
    said = [text for text in lines[frames[-1] if frames else 0 :] if text[:1].strip()]
    reason = f"cell {name}{others}: {said[0] if said else lines[-1].strip()}"
    return reason, error if len(lines) > 1 else None

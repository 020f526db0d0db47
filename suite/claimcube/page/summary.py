"""The counts at the top of the page, and what each experiment costs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from claimcube.cells.inputs import Unavailable
from claimcube.cells.needs import cells_of_claim
from claimcube.judging.records import Tally
from claimcube.page.entries import Entry
from claimcube.session import Session
from claimcube.spec.model import Experiment
from claimcube.spec.schema import KINDS


@dataclass(frozen=True)
class Counts:
    """Fitted claims have a column of their own, and are in no other, nor in the total."""

    total: Tally
    fitted: int
    rows: dict[str, dict[str, Tally]]  # by source, then column

    @property
    def judged(self) -> int:
        return self.total.holds + self.total.fails + self.total.inconclusive


def counts(entries: Sequence[Entry]) -> Counts:
    groups = defaultdict(list)
    for entry in entries:
        column = "fitted" if entry.fitted else entry.claim.kind
        groups[entry.claim.source, column].append(entry.verdict)
    rows: dict[str, dict[str, Tally]] = defaultdict(dict)
    for (source, column), verdicts in groups.items():
        rows[source][column] = Tally.of(verdicts)
    total = Tally.of(entry.verdict for entry in entries if not entry.fitted)
    return Counts(total, sum(entry.fitted for entry in entries), dict(rows))


def columns(*tables: Counts) -> list[str]:
    """Those that any of the tables needs, so that they line up."""
    used = {name for table in tables for row in table.rows.values() for name in row}
    return [name for name in (*KINDS, "fitted") if name in used]


@dataclass(frozen=True)
class Cost:
    experiment: Experiment
    cells: int  # that the page's claims read
    seconds: float | None
    from_record: bool = False


def costs(session: Session, entries: Sequence[Entry]) -> list[Cost]:
    read: dict[Experiment, set[int]] = defaultdict(set)
    for entry in entries:
        if test := entry.claim.test:
            read[test.experiment].update(cells_of_claim(test) if test.experiment.run else ())
    return [_cost(session, experiment, cells) for experiment, cells in read.items()]


def _cost(session: Session, experiment: Experiment, cells: set[int]) -> Cost:
    try:
        outcomes = session.lab.job(experiment).outcomes if cells else {}
    except Unavailable:
        outcomes = {}
    if cells and all(cell in outcomes and outcomes[cell].measurements for cell in cells):
        return Cost(experiment, len(cells), sum(outcomes[cell].seconds for cell in cells))
    each = session.suite.record(experiment.source).seconds_a_cell.get(experiment.name)
    return Cost(experiment, len(cells), each and each * len(cells), from_record=True)


def duration(seconds: float) -> str:
    for most, size, unit in ((1, 0.001, "ms"), (100, 1, "s"), (6000, 60, "min")):
        if seconds < most:
            count = seconds / size
            return f"{count:.{int(count < 10)}f} {unit}" if count >= 1 else "under 1 ms"
    return f"{seconds / 3600:,.1f} h"

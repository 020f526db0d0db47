"""The counts at the top of the page."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from claimcube.claimfiles.schema import CLAIM_KINDS
from claimcube.html_report.entries import Entry
from claimcube.records.format import Tally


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
        column = "fitted" if entry.result.fitted else entry.claim.kind
        groups[entry.claim.source, column].append(entry.result)
    rows: dict[str, dict[str, Tally]] = defaultdict(dict)
    for (source, column), results in groups.items():
        rows[source][column] = Tally.of(r.verdict for r in results)
    total = Tally.of(entry.result.verdict for entry in entries if not entry.result.fitted)
    return Counts(total, sum(entry.result.fitted for entry in entries), dict(rows))


def columns(*tables: Counts) -> list[str]:
    """Those that any of the tables needs, so that they line up."""
    used = {name for table in tables for row in table.rows.values() for name in row}
    return [name for name in (*CLAIM_KINDS, "fitted") if name in used]


def duration(seconds: float) -> str:
    for most, size, unit in ((1, 0.001, "ms"), (100, 1, "s"), (6000, 60, "min")):
        if seconds < most:
            count = seconds / size
            return f"{count:.{int(count < 10)}f} {unit}" if count >= 1 else "under 1 ms"
    return f"{seconds / 3600:,.1f} h"

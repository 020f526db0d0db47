"""Count each source's recorded findings under each reading, for the table in docs/findings.md."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

from claimcube import ClaimResult, list_claims
from claimcube.files import read_text, write_text

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "findings.md"
SOURCES = "growth", "twohead", "attention", "concept", "apical"
READINGS = {"Blind": "blind", "Closest (fitted)": None, "Closest, on other text": "other-text"}
OLD_TABLE = re.compile(r"(?<=<!-- findings -->\n).*?(?=<!-- /findings -->)", re.DOTALL)


def _findings(claims: Path, preset: str | None) -> list[ClaimResult]:
    results = [r for r in list_claims(claims=claims, preset=preset) if r.kind == "finding"]
    for result in results:
        if result.outdated or not result.record:
            sys.exit(f"{result.id} has no current record: run `claimcube record` for each preset")
    return results


def _counts(results: Sequence[ClaimResult]) -> str:
    holding = [result for result in results if result.verdict == "holds"]
    fitted = sum(result.fitted for result in holding)
    failing = sum(result.verdict == "fails" for result in results)
    aside = f" ({fitted}†)" if fitted else ""
    verb = "fails" if failing == 1 else "fail"
    return f"**{len(holding)}** of {len(results)} hold{aside}, {failing} {verb}"


def table(claims: Path) -> str:
    columns = [_findings(claims, preset) for preset in READINGS.values()]
    rows = [["Source", *READINGS]]
    for source in SOURCES:
        own = [[r for r in column if r.id.startswith(f"{source}/")] for column in columns]
        rows.append([f"[{source}](#{source})", *map(_counts, own)])
    rows.append(["All", *map(_counts, columns)])
    lines = [f"| {' | '.join(row)} |" for row in rows]
    lines.insert(1, "|---" * len(rows[0]) + "|")
    return "\n" + "\n".join(lines) + "\n\n"


def page(claims: Path) -> str:
    """The page as it should be."""
    text, found = OLD_TABLE.subn(lambda _: table(claims), read_text(PAGE))
    if found != 1:
        sys.exit(f"{PAGE} needs one table, between <!-- findings --> and <!-- /findings -->")
    return text


if __name__ == "__main__":
    write_text(PAGE, page(ROOT / "claims"))

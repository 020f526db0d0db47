"""Write docs/findings.md and the README's headlines from the records. With --check, only compare.

The page's prose names each verdict that it relies on, so it cannot outlive a change of one.
"""

import re
import sys
from pathlib import Path

import jinja2

import claimcube
from claimcube.commands.options import Options
from claimcube.commands.selection import load
from claimcube.files import read_text, write_text
from claimcube.output import formatting
from claimcube.output.documents import markdown_text
from claimcube.output.headlines import headline_columns, headline_table
from claimcube.records.format import Tally

ROOT = Path(__file__).resolve().parents[1]
RECORDED = claimcube.list_claims(claims=ROOT / "claims")
HEADLINES = [verdict for verdict in RECORDED if verdict.claim.headline]


def cite(claim_id: str, expected: str) -> str:
    verdict = RECORDED[claim_id]
    if verdict.verdict != expected:
        sys.exit(f"findings.md.jinja says that {claim_id} {expected}: it now {verdict.verdict}")
    return f"(`{verdict.claim.name}`: {formatting.columns(verdict)[0]})"


def robustness(claim_id: str) -> str:
    return formatting.robustness(RECORDED[claim_id].robustness)


def tally(source: str | None = None, fitted: bool = False) -> str:
    own = [v for v in RECORDED if source in (None, v.claim.source) and v.claim.fitted == fitted]
    return formatting.tallied(Tally.of(v.verdict for v in own)) or "none"


def rows(source: str) -> str:
    lines = []
    for verdict in (v for v in RECORDED if v.claim.source == source):
        claim = verdict.claim
        kind = claim.kind + ", fitted" * claim.fitted
        cells = map(markdown_text, (kind, verdict.verdict, *formatting.columns(verdict)))
        lines.append(f"| `{claim.name}`{' ★' * claim.headline} | {' | '.join(cells)} |")
    return "\n".join(lines)


def findings() -> str:
    template = read_text(ROOT / "tools/findings.md.jinja")
    environment = jinja2.Environment(undefined=jinja2.StrictUndefined, keep_trailing_newline=True)
    given = {"recorded": RECORDED, "headlines": HEADLINES, "columns": formatting.columns}
    return environment.from_string(template).render(
        cite=cite, robustness=robustness, tally=tally, rows=rows, **given
    )


def readme() -> str:
    project, _ = load(Options(claims=ROOT / "claims"))
    lines = headline_table(headline_columns(project, RECORDED, RECORDED))
    table = "\n".join(row.plain for row in lines).rstrip()
    block = re.compile(r"(?<=```text\nHeadlines\n).*?(?=\n```)", re.DOTALL)
    text, found = block.subn(lambda _: table, read_text(ROOT / "README.md"))
    if found != 1:
        sys.exit("README.md must have one text block that starts with the line Headlines")
    return text


def main() -> None:
    for name, text in (("docs/findings.md", findings()), ("README.md", readme())):
        if "--check" not in sys.argv:
            write_text(ROOT / name, text)
        elif read_text(ROOT / name) != text:
            sys.exit(f"{name} differs from the records: run make docs")


if __name__ == "__main__":
    main()

"""The headline claims side by side: as published, as measured, retested, and under each preset."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from claimcube.claimfiles.project import Project
from claimcube.output import formatting
from claimcube.output.terminal import STYLES, Line, line, wrapped
from claimcube.records.claim_result import ClaimResult, ResultSet

RETESTED = "other data"


@dataclass(frozen=True)
class Column:
    title: str
    says: str  # what it is evidence of
    results: Mapping[str, ClaimResult]  # by the headline's ID


def headline_columns(project: Project, results: ResultSet, recorded: ResultSet) -> list[Column]:
    """The first is of `results`. A retest that they lack, and every preset, is as recorded."""
    own = {r.id: r for r in results if r.claim and r.claim.headline}
    if not own:
        return []
    reading = next(project.sources[r.claim.source].reading for r in own.values() if r.claim)
    as_written = "The settings as the claim files have them."
    presets = {i: _where_a_headline(recorded[i].presets) for i in own}
    shown = (r for i in own for r in (own[i], *presets[i].values()))
    if any(result.fitted for result in shown):
        as_written = (
            "Where † stands, the settings were fitted to the published numbers, so a claim that"
            " holds shows only that such a model exists."
        )
    says = {reading: as_written, **project.presets}
    elsewhere = any(result.on_other_data for result in results) or bool(results.settings)
    known = [*recorded, *(r for r in results if r.verdict != "skipped" and not elsewhere)]
    columns = [Column(project.preset or reading, says[project.preset or reading], own)]
    columns += _retest_columns(own, {result.id: result for result in known})
    for name in dict.fromkeys(name for i in own for name in presets[i]):
        beside = {i: presets[i][name] for i in own if name in presets[i]}
        columns.append(Column(name, says.get(name, as_written), beside))
    return columns


def _retest_columns(
    headlines: Mapping[str, ClaimResult], known: Mapping[str, ClaimResult]
) -> Iterator[Column]:
    """As many as the headline with the most retests has, so that none is left out."""
    retests = {
        i: [r for r in known.values() if r.claim and r.claim.retests == i] for i in headlines
    }
    count = max(map(len, retests.values()))
    for n in range(count):
        says = "The same settings on data that nothing was fitted to: this is the evidence."
        if count > 1:
            says = "The same settings on data that nothing was fitted to: a part of the evidence."
        title = f"{RETESTED} {n + 1}" if count > 1 else RETESTED
        yield Column(title, says, {i: own[n] for i, own in retests.items() if len(own) > n})


def _where_a_headline(presets: Mapping[str, ClaimResult]) -> dict[str, ClaimResult]:
    return {name: r for name, r in presets.items() if r.claim and r.claim.headline}


def headline_table(columns: Sequence[Column]) -> Iterator[Line]:
    """Two rows a claim: the verdicts, and under them the bound and what was measured."""
    rows = [[("claim", "bold"), ("published", "bold"), *((c.title, "bold") for c in columns)]]
    for claim_id, first in columns[0].results.items():
        _, bound, published = formatting.columns(first)
        verdicts, numbers = [(claim_id, ""), (published, "")], [(f"  {bound}", "dim"), ("", "")]
        ends = [("", ""), ("", "")]
        for result in (column.results.get(claim_id) for column in columns):
            verdict = formatting.verdict_shown(result) if result else ""
            if result and result.fitted:
                verdict += " †"
            verdicts.append((verdict, STYLES[result.verdict] if result else ""))
            # An interval's two ends take a row of their own, to keep the table in 80 columns.
            measured = formatting.columns(result)[0] if result else ""
            estimate, _, interval = measured.partition(" [")
            numbers.append((estimate, "dim"))
            ends.append((f"[{interval.replace(' ', '')}" if interval else "", "dim"))
        rows += [verdicts, numbers]
        if any(text for text, _ in ends):
            rows.append(ends)
    widths = [max(len(row[i][0]) for row in rows) + 1 for i in range(len(rows[0]))]
    spare = int(sum(widths) + len(widths) <= 82)
    for row in rows:
        yield Line(
            [(text.ljust(n + spare), style) for (text, style), n in zip(row, widths, strict=True)]
        )
    yield line()
    for column in columns if len(columns) > 1 else ():
        yield from wrapped(column.says, "dim", f"{column.title}: ".ljust(12))


def headlines(project: Project, results: ResultSet, recorded: ResultSet) -> Iterator[Line]:
    """At the end of a replication. On other data the recorded ones follow, to be told apart."""
    columns = headline_columns(project, results, recorded)
    own = columns[0].results.values() if columns else ()
    others = [str(found) for found in results.inputs if found.origin != "declared"]
    unjudged = any(not result.judgement.points and not result.declared_skip for result in own)
    if not own or (len(results) < 10 and not others and not unjudged):
        return
    if not (others or unjudged):
        title = "Headlines"
        if len(columns) > 1:
            title += f" (all but {columns[0].title} as recorded)"
        yield from (line(), line(title, "bold"), *headline_table(columns))
        return
    title = f"Headlines of this run, with {'; '.join(others)}" if others else "Headlines"
    yield from (line(), line(title, "bold"), *headline_table(columns[:1]))
    if old := [recorded[result.id] for result in own if recorded[result.id].record]:
        experiments = [r.claim.assertion.experiment for r in old if r.claim and r.claim.assertion]
        data = ", ".join(sorted({item.label for e in experiments for item in e.inputs}))
        on_data = f" on {data}" if data else ""
        yield line(f"Headlines as recorded{on_data} (not run now)", "bold")
        yield from headline_table(headline_columns(project, ResultSet(old), recorded))

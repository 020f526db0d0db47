"""Put the page together."""

import base64
import datetime
import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import jinja2
from markupsafe import Markup

from claimcube.claimfiles.model import Source
from claimcube.files import read_text
from claimcube.html_report import number_line, replicates, summary, svg
from claimcube.html_report.charts import Chart, charts
from claimcube.html_report.contents import Contents, Cost
from claimcube.html_report.entries import OUTCOMES, STANDINGS, Entry, entry, measured, settings
from claimcube.html_report.tables import Sheet, sheets
from claimcube.labels import describe
from claimcube.output import formatting
from claimcube.output.cell_text import plain
from claimcube.records.format import Tally

TEMPLATES = Path(__file__).parent / "templates"
_KINDS = {
    "finding": "Findings",
    "figure": "Figures",
    "audit": "Audits",
    "followup": "Follow-ups",
    "table": "Tables",
}
_FIDELITIES = {
    "exact": "the source's own procedure.",
    "reconstructed": "rebuilt from the source's description, which leaves choices open.",
    "miniature": "far smaller than the source's, so a failure here does not refute it.",
}


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    source: Source | None  # None where only its record is left
    entries: list[Entry]
    charts: list[Chart]
    costs: list[Cost]
    tables_of_claims: list[Sheet]


def page(contents: Contents) -> str:
    project = contents.project
    entries = [entry(contents, result) for result in (*contents.results, *contents.gone)]
    by_id, columns = {one.result.id: one for one in entries}, summary.readings(contents, entries)
    tables = sheets(contents, by_id)
    by_source: dict[str, list[Entry]] = {}
    for one in entries:
        by_source.setdefault(one.source, []).append(one)
    for sheet in tables.values():  # a claim file may hold nothing but a table of others' claims
        by_source.setdefault(sheet.layout.source, [])
    sections = [
        Section(
            name,
            own[0].title if own else project.sources[name].title,
            project.sources.get(name),
            own,
            charts(contents.plots.get(name, ())),
            contents.costs.get(name, []),
            [one for one in tables.values() if one.layout.source == name and one.layout.claims],
        )
        for name, own in by_source.items()
    ]
    from_record = [one for one in entries if one.from_record]
    script = read_text(TEMPLATES / "page.js")
    html = template("page.html").render(
        contents=contents,
        entries=entries,
        by_id=by_id,
        sections=sections,
        sheets=tables,
        columns=columns,
        headlines=summary.side_by_side(columns, by_id),
        recorded=[
            Entry(contents.recorded[e.result.id], e.title) for e in entries if e.claim and e.record
        ],
        offered=_offered(entries),
        only_record=bool(from_record) and not contents.ran,
        from_record=from_record,
        why_not_run=Counter(one.why_not_run for one in from_record),
        record_data=", ".join(dict.fromkeys(one.data for one in entries if one.data)),
        settings=[f"{name} = {value}" for name, value in settings(contents)],
        left_out=len(project.claims) - len(contents.results),
        made=datetime.datetime.now(datetime.UTC),
        style=Markup(read_text(TEMPLATES / "marks.css") + read_text(TEMPLATES / "page.css")),
        script=Markup(script),
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return formatting.printable(html)


def _offered(entries: Sequence[Entry]) -> dict[str, dict[str, str]]:
    """The choices of each filter that some claim has, and their labels."""
    kinds = {one.result.kind for one in entries}
    return {
        "verdict": {key: OUTCOMES[key][0].capitalize() for key, *_ in summary.outcomes(entries)},
        "record": {key: STANDINGS[key][0].capitalize() for key, *_ in summary.standings(entries)},
        "kind": {kind: title for kind, title in _KINDS.items() if kind in kinds},
        "source": {one.source: one.title for one in entries},
    }


def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "formatting": formatting,
        "summary": summary,
        "Tally": Tally,
        "measured": measured,
        "plain": plain,
        "listings": replicates.listings,
        "number_line": number_line.number_line,
        "scale_of": number_line.scale_of,
        "diamond": svg.diamond,
    }
    environment.globals |= {"KINDS": _KINDS, "FIDELITIES": _FIDELITIES, "OUTCOMES": OUTCOMES}
    environment.filters |= {"describe": describe, "duration": formatting.duration, "anchor": quote}
    return environment.get_template(name)

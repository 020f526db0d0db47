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
from claimcube.html_report import number_line, svg
from claimcube.html_report.charts import Chart, charts
from claimcube.html_report.contents import Contents, Cost
from claimcube.html_report.entries import Entry, entry, recorded, settings
from claimcube.html_report.summary import columns, counts, duration
from claimcube.labels import describe
from claimcube.output import formatting
from claimcube.records.format import Tally
from claimcube.verdicts.judgement import VERDICTS

TEMPLATES = Path(__file__).parent / "templates"
_KINDS = {"finding": "Findings", "figure": "Figures", "audit": "Audits", "followup": "Follow-ups"}
_FIDELITIES = {
    "exact": "the source's own procedure.",
    "reconstructed": "rebuilt from the source's description, which leaves choices open.",
    "miniature": "far smaller than the source's, so a failure here does not refute it.",
}


@dataclass(frozen=True)
class Section:
    source: Source
    entries: list[Entry]
    charts: list[Chart]
    costs: list[Cost]


def page(contents: Contents) -> str:
    """A skipped claim shows its record, if it has one."""
    project, results, inputs = contents.project, contents.results, contents.inputs
    entries = [entry(contents, result) for result in results]
    sections = [
        Section(source, own, charts(contents.plots[name]), contents.costs.get(name, []))
        for name, source in project.sources.items()
        if (own := [e for e in entries if e.claim.source == name])
    ]
    others = [found for found in inputs if found.origin != "declared"]
    from_record = [e for e in entries if e.from_record]
    only_record = bool(from_record) and not any(result.judgement.points for result in results)
    # Results on other data, or with other settings, are never added to the record's.
    apart = bool(others or results.settings) and not only_record
    old = [contents.recorded[result.id] for result in results] if apart else []
    own_counts = counts([e for e in entries if not (apart and e.from_record)])
    record_counts = counts([recorded(result) for result in old if result.record])
    script = read_text(TEMPLATES / "page.js")
    html = _template().render(
        entries=entries,
        sections=sections,
        counts=own_counts,
        record_counts=record_counts,
        columns=columns(own_counts, record_counts),
        offered=_offered(entries),
        apart=apart,
        only_record=only_record,
        from_record=from_record,
        why_not_run=Counter(e.why_not_run for e in from_record),
        record_data=", ".join(dict.fromkeys(e.data for e in entries if e.data)),
        inputs=inputs,
        others=others,
        settings=[f"{name} = {value}" for name, value in settings(contents)],
        left_out=len(project.claims) - len(entries),
        commit=contents.commit,
        dirty=contents.dirty,
        made=datetime.datetime.now(datetime.UTC),
        style=Markup(read_text(TEMPLATES / "marks.css") + read_text(TEMPLATES / "page.css")),
        script=Markup(script),
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return formatting.printable(html)


def _offered(entries: Sequence[Entry]) -> dict[str, dict[str, str]]:
    """The choices of each filter that some claim has, and their labels."""
    labels: dict[str, dict[str, str]] = {
        "verdict": {verdict: verdict.capitalize() for verdict in VERDICTS},
        "kind": _KINDS,
        "source": {e.claim.source: e.claim.source for e in entries},
        "fitted": {"no": "Not fitted", "yes": "Fitted"},
        "origin": {"run": "This run", "record": "The record"},
    }
    present = {pair for e in entries for pair in e.facets.items()}
    return {
        name: {value: label for value, label in own.items() if (name, value) in present}
        for name, own in labels.items()
    }


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "formatting": formatting,
        "number_line": number_line.number_line,
        "scale_of": number_line.scale_of,
        "diamond": svg.diamond,
        "Tally": Tally,
    }
    environment.globals |= {"VERDICTS": VERDICTS, "KINDS": _KINDS, "FIDELITIES": _FIDELITIES}
    environment.filters |= {"describe": describe, "duration": duration, "anchor": quote}
    return environment.get_template("page.html")

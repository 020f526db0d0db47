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

from claimcube import git
from claimcube.files import read_text, write_text
from claimcube.judging.records import Tally
from claimcube.judging.verdict import WORDS, Verdict
from claimcube.labels import describe
from claimcube.output import words
from claimcube.page import strip, svg
from claimcube.page.charts import Chart, charts
from claimcube.page.entries import Entry, entry, recorded, settings
from claimcube.page.history import history
from claimcube.page.summary import Cost, columns, costs, counts, duration
from claimcube.session import Session
from claimcube.spec.model import Source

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


def write_page(session: Session, verdicts: Sequence[Verdict], folder: Path | str) -> Path:
    """Write the page of these verdicts. A skipped claim shows its record, if it has one."""
    path = Path(folder, "index.html")
    write_text(path, words.printable(_page(session, verdicts)))
    return path


def _page(session: Session, verdicts: Sequence[Verdict]) -> str:
    suite, past = session.suite, history(session.suite)
    entries = [entry(session, verdict, past.get(verdict.id, ())) for verdict in verdicts]
    sections = [
        Section(source, own, charts(session, source.plots), costs(session, own))
        for source in suite.sources.values()
        if (own := [e for e in entries if e.claim.source == source.name])
    ]
    inputs = list({str(found): found for found in session.lab.inputs.used}.values())
    others = [found for found in inputs if found.origin != "declared"]
    from_record = [e for e in entries if e.from_record]
    only_record = bool(from_record) and not any(verdict.judgement.points for verdict in verdicts)
    # Results on other data, or with other settings, are never added to the record's.
    apart = bool(others or session.options.settings) and not only_record
    with_record = [e.claim for e in entries if suite.recorded(e.claim.id)] if apart else []
    own_counts = counts([e for e in entries if not (apart and e.from_record)])
    record_counts = counts([recorded(suite, claim) for claim in with_record])
    script = read_text(TEMPLATES / "page.js")
    commit, dirty = git.state(suite.folder)
    return _template().render(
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
        settings=[f"{name} = {value}" for name, value in settings(session)],
        left_out=len(suite.claims) - len(entries),
        commit=commit,
        dirty=dirty,
        made=datetime.datetime.now(datetime.UTC),
        style=Markup(read_text(TEMPLATES / "marks.css") + read_text(TEMPLATES / "page.css")),
        script=Markup(script),
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _offered(entries: Sequence[Entry]) -> dict[str, dict[str, str]]:
    """The choices of each filter that some claim has, and their labels."""
    labels: dict[str, dict[str, str]] = {
        "verdict": {word: word.capitalize() for word in WORDS},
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
    environment.globals |= {"words": words, "strip": strip, "diamond": svg.diamond, "Tally": Tally}
    environment.globals |= {"WORDS": WORDS, "KINDS": _KINDS, "FIDELITIES": _FIDELITIES}
    environment.filters |= {"describe": describe, "duration": duration, "anchor": quote}
    return environment.get_template("page.html")

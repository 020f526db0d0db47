"""Verdicts for other programs: JSON, JUnit, Markdown and a notebook's HTML."""

import html
import re
from typing import Any

import msgspec

from claimcube.judging.records import Tally
from claimcube.judging.verdict import Results, Verdict
from claimcube.output import words

_HEADER = "Claim", "Verdict", "Measured", "Bound", "Published", "Rests on", "Notes"


def claim_fields(verdict: Verdict) -> dict[str, Any]:
    claim, judgement = verdict.claim, verdict.judgement
    names = "id kind verdict estimate low high recorded changed drifted reason published"
    return {name: getattr(verdict, name) for name in names.split()} | {
        "verdict": None if verdict.unrecorded else verdict.verdict,
        "at": judgement.point.at if judgement.point else None,
        "basis": judgement.basis,
        "bound": words.columns(verdict)[1] or None,
        "on_published": verdict.on_published,
        "recorded_verdict": verdict.record.verdict if verdict.record else None,
        "differences": words.differences(verdict),
        "says": claim.says if claim else None,
        "fitted": bool(claim and claim.fitted),
        "headline": bool(claim and claim.headline),
    }


def results_fields(results: Results) -> dict[str, Any]:
    return {
        "claims": [claim_fields(verdict) for verdict in results],
        "cells": {"run": results.cells_run, "cached": results.cells_cached},
        "settings": dict(results.settings),
        "inputs": [
            {"name": f.name, "label": f.label, "origin": f.origin, "sha256": f.digest}
            for f in results.inputs
        ],
    }


def as_json(document: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(document), indent=1).decode()


def as_junit(results: Results, strict: bool) -> str:
    from xml.etree import ElementTree

    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="claimcube", tests=str(len(results)))
    properties = ElementTree.SubElement(suite, "properties")
    ElementTree.SubElement(properties, "property", name="conditions", value=results.conditions)
    for verdict in results:
        source, _, name = verdict.id.partition("/")
        case = ElementTree.SubElement(suite, "testcase", classname=source, name=name)
        tag = ("skipped" if verdict.declared_skip else None, "failure", "error")
        if kind := tag[verdict.status(strict)]:
            problem = ElementTree.SubElement(case, kind, message=words.complaint(verdict))
            says = verdict.claim.says if verdict.claim else None
            problem.text = "\n".join(filter(None, [says, verdict.traceback]))
    for count, kind in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(count, str(len(suite.findall(f"testcase/{kind}"))))
    ElementTree.indent(root)
    return words.printable(ElementTree.tostring(root, "unicode", xml_declaration=True)) + "\n"


def _cells(verdict: Verdict) -> list[str]:
    judgement, claim = verdict.judgement, verdict.claim
    notes = [*words.differences(verdict), words.worst_of(judgement)]
    notes += [verdict.reason if claim else None, "fitted" if claim and claim.fitted else None]
    basis = judgement.basis if judgement.points else ""
    return [
        verdict.id,
        verdict.verdict,
        *words.columns(verdict),
        basis,
        "; ".join(filter(None, notes)),
    ]


def markdown_text(text: str) -> str:
    """Plain text in a table cell: nothing in it becomes a link, a mention, maths or markup."""
    flat = words.printable(" ".join(text.split()))
    escaped = re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", html.escape(flat, quote=False))
    return re.sub(r"[@#]|:(?=//)", lambda found: f"{found[0]}<!---->", escaped)


def _markdown_table(verdicts: list[Verdict]) -> list[str]:
    rows = [map(markdown_text, _cells(verdict)) for verdict in verdicts]
    return [f"| {' | '.join(row)} |" for row in (_HEADER, ["---"] * len(_HEADER), *rows)]


def as_markdown(results: Results, title: str, strict: bool = False) -> str:
    """For a pull request: what needs a look comes first, and the rest is folded away."""
    notable = [v for v in results if v.status(strict) or v.drifted]
    rest = [v for v in results if not (v.status(strict) or v.drifted)]
    tally = words.tallied(Tally.of(results))
    lines = [f"### {markdown_text(title)}", ""]
    lines += [f"{words.counted(len(results), 'claim')}{f': {tally}' * bool(tally)}.", ""]
    if results.conditions:
        lines += [markdown_text(results.conditions), ""]
    if notable:
        lines += [*_markdown_table(notable), ""]
    if rest and (notable or len(rest) > 20):
        label = words.counted(len(rest), "other claim" if notable else "claim")
        lines += [
            f"<details><summary>{label}</summary>",
            "",
            *_markdown_table(rest),
            "",
            "</details>",
        ]
    elif rest:
        lines += _markdown_table(rest)
    return "\n".join(lines).rstrip() + "\n"


def as_html(results: Results) -> str:
    colours = {
        "holds": "#1a8a4a",
        "fails": "#d1383d",
        "error": "#d1383d",
        "inconclusive": "#b07800",
    }

    def cell(text: str, tag: str = "td", style: str = "", under: str = "") -> str:
        lines = "<br>".join(map(html.escape, filter(None, [text, under])))
        return f'<{tag} style="text-align:left;vertical-align:top;{style}">{lines}</{tag}>'

    head, rows = "".join(cell(title, "th") for title in _HEADER), []
    for verdict in results:
        name, word, *others = _cells(verdict)
        style = f"font-weight:600;color:{colours.get(word, 'gray')}"
        first = cell(
            name, style="max-width:28em", under=verdict.claim.says if verdict.claim else ""
        )
        rows.append(first + cell(word, style=style) + "".join(map(cell, others)))
    caption = html.escape(results.conditions)
    body = f"<thead><tr>{head}</tr></thead>" + "".join(f"<tr>{row}</tr>" for row in rows)
    # The classes keep Jupyter from reading dollar signs as maths.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{caption}</caption>{body}</table>'
    )

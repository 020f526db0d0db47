"""Verdicts for other programs: JSON, JUnit, Markdown and a notebook's HTML."""

import html
import re
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from claimcube.claimfiles.patterns import source_and_name
from claimcube.labels import escaped
from claimcube.output import formatting, inference
from claimcube.records.claim_result import ClaimResult, ResultSet
from claimcube.records.format import Tally

_HEADER = "Claim", "Verdict", "Measured", "Bound", "Published", "Rests on", "Notes"


def claim_fields(result: ClaimResult) -> dict[str, Any]:
    claim, judgement = result.claim, result.judgement
    names = "id kind verdict estimate low high recorded changed drifted reason published outdated"
    return {name: getattr(result, name) for name in names.split()} | {
        "verdict": None if result.skipped_for == "no record" else result.verdict,
        "at": judgement.point.at if judgement.point else None,
        "basis": judgement.basis,
        "kept": judgement.kept,
        "method": result.method,
        "p_value": result.p_value,
        "confidence": judgement.confidence if result.method else None,
        "replicates_needed": judgement.needed,
        "bound": formatting.columns(result)[1] or None,
        "on_published": result.on_published,
        "recorded_verdict": result.record.verdict if result.record else None,
        "differences": formatting.differences(result),
        "says": claim.says if claim else None,
        "fitted": bool(claim and claim.fitted),
        "headline": bool(claim and claim.headline),
        "presets": {name: claim_fields(other) for name, other in result.presets.items()},
    }


def results_fields(results: ResultSet) -> dict[str, Any]:
    return {
        "claims": [claim_fields(result) for result in results],
        "cells": {"run": results.cells_run, "cached": results.cells_cached},
        "would_run": results.would_run,
        "preset": results.preset,
        "settings": dict(results.settings),
        "inputs": [
            {"name": f.name, "label": f.label, "origin": f.origin, "sha256": f.digest}
            for f in results.inputs
        ],
    }


def as_json(document: Any) -> str:
    try:
        encoded = msgspec.json.encode(document)
    except UnicodeEncodeError:  # it quotes a path or a text that is not UTF-8
        encoded = msgspec.json.encode(_escaped(msgspec.to_builtins(document)))
    return msgspec.json.format(encoded, indent=1).decode()


def _escaped(value: Any) -> Any:
    if isinstance(value, dict):
        return {_escaped(key): _escaped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_escaped, value))
    return escaped(value) if isinstance(value, str) else value


def as_junit(results: ResultSet, strict: bool) -> str:
    from xml.etree import ElementTree

    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="claimcube", tests=str(len(results)))
    properties = ElementTree.SubElement(suite, "properties")
    ElementTree.SubElement(properties, "property", name="conditions", value=results.conditions)
    for result in results:
        source, name = source_and_name(result.id)
        case = ElementTree.SubElement(suite, "testcase", classname=source, name=name)
        tag = ("skipped" if result.declared_skip else None, "failure", "error")
        if kind := tag[result.status(strict)]:
            reason = formatting.complaint(result)
            problem = ElementTree.SubElement(case, kind, message=reason)
            says = result.claim.says if result.claim else None
            # GitLab shows the body alone.
            problem.text = "\n".join(filter(None, [says, reason, result.traceback]))
    for count, kind in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(count, str(len(suite.findall(f"testcase/{kind}"))))
    ElementTree.indent(root)
    return formatting.printable(ElementTree.tostring(root, "unicode", xml_declaration=True)) + "\n"


def _cells(result: ClaimResult) -> list[str]:
    judgement, claim = result.judgement, result.claim
    notes = [
        *formatting.differences(result),
        formatting.worst_of(judgement),
        inference.note(judgement),
    ]
    notes += [result.reason if claim else None, "fitted" if claim and claim.fitted else None]
    notes += [formatting.kept(judgement), *formatting.under_presets(result)]
    basis = judgement.basis if judgement.points else ""
    return [
        result.id,
        formatting.verdict_shown(result),
        *formatting.columns(result),
        basis,
        "; ".join(filter(None, notes)),
    ]


def markdown_text(text: str) -> str:
    """Plain text in a table cell: nothing in it becomes a link, a mention, maths or markup."""
    flat = formatting.printable(" ".join(text.split()))
    escaped = re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", html.escape(flat, quote=False))
    return re.sub(r"[@#]|:(?=//)", lambda found: f"{found[0]}<!---->", escaped)


def markdown_table(header: Sequence[str], rows: Iterable[Iterable[str]]) -> list[str]:
    escaped = (map(markdown_text, row) for row in rows)
    return [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *escaped)]


def _markdown_table(results: list[ClaimResult]) -> list[str]:
    return markdown_table(_HEADER, map(_cells, results))


def as_markdown(results: ResultSet, title: str, strict: bool = False) -> str:
    """For a pull request: what needs a look comes first, and the rest is folded away."""
    notable = [r for r in results if r.status(strict) or r.drifted]
    rest = [r for r in results if not (r.status(strict) or r.drifted)]
    claims = [r for r in results if not formatting.is_table(r)]
    tally = formatting.tallied(Tally.of(r.verdict for r in claims))
    lines = [f"### {markdown_text(title)}", ""]
    count = formatting.counted(len(claims), "claim")
    lines += [f"{count}: {tally}." if tally else f"{count}.", ""]
    if results.conditions:
        lines += [markdown_text(results.conditions), ""]
    if notable:
        lines += [*_markdown_table(notable), ""]
    if rest and (notable or len(rest) > 20):
        label = formatting.counted(len(rest), "other claim" if notable else "claim")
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


def as_html(results: ResultSet) -> str:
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
    for result in results:
        name, verdict, *others = _cells(result)
        style = f"font-weight:600;color:{colours.get(verdict, 'gray')}"
        first = cell(name, style="max-width:28em", under=result.claim.says if result.claim else "")
        rows.append(first + cell(verdict, style=style) + "".join(map(cell, others)))
    caption = html.escape(results.conditions)
    body = f"<thead><tr>{head}</tr></thead>" + "".join(f"<tr>{row}</tr>" for row in rows)
    # The classes keep Jupyter from reading dollar signs as maths.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{caption}</caption>{body}</table>'
    )

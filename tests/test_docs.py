"""The manual says what the records and the repository say."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from claimcube import list_claims
from claimcube.commands.options import Options
from claimcube.commands.selection import load

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PROJECT, _ = load(Options(claims=ROOT / "claims"))


def test_the_findings_and_the_readme_match_the_records():
    subprocess.run([sys.executable, ROOT / "tools/findings.py", "--check"], check=True)


def test_every_claim_is_recorded_as_it_is_written():
    for result in list_claims(claims=ROOT / "claims"):
        for reading in (result, *result.presets.values()):
            assert reading.claim and reading.record and not reading.outdated, reading.id


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_and_claim_ids_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for target, heading in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
        linked = (page.parent / target if target else page).read_text(encoding="utf-8")
        titles = re.findall(r"^#+ (.*)", linked.lower(), re.MULTILINE)
        assert not heading or heading in [
            re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles
        ]
    experiments = {e.id for source in PROJECT.sources.values() for e in source.experiments.values()}
    named = set(re.findall(rf"`((?:{'|'.join(PROJECT.sources)})/[\w-]+)`", text))
    assert named <= PROJECT.claims.keys() | experiments

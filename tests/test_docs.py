"""The manual says what the records and the repository say."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from claimcube.judging.judge import is_judgement_of
from claimcube.suite import Suite

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
SUITE = Suite(ROOT / "claims")


def test_the_findings_and_the_readme_match_the_records():
    subprocess.run([sys.executable, ROOT / "tools/findings.py", "--check"], check=True)


def test_every_claim_is_recorded_as_it_is_written():
    claims, gone = SUITE.select([])
    assert not gone
    for claim in claims:
        record = SUITE.recorded(claim.id)
        assert record, claim.id
        assert is_judgement_of(claim.test, record) if claim.test else record.verdict == "skipped"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_and_claim_ids_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for target, heading in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
        linked = (page.parent / target if target else page).read_text(encoding="utf-8")
        titles = re.findall(r"^#+ (.*)", linked.lower(), re.MULTILINE)
        assert not heading or heading in [
            re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles
        ]
    experiments = {e.id for source in SUITE.sources.values() for e in source.experiments.values()}
    named = set(re.findall(rf"`((?:{'|'.join(SUITE.sources)})/[\w-]+)`", text))
    assert named <= SUITE.claims.keys() | experiments

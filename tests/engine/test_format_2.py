"""What the second release recorded. The fixtures are a promise to users: never regenerate them."""

import json
import shutil
from pathlib import Path

from papers import md

import claimcube
from claimcube.records.format import parse_record, record_text

STORED = Path(__file__).parent / "format_2"


def test_its_records_open_whole():
    for name in ("stored.record.json", "stored.strict.record.json"):
        text = (STORED / name).read_text()
        assert json.loads(record_text(parse_record(text))) == json.loads(text)


def test_its_records_stay_current_and_unchanged_beside_a_new_table(project):
    folder = shutil.copytree(STORED, project.root / "stored")
    for preset in (None, "strict"):
        assert claimcube.check(strict=True, claims=folder, preset=preset).exit_code == 0
    claims = folder / "stored.toml"
    claims.write_text(claims.read_text() + "[table.main]\nvalue = 'score'\nrows = 'arm'\n")
    claimcube.record("stored/main", claims=folder)
    old, new = (json.loads((at / "stored.record.json").read_text()) for at in (STORED, folder))
    assert new["claims"].pop("main")["kind"] == "table" and new == old
    paper = project.write("p.md", f"It is {md('0.0033', 'stored/better std')}.")
    assert claimcube.paper(paper, claims=folder).exit_code == 0

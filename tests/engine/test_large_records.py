"""A large claim's record is small, and still notices a change."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from judging import judged
from msgspec.structs import replace

import claimcube
from claimcube.records.comparison import compare
from claimcube.records.format import Record, parse_record, record_text

RANDOM = np.random.default_rng(0)


def stored(judgement):
    text = record_text(Record(claims={"c": judgement}))
    return len(text), parse_record(text).claims["c"]


@pytest.mark.parametrize("shape", [(500_000,), (100_000, 2)])
def test_the_largest_records_are_small_and_notice_one_number(shape):
    numbers = RANDOM.uniform(1, 1.01, shape)
    whole = judged(numbers, above=0)
    size, recorded = stored(whole)
    assert size < 100_000 and (recorded.point_count, recorded.basis) == (
        len(whole.points),
        whole.basis,
    )
    numbers.flat[77_777] += 0.001
    assert compare(recorded, judged(numbers, above=0)).drifted


@pytest.mark.parametrize("shape", [(30_000,), (3000, 3)])
def test_rounding_is_no_change_but_a_swap_a_shift_and_a_flip_are(shape):
    numbers = RANDOM.uniform(1, 1.1, shape)
    _, recorded = stored(judged(numbers, above=0.5))

    def after(now, abridged):
        judgement = judged(now, above=0.5)
        difference = compare(recorded, stored(judgement)[1] if abridged else judgement)
        return difference.changed or difference.drifted

    swapped, flipped = numbers.copy(), numbers.copy()
    swapped.flat[[4001, 4002]] = numbers.flat[[4002, 4001]]
    flipped[-1] -= 1e5
    for abridged in (False, True):
        assert after(numbers.astype(np.float32), abridged) is False
        assert after(swapped, abridged) is after(numbers * 1.00001, abridged) is True
        assert after(flipped, abridged).startswith("from holds to")


def test_a_point_that_the_record_does_not_list_cannot_flip_or_go_unseen():
    numbers = np.linspace(-1, 1, 3000)[:, None] + [0, 1e-9]
    whole = judged(numbers, above=0)
    _, recorded = stored(whole)
    assert "other points" in compare(recorded, judged(numbers[:-1], above=0)).changed
    numbers[2000] *= -1
    assert "another verdict" in compare(recorded, judged(numbers, above=0)).changed


def test_what_format_1_stored_stays_whole():
    whole = replace(judged(RANDOM.uniform(1, 2, 30_000), above=0), rests_on=None)
    old = json.loads(record_text(Record(claims={"c": whole}))) | {"format": 1}
    assert parse_record(record_text(parse_record(json.dumps(old)))).claims["c"] == whole


def test_every_command_works_from_an_abridged_record(project):
    rows = pd.DataFrame(
        {"q": range(24_000), "x": RANDOM.uniform(1, 2, 24_000), "arm": ["a", "b"] * 12_000}
    )
    rows.to_csv("claims/r.csv")
    project.claims(
        "[experiment.e]\nfile = 'r.csv'\ndims = ['q']\nreplicate = 'q'",
        "[experiment.arms]\nextends = 'e'\ndims = ['arm', 'q']",
        "[claim.mean]\nexperiment = 'e'\nvalue = 'x'\nabove = 0",
        "[claim.each]\nexperiment = 'e'\nvalue = 'x'\nabout = 1.5\nwithin = 1",
        "replicate = false\nkind = 'figure'",
        "[claim.two]\nexperiment = 'arms'\npaired = false\nabove = -1",
        """value = 'x.sel(arm="a").dropna("q") - x.sel(arm="b").dropna("q")'""",
    )
    assert project("record").code == project("check", "--strict").code == 0
    assert Path("claims/t.record.json").stat().st_size < 100_000
    good = project.commit()
    assert "t/e: 24000 qs" in project("list").text and project("explain", "t/each").code == 0
    project.write("paper.md", "n = <!-- claim t/mean replicates -->24000<!-- /claim -->")
    assert project("paper", "paper.md").code == project("report").code == 0
    assert "worst of 24000 points" in Path("results/index.html").read_text()
    assert "abridged" in project("distance").text
    rows.loc[12_345, "x"] += 0.001
    rows.to_csv("claims/r.csv")
    ran = project("check", "--strict")
    assert ran.code == 1 and "numbers moved in 1 of the 256 blocks" in ran.text
    project("record")
    assert [r.drifted for r in claimcube.diff(good)] == [True] * 3

"""A printed number never contradicts its verdict."""

import re
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from projects import examples

from claimcube.output import formatting
from claimcube.records.claim_result import ClaimResult
from claimcube.verdicts.judgement import Judgement, Point


def ends(text):
    if "±" in text:
        centre, reach = map(Decimal, text.split("±"))
        return centre - reach, centre + reach
    numbers = list(map(Decimal, re.findall(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?", text)))
    return min(numbers), max(numbers)


@settings(max_examples=examples(300))
@given(
    edge=st.builds("{}e{}".format, st.integers(-999, 999).filter(bool), st.integers(-9, 14)),
    gap=st.builds("{}e{}".format, st.integers(-99, 99).filter(bool), st.integers(-11, -1)),
    below=st.sampled_from([0, 0.3, 0.999, 1.001, 4]),
    above=st.sampled_from([None, 0.2, 1.01]),
    every=st.booleans(),
)
def test_the_printed_ends_lie_on_the_same_side_of_the_bound(edge, gap, below, above, every):
    distance = float(edge) * float(gap)
    estimate = float(edge) + distance
    low = estimate - below * abs(distance)
    high = estimate + (below if above is None else above) * abs(distance)
    point = Point({}, "fails", estimate, low, high, [estimate], 0, upper=float(edge))
    result = ClaimResult("t/c", Judgement("fails", "finding", points=[point]))
    for text in (formatting.measured(point, every), repr(result).partition("one run")[0]):
        sides = [end.compare(Decimal(edge)) for end in ends(text)]
        assert sides == [Decimal(end).compare(Decimal(edge)) for end in (low, high)], text


@pytest.mark.parametrize("command", [["check"], ["check", "--markdown"], ["explain", "t/c"]])
def test_a_large_number_has_the_digits_that_show_its_verdict(project, command):
    project.write("claims/r.csv", "seed,n\n0,104000000\n1,104025000\n2,104050000")
    project.claims(
        "experiment.e = { file = 'r.csv', dims = ['seed'], replicate = 'seed' }",
        "claim.c = { value = 'n', below = 101_000_000 }",
    )
    assert "104025000±62103" in project(*command).out

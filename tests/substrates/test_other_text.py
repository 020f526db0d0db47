"""The preset `other-text` is evidence only if it changes the text and the seeds, and no more."""

from pathlib import Path

import pytest

from claimcube.commands.options import Options
from claimcube.commands.selection import load

CLAIMS = Path(__file__).parents[2] / "claims"
CLOSEST, _ = load(Options(claims=CLAIMS))
OTHER, _ = load(Options(claims=CLAIMS, preset="other-text"))
WHICH_TEXT = {"first_slice", "slice_length", "first_block", "blocks"}
TEXT8_LENGTH = 12_000_000
SEEDED = [i for i, claim in OTHER.claims.items() if "seed" in claim.assertion.experiment.grid]


def test_it_judges_every_finding_and_nothing_else():
    findings = {i for i, claim in CLOSEST.claims.items() if claim.kind == "finding"}
    assert set(OTHER.claims) == findings


@pytest.mark.parametrize("claim_id", OTHER.claims)
def test_a_finding_keeps_its_value_its_bound_and_the_closest_settings(claim_id):
    closest, other = (project.claims[claim_id].assertion for project in (CLOSEST, OTHER))
    assert (other.text, other.bound, other.every) == (closest.text, closest.bound, closest.every)
    assert other.looks == closest.looks
    settings = {k: v for k, v in other.experiment.params.items() if k not in WHICH_TEXT}
    assert settings == closest.experiment.params


@pytest.mark.parametrize("claim_id", SEEDED)
def test_each_seed_is_fresh_and_has_a_slice_of_its_own_past_the_fitted_text(claim_id):
    assertion = OTHER.claims[claim_id].assertion
    grid, params = assertion.experiment.grid, assertion.experiment.params
    count = max(assertion.looks, default=len(grid["seed"]))
    assert grid["seed"] == tuple(range(500, 500 + len(grid["seed"])))
    trained = max(grid.get("scale") or [params["scale"]]) * 7 // 10
    first = params["first_slice"] + 500 * params["slice_length"]
    assert first >= trained + params["held_out"]
    # growth's slices are only scored on.
    used = params["held_out"] if claim_id.startswith("growth/") else trained + params["held_out"]
    assert used <= params["slice_length"]
    assert first + (count - 1) * params["slice_length"] + used <= TEXT8_LENGTH


def test_growths_blocks_start_after_the_sources_last_slice():
    params = OTHER.sources["growth"].experiments["common"].params
    assert params["first_block"] >= 7_000_000 + params["held_out"]


def test_only_what_follows_from_growths_training_text_is_still_fitted():
    fitted = {i for i, claim in OTHER.claims.items() if claim.fitted}
    assert fitted == {"growth/no-early-growth", "growth/prune-engages"}

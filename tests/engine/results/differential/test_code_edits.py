"""After an edit to code, however it is reached, a warm cache gives what an empty one does."""

import pytest
from results.differential.callers import CALLERS
from results.differential.code_edits import CODE_EDITS, SLOW
from results.differential.code_study import compare
from results.differential.drawing import EXPLORING, OBSERVERS, SEED, drawn

QUICK = sorted(CODE_EDITS.keys() - SLOW)
USUAL = ["own", "own_shared", "direct"]
OTHERS = [caller for caller in CALLERS if caller not in USUAL]
ONCE_STALE = [
    *("method_captures_its_class", "sought_after_a_star", "sought_by_a_library"),
    *("sought_under_a_reused_alias", "misspelt_annotation", "annotation_that_fails"),
    *("default_that_was_deleted", "default_that_takes_from_an_iterator"),
]

if EXPLORING:
    # Each edit is reached in a usual way and in another, and each way reaches the plainest edit.
    PAIRS = [(e, c) for e in CODE_EDITS for c in drawn(USUAL, 1, e) + drawn(OTHERS, 1, e)]
    PAIRS += [(edit, caller) for edit in ("helpers_body", "memoised") for caller in CALLERS]
    PLANS = {observer: drawn(PAIRS, len(PAIRS) // 5, observer) for observer in OBSERVERS}
    PLANS[OBSERVERS[0]] = PAIRS
else:
    PAIRS = [(edit, drawn(USUAL, 1, edit)[0]) for edit in drawn(QUICK, 6, "edits")]
    PAIRS += [("helpers_body", "killed_fork"), ("helpers_body", "child"), ("memoised", "shared")]
    PAIRS += [("helpers_body", "pool_shared"), *((edit, "own") for edit in ONCE_STALE)]
    PLANS = {OBSERVERS[0]: [pair for pair in PAIRS if pair[0] in CODE_EDITS]}
PLANS = {observer: list(dict.fromkeys(pairs)) for observer, pairs in PLANS.items()}


@pytest.fixture(scope="module")
def scores(tmp_path_factory):
    return {
        observer: compare(tmp_path_factory.mktemp("study"), pairs, observer, both_ways=EXPLORING)
        for observer, pairs in PLANS.items()
    }


@pytest.mark.parametrize(
    ("observer", "edit", "caller"),
    [(observer, *pair) for observer, pairs in PLANS.items() for pair in pairs],
)
def test_nothing_is_stale(scores, observer, edit, caller):
    before, warm, empty, reverted = scores[observer][edit, caller]
    assert isinstance(before, float) and isinstance(empty, float)
    assert before != empty
    assert (warm, reverted) == (empty, before), f"with the seed {SEED}"

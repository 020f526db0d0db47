"""After an edit to code, however it is reached, a warm cache gives what an empty one does."""

import pytest
from results.differential.callers import CALLERS
from results.differential.code_edits import CODE_EDITS, SLOW
from results.differential.code_study import compare
from results.differential.drawing import EXPLORING, OBSERVERS, SEED, drawn

QUICK = sorted(CODE_EDITS.keys() - SLOW)
# Each edit is reached in these ways, and in two others. Each way reaches the plainest edit.
USUAL = ["own", "own_shared", "direct"]
OTHERS = [caller for caller in CALLERS if caller not in USUAL]

if EXPLORING:
    PAIRS = [(edit, caller) for edit in CODE_EDITS for caller in USUAL + drawn(OTHERS, 2, edit)]
    PAIRS += [(edit, caller) for edit in ("helpers_body", "memoised") for caller in OTHERS]
    PLANS = {observer: drawn(PAIRS, len(PAIRS) // 5, observer) for observer in OBSERVERS}
    PLANS[OBSERVERS[0]] = PAIRS
else:
    PAIRS = [(edit, drawn(USUAL, 1, edit)[0]) for edit in drawn(QUICK, 12, "edits")]
    PAIRS += [("helpers_body", "killed_fork"), ("helpers_body", "child"), ("memoised", "shared")]
    PLANS = {OBSERVERS[0]: PAIRS}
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

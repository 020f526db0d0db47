import numpy as np
import pytest

from benchmarks.twins.stack import count_head
from substrates import text
from substrates.counts.table import CountTable
from substrates.stacks.head import CountHead, counts_per_key, unseen_share
from substrates.stacks.stack import Design, Rule, Stack

RULE = Rule("feedback", 0.02, 0.05)


@pytest.mark.parametrize(
    ("ladder", "k", "offset", "sizes"),
    [
        ("every-size", 4, 1, [0, 1, 2, 3, 4]),
        ("every-size", 1, 2, [0, 1]),
        ("halving", 8, 1, [0, 1, 2, 4, 8]),
        ("halving", 6, 1, [0, 1, 3, 6]),
    ],
)
def test_the_head_predicts_as_a_dictionary_of_sets_does(corpus, ladder, k, offset, sizes):
    train, held_out = text.split(corpus, 3000, 300)
    design = Design(2, 32, 3, "relu", 1.4, 1, offset, winners=k, boost=5, duty_rate=0.01)
    stack = Stack(design, RULE, 0)
    stack.learn(train)
    head = CountHead(stack, ladder=ladder, alpha=0.1, backoff=0.3)
    head.learn(train)
    expected = count_head(stack, train, held_out, sizes, 0.1, 0.3)
    np.testing.assert_allclose(head.predict(held_out), expected)


def test_reuse_is_counted_by_context_and_not_by_symbol():
    table = CountTable()
    table.add(np.array([7, 7, 7, 7, 9]), np.array([1, 1, 2, 3, 1], np.uint8))
    assert counts_per_key(table) == 2.5
    assert unseen_share(table, np.array([7, 8, 9, 9])) == 0.25


@pytest.mark.parametrize(
    ("k", "priming", "ladder"), [(0, 0, "halving"), (2, 1, "halving"), (2, 0, "halfing")]
)
def test_a_dense_or_primed_stack_or_an_unknown_ladder_is_refused(k, priming, ladder):
    stack = Stack(Design(2, 8, 2, "relu", 1, 1, winners=k, priming=priming), RULE, 0)
    with pytest.raises(ValueError):
        CountHead(stack, ladder=ladder, alpha=0.1, backoff=0.3)

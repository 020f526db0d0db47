import hashlib
import math
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.twins.stack import NumpyStack, gated_loop
from substrates import text
from substrates.stacks import arithmetic
from substrates.stacks.online import GATES
from substrates.stacks.stack import ACTIVATIONS, Design, Rule, Stack

DENSE = Design(2, 20, 3, "relu", 1.4, 1.0)
SPARSE = replace(DENSE, width=40, winners=5, boost=5, duty_rate=0.01, non_negative=True)
CODED = replace(DENSE, code_units=50, code_winners=6)
LETTERED = replace(DENSE, code_units=20, code_winners=3, code_per_letter=True)
PRIMED = replace(DENSE, activation="tanh", priming=0.5)
FEEDBACK = Rule("feedback", 0.02, 0.05)
GATED = replace(FEEDBACK, norm_cap=0.02, gate="excess", burst_cap=1.5, surprise_rate=0.05)
BACKPROP = Rule("backprop", 0.03, 0.05)
OJA = Rule("oja", 0.005, 0.01)
seeds = st.integers(0, 2**32)


@pytest.fixture(scope="module")
def passage(corpus):
    return text.read(corpus, 400)


def trained(design, rule, passage, seed=0):
    stack = Stack(design, rule, seed)
    stack.learn(passage)
    return stack


def state_of(stack):
    return [array.tobytes() for array in stack.state]


@pytest.mark.parametrize(
    ("design", "rule"),
    [
        *[
            (replace(DENSE, activation=activation, depth=depth), rule)
            for activation in ACTIVATIONS
            for depth in (1, 3)
            for rule in (OJA, FEEDBACK, GATED, BACKPROP)
        ],
        *[(DENSE, replace(GATED, gate=gate, gate_all_levels=True)) for gate in GATES],
        (DENSE, replace(FEEDBACK, normalised=True)),
        (replace(DENSE, offset=3, window=1, width=37), GATED),
        (SPARSE, GATED),
        (SPARSE, BACKPROP),
        (replace(SPARSE, winners=1), FEEDBACK),
        (replace(SPARSE, activation="tanh", non_negative=False), FEEDBACK),
        *[(design, rule) for design in (CODED, PRIMED) for rule in (OJA, GATED, BACKPROP)],
        *[(LETTERED, rule) for rule in (OJA, GATED, BACKPROP)],
        (replace(LETTERED, depth=3), replace(GATED, wire_share=0.1, norm_cap=0.002)),
        (replace(PRIMED, depth=3, code_units=100, code_winners=40), GATED),
        (replace(SPARSE, priming=0.2), FEEDBACK),
    ],
)
def test_the_stack_learns_as_a_plain_numpy_loop_does(design, rule, passage):
    stack = Stack(design, rule, 1)
    twin = NumpyStack(stack, np.float64)
    np.testing.assert_allclose(stack.learn(passage[:200]), twin.learn(passage[:200]), atol=2e-3)
    for ours, theirs in zip(stack.weights, twin.weights, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-4)
    *_, (levels, prediction) = twin.read(passage[290:300])
    reading = stack.read(passage[290:300])
    np.testing.assert_allclose(reading.codes[:, -1], levels, atol=1e-3)
    np.testing.assert_allclose(reading.probabilities[-1], prediction, atol=1e-4)


def test_the_loop_that_the_stack_is_timed_against_does_the_same_work(passage):
    theirs = gated_loop(Stack(DENSE, GATED, 1), passage[:200])
    for pair in zip(trained(DENSE, GATED, passage[:200], 1).weights, theirs, strict=True):
        np.testing.assert_allclose(*pair, atol=2e-4)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_backprop_equals_finite_differences(activation, passage):
    stack = trained(replace(DENSE, activation=activation, width=6), BACKPROP, passage[:50])
    twin, symbols = NumpyStack(stack, np.float64), passage.tolist()
    stack.learn(passage[50:51])
    rates = [BACKPROP.rate, BACKPROP.rate, BACKPROP.readout_rate]
    for before, after, rate in zip(twin.weights, stack.weights, rates, strict=True):
        gradient = np.zeros_like(before)
        for entry in np.ndindex(before.shape):
            kept = before[entry]
            for nudge in (1e-6, -1e-6):
                before[entry] = kept + nudge
                gradient[entry] -= np.log(twin.forward(symbols, 50)[3][symbols[50]]) / (2 * nudge)
            before[entry] = kept
        assert np.abs(gradient).max() > 0.01
        np.testing.assert_allclose((before - after) / rate, gradient, atol=1e-4)


def test_feedback_alignment_with_transposed_weights_is_backprop(passage):
    stack = Stack(DENSE, replace(BACKPROP, name="feedback"), 0)
    for t in range(100):
        for feedback, above in zip(stack.feedback, stack.weights[1:], strict=True):
            feedback[:] = above.T
        stack.learn(passage[t : t + 1])
    assert np.array_equal(
        stack.state.weights, trained(DENSE, BACKPROP, passage[:100]).state.weights
    )


def test_fixed_feedback_stays_fixed_and_is_not_the_transpose(passage):
    stack = trained(DENSE, GATED, passage)
    assert np.array_equal(stack.state.feedback, Stack(DENSE, GATED, 0).state.feedback)
    fresh = Stack(DENSE, GATED, 0)
    assert abs(np.corrcoef(fresh.feedback[0].ravel(), fresh.weights[1].T.ravel())[0, 1]) < 0.2


def test_first_weights_have_their_scales_and_do_not_depend_on_the_rule():
    design = Design(2, 100, 4, "relu", 1.4, 3.0)
    stack = Stack(design, GATED, 0)
    deviations = [matrix.std() for matrix in stack.weights + stack.feedback]
    assert deviations == pytest.approx([1.4 / math.sqrt(108), 0.14, 0.14, 0.3, 0.3], rel=0.03)
    assert np.array_equal(stack.state.weights, Stack(design, BACKPROP, 0).state.weights)
    assert not np.array_equal(stack.state.weights, Stack(design, GATED, 1).state.weights)


def test_a_gate_of_one_equals_no_gate(passage):
    always_one = trained(DENSE, replace(GATED, gate="one-plus", burst_cap=1), passage)
    ungated = trained(DENSE, replace(GATED, gate=None), passage)
    assert np.array_equal(always_one.state.weights, ungated.state.weights)


def test_given_gates_replace_the_rules_own(passage):
    gated, replayed, shut = (Stack(DENSE, GATED, 0) for _ in range(3))
    replayed.learn(passage, gated.learn(passage).gates)
    assert np.array_equal(replayed.state.weights, gated.state.weights)
    shut.learn(passage, np.zeros(len(passage)))
    pairs = zip(shut.weights, Stack(DENSE, GATED, 0).weights, strict=True)
    assert [np.array_equal(*pair) for pair in pairs] == [True, False, False]


@given(seeds, st.sampled_from(GATES), st.floats(0, 5), st.floats(0.001, 3))
def test_a_gate_stays_between_zero_and_its_cap(passage, seed, gate, cap, rate):
    rule = Rule("feedback", rate, rate, gate=gate, burst_cap=cap)
    gates = Stack(DENSE, rule, seed).learn(passage).gates
    assert 0 <= gates.min() <= gates.max() <= cap


def largest_apical_updates(passage, seed, cap, gate):
    stack = Stack(replace(DENSE, depth=3), replace(GATED, rate=0.1, norm_cap=cap, gate=gate), seed)
    largest = np.zeros(2)
    for t in range(40):
        before = stack.state.weights[:2].copy()
        stack.learn(passage[t : t + 1])
        largest = np.maximum(largest, np.linalg.norm(stack.state.weights[:2] - before, axis=(1, 2)))
    return largest


@given(seeds, st.floats(0.001, 0.02), st.sampled_from(GATES))
def test_no_apical_update_passes_its_cap(passage, seed, cap, gate):
    assert (largest_apical_updates(passage, seed, cap, gate) <= cap * (1 + 1e-3)).all()


@pytest.mark.parametrize("gate", GATES)
def test_a_large_apical_update_is_cut_to_its_cap_and_no_further(passage, gate):
    assert largest_apical_updates(passage, 0, 0.002, gate) == pytest.approx([0.002] * 2, rel=1e-3)


@given(seeds, st.integers(1, 40))
def test_exactly_k_units_win_and_the_most_active_comes_first(passage, seed, k):
    reading = trained(replace(SPARSE, winners=k), OJA, passage[:60], seed).read(passage[:60])
    assert all(len(set(winners)) == k for winners in reading.winners.tolist())
    assert (np.count_nonzero(reading.codes[:, 1:], axis=2) == k).all()
    activity = np.take_along_axis(reading.codes[-1], reading.winners, axis=1)
    assert np.array_equal(activity, -np.sort(-reading.codes[-1])[:, :k])


def test_boosting_shares_out_the_wins(passage):
    def busiest(boost):
        return trained(replace(SPARSE, boost=boost), FEEDBACK, passage).state.duty.max()

    assert busiest(30) < 0.7 * busiest(0)


@given(seeds, st.sampled_from([GATED, BACKPROP]))
def test_constrained_weights_stay_non_negative(passage, seed, rule):
    *levels, readout = trained(SPARSE, replace(rule, rate=0.3), passage, seed).weights
    assert all(matrix.min() >= 0 for matrix in levels)
    assert readout.min() < 0


@given(seeds, st.integers(1, 70), st.data())
def test_a_sparse_input_code_has_its_winners_on_and_never_learns(passage, seed, units, data):
    on = data.draw(st.integers(1, units))
    design = replace(CODED, code_units=units, code_winners=on)
    code = Stack(design, GATED, seed).input_code(passage[:60])
    assert code.shape == (60, units) and (code.sum(axis=1) == on).all()
    learned = trained(replace(design, depth=1), BACKPROP, passage[:60], seed)
    assert np.array_equal(learned.input_code(passage[:60]), code)


@pytest.mark.parametrize("design", [DENSE, replace(DENSE, offset=2), CODED, LETTERED])
def test_the_input_code_is_what_the_first_level_sums(design, passage):
    stack = Stack(design, GATED, 0)
    expected = np.maximum(stack.input_code(passage) @ stack.weights[0], 0)
    np.testing.assert_allclose(stack.read(passage).codes[0], expected, atol=1e-6)


def test_a_letter_has_the_same_units_at_every_place_and_a_full_window_has_length_one(passage):
    code = Stack(LETTERED, GATED, 0).input_code(passage)
    places = code.reshape(len(passage), 3, 20)
    assert np.count_nonzero(code[:5], axis=1).tolist() == [0, 3, 6, 9, 9]
    np.testing.assert_allclose(np.linalg.norm(code[3:], axis=1), 1, rtol=1e-6)
    assert np.array_equal(places[1:, 1:], places[:-1, :-1])
    letter_and_units = zip(passage[:-1].tolist(), map(bytes, places[1:, 0]), strict=True)
    assert len(set(letter_and_units)) == len(set(passage[:-1].tolist()))


def test_the_wires_share_scales_the_lower_levels_update_alone(passage):
    def first_update(share):
        stack = trained(DENSE, replace(FEEDBACK, rate=0, readout_rate=0), passage[:10])
        before = [matrix.copy() for matrix in stack.weights]
        stack.rule = replace(FEEDBACK, wire_share=share)
        stack.learn(passage[10:11])
        return [np.linalg.norm(new - old) for new, old in zip(stack.weights, before, strict=True)]

    assert np.divide(first_update(0.1), first_update(1)) == pytest.approx([0.1, 1, 1], rel=1e-3)


def test_priming_carries_the_past_beyond_the_window_and_never_the_future(passage):
    stack = trained(PRIMED, GATED, passage)
    before = state_of(stack)
    altered = passage.copy()
    altered[100] = (altered[100] + 1) % text.ALPHABET
    differs = (stack.predict(passage) != stack.predict(altered)).any(axis=1)
    assert np.flatnonzero(differs)[:6].tolist() == [101, 102, 103, 104, 105, 106]
    assert state_of(stack) == before


def test_a_single_level_has_nothing_to_prime_it(passage):
    flat = replace(PRIMED, depth=1)
    unprimed = trained(replace(flat, priming=0), GATED, passage)
    assert state_of(trained(flat, GATED, passage)) == state_of(unprimed)


@pytest.mark.parametrize("design", [SPARSE, CODED, PRIMED])
def test_some_positions_read_as_they_do_in_the_whole_text(design, passage):
    stack, at = trained(design, GATED, passage), np.array([300, 0, 7, 7])
    whole, some = stack.read(passage), stack.read(passage, at)
    assert np.array_equal(some.codes, whole.codes[:, at])
    assert np.array_equal(some.probabilities, whole.probabilities[at])
    assert np.array_equal(some.winners, whole.winners[at])


@pytest.mark.parametrize("design", [DENSE, SPARSE, replace(CODED, code_winners=25)])
def test_reading_changes_nothing_and_sees_only_the_past(design, passage):
    stack = trained(design, GATED, passage)
    before = state_of(stack)
    altered = passage.copy()
    altered[100] = (altered[100] + 1) % text.ALPHABET
    differs = (stack.predict(passage) != stack.predict(altered)).any(axis=1)
    assert np.flatnonzero(differs).tolist() == [101, 102, 103]
    assert state_of(stack) == before


@given(st.lists(st.integers(0, 400), max_size=5), st.sampled_from([SPARSE, CODED, PRIMED]))
def test_chunks_learn_what_the_whole_text_does(passage, cuts, design):
    design = replace(design, offset=2)
    stack = Stack(design, GATED, 0)
    for chunk in np.split(passage, sorted(cuts)):
        stack.learn(chunk)
    assert state_of(stack) == state_of(trained(design, GATED, passage))


@pytest.mark.parametrize("design", [DENSE, replace(DENSE, depth=4, priming=3), SPARSE])
@pytest.mark.parametrize("name", ["oja", "feedback", "backprop"])
@pytest.mark.parametrize("rate", [30, 1e9, 1e30])
def test_a_run_that_diverges_is_a_measurement(design, name, rate, passage):
    stack = Stack(design, Rule(name, rate, rate, gate="standardised"), 0)
    assert np.isfinite(stack.learn(passage)).all()
    assert np.isfinite(stack.read(passage).codes).all()
    assert 5 < text.bits_per_character(stack.predict, passage) < 49


def test_a_stack_that_has_run_away_says_so_and_learns_no_more(passage):
    assert not trained(DENSE, FEEDBACK, passage).halted
    stack = trained(DENSE, Rule("feedback", 30, 30), passage)
    before = state_of(stack)
    stack.learn(passage)
    assert stack.halted and state_of(stack) == before


@given(st.floats(-30, 30), st.floats(1e-15, 1))
def test_the_stacks_own_functions_are_close_to_the_maths_librarys(x, p):
    assert arithmetic.exp(x) == pytest.approx(math.exp(x), rel=1e-7)
    assert arithmetic.log2(p) == pytest.approx(math.log2(p), abs=1e-7)
    assert arithmetic.tanh(np.float32(x)) == pytest.approx(math.tanh(x), abs=1e-4)


def fingerprint():
    """Of runs long enough for one rounding to have changed every weight."""
    symbols = (np.arange(3000) ** 2 // 7 % 27).astype(np.uint8)
    arms = [(DENSE, GATED), (replace(DENSE, activation="tanh"), BACKPROP), (SPARSE, GATED)]
    coded_and_primed = replace(CODED, activation="tanh", priming=0.5), GATED
    return " ".join(digest(group, symbols) for group in (arms, [coded_and_primed]))


def digest(arms, symbols):
    states = [trained(design, rule, symbols).state for design, rule in arms]
    kept = [(s.weights, s.feedback, s.bias, s.duty, s.expected, s.halted) for s in states]
    return hashlib.sha256(b"".join(a.tobytes() for state in kept for a in state)).hexdigest()[:16]


def test_a_seed_gives_the_same_bits_in_another_process_compiled_for_another_processor():
    # "generic" has neither AVX nor fused multiply-add.
    script = f"import runpy; print(runpy.run_path({__file__!r})['fingerprint']())"
    env = {**os.environ, "NUMBA_CPU_NAME": "generic", "PYTHONPATH": os.pathsep.join(sys.path)}
    elsewhere = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert elsewhere.strip() == fingerprint() == "291ca977a507c6ec 6676634602424ea8"


@pytest.mark.parametrize(
    "make",
    [
        lambda: replace(DENSE, activation="rleu"),
        lambda: replace(DENSE, winners=21),
        lambda: replace(DENSE, offset=0),
        lambda: replace(SPARSE, boost=-1),
        lambda: replace(CODED, code_winners=0),
        lambda: replace(CODED, code_winners=51),
        lambda: replace(DENSE, code_per_letter=True),
        lambda: replace(GATED, wire_share=-1),
        lambda: replace(PRIMED, priming=math.nan),
        lambda: replace(GATED, gate="exess"),
        lambda: replace(GATED, name="hebb"),
        lambda: replace(GATED, rate=math.nan),
        lambda: replace(GATED, surprise_rate=2),
        lambda: Stack(DENSE, GATED, 0).learn(np.array([27], np.uint8)),
        lambda: Stack(DENSE, GATED, 0).learn(np.zeros(3, np.uint8), np.ones(2)),
        lambda: Stack(DENSE, GATED, 0).learn(np.zeros(3, np.uint8), -np.ones(3)),
    ],
)
def test_bad_settings_and_texts_are_refused(make):
    with pytest.raises(ValueError):
        make()

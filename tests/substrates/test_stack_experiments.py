"""The experiments of `apical` and `twohead`, under their claim files' params at a tiny scale."""

import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from claimcube import Skip
from substrates import text
from substrates.counts.ngram import NGram
from substrates.experiments import apical, twohead
from substrates.probe import Probe, dimensionality
from substrates.stacks.stack import Design, Rule, Stack


def declared(source, experiment):
    """The experiment as declared, and its blind params, under which every option has an effect."""
    file = tomllib.loads((Path(__file__).parents[2] / "claims" / f"{source}.toml").read_text())
    closest, blind = (part["experiment"][experiment] for part in (file, file["preset"]["blind"]))
    return {
        **closest,
        "blind": closest["params"] | blind["params"],
        "others": blind["alternatives"],
    }


ARMS, HEADS = declared("apical", "arms"), declared("twohead", "heads")
APICAL = {**ARMS["blind"], "scale": 2000, "held_out": 500, "width": 16}
TWOHEAD = {**HEADS["blind"], "scale": 3000, "held_out": 500, "width": 32}


def arm(corpus, name, seed=0, **changed):
    return apical.arms(corpus=corpus, arm=name, seed=seed, **{**APICAL, **changed})


def heads(corpus, **changed):
    return twohead.heads(corpus=corpus, seed=0, **{**TWOHEAD, **changed})


def flat(cell):
    return np.concatenate([np.ravel(value) for value in cell.values()])


def test_every_arm_gives_finite_measurements_of_its_own(corpus):
    names = [*ARMS["grid"]["arm"], "rank-one", "untrained", "shuffled-gate"]
    cells = {name: arm(corpus, name) for name in names}
    assert all(np.isfinite(flat(cell)).all() for cell in cells.values())
    assert len({cell["transfer"].values.tobytes() for cell in cells.values()}) == len(names)
    level = [name for name in names if not cells[name]["transfer"].diff("level").any()]
    assert level == ["raw", "fa1", "rank-one"]
    assert cells["rank-one"]["dimensionality"].values == pytest.approx(1)


def test_a_cell_reports_the_stack_that_it_trained(corpus):
    train, held_out = text.split(corpus, 2000, 500)
    stack = apical.Choices(**APICAL).stack("gated", 3)
    cell = arm(corpus, "gated", seed=3)
    for name, part in ("bpc_start", train[:300]), ("bpc", train[300:]):
        stack.learn(part)
        assert cell[name] == text.bits_per_character(stack.predict, held_out)
    probe, seen = Probe("next-class", "current", "ridge", 0.01, 3), train[-500:]
    low, high = stack.read(held_out).codes
    assert cell["transfer"].sel(level=1, label="class") == probe.score(low, held_out, "class")
    null = cell["ccgp"].sel(level=2, label="class", score="null")
    assert null == probe.score(high, held_out, "class", shuffled=True)
    within = probe.score(stack.read(seen).codes[1], seen, "position")
    assert cell["within"].sel(level=2, label="position") == within
    assert cell["dimensionality"].sel(level=2) == dimensionality(high[8:])


def test_each_control_has_its_own_rule():
    rule = apical.Choices(
        **{**APICAL, "rate": 0.3, "hebb": {"rate": 0.1, "readout_rate": 0.2}}
    ).rule
    assert rule("grad") == Rule("backprop", 0.3, 0.3)
    assert rule("hebb") == Rule("oja", 0.1, 0.2)
    assert rule("untrained") == Rule("feedback", 0, 0.3)


def test_the_apical_arms_differ_only_by_the_gate_and_lose_both_caps_together():
    choices = apical.Choices(**APICAL)
    assert replace(choices.rule("gated"), gate=None) == choices.rule("apical")
    loose = replace(choices, stabilised=False)
    assert replace(loose.rule("gated"), gate=None) == loose.rule("apical") == choices.rule("fa1")
    assert loose.rule("gated").burst_cap == loose.rule("gated").norm_cap == np.inf


def changes(experiment, **more):
    """Each value that either reading names for an open choice, and that is not the blind one."""
    listed = []
    for name, values in experiment["alternatives"].items():
        for value in experiment["params"][name], *values, *experiment["others"].get(name, []):
            if value != experiment["blind"][name] and (name, value) not in listed:
                listed.append((name, value))
    return [*listed, *more.items()]


@pytest.fixture(scope="module")
def usual(corpus):
    return {"gated": arm(corpus, "gated"), "hebb": arm(corpus, "hebb"), "heads": heads(corpus)}


@pytest.mark.parametrize(
    ("name", "value"),
    changes(ARMS, depth=3, columns=2, normalised=True, burst_cap=0.1, surprise_rate=0.2),
)
def test_each_option_of_apical_changes_the_result(corpus, usual, name, value):
    which = "hebb" if name == "hebb" else "gated"
    changed = arm(corpus, which, **{name: value})
    assert not np.array_equal(changed["transfer"], usual[which]["transfer"])


def test_online_start_bits_are_the_mean_surprise_of_the_first_steps(corpus, usual):
    train = text.split(corpus, 2000, 500).train
    surprise = apical.Choices(**APICAL).stack("gated", 0).learn(train).surprise
    cell = arm(corpus, "gated", start_bits="online", start_after=100)
    assert cell["bpc_start"] == pytest.approx(surprise[:100].mean())
    assert cell["bpc"] == usual["gated"]["bpc"]
    with pytest.raises(ValueError, match="online"):
        arm(corpus, "gated", start_bits="on-line")


def test_the_raw_arm_probes_the_sparse_code_that_the_stacks_are_given(corpus):
    coded = {"input_code": {"units": 40, "winners": 4}}
    choices, held_out = apical.Choices(**APICAL | coded), text.split(corpus, 2000, 500).held_out
    expected = choices.probe(0).score(
        choices.stack("gated", 0).input_code(held_out), held_out, "class"
    )
    assert arm(corpus, "raw", **coded)["transfer"].sel(level=1, label="class") == expected


def test_on_other_text_each_seed_reads_its_own_slice(corpus, tmp_path):
    cut = tmp_path / "cut.txt"
    cut.write_bytes(corpus.read_bytes()[5000 + 2 * 3000 :])
    other = {"first_slice": 5000, "slice_length": 3000}
    assert np.array_equal(flat(arm(corpus, "fa1", 2, **other)), flat(arm(cut, "fa1", 2)))
    ours = twohead.heads(corpus=corpus, seed=2, **TWOHEAD, **other)
    assert np.array_equal(flat(ours), flat(twohead.heads(corpus=cut, seed=2, **TWOHEAD)))


def test_columns_differ_in_their_weights_and_may_in_their_views():
    choices = apical.Choices(**{**APICAL, "columns": 4, "own_views": True})
    stacks = [choices.stack("gated", seed, column) for seed in (0, 1) for column in range(4)]
    assert [stack.design.offset for stack in stacks] == [1, 2, 3, 4] * 2
    assert len({stack.state.weights.tobytes() for stack in stacks}) == 8


def test_stability_finds_the_first_window_past_the_limit(corpus):
    def run(params, limit):
        more = {"steps_averaged": 50, "runaway_bits": limit}
        return apical.stability(corpus=corpus, arm="gated", seed=0, **params, **more)

    loose = {**APICAL, "stabilised": False, "rate": 0.3}
    train = text.split(corpus, 2000, 500).train
    surprise = apical.Choices(**loose).stack("gated", 0).learn(train).surprise
    means = {end: surprise[end - 50 : end].mean() for end in range(50, 1401)}
    cell = run(loose, 20)
    assert cell["peak_bits"] == pytest.approx(max(means.values()))
    assert cell["steps_to_runaway"] == min(end for end in means if means[end] > 20)
    assert run(APICAL, 20)["steps_to_runaway"] == 1400
    frequencies = (np.bincount(train, minlength=27) + 0.05) / (1400 + 27 * 0.05)
    scored = text.split(corpus, 2000, 500).held_out[8:]
    assert cell["unigram_bpc"] == pytest.approx(-np.log2(frequencies[scored]).mean())


def test_the_heads_diagnostics_match_a_count_of_strings_and_sets(corpus):
    train, held_out = text.split(corpus, 3000, 500)
    cell, stack = heads(corpus), twohead.Choices(**TWOHEAD).count_head(train, 0).stack
    keys = {
        "raw": lambda t: [t[max(i - 6, 0) : i].tobytes() for i in range(len(t))],
        "abstract": lambda t: [frozenset(row) for row in stack.read(t).winners.tolist()],
    }
    for key, of in keys.items():
        seen = set(of(train))
        assert cell["counts_per_key"].sel(key=key) == pytest.approx(len(train) / len(seen))
        unseen = np.mean([context not in seen for context in of(held_out)[8:]])
        assert cell["backed_off"].sel(key=key) == pytest.approx(unseen)
    assert cell["distinct_codes"] == len(set(keys["abstract"](held_out)))
    assert cell["bpc"].sel(head="native") == text.bits_per_character(stack.predict, held_out)
    for order, bits in (6, cell["bpc"].sel(head="raw")), (4, cell["window_bpc"]):
        ngram = NGram(order, alpha=0.05, backoff=0.4)
        ngram.learn(train)
        assert bits == text.bits_per_character(ngram.predict, held_out)


def test_the_probe_reads_the_top_of_the_sparse_stack_and_of_a_trained_reference(corpus):
    train, held_out = text.split(corpus, 3000, 500)
    sparse = twohead.Choices(**TWOHEAD).count_head(train, 0).stack
    assert min(matrix.min() for matrix in sparse.weights[:2]) >= 0
    dense = Stack(Design(2, 64, 4, "relu", 1.4, 2), Rule("backprop", 0.085, 0.085), 0)
    dense.learn(train)
    cell, probe = heads(corpus), Probe("next-class", "current", "ridge", 0.01, 0)
    for name, stack in ("transfer", sparse), ("null", sparse), ("backprop_transfer", dense):
        code = stack.read(held_out).codes[1]
        assert cell[name] == probe.score(code, held_out, "class", shuffled=name == "null")


@pytest.mark.parametrize(
    ("name", "value"), changes(HEADS, trained=False, k=3, boost=0, norm_cap=0.001, duty_rate=0.01)
)
def test_each_option_of_twohead_changes_its_own_part_and_never_the_ngram(
    corpus, usual, name, value
):
    cell = heads(corpus, **{name: value})
    moved = cell["bpc"] != usual["heads"]["bpc"]
    assert not moved.sel(head="raw")
    if name == "backprop" or name.startswith("probe"):
        assert not moved.any() and cell["backprop_transfer"] != usual["heads"]["backprop_transfer"]
    else:
        assert moved.sel(head="abstract")


def test_a_sparse_reference_is_the_stack_under_backprop_and_keeps_its_k_in_a_sweep():
    choices = twohead.Choices(**HEADS["params"], scale=3000)
    reference = replace(choices, k=2).backprop_stack(0)
    assert reference.design == choices.sparse()
    assert reference.rule == Rule("backprop", choices.rates["levels"], choices.rates["readout"])


def test_without_a_reference_the_rest_is_measured_as_before(corpus, usual):
    assert flat(heads(corpus, backprop={})).tolist() == flat(usual["heads"])[:-1].tolist()


def test_the_sweet_spot_is_chosen_on_training_text(corpus):
    def spot(choice):
        return twohead.sweet_spot(corpus=corpus, seed=0, choice=choice, smaller=[1, 4], **TWOHEAD)

    train = text.split(corpus, 3000, 500).train
    bits = {}
    for k in (1, 4):
        head = twohead.Choices(**{**TWOHEAD, "k": k}).count_head(train[:-500], 0)
        bits[k] = text.bits_per_character(head.predict, train[-500:])
    for choice, k in ("best-smaller", min(bits, key=bits.get)), ("usual", 8):
        assert flat(spot(choice)).tolist() == [*flat(heads(corpus, k=k)), k]


def test_a_text_that_is_too_short_skips(corpus):
    with pytest.raises(Skip):
        arm(corpus, "gated", scale=10**6)
    with pytest.raises(Skip):
        heads(corpus, scale=10**6)

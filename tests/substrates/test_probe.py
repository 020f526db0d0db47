import dataclasses

import numpy as np
import pytest

from substrates import probe, text
from substrates.probe import Probe, ccgp, dimensionality, halves

PROBE = Probe(reading="next-class", conditions="current", decoder="ridge", penalty=0.01, seed=0)


@pytest.fixture(scope="module")
def passage(corpus):
    return text.read(corpus, 3000)


def made_up(rng, labels, conditions, signal, nuisance, noise, units=24):
    """A direction for each label, plus one for each condition, plus noise."""
    by_label = rng.normal(size=(labels.max() + 1, units))[labels]
    by_condition = rng.normal(size=(conditions.max() + 1, units))[conditions]
    return signal * by_label + nuisance * by_condition + noise * rng.normal(size=by_label.shape)


@pytest.mark.parametrize("decoder", probe.DECODERS)
def test_a_factorised_code_scores_near_one_and_its_null_and_noise_score_chance(passage, decoder):
    rng = np.random.default_rng(0)
    chosen = dataclasses.replace(PROBE, decoder=decoder)
    code = made_up(rng, text.CLASS_OF[passage], np.roll(passage, 1), 1, 0.3, 0.3)
    assert chosen.score(code, passage, "class") > 0.99
    assert chosen.score(code, passage, "class", shuffled=True) == pytest.approx(1 / 3, abs=0.03)
    noise = rng.normal(size=code.shape)
    assert chosen.score(noise, passage, "class") == pytest.approx(1 / 3, abs=0.03)


@pytest.mark.parametrize("decoder", probe.DECODERS)
def test_a_code_that_only_memorises_conditions_scores_chance(passage, decoder):
    # It has a unit for each pair of condition and label, so it decodes perfectly where taught.
    pair = np.roll(passage, 1).astype(int) * 3 + text.CLASS_OF[passage]
    score = dataclasses.replace(PROBE, decoder=decoder).score(np.eye(81)[pair], passage, "class")
    assert score == pytest.approx(1 / 3)


def test_a_constant_code_scores_chance_and_has_no_dimensions(passage):
    code = np.full((len(passage), 5), 0.1, np.float32)
    assert PROBE.score(code, passage, "position") == pytest.approx(1 / 3)
    assert dimensionality(code) == 0


def test_the_scale_of_a_code_does_not_matter(passage):
    code = made_up(np.random.default_rng(1), text.CLASS_OF[passage], np.roll(passage, 1), 0.2, 1, 1)
    assert PROBE.score(code * 2**-20, passage, "class") == PROBE.score(code, passage, "class")


@pytest.mark.parametrize("decoder", ["unweighted-ridge", "logistic"])
def test_under_plain_accuracy_a_constant_code_scores_the_commonest_labels_share(decoder):
    labels, conditions = np.tile([0, 1, 1, 2, 2, 2], 40), np.repeat(np.arange(4), 60)
    taught = halves(labels, conditions, np.random.default_rng(0))
    scores = [
        ccgp(np.ones((240, 3)), labels, conditions, taught, decoder, 0.01, accuracy)
        for accuracy in ("plain", "balanced")
    ]
    assert scores == pytest.approx([1 / 2, 1 / 3])


@pytest.mark.parametrize("accuracy", probe.ACCURACIES)
@pytest.mark.parametrize("decoder", probe.DECODERS)
def test_each_decoder_equals_scikit_learns(decoder, accuracy):
    from sklearn.linear_model import LogisticRegression, RidgeClassifier
    from sklearn.metrics import accuracy_score, balanced_accuracy_score
    from sklearn.neighbors import NearestCentroid

    rng = np.random.default_rng(2)
    labels, conditions = rng.choice(3, 900, p=[0.15, 0.3, 0.55]), rng.integers(0, 9, 900)
    code = 3 + made_up(rng, labels, conditions, 0.3, 0.7, 1)
    taught = halves(labels, conditions, rng)[:6]
    scores, score = [], accuracy_score if accuracy == "plain" else balanced_accuracy_score
    for rows in taught[:, conditions]:
        alpha = 0.5 * code.var(axis=0).mean() * rows.sum()
        theirs = {
            "ridge": RidgeClassifier(alpha, class_weight="balanced"),
            "unweighted-ridge": RidgeClassifier(alpha),
            "centroid": NearestCentroid(),
            "logistic": LogisticRegression(C=1 / alpha, tol=1e-6, max_iter=1000),
        }[decoder].fit(code[rows], labels[rows])
        scores.append(score(labels[~rows], theirs.predict(code[~rows])))
    ours = ccgp(code, labels, conditions, taught, decoder, 0.5, accuracy)
    assert ours == pytest.approx(np.mean(scores))


@pytest.mark.parametrize(("signal", "mixed"), [(1, 0), (0.25, 0), (0.4, 0.4), (0, 0)])
def test_the_probe_agrees_with_decodanda(signal, mixed):
    from decodanda import Decodanda

    rng = np.random.default_rng(3)
    labels, conditions = rng.integers(0, 2, (2, 2000))
    code = made_up(rng, labels, conditions, signal, 0.2, 1, units=10)
    code += mixed * rng.normal(size=(4, 10))[2 * labels + conditions]
    data = {"raster": code, "label": labels, "condition": conditions, "trial": np.arange(2000)}
    np.random.seed(0)
    theirs = Decodanda(data, {"label": [0, 1], "condition": [0, 1]})
    expected = np.mean(theirs.CCGP_dichotomy("label", resamplings=2, ndata=2000))
    ours = ccgp(code, labels, conditions, halves(labels, conditions, rng), "ridge", 0.01)
    assert ours == pytest.approx(expected, abs=0.03)


def test_dimensionality_counts_directions_by_their_variance():
    square = np.vstack([np.eye(4), -np.eye(4)])
    assert dimensionality(square + 7) == pytest.approx(4)
    assert dimensionality(square * [2, 1, 0, 0]) == pytest.approx(25 / 17)


@pytest.mark.parametrize(
    ("reading", "conditions", "label", "positions", "labels", "groups"),
    [
        ("next-class", "current", "class", range(8, 15), "1221202", b" aster "),
        ("next-class", "previous", "position", range(8, 15), "0011220", b"n aster"),
        ("next-class", "other-label", "position", range(8, 15), "0011220", b" abbab "),
        ("next-vowel", "other-label", "class", [8, 9, 10, 11, 12, 14], "011011", b"  aab "),
        ("current-vowel", "current", "class", range(9, 14), "01101", b"aster"),
    ],
)
def test_labels_and_conditions_line_up(reading, conditions, label, positions, labels, groups):
    chosen = dataclasses.replace(PROBE, reading=reading, conditions=conditions)
    got = chosen.task(text.encode(b"i am an aster b"), label)
    assert got[0].tolist() == list(positions)
    assert "".join(map(str, got[1])) == labels
    assert got[2].tolist() == text.encode(groups).tolist()


def test_places_group_the_letters_read():
    labels = dataclasses.replace(PROBE, places=(1, 2, 5)).task(
        text.encode(b"i am an aster b"), "position"
    )[1]
    assert "".join(map(str, labels)) == "0122230"


@pytest.mark.parametrize("reading", probe.READINGS)
@pytest.mark.parametrize("conditions", probe.CONDITIONS)
@pytest.mark.parametrize("label", probe.LABELS)
def test_every_definition_finds_its_own_label(passage, reading, conditions, label):
    chosen = dataclasses.replace(PROBE, reading=reading, conditions=conditions)
    positions, labels, _ = chosen.task(passage, label)
    code = np.zeros((len(passage), 3))
    code[positions, labels] = 1
    assert chosen.score(code, passage, label) == 1


def test_what_cannot_be_probed_is_refused(passage):
    code = np.ones((len(passage), 2))
    with pytest.raises(ValueError, match="ridge"):
        dataclasses.replace(PROBE, decoder="rigde").score(code, passage, "class")
    with pytest.raises(ValueError, match="plain"):
        dataclasses.replace(PROBE, accuracy="plane").score(code, passage, "class")
    for places in (), (0, 2), (4, 2):
        with pytest.raises(ValueError, match="places"):
            dataclasses.replace(PROBE, places=places).score(code, passage, "position")
    with pytest.raises(ValueError, match="rows"):
        PROBE.score(code[1:], passage, "class")
    with pytest.raises(ValueError, match="NaN"):
        PROBE.score(code * np.nan, passage, "class")
    with pytest.raises(ValueError, match="halved"):
        halves(np.arange(4) % 2, np.arange(4) % 2, np.random.default_rng(0))

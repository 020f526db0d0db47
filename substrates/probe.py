"""How abstract a code is: cross-condition generalisation performance (Bernardi et al. 2020).

A linear decoder learns a label on half of the conditions and is scored on the other half. A code
scores above chance only if it holds the label in the same way whatever the condition.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from substrates.text import CLASS_OF, CONTEXT_ONLY, SPACE, Symbols

Code = NDArray[np.floating]  # (positions, units)
Groups = NDArray[np.integer]  # (positions,)

LABELS = ("class", "position")
READINGS = ("next-class", "next-vowel", "current-vowel")
CONDITIONS = ("current", "previous", "other-label")
DECODERS = ("ridge", "unweighted-ridge", "centroid", "logistic")
ACCURACIES = ("balanced", "plain")
HALVINGS = 10  # each is used in both directions


@dataclass(frozen=True)
class Probe:
    """One definition of the probe on text.

    reading: what the label "class" is. `next-class` is space, vowel or consonant (chance 1/3);
        the other two leave spaces out (chance 1/2). The label "position" is always how many
        letters of the word have been read, in the groups that `places` sets.
    conditions: the identity of the last character read, or of the one before it; or the other
        label, which for "position" is the class of the last character read.
    decoder, penalty, accuracy: as in `ccgp`.
    seed: draws the halves and the shuffle, so two codes probed with one seed are paired.
    places: the counts of letters at which a new group starts; (2, 4) gives 0-1, 2-3 and more.
    """

    reading: str
    conditions: str
    decoder: str
    penalty: float
    seed: int
    accuracy: str = "balanced"
    places: tuple[int, ...] = (2, 4)

    def score(self, code: Code, text: Symbols, label: str, shuffled: bool = False) -> float:
        """CCGP of a code whose row t was made from text[:t]; `shuffled` gives its null.

        On training text this is the score called "within", and on held-out text "transfer".
        """
        if len(code) != len(text):
            raise ValueError(f"the code has {len(code)} rows for {len(text)} characters")
        positions, labels, conditions = self.task(text, label)
        rng = np.random.default_rng(self.seed)
        taught = halves(labels, conditions, rng)
        if shuffled:
            labels = rng.permutation(labels)
        how = self.decoder, self.penalty, self.accuracy
        return ccgp(code[positions], labels, conditions, taught, *how)

    def task(self, text: Symbols, label: str) -> tuple[Groups, Groups, Groups]:
        """The positions that are probed, and the label and the condition of each."""
        _require("label", label, LABELS)
        _require("reading", self.reading, READINGS)
        _require("conditions", self.conditions, CONDITIONS)
        if not self.places or np.diff([0, *self.places]).min() < 1:
            raise ValueError(f"places is {self.places}, and must rise from 1 or more")
        at = np.arange(CONTEXT_ONLY, len(text))
        place = np.digitize(_letters_read(text), self.places)
        labels: Groups
        other: Groups
        if label == "position":
            labels, other = place[at], CLASS_OF[text[at - 1]]
        elif self.reading == "next-class":
            labels, other = CLASS_OF[text[at]], place[at]
        else:
            back = int(self.reading == "current-vowel")
            at = at[text[at - back] != SPACE]
            labels, other = CLASS_OF[text[at - back]] - 1, place[at]
        conditions = {"current": text[at - 1], "previous": text[at - 2], "other-label": other}
        return at, labels.astype(np.intp), conditions[self.conditions].astype(np.intp)


def halves(labels: Groups, conditions: Groups, rng: np.random.Generator) -> NDArray[np.bool_]:
    """(splits, conditions): which conditions a decoder is taught on. Each side has every label."""
    counts = _cell_sizes(labels, conditions)
    seen = np.flatnonzero(counts.sum(axis=1))
    found: list[NDArray[np.bool_]] = []
    for _ in range(100 * HALVINGS):
        side = np.zeros(len(counts), bool)
        side[rng.permutation(seen)[: len(seen) // 2]] = True
        if (side @ counts).all() and (~side @ counts).all():
            found += [side, ~side]
        if len(found) == 2 * HALVINGS:
            return np.array(found)
    raise ValueError("the conditions cannot be halved so that each half has every label")


def ccgp(
    code: Code,
    labels: Groups,
    conditions: Groups,
    taught: NDArray[np.bool_],
    decoder: str,
    penalty: float,
    accuracy: str = "balanced",
) -> float:
    """Accuracy on the conditions that a decoder was not taught on, averaged over splits.

    `ridge` regresses the one-hot label with all labels weighted alike, and `unweighted-ridge` with
    all positions weighted alike. `logistic` is a softmax regression with all positions weighted
    alike. Their penalty is a share of the units' mean variance, so the code's scale does not
    matter. `centroid` picks the nearest mean of a label.

    `balanced` accuracy is the mean over labels of the share found. `plain` accuracy is the share
    of positions, so always guessing the commonest label scores that label's frequency.
    """
    _require("decoder", decoder, DECODERS)
    _require("accuracy", accuracy, ACCURACIES)
    code = _centred(code)
    sizes = _cell_sizes(labels, conditions)
    n_labels = sizes.shape[1]
    order = np.argsort(conditions * n_labels + labels, kind="stable")
    code, labels, conditions = code[order], labels[order], conditions[order]
    cells = np.split(code, sizes.cumsum()[:-1])
    sums = np.array([cell.sum(axis=0) for cell in cells]).reshape(*sizes.shape, -1)
    taught_sizes = taught @ sizes  # (splits, labels)
    centroids = np.tensordot(taught, sums, 1) / taught_sizes[..., None]  # (splits, labels, units)

    weights: Code
    bias: Code
    if decoder == "centroid":
        weights, bias = centroids, -0.5 * (centroids**2).sum(axis=2)
    else:
        shares = np.ones_like(taught_sizes) if decoder == "ridge" else taught_sizes
        shares = shares / shares.sum(axis=1, keepdims=True)
        row_weights = taught[:, :, None] * (shares / taught_sizes)[:, None, :]
        moments = _second_moments(cells, row_weights.reshape(len(taught), -1))
        # A constant code has no variance, and any positive penalty then gives zero weights.
        penalty *= np.mean(code**2) or 1.0
        if decoder == "logistic":
            weights, bias = _logistic(code, labels, taught[:, conditions], moments, penalty)
        else:
            weights, bias = _ridge(moments, centroids, shares, penalty)

    scores = (code @ weights.reshape(-1, code.shape[1]).T).reshape(len(code), *bias.shape) + bias
    hits = (scores.argmax(axis=2) == labels[:, None]) & ~taught.T[conditions]
    recalled = hits.T.astype(float) @ np.eye(n_labels)[labels]
    tested = ~taught @ sizes
    if accuracy == "plain":
        recalled, tested = recalled.sum(axis=1), tested.sum(axis=1)
    return float(np.mean(recalled / tested))


def dimensionality(code: Code) -> float:
    """Participation ratio: n for n directions of equal variance, and 0 for a constant code."""
    code = _centred(code)
    covariance = code.T @ code
    total = np.trace(covariance)
    return float(1 / np.sum((covariance / total) ** 2)) if total else 0.0


def _second_moments(cells: list[Code], row_weights: Code) -> Code:
    """Each split's weighted sum of x xᵀ. A cell's products are made once, for all splits."""
    units = cells[0].shape[1]
    filled = [i for i, cell in enumerate(cells) if len(cell)]
    products = np.empty((len(filled), units, units))
    for product, i in zip(products, filled, strict=True):
        np.matmul(cells[i].T, cells[i], out=product)
    return np.tensordot(row_weights[:, filled], products, 1)


def _ridge(moments: Code, centroids: Code, shares: Code, penalty: float) -> tuple[Code, Code]:
    mean = np.einsum("sl,slu->su", shares, centroids)
    moments -= mean[:, :, None] * mean[:, None, :]
    moments += penalty * np.eye(mean.shape[1])
    with_label = shares[..., None] * (centroids - mean[:, None])
    weights = np.linalg.solve(moments, with_label.swapaxes(1, 2)).swapaxes(1, 2)
    return weights, shares - np.einsum("slu,su->sl", weights, mean)


def _logistic(
    code: Code, labels: Groups, taught: NDArray[np.bool_], moments: Code, penalty: float
) -> tuple[Code, Code]:
    """Minimise the mean log loss plus penalty / 2 times the squared weights, all splits at once."""
    from scipy.optimize import minimize  # slow to import, and only this decoder needs it

    wanted = np.eye(labels.max() + 1)[:, labels]  # (labels, positions)
    share = (taught / taught.sum(axis=1, keepdims=True))[:, None]  # (splits, 1, positions)
    mean, units = share @ code, code.shape[1]
    # The search runs where the loss is nearly round, so that it needs few steps.
    curvature = (moments - mean.swapaxes(1, 2) * mean) / len(wanted) + penalty * np.eye(units)
    unround = np.linalg.inv(np.linalg.cholesky(curvature))

    def decoder(flat: Code) -> tuple[Code, Code]:
        point = flat.reshape(len(taught), len(wanted), units + 1)
        weights = point[..., 1:] @ unround
        return weights, 2 * point[..., 0] - (weights * mean).sum(axis=2)

    def loss_and_slope(flat: Code) -> tuple[float, Code]:
        weights, bias = decoder(flat)
        logits = (weights.reshape(-1, units) @ code.T).reshape(*bias.shape, -1) + bias[..., None]
        logits -= logits.max(axis=1, keepdims=True)
        odds = np.exp(logits)
        total = odds.sum(axis=1, keepdims=True)
        loss = np.vdot(share, np.log(total) - (logits * wanted).sum(axis=1, keepdims=True))
        errors = (odds / total - wanted) * share
        by_bias = errors.sum(axis=2, keepdims=True)
        by_weights = (errors.reshape(-1, len(code)) @ code).reshape(weights.shape)
        by_weights += penalty * weights - by_bias * mean
        slope = np.concatenate([2 * by_bias, by_weights @ unround.swapaxes(1, 2)], axis=2)
        return loss + penalty / 2 * np.vdot(weights, weights), slope.ravel()

    start = np.zeros(len(taught) * len(wanted) * (units + 1))
    # Going further triples the time, and moves a score by about 0.0005.
    found = minimize(loss_and_slope, start, jac=True, method="L-BFGS-B", options={"gtol": 1e-3})
    return decoder(found.x)


def _centred(code: Code) -> Code:
    if not np.isfinite(code).all():
        raise ValueError("the code holds NaN or infinity")
    # Taking a row away first leaves a constant unit at exactly zero, not at rounding noise.
    shifted = np.subtract(code, code[0], dtype=np.float64)
    shifted -= shifted.mean(axis=0)
    return shifted


def _cell_sizes(labels: Groups, conditions: Groups) -> NDArray[np.intp]:
    shape = int(conditions.max()) + 1, int(labels.max()) + 1
    cell = conditions * shape[1] + labels
    return np.bincount(cell, minlength=shape[0] * shape[1]).reshape(shape)


def _letters_read(text: Symbols) -> NDArray[np.intp]:
    """Entry t is the number of letters in text[:t] since its last space."""
    read = np.arange(len(text))
    word_start = np.where(np.roll(text, 1) == SPACE, read, 0)
    return read - np.maximum.accumulate(word_start)


def _require(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}, and must be one of: {', '.join(choices)}")

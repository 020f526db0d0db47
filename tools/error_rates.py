"""How often each interval is wrong, on seeded data whose truth is known.

The engine judges each trial with its bound on the truth. This rewrites the tables in
docs/evidence.md, and exits 1 if a default or `max_replicates` misses its target.
"""

import functools
import json
import math
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from claimcube.claimfiles.load import assertion_of
from claimcube.claimfiles.model import Assertion, Experiment
from claimcube.claimfiles.schema import ClaimTable
from claimcube.results.cells.kinds import Function
from claimcube.verdicts.intervals.bootstrap import MOST_POINTS
from claimcube.verdicts.judge import judge

PAGE = Path(__file__).parents[1] / "docs/evidence.md"
COUNTS = 5, 10, 30
TRIALS = 20_000
MOST_FALSE = 0.035
FIRST_LOOK, LAST_LOOK, MOST_FALSE_OVER_LOOKS = 5, 40, 0.025
POINTS, TRIALS_OF_POINTS = 20, 4_000
DATA_SETS, EXAMPLES, FEATURES = 600, 200, 4
OTHER_WAYS = {"confidence": 0.99}, {"folds": False}  # to judge 10 by 10 cross-validation
# The corrected interval misses the target on it. The page says so, and the exit code ignores it.
BEYOND_THE_CORRECTION = "5 nearest neighbours"

Shape = tuple[int, int]  # trials and replicates
# Gives the variables, from a generator, a shape and the truth.
Draw = Callable[[np.random.Generator, Shape, float], dict[str, np.ndarray]]


def normal(rng: np.random.Generator, shape: Shape, truth: float) -> dict[str, np.ndarray]:
    return {"a": rng.normal(truth, 1, shape)}


def successes(rng: np.random.Generator, shape: Shape, truth: float) -> dict[str, np.ndarray]:
    return {"a": rng.random(shape) < truth}


def paired(rng: np.random.Generator, shape: Shape, truth: float) -> dict[str, np.ndarray]:
    """The second wins one pair in twenty, and the first `truth` more than that."""
    luck = rng.random(shape)
    return {"a": luck > 0.05, "b": luck < 0.95 - truth}


def two_rates(rng: np.random.Generator, shape: Shape, truth: float) -> dict[str, np.ndarray]:
    return {"a": rng.random(shape) < 0.5 + truth / 2, "b": rng.random(shape) < 0.5 - truth / 2}


def lognormal(rng: np.random.Generator, shape: Shape, truth: float) -> dict[str, np.ndarray]:
    return {"x": rng.lognormal(size=(*shape, 2)) * [truth, 1]}


def unequal(rng: np.random.Generator, shape: Shape, truth: float) -> dict[str, np.ndarray]:
    return {"a": rng.normal(truth, 3, shape), "b": rng.normal(0, 1, shape)}


def skewed(rng: np.random.Generator, shape: Shape, truth: float) -> dict[str, np.ndarray]:
    """A long tail of bad runs: its median is -1, and its mean -1.65."""
    return {"a": -rng.lognormal(size=shape)}


def clustered(sizes: tuple[int, ...], cut: bool = False) -> Draw:
    """A cluster for each replicate asked for, of these sizes in turn, with half the variance."""

    def draw(rng: np.random.Generator, shape: Shape, truth: float) -> dict[str, np.ndarray]:
        topic = np.repeat(np.arange(shape[1]), np.resize(sizes, shape[1]))
        a = rng.normal(size=shape)[:, topic] + rng.normal(size=(shape[0], len(topic)))
        return {"a": a > 0 if cut else a + truth, "topic": topic}

    return draw


def greedy(flips: float) -> Draw:
    """100 questions, answered alike under every seed but for a share that flips."""

    def draw(rng: np.random.Generator, shape: Shape, truth: float) -> dict[str, np.ndarray]:
        luck = rng.random((shape[0], 1, 100))
        answers = {"a": luck > 0.15, "b": luck < 0.85 - truth}
        return {name: x ^ (rng.random((*shape, 100)) < flips) for name, x in answers.items()}

    return draw


def shares(least: int, most: int) -> Draw:
    def draw(rng: np.random.Generator, shape: Shape, truth: float) -> dict[str, np.ndarray]:
        total = rng.integers(least, most + 1, shape)
        right = rng.binomial(total, truth)
        return {"right": right, "total": total, "a": right / total}

    return draw


def tied(rng: np.random.Generator, shape: Shape, truth: float) -> dict[str, np.ndarray]:
    """Differences of whole numbers, of which half are 0."""
    return {"a": truth + rng.choice([-2, -1, 0, 1, 2], shape, p=[0.05, 0.2, 0.5, 0.2, 0.05])}


def collapsing(rng: np.random.Generator, shape: Shape, truth: float) -> dict[str, np.ndarray]:
    """One run in twenty scores 0.1, and the others about 0.8."""
    return {"a": np.where(rng.random(shape) < 0.05, 0.1, rng.normal(0.8, 0.01, shape))}


def related(rng: np.random.Generator, shape: Shape, truth: float) -> dict[str, np.ndarray]:
    a, noise = rng.normal(size=(2, *shape))
    return {"a": a, "b": truth * a + math.sqrt(1 - truth**2) * noise}


@dataclass(frozen=True)
class Case:
    data: str
    draw: Draw
    truths: tuple[float, ...] = (0,)  # the table has the worst of them
    value: str = "a"
    keys: dict[str, Any] = field(default_factory=dict)
    has_target: bool = False
    trials: int = TRIALS


RATES, GAPS, MEAN = (0.1, 0.5, 0.7, 0.9, 0.99), (0, 0.1, 0.4, 0.8), (-math.exp(0.5),)
T, BOOTSTRAP, WILCOXON = ({"interval": name} for name in ("t", "bootstrap", "wilcoxon"))
UNPAIRED, BY_TOPIC = {"paired": False}, {"cluster": "topic"}
CEILING, SHARES = (0.9, 0.95, 0.98, 0.99), (0.1, 0.5, 0.9, 0.99)
BY_QUESTION = '(a - b).mean("question")'
CASES = (
    Case("Normal", normal, has_target=True),
    Case("Normal", normal, keys=BOOTSTRAP, trials=MOST_POINTS),
    Case("Normal", normal, keys=WILCOXON),
    Case("Half of them ties", tied, keys=WILCOXON, has_target=True),
    Case("0/1", successes, RATES, has_target=True),
    Case("0/1", successes, RATES, keys=T),
    Case("Paired 0/1", paired, GAPS, "a - b", has_target=True),
    Case("Paired 0/1", paired, GAPS, "a - b", T),
    Case("Identical seeds", greedy(0), (0, 0.1), BY_QUESTION, has_target=True, trials=4_000),
    Case("Identical seeds", greedy(0), (0, 0.1), BY_QUESTION, T, trials=4_000),
    Case(
        "The same, with 1% flipped", greedy(0.01), (0,), BY_QUESTION, has_target=True, trials=4_000
    ),
    Case("Scores near a ceiling", shares(100, 100), CEILING, has_target=True),
    Case("Scores near a ceiling", shares(100, 100), CEILING, keys=T),
    Case("Shares of 100", shares(100, 100), SHARES, "right / total", has_target=True),
    Case("Shares of 20 to 200", shares(20, 200), SHARES, "right / total", has_target=True),
    Case("Lognormal ratio", lognormal, (1,), "x.sel(side=0) / x.sel(side=1)", has_target=True),
    Case("Two samples, unequal spread", unequal, (0,), "a - b", UNPAIRED),
    Case("Two samples of 0/1", two_rates, GAPS, "a - b", UNPAIRED),
    Case("A rare collapse", collapsing, (0.765,)),
    Case("Skewed, its mean", skewed, MEAN),
    Case("Skewed, its mean", skewed, MEAN, keys=BOOTSTRAP, trials=MOST_POINTS),
    Case("Skewed, its median", skewed, (-1,), 'a.median("seed")', BOOTSTRAP, trials=1_000),
    Case("A correlation of 0.5", related, (0.5,), 'corr(a, b, "seed")', BOOTSTRAP, trials=1_000),
    Case("Clusters of 4", clustered((4,))),
    Case("Clusters of 4", clustered((4,)), keys=BY_TOPIC),
    Case("Clusters of 1 to 10", clustered((1, 2, 3, 4, 10)), keys=BY_TOPIC),
    Case("Clusters of 4, 0/1", clustered((4,), cut=True), (0.5,), keys=BY_TOPIC),
)


def claim(value: str, **keys: Any) -> Assertion:
    grid = {"seed": tuple(range(FIRST_LOOK))}
    experiment = Experiment("s", "e", Path("s.toml"), Function("m:f"), replicate="seed", grid=grid)
    return assertion_of(ClaimTable(value=value, **keys), experiment)


def cube_of(data: dict[str, np.ndarray]) -> xr.Dataset:
    arrays = {}
    for name, x in data.items():
        dims = ("trial", "seed", "side" if name == "x" else "question")[: x.ndim]
        arrays[name] = dims if x.ndim > 1 else "seed", x.astype(float)
    return xr.Dataset(arrays)


def outcomes(cube: xr.Dataset, value: str, bound: float, **keys: Any) -> np.ndarray:
    """For each trial, whether `at_least` the bound holds, and whether it fails.

    The trials are the points of one claim, which would share the chance of failing. So a failure
    is found as the opposite claim holding.
    """
    claims = claim(value, at_least=bound, **keys), claim(value, below=bound, **keys)
    points = (judge(each, "finding", cube).judgement.points for each in claims)
    return np.array([[point.verdict == "holds" for point in own] for own in points])


def rates(case: Case, count: int, trials: int | None = None) -> tuple[float, float]:
    """The most that a bound on the truth holds, and the most that it fails."""
    found = []
    for truth in case.truths:
        data = case.draw(np.random.default_rng(count), (trials or case.trials, count), truth)
        found.append(outcomes(cube_of(data), case.value, truth, **case.keys).mean(axis=1))
    holds, fails = np.max(found, axis=0)
    return holds, fails


def rates_of_points(count: int) -> tuple[float, float]:
    """Of a claim on twenty points, which are all on the bound, or all but one far inside it."""
    assertion, rng = claim("a", at_least=0), np.random.default_rng(count)

    def share(verdict: str, truths: np.ndarray) -> float:
        draws = rng.normal(truths[:, None], 1, (TRIALS_OF_POINTS, POINTS, count))
        found = (judge(assertion, "finding", cube_of({"a": a})).judgement for a in draws)
        return sum(judgement.verdict == verdict for judgement in found) / TRIALS_OF_POINTS

    return share("holds", 10.0 * np.arange(POINTS)), share("fails", np.zeros(POINTS))


def classifiers() -> dict[str, Any]:
    from sklearn.linear_model import LogisticRegression
    from sklearn.naive_bayes import GaussianNB
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.tree import DecisionTreeClassifier

    return {
        "Logistic regression": LogisticRegression(solver="liblinear", random_state=0),
        "Naive Bayes": GaussianNB(),
        "Decision tree": DecisionTreeClassifier(random_state=0),
        BEYOND_THE_CORRECTION: KNeighborsClassifier(),
    }


def cross_validated(classifier: Any, folds: int) -> xr.Dataset:
    """Pairs of classifiers that are equally good: each sees its own features of the same examples.

    All have the same classes and splits, so any two that were fitted make a pair.
    """
    import sklearn
    from sklearn.model_selection import RepeatedStratifiedKFold

    rng, classes = np.random.default_rng(folds), np.arange(EXAMPLES) % 2
    splitter = RepeatedStratifiedKFold(n_splits=folds, n_repeats=folds, random_state=0)
    splits, scores = list(splitter.split(classes, classes)), []
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for x in rng.normal(0.6 * classes[:, None], 1, (DATA_SETS, EXAMPLES, FEATURES)):
            for train, test in splits:
                guesses = classifier.fit(x[train], classes[train]).predict(x[test])
                scores.append(np.mean(guesses == classes[test]))
    each, first = (
        np.reshape(scores, (DATA_SETS, folds, folds)),
        rng.integers(DATA_SETS, size=TRIALS),
    )
    second = (first + rng.integers(1, DATA_SETS, TRIALS)) % DATA_SETS
    dims = "trial", "repeat", "fold"
    return xr.Dataset({"a": (dims, each[first]), "b": (dims, each[second])})


def over_looks(
    effect: float, trials: int = 2 * TRIALS, by_hand: bool = False
) -> tuple[float, float]:
    """How often a bound of 0 holds in the end, and the mean number of seeds that it takes."""
    keys = {} if by_hand else {"max_replicates": LAST_LOOK}
    going, held, seeds = np.random.default_rng(0).normal(effect, 1, (trials, LAST_LOOK)), 0, 0
    for count in claim("a", above=0, max_replicates=LAST_LOOK).looks:
        holds, fails = outcomes(cube_of({"a": going[:, :count]}), "a", 0, **keys)
        stops = holds | fails | (count == LAST_LOOK)
        held, seeds = held + holds.sum(), seeds + count * stops.sum()
        if not len(going := going[~stops]):
            break
    return held / trials, seeds / trials


def table(header: list[str], rows: list[list[str]]) -> Iterator[str]:
    yield f"| {' | '.join(header)} |"
    yield "|" + "---|" * len(header)
    yield from (f"| {' | '.join(row)} |" for row in rows)


def publish(name: str, header: list[str], rows: list[list[str]]) -> None:
    print(text := "\n".join(table(header, rows)), end="\n\n")
    between = rf"(?s)(<!-- {name} -->\n).*?(<!-- /{name} -->)"
    page = re.sub(between, lambda m: f"{m[1]}{text}\n{m[2]}", PAGE.read_text(encoding="utf-8"))
    PAGE.write_text(page, encoding="utf-8")


def spelled(keys: dict[str, Any]) -> str:
    return ", ".join(f"`{key} = {json.dumps(given)}`" for key, given in keys.items()) or "none"


def entry(found: tuple[float, float] | np.ndarray) -> str:
    return f"{found[0]:.1%}, {found[1]:.1%}"


def publish_designs() -> list[str]:
    """Each of these three gives the designs that missed their target."""
    designs = [(c.data, c.keys, c.has_target, functools.partial(rates, c)) for c in CASES]
    designs.append(("Twenty points", {}, True, rates_of_points))
    missed, rows = [], []
    for name, keys, has_target, measure in designs:
        found = [measure(count) for count in COUNTS]
        rows.append([name, spelled(keys), *map(entry, found)])
        if has_target and np.max(found) > MOST_FALSE:
            missed.append(name)
    publish("designs", ["Data", "Key", *(f"{count} replicates" for count in COUNTS)], rows)
    return missed


def publish_folds() -> list[str]:
    missed, rows = [], []
    for name, classifier in classifiers().items():
        cubes = [cross_validated(classifier, folds) for folds in (5, 10)]
        tried = [(cubes[0], {}), (cubes[1], {}), *((cubes[1], keys) for keys in OTHER_WAYS)]
        found = [
            outcomes(cube, "a - b", 0, replicate=["repeat", "fold"], **keys).mean(axis=1)
            for cube, keys in tried
        ]
        rows.append([name, *map(entry, found)])
        if np.max(found[:2]) > MOST_FALSE:
            missed.append(name)
    header = ["Classifier", "5 by 5", "10 by 10", *map(spelled, OTHER_WAYS)]
    publish("folds", header, rows)
    return missed


def publish_looks() -> list[str]:
    looks = {effect: over_looks(effect) for effect in (0, 0.5, 1, 2)}
    rows = [
        [f"{effect:g}", f"{held:.1%}", f"{seeds:.1f}", f"{over_looks(effect, by_hand=True)[0]:.1%}"]
        for effect, (held, seeds) in looks.items()
    ]
    header = ["True effect, in deviations", "Holds", "Seeds, on average", "Holds, doubling by hand"]
    publish("looks", header, rows)
    is_met = looks[0][0] <= MOST_FALSE_OVER_LOOKS and looks[2][1] < LAST_LOOK / 4
    return [] if is_met else ["max_replicates"]


def main() -> int:
    missed = [*publish_designs(), *publish_looks(), *publish_folds()]
    print(f"Missed: {', '.join(missed)}" if missed else "Every target is met.")
    return int(bool(set(missed) - {BEYOND_THE_CORRECTION}))


if __name__ == "__main__":
    sys.exit(main())

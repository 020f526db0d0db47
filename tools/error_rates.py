"""How often each interval is wrong, on seeded data whose truth is known.

Each trial is a point of one claim, judged by the engine with its bound on the truth. Rewrites the
tables in docs/verdicts.md, and exits 1 if a default or `max_replicates` misses its target.
"""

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
from claimcube.verdicts.judgement import Point

PAGE = Path(__file__).parents[1] / "docs/verdicts.md"
COUNTS = 5, 10, 30
TRIALS = 20_000
MOST_FALSE = 0.035
FIRST_LOOK, LAST_LOOK, MOST_FALSE_OVER_LOOKS = 5, 40, 0.025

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
    return {"a": truth * rng.lognormal(size=shape), "b": rng.lognormal(size=shape)}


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


@dataclass(frozen=True)
class Case:
    data: str
    draw: Draw
    truths: tuple[float, ...] = (0,)  # the table has the worst of them
    value: str = "a"
    keys: dict[str, Any] = field(default_factory=dict)
    has_target: bool = False


RATES, GAPS, MEAN = (0.1, 0.5, 0.7, 0.9, 0.99), (0, 0.1, 0.4, 0.8), (-math.exp(0.5),)
T, BOOTSTRAP, WILCOXON = ({"interval": name} for name in ("t", "bootstrap", "wilcoxon"))
UNPAIRED, BY_TOPIC = {"paired": False}, {"cluster": "topic"}
CASES = (
    Case("Normal", normal, has_target=True),
    Case("Normal", normal, keys=BOOTSTRAP),
    Case("Normal", normal, keys=WILCOXON),
    Case("0/1", successes, RATES, has_target=True),
    Case("0/1", successes, RATES, keys=T),
    Case("Paired 0/1", paired, GAPS, "a - b", has_target=True),
    Case("Paired 0/1", paired, GAPS, "a - b", T),
    Case("Lognormal ratio", lognormal, (1,), "a / b", has_target=True),
    Case("Lognormal ratio", lognormal, (1,), "a / b", T),
    Case("Two samples, unequal spread", unequal, (0,), "a - b", UNPAIRED),
    Case("Two samples of 0/1", two_rates, GAPS, "a - b", UNPAIRED),
    Case("Skewed, its mean", skewed, MEAN),
    Case("Skewed, its mean", skewed, MEAN, keys=BOOTSTRAP),
    Case("Skewed, its median", skewed, (-1,), 'a.median("seed")', BOOTSTRAP),
    Case("Clusters of 4", clustered((4,))),
    Case("Clusters of 4", clustered((4,)), keys=BY_TOPIC),
    Case("Clusters of 1 to 10", clustered((1, 2, 3, 4, 10)), keys=BY_TOPIC),
    Case("Clusters of 4, 0/1", clustered((4,), cut=True), (0.5,), keys=BY_TOPIC),
)


def claim(value: str, **keys: Any) -> Assertion:
    grid = {"seed": tuple(range(FIRST_LOOK))}
    experiment = Experiment("s", "e", Path("s.toml"), Function("m:f"), replicate="seed", grid=grid)
    return assertion_of(ClaimTable(value=value, **keys), experiment)


def judged(assertion: Assertion, data: dict[str, np.ndarray]) -> list[Point]:
    arrays = {name: (("trial", "seed")[-x.ndim :], x.astype(float)) for name, x in data.items()}
    return judge(assertion, "finding", xr.Dataset(arrays)).judgement.points


def rates(case: Case, count: int, trials: int = TRIALS) -> tuple[float, float]:
    """The least coverage, and the most that `above` the truth falsely holds."""
    if case.keys == BOOTSTRAP:
        trials = min(trials, MOST_POINTS // (1 if case.value == "a" else 2))
    covered, false = [], []
    for truth in case.truths:
        data = case.draw(np.random.default_rng(count), (trials, count), truth)
        points = judged(claim(case.value, above=truth, **case.keys), data)
        covered.append(sum(p.low <= truth <= p.high for p in points) / trials)
        false.append(sum(p.verdict == "holds" for p in points) / trials)
    return min(covered), max(false)


def over_looks(
    effect: float, trials: int = 2 * TRIALS, by_hand: bool = False
) -> tuple[float, float]:
    """How often `above = 0` holds in the end, and the mean number of seeds that it takes."""
    assertion = claim("a", above=0, max_replicates=LAST_LOOK)
    counts = assertion.looks
    if by_hand:
        assertion = claim("a", above=0)
    going, held, seeds = np.random.default_rng(0).normal(effect, 1, (trials, LAST_LOOK)), 0, 0
    for count in counts:
        verdicts = np.array([p.verdict for p in judged(assertion, {"a": going[:, :count]})])
        stops = (verdicts != "inconclusive") | (count == LAST_LOOK)
        held, seeds = held + (verdicts == "holds").sum(), seeds + count * stops.sum()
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


def main() -> int:
    missed, rows = [], []
    for case in CASES:
        found = [rates(case, count) for count in COUNTS]
        keys = [
            f"`{key} = {given!r}`".replace("'", '"').lower() for key, given in case.keys.items()
        ]
        cells = [f"{covered:.1%}, {false:.1%}" for covered, false in found]
        rows.append([case.data, ", ".join(keys) or "none", *cells])
        if case.has_target and max(false for _, false in found) > MOST_FALSE:
            missed.append(case.data)
    publish("coverage", ["Data", "Key", *(f"{count} replicates" for count in COUNTS)], rows)
    looks = {effect: over_looks(effect) for effect in (0, 0.5, 1, 2)}
    rows = [
        [f"{effect:g}", f"{held:.1%}", f"{seeds:.1f}", f"{over_looks(effect, by_hand=True)[0]:.1%}"]
        for effect, (held, seeds) in looks.items()
    ]
    header = ["True effect, in deviations", "Holds", "Seeds, on average", "Holds, doubling by hand"]
    publish("looks", header, rows)
    if looks[0][0] > MOST_FALSE_OVER_LOOKS or looks[2][1] >= LAST_LOOK / 4:
        missed.append("max_replicates")
    print(f"Missed: {', '.join(missed)}" if missed else "Every target is met.")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())

"""Training the transformer: batches, the rate, the gate's limits and restarts."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from substrates.text import ALPHABET, Symbols, TooShort
from substrates.transformer.design import CHUNK, Learner, Plan, Switches
from substrates.transformer.weights import CODES, SEGMENTS, initial, restart

STRIDE = 10  # steps in one call to the learner; measurements and restarts come between
WARM_UP = 0.1  # the share of training over which the rate rises and the gate's floor holds


@dataclass(frozen=True)
class Recipe:
    """The model's size, its optimiser and its task."""

    width: int
    layers: int
    heads: int
    spread: float  # of the embeddings, the blocks' outputs and any free codes, at the start
    context: int
    batch: int
    rate: float
    final_rate: float  # as a share of `rate`, reached in a straight line after the warm-up
    clip: float  # the largest gradient norm that is let through
    character_attention: bool = True  # without it, only concepts carry anything between characters
    ciphers: int = 1  # each sequence is written in one of this many alphabets


@dataclass(frozen=True)
class Arm:
    """What an arm with concepts adds to a recipe."""

    switches: Switches
    free_codes: bool = True  # each code has a vector of its own, beside the segment's map
    gate_start: float = 0.0
    gate_floor: float = -np.inf  # during the warm-up
    gate_held: bool = False
    restart_every: int | None = None  # steps
    dead_after: int = 1  # steps without use


class Training:
    """One model as it learns. `arm=None` is the dense model.

    A seed gives every arm the same starting blocks and the same batches, so arms can be paired.
    """

    def __init__(
        self,
        learner: type[Learner],
        text: Symbols,
        recipe: Recipe,
        arm: Arm | None,
        steps: int,
        seed: int,
    ) -> None:
        _check(recipe, arm, steps)
        starting, ordering, self._restarting = np.random.default_rng(seed).spawn(3)
        self.recipe, self.arm, self.steps, self.step = recipe, arm, steps, 0
        self.weights = initial(
            starting,
            width=recipe.width,
            layers=recipe.layers,
            heads=recipe.heads,
            spread=recipe.spread,
            concepts=arm is not None,
            free_codes=arm is not None and arm.free_codes,
            character_attention=recipe.character_attention,
        )
        if arm:
            self.weights["concept"]["gate"] = np.float32(max(arm.gate_start, arm.gate_floor))
        self.last_used = np.zeros((SEGMENTS, CODES), np.intp)
        self.learner = learner(self.weights, arm.switches if arm else None, recipe.clip)
        self._batches = batches(text, recipe, ordering)
        self._states = np.empty(0)

    def advance(self) -> NDArray[np.float32]:
        """Take STRIDE steps; gives each one's gradient norm, before clipping."""
        if self.arm and self._restart_is_due(self.arm):
            dead = self.step - self.last_used >= self.arm.dead_after
            self.weights = restart(self.weights, dead, self._states, self._restarting)
            self.last_used[dead] = self.step
        steps = self.step + 1 + np.arange(STRIDE)
        self.weights, norms, used, self._states = self.learner.take_steps(
            self.weights, self.plan(steps)
        )
        if self.arm:
            latest = (np.asarray(used) * steps[:, None, None]).max(axis=0)
            self.last_used = np.maximum(self.last_used, latest)
        self.step += STRIDE
        return np.asarray(norms)

    def _restart_is_due(self, arm: Arm) -> bool:
        return bool(self.step and arm.restart_every and self.step % arm.restart_every == 0)

    def plan(self, steps: NDArray[np.intp]) -> Plan:
        """The next batches, with the rate and the gate's limits at `steps`, counted from 1."""
        done = steps / self.steps
        rate = self.recipe.rate * np.interp(done, [0, WARM_UP, 1], [0, 1, self.recipe.final_rate])
        low, high = np.full(len(steps), -np.inf), np.full(len(steps), np.inf)
        if self.arm and self.arm.gate_held:
            low[:] = high[:] = self.arm.gate_start
        elif self.arm:
            low[done <= WARM_UP] = self.arm.gate_floor
        batch = np.stack([next(self._batches) for _ in steps])
        return Plan(batch, *(each.astype(np.float32) for each in (rate, low, high)))


def _check(recipe: Recipe, arm: Arm | None, steps: int) -> None:
    if recipe.context % CHUNK or recipe.context < 2 * CHUNK:
        raise ValueError(f"context must be two or more chunks of {CHUNK}: got {recipe.context}")
    if recipe.ciphers < 1:
        raise ValueError(f"ciphers must be at least 1: got {recipe.ciphers}")
    if arm and arm.dead_after < 1:
        raise ValueError(f"dead_after must be at least 1 step: got {arm.dead_after}")
    counts = {"steps": steps, "restart_every": arm.restart_every if arm else None}
    for name, count in counts.items():
        if count is not None and (count <= 0 or count % STRIDE):
            raise ValueError(f"{name} must be a positive multiple of {STRIDE}: got {count}")


def batches(text: Symbols, recipe: Recipe, rng: np.random.Generator) -> Iterator[Symbols]:
    """Endless (B, T + 1) batches. A pass predicts each character once, in shuffled sequences."""
    if len(text) <= (needed := recipe.batch * recipe.context):
        raise TooShort(f"a batch needs {needed + 1:,} characters, and got {len(text):,}")
    sequences = sliding_window_view(text, recipe.context + 1)[:: recipe.context]
    keys = cipher_keys(recipe.ciphers)
    while True:
        order = rng.permutation(len(sequences))
        for rows in order[: len(order) - len(order) % recipe.batch].reshape(-1, recipe.batch):
            batch = sequences[rows]
            if recipe.ciphers > 1:
                batch = keys[rng.integers(recipe.ciphers, size=(len(batch), 1)), batch]
            yield batch


def cipher_keys(ciphers: int) -> Symbols:
    """A permutation of the alphabet in each row, whatever the seed. The first changes nothing."""
    rng = np.random.default_rng(0)
    shuffled = [rng.permutation(ALPHABET) for _ in range(ciphers - 1)]
    return np.array([np.arange(ALPHABET), *shuffled], np.uint8)

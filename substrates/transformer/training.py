"""Training the transformer: batches, the compiled steps, restarts, and what is measured."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from substrates.text import ALPHABET, Symbols, TooShort
from substrates.transformer import model
from substrates.transformer.model import CHUNK, Switches
from substrates.transformer.weights import CODES, SEGMENTS, Weights, initial, restart

STRIDE = 10  # steps in one compiled call; measurements and restarts come between calls
WARM_UP = 0.1  # the share of training over which the rate rises and the gate's floor holds

# Compiling in one piece keeps it, too, to one core.
compiled = functools.partial(jax.jit, compiler_options={"xla_cpu_parallel_codegen_split_count": 1})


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


class Plan(NamedTuple):
    """The settings of a step, or of several along the first axis."""

    batch: NDArray[np.uint8]  # (B, T + 1)
    rate: NDArray[np.float32]
    gate_low: NDArray[np.float32]
    gate_high: NDArray[np.float32]


class Training:
    """One model as it learns. `arm=None` is the dense model.

    A seed gives every arm the same starting blocks and the same batches, so arms can be paired.
    """

    def __init__(
        self, text: Symbols, recipe: Recipe, arm: Arm | None, steps: int, seed: int
    ) -> None:
        _check(recipe, arm, steps)
        starting, ordering, self._restarting = np.random.default_rng(seed).spawn(3)
        self.recipe, self.arm, self.steps, self.step = recipe, arm, steps, 0
        # On the device from the start, or every call would copy them there one by one.
        self.switches = jax.device_put(arm.switches) if arm else None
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
        self._moments = _fresh_moments(self.weights)
        self._batches = batches(text, recipe, ordering)
        self._states = np.empty(0)

    def advance(self) -> NDArray[np.float32]:
        """Take STRIDE steps; gives each one's gradient norm, before clipping."""
        if self.arm and self._restart_is_due(self.arm):
            dead = self.step - self.last_used >= self.arm.dead_after
            self.weights = restart(self.weights, dead, self._states, self._restarting)
            self.last_used[dead] = self.step
        steps = self.step + 1 + np.arange(STRIDE)
        (self.weights, self._moments), (norms, used, states) = _take_steps(
            self.weights, self._moments, self.plan(steps), self.switches, self.recipe.clip
        )
        if self.arm:
            latest = (np.asarray(used) * steps[:, None, None]).max(axis=0)
            self.last_used = np.maximum(self.last_used, latest)
            self._states = np.asarray(states)[-1]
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


def loss(weights: Weights, batch: Array, switches: Switches | None) -> tuple[Array, Any]:
    """What training minimises; and which codes were used, and by which states."""
    logits, concepts = model.forward(weights, batch[:, :-1], switches)
    total = model.cross_entropy(logits, batch[:, 1:])
    if concepts is None or switches is None:
        return total, (None, None)
    total += switches.ncp_weight * model.next_concept_loss(concepts, switches)
    total += model.quantiser_loss(concepts, switches)
    return total, (concepts.chosen.sum(axis=(1, 2)) > 0, concepts.states)


def _optimiser(clip: float) -> optax.GradientTransformation:
    # On one long vector it compiles to a few loops, not a few for every weight.
    return optax.flatten(optax.chain(optax.clip_by_global_norm(clip), optax.scale_by_adam()))


@compiled
def _fresh_moments(weights: Weights) -> Any:
    return _optimiser(np.inf).init(weights)


@compiled
def _take_steps(
    weights: Weights, moments: Any, plans: Plan, switches: Switches | None, clip: float
) -> Any:
    def step(carried: tuple[Weights, Any], plan: Any) -> Any:
        weights, moments = carried
        gradient, (used, states) = jax.grad(loss, has_aux=True)(weights, plan.batch, switches)
        direction, moments = _optimiser(clip).update(gradient, moments)
        weights = jax.tree.map(lambda w, d: w - plan.rate * d, weights, direction)
        if switches is not None:
            gate = weights["concept"]["gate"]
            weights["concept"]["gate"] = gate.clip(plan.gate_low, plan.gate_high)
        norm = jnp.linalg.norm(jnp.concat([leaf.ravel() for leaf in jax.tree.leaves(gradient)]))
        return (weights, moments), (norm, used, states)

    return jax.lax.scan(step, (weights, moments), plans)

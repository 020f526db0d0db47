"""Training and reading the model as compiled JAX programs, which all arms with concepts share."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from substrates.text import Symbols
from substrates.transformer.design import CHUNK, Concepts, Plan, Steps, Switches, describe
from substrates.transformer.on_jax import model
from substrates.transformer.weights import Weights

# Compiling in one piece keeps it, too, to one core.
compiled = functools.partial(jax.jit, compiler_options={"xla_cpu_parallel_codegen_split_count": 1})


class JaxLearner:
    def __init__(self, weights: Weights, switches: Switches | None, clip: float) -> None:
        # On the device from the start, or every call would copy them there one by one.
        self._switches, self._clip = jax.device_put(switches), clip
        self._moments = _fresh_moments(weights)

    def take_steps(self, weights: Weights, plans: Plan) -> Steps:
        (weights, self._moments), (norms, used, states) = _take_steps(
            weights, self._moments, plans, self._switches, self._clip
        )
        return Steps(weights, norms, used, None if states is None else np.asarray(states)[-1])

    def measure(self, weights: Weights, batch: Symbols) -> dict[str, Array]:
        return _measure(weights, batch, self._switches)

    def distributions(self, weights: Weights, text: Symbols) -> Array:
        return _distributions(weights, text, self._switches)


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


@compiled
def _measure(weights: Weights, batch: Array, switches: Switches | None) -> dict[str, Array]:
    def cross_entropy(nudge: Array) -> tuple[Array, Concepts | None]:
        logits, concepts = model.forward(weights, batch[:, :-1], switches, nudge)
        return model.cross_entropy(logits, batch[:, 1:]), concepts

    still = jnp.zeros((len(batch), (batch.shape[1] - 1) // CHUNK, weights["embed"].shape[1]))
    (val_ce, concepts), at_states = jax.value_and_grad(cross_entropy, has_aux=True)(still)
    if concepts is None or switches is None:
        return {"val_ce": val_ce}
    return describe(concepts, switches.commitment) | {
        "val_ce": val_ce,
        "ce_gradient": jnp.linalg.norm(at_states.ravel()),
        "gate": weights["concept"]["gate"],
    }


@compiled
def _distributions(weights: Weights, text: Array, switches: Switches | None) -> Array:
    return jax.nn.softmax(model.forward(weights, text, switches)[0])

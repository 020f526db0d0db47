"""A matrix product whose gradient stays on XLA's fast CPU kernels."""

import jax
from jax import Array
from jax.lax import optimization_barrier


@jax.custom_vjp
def product(left: Array, right: Array) -> Array:
    """`left @ right`, where `right` is one matrix or a stack like `left`."""
    return left @ right


def _backward(factors: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    left, right = factors
    to_left = gradient @ right.mT
    if right.ndim == 2:
        left, gradient = left.reshape(-1, left.shape[-1]), gradient.reshape(-1, gradient.shape[-1])
    # Copy whichever factor is the narrower.
    if left.shape[-1] <= gradient.shape[-1]:
        return to_left, _transposed_times(left, gradient)
    return to_left, _transposed_times(gradient, left).mT


def _transposed_times(first: Array, second: Array) -> Array:
    # XLA folds a transpose on either side of a product into it, and then runs it through a
    # general routine that is four times slower than copying.
    return _written_out(_written_out(first.mT) @ second)


def _written_out(x: Array) -> Array:
    # Flat, or XLA may keep the transpose as a layout, on which its small products abort.
    return optimization_barrier(x.ravel()).reshape(x.shape)


product.defvjp(lambda left, right: (left @ right, (left, right)), _backward)

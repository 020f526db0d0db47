"""Automatic differentiation that is done once.

Running the model on a tape computes nothing. It lists the kernel calls of the forward pass, on
buffers that stay in place, and then those of the backward pass. A training step replays the list.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from substrates.transformer.on_numba import kernels
from substrates.transformer.on_numba.kernels import Floats
from substrates.transformer.on_numba.lanes import LANES
from substrates.transformer.on_numba.tiling import DENSE, Sparsity, tiles

View = Callable[[Floats], Floats]


def aligned(*shape: int) -> Floats:
    """Zeros that start at a cache line, which lanes then fill exactly.

    Rows are an odd number of lines apart, or a column would crowd into one corner of the cache.
    """
    padded = (*shape[:2], shape[2] | 1, *shape[3:])
    memory = np.zeros(math.prod(padded) + LANES, np.float32)
    start = -memory.ctypes.data // memory.itemsize % LANES
    return memory[start : start + math.prod(padded)].reshape(padded)[:, :, : shape[2]]


@dataclass(eq=False)
class Buffer:
    values: Floats
    gradient: Floats | None = None  # until the backward pass reaches it
    written_at: int = 0  # the number of rules on the tape when it was last written


@dataclass(frozen=True)
class Tensor:
    """A view of one buffer's values. Its gradient goes to the same view of `grad_target`."""

    buffer: Buffer
    grad_target: Buffer | None
    view: View = np.asarray

    @staticmethod
    def of(values: Floats, gradient: Floats | None = None) -> "Tensor":
        buffer = Buffer(values, gradient)
        return Tensor(buffer, None if gradient is None else buffer)

    @property
    def values(self) -> Floats:
        return self.view(self.buffer.values)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[:3]

    def seen(self, view: View) -> "Tensor":
        return Tensor(self.buffer, self.grad_target, lambda array: view(self.view(array)))

    def with_gradient_to(self, other: "Tensor | None") -> "Tensor":
        """These values, whose gradient goes to a tensor of the same layout, or nowhere."""
        return Tensor(self.buffer, other.grad_target if other else None, self.view)

    @property
    def whole(self) -> "Tensor":
        return Tensor(self.buffer, self.grad_target)

    @property
    def T(self) -> "Tensor":
        return self.seen(_transposed)

    def split(self, parts: int) -> "Tensor":
        """(1, I, J) as (parts, I, J / parts)."""
        return self.seen(lambda x: x.reshape(x.shape[1], parts, -1, LANES).swapaxes(0, 1))


def _transposed(x: Floats) -> Floats:
    return x.swapaxes(1, 2)


class Tape:
    def __init__(self) -> None:
        self._calls: list[Callable[[], Any]] = []
        self._rules: list[Callable[[], None]] = []
        # Gradients take turns in a few buffers, which then stay in the processor's cache.
        self._spare: dict[tuple[int, ...], list[Floats]] = defaultdict(list)
        self._uncleared: dict[int, Floats] = {}  # buffers that are to be zero at their next use

    def replay(self) -> None:
        for call in self._calls:
            call()

    def differentiate(self, down_to: Tensor | None = None) -> Floats | None:
        """Add the backward pass: all of it, or enough for the gradient that it returns."""
        forward = len(self._calls)
        while len(self._rules) > (down_to.buffer.written_at if down_to else 0):
            self._rules.pop()()
        if down_to and down_to.buffer.gradient is None:
            del self._calls[forward:]
        return self._arrived(down_to) if down_to else None

    def call(self, kernel: Callable[..., Any], *arguments: Any) -> None:
        for argument in arguments:
            if self._is_first_use(argument):
                self._calls.append(partial(argument.base.view(np.uint8).fill, 0))  # a memset
        self._calls.append(kernels.bound(kernel, *arguments))

    def _product(self, a: Floats, b: Floats, out: Floats, sparsity: Sparsity) -> None:
        """`out` is all of its buffer, so the first product to reach that need not clear it."""
        needed = tiles(a.shape[1], a.shape[2], b.shape[2], sparsity)
        self.call(kernels.product, a, b, out, needed, not self._is_first_use(out))

    def _is_first_use(self, argument: Any) -> bool:
        return self._uncleared.pop(id(getattr(argument, "base", None)), None) is not None

    def _clear(self, array: Floats) -> None:
        self._uncleared[id(array.base)] = array

    def _arrived(self, x: Tensor) -> Floats | None:
        return None if x.buffer.gradient is None else x.view(x.buffer.gradient)

    def _gradient(self, x: Tensor) -> Floats:
        """Where to add to the gradient of x."""
        assert x.grad_target
        if x.grad_target.gradient is None:
            shape = x.grad_target.values.shape
            x.grad_target.gradient = (
                self._spare[shape].pop() if self._spare[shape] else aligned(*shape)
            )
            self._clear(x.grad_target.gradient)
        return x.view(x.grad_target.gradient)

    def _wrote(self, out: Tensor, rule: Callable[[Floats], None]) -> Tensor:
        """`rule` lists the calls that pass on the gradient of `out`, if it gets one."""

        def if_reached() -> None:
            if (gradient := self._arrived(out)) is not None:
                rule(gradient)

        self._rules.append(if_reached)
        out.buffer.written_at = len(self._rules)
        return out

    def _empty(self, *shape: int, view: View = np.asarray) -> Tensor:
        buffer = Buffer(aligned(*shape))

        def release(_: Floats) -> None:
            assert buffer.gradient is not None
            self._spare[shape].append(buffer.gradient)

        return self._wrote(Tensor(buffer, buffer, view), release)

    def zeros(self, *shape: int) -> Tensor:
        out = self._empty(*shape)
        self._clear(out.values)
        return out

    def add(self, x: Tensor, out: Tensor) -> Tensor:
        """out += x."""
        self.call(kernels.add, x.values, out.values)

        def rule(gradient: Floats) -> None:
            if x.grad_target:
                self.call(kernels.add, gradient, self._gradient(x))

        return self._wrote(out, rule)

    def product(
        self, a: Tensor, b: Tensor, out: Tensor | None = None, sparsity: Sparsity = DENSE
    ) -> Tensor:
        """a @ b, or out += a @ b. No earlier rule may need the values that `out` had."""
        out = out or self.zeros(*a.shape[:2], b.shape[2], LANES)
        groups, rows, columns = out.shape  # the kernel checks no index
        assert (a.shape[:2], b.shape) == ((groups, rows), (groups, a.shape[2], columns))
        self._product(a.values, b.values, out.values, sparsity)

        def rule(gradient: Floats) -> None:
            if a.grad_target:
                self._product(gradient, b.T.values, self._gradient(a), sparsity.of_a_gradient)
            if b.grad_target:
                self._product(a.T.values, gradient, self._gradient(b), sparsity.of_b_gradient)

        return self._wrote(out, rule)

    def rms_norm(self, x: Tensor) -> Tensor:
        """In a buffer of the same layout."""
        out = self._empty(*x.buffer.values.shape, view=x.view)
        factors = aligned(*x.shape[:2], 1, LANES)
        self.call(kernels.rms_norm, x.values, out.values, factors)

        def rule(gradient: Floats) -> None:
            if x.grad_target:
                self.call(
                    kernels.rms_norm_gradient, out.values, factors, gradient, self._gradient(x)
                )

        return self._wrote(out, rule)

    def relu(self, x: Tensor) -> Tensor:
        """In place."""
        self.call(kernels.keep_where_positive, x.values, x.values)
        return self._wrote(x, partial(self.call, kernels.keep_where_positive, x.values))

    def softmax(self, x: Tensor, scale: float = 1.0, bias: NDArray[Any] | float = 0.0) -> Tensor:
        """In place. Where the bias is -inf, it must be so to the end of the row."""
        reach = self._softmax(x, scale, bias)
        return self._wrote(x, partial(self.call, kernels.softmax_gradient, x.values, scale, reach))

    def _softmax(self, x: Tensor, scale: float, bias: NDArray[Any] | float) -> NDArray[np.intp]:
        biases = np.full(x.shape, bias, np.float32)
        reach: NDArray[np.intp] = np.isfinite(biases[0]).sum(axis=1)
        self.call(kernels.softmax, x.values, scale, biases, reach)
        return reach

    def cross_entropy(self, logits: Tensor, due: Tensor, shares: Floats) -> Floats:
        """Add its mean to the loss, with a share for each sequence. Gives the probabilities."""
        self._softmax(logits, 1.0, 0.0)
        self._pull(logits, due, 1 / logits.shape[1], shares)
        return logits.values

    def squared_error(self, a: Tensor, b: Tensor, weight: float, shares: Floats) -> None:
        """Add its mean to the loss, with a share for each sequence."""
        for one, other in (a, b), (b, a):
            self._pull(one, other, 2 * weight / math.prod(a.shape), shares)

    def _pull(self, x: Tensor, target: Tensor, factor: float, shares: Floats) -> None:
        def rule() -> None:
            if x.grad_target and factor:
                into = self._gradient(x)
                self.call(kernels.add_difference, x.values, target.values, factor, shares, into)

        self._rules.append(rule)

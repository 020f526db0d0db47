"""A tree of weights laid out in one long row, so that the optimiser is a single loop."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from substrates.transformer.on_numba import kernels
from substrates.transformer.on_numba.lanes import LANES
from substrates.transformer.on_numba.tape import Tensor, aligned
from substrates.transformer.on_numba.tiling import tiles
from substrates.transformer.weights import Weights

_BY_CODE = {"basis", "codes"}  # stored with their codes side by side, to be taken as lanes


def mapped(function: Callable[..., Any], tree: Any, *others: Any, name: str = "") -> Any:
    """The tree of `function(name, leaf, *the other trees' leaves)`."""
    if isinstance(tree, dict):
        return {k: mapped(function, v, *(o[k] for o in others), name=k) for k, v in tree.items()}
    if isinstance(tree, list):
        return [mapped(function, *branches) for branches in zip(tree, *others, strict=True)]
    return function(name, tree, *others)


class Flat:
    def __init__(self, weights: Weights) -> None:
        self._size = self._steps = 0
        parts = mapped(self._reserve, weights)
        shape = 1, 1, math.ceil(self._size / LANES), LANES
        self._values, self.gradient = aligned(*shape), aligned(*shape)
        self._moments = aligned(1, 2, *shape[2:])
        self.tensors: Weights = mapped(self._tensor, weights, parts)
        self.views: Weights = mapped(lambda _, tensor: tensor.values, self.tensors)

    def _reserve(self, _: str, leaf: Any) -> slice:
        self._size += leaf.size
        return slice(self._size - leaf.size, self._size)

    def _tensor(self, name: str, leaf: Any, part: slice) -> Tensor:
        shape = leaf.mT.shape if name in _BY_CODE else leaf.shape
        stored = Tensor.of(*(x.ravel()[part].reshape(shape) for x in (self._values, self.gradient)))
        return stored.T if name in _BY_CODE else stored

    def load(self, weights: Weights) -> None:
        mapped(lambda _, view, leaf: np.copyto(view, leaf), self.views, weights)

    def copy(self) -> Weights:
        return mapped(lambda _, view: view.copy(), self.views)

    def descend(self, rate: float, clip: float) -> float:
        """One step of Adam on the clipped gradient. Gives its norm before clipping."""
        square, whole = np.empty((1, 1, 1), np.float32), tiles(1, self.gradient.shape[2], 1)
        kernels.product(self.gradient, self.gradient.swapaxes(1, 2), square, whole, False)
        norm, self._steps = math.sqrt(square.item()), self._steps + 1
        shrink = clip / norm if norm > clip else 1.0
        rate, settled = rate / (1 - 0.9**self._steps), 1 - 0.999**self._steps
        kernels.adam(self._values, self.gradient, self._moments, shrink, rate, settled)
        return norm

"""Which cells a value reads."""

import itertools
from collections.abc import Iterator

import numpy as np

from claimcube.cubes.rows import published_cells
from claimcube.labels import Axes, checked_shape
from claimcube.spec.model import Test
from claimcube.value.evaluate import Outline
from claimcube.value.labelled import Labelled
from claimcube.value.syntax import variables


def cells_of_claim(test: Test) -> list[int]:
    """Flat positions on the grid. A mistake in the value's use of the grid is refused here."""
    outline = Outline(test.value, test.experiment.grid, test.replicate)
    if test.bound.about_published and test.published is None:
        # With nothing covered, judging says so, and needs a cube to say it on.
        return _positions(test.experiment.grid, _covered(test, outline)) or [0]
    return _positions(test.experiment.grid, (block for _, block in outline.reads()))


def _covered(test: Test, outline: Outline) -> Iterator[Axes]:
    """The reads of just those points that the published rows can be compared with."""
    marks = {name: published_cells(test.experiment, name) for name in variables(test.value)}
    axes = {dim: labels for dim, labels in outline.result.axes.items() if dim != test.replicate}
    for at in itertools.product(*axes.values()):
        reads = list(outline.reads({dim: (label,) for dim, label in zip(axes, at, strict=True)}))
        if all(np.isfinite(marks[name].part(block).values).all() for name, block in reads):
            yield from (block for _, block in reads)


def _positions(grid: Axes, blocks: Iterator[Axes]) -> list[int]:
    read = np.zeros(checked_shape(grid), bool)
    indexes = Labelled(grid, 0)
    for block in blocks:
        read[np.ix_(*([indexes.index(dim)[label] for label in block[dim]] for dim in grid))] = True
    return list(np.flatnonzero(read).tolist())

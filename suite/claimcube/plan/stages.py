"""Which labels a cell is given, and which cells of earlier experiments it needs."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from claimcube.claimfiles.model import Experiment, Only
from claimcube.labels import Axes, Label
from claimcube.plan.reads import points_of, strides_of


def applying(point: Mapping[str, Label], only: Only) -> dict[str, Label]:
    """Without the dimensions that `only` leaves out there."""
    return {dim: label for dim, label in point.items() if _applies(dim, point, only)}


def _applies(dim: str, point: Mapping[str, Label], only: Only) -> bool:
    return all(
        point.get(other) in labels and _applies(other, point, only)
        for other, labels in only.get(dim, {}).items()
    )


def covering(needed: Experiment, grid: Axes) -> Experiment:
    """With any seeds that `max_replicates` has added to the grid of one that needs it."""
    grown = {dim: tuple(dict.fromkeys((*own, *grid[dim]))) for dim, own in needed.grid.items()}
    return needed if grown == needed.grid else replace(needed, grid=grown)


def cells_needed(grid: Axes, cells: Iterable[int], needed: Axes) -> list[int]:
    """For each cell, the one on the `needed` grid that has the same labels."""
    offsets = {
        dim: {label: i * stride for i, label in enumerate(labels)}
        for (dim, labels), stride in zip(needed.items(), strides_of(needed), strict=True)
    }
    return [sum(offsets[dim][point[dim]] for dim in needed) for point in points_of(grid, cells)]

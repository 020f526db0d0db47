"""The keys that say how a claim's replicates become an interval, and which go together."""

from claimcube.claimfiles.model import Assertion, Experiment
from claimcube.claimfiles.schema import ClaimTable
from claimcube.claimfiles.syntax import collapses, dimensions, variables
from claimcube.errors import UsageError
from claimcube.labels import MAX_CELLS, size

_KEYS = "interval", "paired", "cluster", "confidence", "correct", "max_replicates"
_UNSET = ClaimTable()


def looks_of(most: int, experiment: Experiment, replicate: str | None) -> tuple[int, ...]:
    """The numbers of replicates at which a claim is judged: the grid's, doubled up to `most`."""
    if most is False or replicate is None:
        return ()
    if most is True:
        raise UsageError("max_replicates is a number of seeds, such as 40, or false")
    labels = experiment.grid.get(replicate, ())
    if set(map(type, labels)) != {int}:
        raise UsageError(
            f"max_replicates adds seeds, so it needs grid.{replicate} to list whole numbers"
        )
    looks = [len(labels)]
    if most <= len(labels):
        raise UsageError(f"max_replicates = {most} adds none to the grid's {len(labels)}")
    if (cells := size(experiment.grid) // len(labels) * most) > MAX_CELLS:
        raise UsageError(f"max_replicates would make {cells:,} cells; at most {MAX_CELLS:,}")
    while looks[-1] < most:
        looks.append(min(2 * looks[-1], most))
    return tuple(looks)


def check_inference(table: ClaimTable, assertion: Assertion) -> None:
    for key in (key for key in _KEYS if getattr(table, key) != getattr(_UNSET, key)):
        if assertion.replicate is None:
            raise UsageError(
                f"`{key}` needs a `replicate` dimension: an exact value has no interval"
            )
        if assertion.every:
            raise UsageError(f"`{key}` does not go with `every`, which uses no interval")
    if not 0.5 <= assertion.confidence < 1:
        raise UsageError(f"confidence = {table.confidence:g}: give a share such as 0.95 or 0.99")
    if assertion.replicate:
        for check in (_check_reductions, _check_unpaired, _check_cluster, _check_looks):
            check(assertion, assertion.replicate)


def _check_reductions(assertion: Assertion, replicate: str) -> None:
    covered = assertion.interval == "bootstrap" or assertion.statistic is None
    if not covered or any(collapses(side, replicate) for side in assertion.sides):
        raise UsageError(
            f"value: it reduces over {replicate!r}, the replicates. A value is computed for each "
            "replicate and judged by the interval of their mean; to hold each to the bound "
            "set `every = true`, or to treat them as data set `replicate = false`. With "
            f'`interval = "bootstrap"` it may end in .median("{replicate}")'
        )


def _check_unpaired(assertion: Assertion, replicate: str) -> None:
    if not assertion.paired and not (
        len(assertion.sides) == 2 and all(map(variables, assertion.sides))
    ):
        raise UsageError(
            "paired = false needs a value of the form A - B or A / B, with a sample on each side"
        )
    if not assertion.paired and len(set(assertion.sides)) == 1:
        raise UsageError("paired = false needs two samples, and both sides are the same")


def _check_cluster(assertion: Assertion, replicate: str) -> None:
    if (cluster := assertion.cluster) is None:
        return
    experiment = assertion.experiment
    if cluster in ("", replicate):
        raise UsageError(f"cluster names what groups the {replicate!r} replicates, such as a topic")
    if cluster in (*experiment.grid, *experiment.dims, *dimensions(assertion.value)):
        raise UsageError(
            f"cluster: {cluster!r} is a dimension, and a cluster is a column or a coordinate that "
            f"gives each {replicate} one group. Take it out of `dims`, or end the value in "
            f'.mean("{replicate}") and set replicate = "{cluster}"'
        )
    for clashes, what in (
        (not assertion.paired, "paired = false"),
        (assertion.interval == "wilcoxon", 'interval = "wilcoxon"'),
        (assertion.statistic == "median", "a median of the replicates"),
        (assertion.looks, "max_replicates"),
    ):
        if clashes:
            raise UsageError(f"`cluster` does not go with {what}, which needs independent ones")


def _check_looks(assertion: Assertion, replicate: str) -> None:
    if not assertion.looks:
        return
    if any(replicate in dimensions(side) for side in assertion.sides):
        raise UsageError(f"max_replicates adds to {replicate!r}, so the value must read all of it")
    rows = assertion.experiment.published
    if assertion.bound.about_published and any(replicate in row for row in rows):
        raise UsageError(f"max_replicates adds to {replicate!r}, beyond the published rows")

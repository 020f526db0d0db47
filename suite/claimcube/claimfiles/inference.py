"""The keys that say how a claim's replicates become an interval, and which go together."""

from claimcube.claimfiles.averages import halves
from claimcube.claimfiles.model import Assertion, Experiment
from claimcube.claimfiles.replication import Replicate
from claimcube.claimfiles.schema import ClaimTable
from claimcube.claimfiles.syntax import (
    AVERAGES,
    Along,
    Node,
    Pick,
    Relation,
    Select,
    collapses,
    dimensions,
    readings,
    variables,
    walk,
)
from claimcube.errors import UsageError
from claimcube.labels import MAX_CELLS, size

_KEYS = "interval", "paired", "cluster", "confidence", "correct", "max_replicates", "strata"
_UNSET = ClaimTable()


def looks_of(most: int, experiment: Experiment, replicate: Replicate) -> tuple[int, ...]:
    """The numbers of replicates at which a claim is judged: the grid's, doubled up to `most`."""
    if most is False or replicate is None:
        return ()
    if most is True:
        raise UsageError("max_replicates is a number of seeds, such as 40, or false")
    if not isinstance(replicate, str):
        raise UsageError("max_replicates adds seeds, so `replicate` must name one dimension")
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
    if given := [key for key in _KEYS if getattr(table, key) != getattr(_UNSET, key)]:
        if assertion.replicate is None:
            raise UsageError(
                f"`{given[0]}` needs a `replicate` dimension: an exact value has no interval"
            )
        if assertion.every:
            raise UsageError(f"`{given[0]}` does not go with `every`, which uses no interval")
    if not 0.5 <= assertion.confidence < 1:
        raise UsageError(f"confidence = {table.confidence:g}: give a share such as 0.95 or 0.99")
    if assertion.replicate:
        _check_folds(assertion)
        _check_statistic(assertion)
        _check_choices(assertion)
        _check_unpaired(assertion)
        _check_cluster(assertion)
        _check_looks(assertion)


def _refuse_clashes(key: str, clashes: dict[str, object], why: str) -> None:
    for what, is_given in clashes.items():
        if is_given:
            raise UsageError(f"{key} does not go with {what}, {why}")


def _check_folds(assertion: Assertion) -> None:
    if (dim := assertion.fold_dim) is None:
        return
    otherwise = f"if {dim!r} holds no splits of the same data, set `folds = false`"
    clashes: dict[str, object] = {
        f'interval = "{assertion.interval}"': assertion.interval in ("bootstrap", "wilcoxon"),
        "`cluster`": assertion.cluster,
        "max_replicates": assertion.looks,
    }
    _refuse_clashes("cross-validation", clashes, f"which needs independent replicates; {otherwise}")
    if dim not in assertion.replicate_dims and any(collapses(x, dim) for x in assertion.sides):
        listed = ", ".join(f'"{name}"' for name in (*assertion.replicate_dims, dim))
        raise UsageError(
            f"value: the correction for cross-validation needs a number for each {dim}. Leave "
            f"out the average over it, and set replicate = [{listed}]; or {otherwise}"
        )


def _check_statistic(assertion: Assertion) -> None:
    """A value that reduces over the replicates is one number, which only resampling can judge."""
    if assertion.strata is not None and assertion.interval != "bootstrap":
        raise UsageError('`strata` needs interval = "bootstrap"')
    if assertion.strata in ("", *assertion.replicate_dims):
        raise UsageError("strata names the dimension within which the replicates are drawn")
    for dim in assertion.replicate_dims:
        steps = walk(assertion.value, criteria=False)
        can_resample = assertion.interval == "bootstrap" and not any(_picks(x, dim) for x in steps)
        if collapses(assertion.value, dim) and not can_resample:
            raise UsageError(
                f"value: it reduces over {dim!r}, the replicates. A value is computed for each "
                "replicate and judged by the interval of their mean; to hold each to the bound "
                "set `every = true`, or to treat them as data set `replicate = false`. With "
                f'`interval = "bootstrap"` it may be a statistic such as .median("{dim}"), but no '
                "extreme"
            )
    if assertion.is_resampled:
        clashes: dict[str, object] = {
            "several dimensions in `replicate`": len(assertion.replicate_dims) > 1,
            "`cluster`": assertion.cluster,
            "max_replicates": assertion.looks,
        }
        why = "since it draws from one dimension, within any `strata`"
        _refuse_clashes("the bootstrap of this statistic", clashes, why)


def _picks(node: Node, dim: str) -> bool:
    """Whether a step takes one label of a dimension, or relies on their order."""
    if isinstance(node, Along):
        return dim in node.dims and node.method not in (*AVERAGES, "rank", "dropna", "count")
    if isinstance(node, Pick):
        return dim in node.dims
    return isinstance(node, Select) and node.dim == dim and node.drops_dim


def _check_choices(assertion: Assertion) -> None:
    for node in walk(assertion.value):
        if not isinstance(node, Pick) or assertion.every:
            continue
        is_pooled = any(collapses(node.criterion, dim) for dim in assertion.replicate_dims)
        if is_pooled and set(readings(node.operand)) & set(readings(node.criterion)):
            raise UsageError(
                f"value: it chooses {node.dims[0]!r} by the numbers that it judges, so luck would "
                "pass for a gain. Choose by other data, such as a validation score"
            )


def _check_unpaired(assertion: Assertion) -> None:
    if assertion.paired:
        return
    value, sides = assertion.value, halves(assertion.value)
    if assertion.is_resampled:
        while isinstance(value, Select | Along):
            value = value.operand
        is_two = isinstance(value, Relation) and value.method == "prob_better"
        sides = (
            (value.first, value.second) if isinstance(value, Relation) and is_two else halves(value)
        )
    if not (len(sides) == 2 and all(map(variables, sides))):
        raise UsageError(
            "paired = false needs a value of the form A - B or A / B, with a sample on each side"
        )
    if len(set(sides)) == 1:
        raise UsageError("paired = false needs two samples, and both sides are the same")


def _check_cluster(assertion: Assertion) -> None:
    if (cluster := assertion.cluster) is None:
        return
    experiment, (replicate, *others) = assertion.experiment, assertion.replicate_dims
    if others and cluster not in assertion.replicate_dims:
        raise UsageError("cluster names one of the dimensions in `replicate`, where it has several")
    if not others and cluster in ("", replicate):
        raise UsageError(f"cluster names what groups the {replicate!r} replicates, such as a topic")
    if not others and cluster in (*experiment.grid, *experiment.dims, *dimensions(assertion.value)):
        raise UsageError(
            f"cluster: {cluster!r} is a dimension, and a cluster is a column or a coordinate that "
            f"gives each {replicate} one group. Take it out of `dims`, or set "
            f'replicate = ["{cluster}", "{replicate}"]'
        )
    clashes: dict[str, object] = {
        "paired = false": not assertion.paired,
        'interval = "wilcoxon"': assertion.interval == "wilcoxon",
        "a median of the replicates": assertion.statistic == "median",
        "max_replicates": assertion.looks,
    }
    _refuse_clashes("`cluster`", clashes, "which needs independent ones")


def _check_looks(assertion: Assertion) -> None:
    if not assertion.looks:
        return
    (replicate,) = assertion.replicate_dims
    if any(replicate in dimensions(side, criteria=False) for side in assertion.sides) or any(
        isinstance(node, Select) and node.dim == replicate for node in walk(assertion.value)
    ):
        raise UsageError(f"max_replicates adds to {replicate!r}, so the value must read all of it")
    rows = assertion.experiment.published
    if assertion.bound.about_published and any(replicate in row for row in rows):
        raise UsageError(f"max_replicates adds to {replicate!r}, beyond the published rows")

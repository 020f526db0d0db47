"""The keys `replicate` and `folds`, which an experiment gives and a claim may override."""

from dataclasses import dataclass

from claimcube.errors import UsageError

Replicate = str | tuple[str, ...] | None
# Cross-validation on one of these is independent of that on another, so they need no correction.
SEPARATE_DATA = "dataset", "data_set", "data set", "task"


@dataclass(frozen=True)
class Folds:
    """The dimension whose labels are splits of the same data."""

    dim: str | None = "fold"  # None where the user says that there is none
    count: int | None = None  # the k of k-fold, where the dimension holds several rounds of them


FOLDS = Folds()


def dims_of(replicate: Replicate) -> tuple[str, ...]:
    return (replicate,) if isinstance(replicate, str) else replicate or ()


def replicate_of(given: str | list[str] | bool | None, inherited: Replicate) -> Replicate:
    if given is None:
        return inherited
    if given is False:
        return None
    names = given if isinstance(given, list) else [given]
    dims = tuple(name for name in names if isinstance(name, str) and name)
    if not dims or len(set(dims)) < len(names):
        raise UsageError(
            'replicate names a dimension, such as "seed", or lists different ones, or is false'
        )
    return dims[0] if len(dims) == 1 else dims


def folds_of(given: str | dict[str, int] | bool | None, inherited: Folds) -> Folds:
    match given:
        case None:
            return inherited
        case False:
            return Folds(None)
        case str() if given:
            return Folds(given)
        case dict() if len(given) == 1 and min(given.values()) >= 2:
            return Folds(*next(iter(given.items())))
    raise UsageError(
        'folds names a dimension, such as "split", or gives the k of its k-fold cross-validation, '
        "as in { split = 5 }, or is false"
    )

"""The options that commands share. Each command names the groups that it uses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypedDict

from claimcube.errors import UsageError, nearest

if TYPE_CHECKING:  # `--help` reads this module, and needs nothing else
    from claimcube.git import Checkout
    from claimcube.output.listener import Listener

COMBINATIONS = 32  # of alternatives that `robustness` judges, at most, unless told otherwise
UNUSED_DAYS = 30  # after which `cache prune` drops a result
FACTOR, BUDGET = 1.05, 60  # of `bench`: now over base at most, and seconds for a benchmark


class Locating(TypedDict, total=False):
    claims: Path | str | None
    preset: str | None
    listener: "Listener"


class Choosing(Locating, total=False):
    kind: str | Sequence[str]


class Cached(TypedDict, total=False):
    cache: Path | str | None


class Overriding(Cached, total=False):
    inputs: Mapping[str, Path | str]
    settings: Mapping[str, Any]


class Running(Cached, total=False):
    jobs: int | None
    scheduler: str | None
    timeout: float | None
    fresh: bool


class CheckOptions(Choosing, Overriding, Running): ...


class RecordOptions(Choosing, Running): ...


class ReportOptions(Choosing, Overriding): ...


class KeepOptions(Choosing, Overriding): ...


class ShareOptions(Choosing, Overriding): ...


class ExplainOptions(Locating, Overriding): ...


class CubeOptions(Locating, Overriding, Running): ...


class BisectOptions(Locating, Running): ...


class BenchOptions(Cached, total=False):
    listener: "Listener"


def names_in(group: type) -> frozenset[str]:
    return frozenset(group.__annotations__)


@dataclass(frozen=True)
class Options:
    claims: Path | str | None = None
    preset: str | None = None
    kind: str | Sequence[str] = ()
    inputs: Mapping[str, Path | str] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    jobs: int | None = None
    scheduler: str | None = None
    timeout: float | None = None
    fresh: bool = False
    no_run: bool = False  # judge from the cache, and say what would have to run
    cache: Path | str | None = None
    listener: "Listener | None" = None
    checkout: "Checkout | None" = None

    @classmethod
    def of(cls, given: Mapping[str, Any], group: type) -> Self:
        known = names_in(group)
        if unknown := given.keys() - known:
            name = min(unknown)
            hint = nearest(name, sorted(known - {"listener"}))
            raise UsageError(f"this command has no use for `{name}`; {hint}")
        if (jobs := given.get("jobs")) is not None and jobs < 1:
            raise UsageError(f"--jobs must be at least 1, not {jobs}")
        if (timeout := given.get("timeout")) is not None and not timeout > 0:
            raise UsageError(f"--timeout must be a number of seconds above 0, not {timeout:g}")
        return cls(**given)

    @property
    def kinds(self) -> Sequence[str]:
        return [self.kind] if isinstance(self.kind, str) else self.kind

"""What the commands share: their options, and a way to follow a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

if TYPE_CHECKING:
    from claimcube.cells.code import Checkout
    from claimcube.cells.inputs import Found
    from claimcube.judging.verdict import Verdict


COMBINATIONS = 32  # of alternatives that `robustness` judges, at most, unless told otherwise


class Listener:
    """Told of a run as it goes. This one ignores it all."""

    def began(self, suite_is_bundled: bool, inputs: Sequence["Found"]) -> None:
        pass

    def progressed(self, done: int, total: int, experiment: str) -> None:
        pass

    def judged(self, verdicts: Sequence["Verdict"]) -> None:
        pass

    def ended(self, cells_run: int, cells_cached: int) -> None:
        pass

    def warned(self, message: str) -> None:
        pass


class Shared(TypedDict, total=False):
    """The keywords that every function of the Python API takes."""

    claims: Path | str | None
    kind: str | Sequence[str]
    inputs: Mapping[str, Path | str]
    settings: Mapping[str, Any]
    jobs: int | None
    scheduler: str | None
    cache: Path | str | None
    listener: Listener


@dataclass(frozen=True)
class Options:
    claims: Path | str | None = None
    kind: str | Sequence[str] = ()
    inputs: Mapping[str, Path | str] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    jobs: int | None = None
    scheduler: str | None = None
    cache: Path | str | None = None
    listener: Listener = field(default_factory=Listener)
    checkout: "Checkout | None" = None

    @property
    def kinds(self) -> Sequence[str]:
        return [self.kind] if isinstance(self.kind, str) else self.kind

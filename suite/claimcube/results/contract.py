"""What every kind of experiment is asked, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from claimcube.claimfiles.model import Experiment, Origin
from claimcube.git import Checkout
from claimcube.labels import Label
from claimcube.results.measurements import Measurements

if TYPE_CHECKING:
    import xarray as xr

# By each cell's flat position on the grid; or whole, where the results have no cells.
Measured: TypeAlias = "Mapping[int, Measurements] | xr.Dataset"
# In a Dataset's encoding: the names that the results have, and that no one asked to read.
UNREAD = "claimcube_unread"
# There too, by variable: a function from a point to why its cell is no number, if it is none.
CAUSES = "claimcube_causes"
TIMED = "timed"  # what timings rest on: they move from run to run, and that is no drift


@dataclass(frozen=True)
class FoundInput:
    name: str
    path: Path
    digest: str
    origin: Literal["declared", "stand-in", "own"]
    label: str
    why: str = ""  # for a stand-in: what is wrong with the declared input
    stamps: object = field(default=None, compare=False, repr=False)  # of its files, when read
    read_at: int = field(default=0, compare=False, repr=False)

    def __str__(self) -> str:
        notes = {"declared": "", "stand-in": " (a stand-in)", "own": " (your own)"}
        return f"{self.name} = {self.label}{notes[self.origin]}"


@dataclass(frozen=True, eq=False)
class Request:
    """The part of an experiment that one claim reads."""

    experiment: Experiment
    cells: Sequence[int]  # flat positions on the grid, ascending
    variables: Sequence[str] | None = None  # None for all
    inputs: tuple[FoundInput, ...] = ()  # in the order of `Experiment.all_inputs`
    coordinates: Sequence[str] = ()  # names that are read as labels, such as a cluster's
    urgent: bool = False  # answered before any that is not


@dataclass(frozen=True)
class Problem:
    """Why there are no results."""

    verdict: Literal["skipped", "error"]
    reason: str
    traceback: str | None = None


@dataclass(frozen=True)
class Rerun:
    """Why a cell would run."""

    cause: Literal["new", "changed", "never cached"]
    why: str
    seconds: float | None = None  # that it took when it last ran


@dataclass(frozen=True)
class Receipt:
    """What is known of a request's results before they are read."""

    request: Request
    digest: str = ""  # differs whenever the numbers do, so that their verdict can be cached
    rests_on: str = ""  # a digest of the code and inputs, the same on any machine
    problem: Problem | None = None
    seconds: Mapping[int, float] = field(default_factory=dict)  # that each finished cell took
    reruns: Mapping[int, Rerun] = field(default_factory=dict)  # of each cell that has not
    kept: Mapping[int, str] = field(default_factory=dict)  # why, of each cell that was kept
    provenance: Mapping[str, Any] = field(default_factory=dict)  # for a saved cube


@dataclass(frozen=True)
class Log:
    """Of a cell's last run."""

    at: dict[str, Label]
    # finished, outdated (it would run again), failed, interrupted, skipped, unfinished or not run
    state: str
    text: str = ""  # what it printed
    seconds: float | None = None
    peak_bytes: int | None = None  # the resident memory of its largest process
    folder: Path | None = None
    problem: str | None = None


class Progress:
    """Told of the work as it goes. This one ignores it all."""

    def progressed(self, done: int, total: int, experiment: str) -> None:
        pass

    def still_running(self, done: int, total: int, cells: Sequence[str]) -> None:
        """Now and then in a long run."""

    def warned(self, message: str) -> None:
        pass


@dataclass(frozen=True)
class RunOptions:
    cache: Path
    may_run: bool = True  # if not, only what is already known is given
    jobs: int | None = None
    scheduler: str | None = None
    checkout: Checkout | None = None
    fresh: bool = False  # run the cells again, and name any that differs from its cached result
    timeout: float | None = None
    progress: Progress = field(default_factory=Progress)
    seconds_a_cell: Mapping[str, float] = field(default_factory=dict)  # by experiment, as recorded
    experiments: Callable[[str], Experiment | None] = lambda _: None  # the project's, by ID
    # Called while the run only waits for cells, with the seconds since they began.
    meanwhile: Callable[[float], None] = lambda _: None
    # Called with a job, the store and some calls, so that it may add results or copy them.
    before_lookup: Callable[[Any, Any, Sequence[bytes]], None] = lambda *_: None


class Producer(ABC):
    """Gets the results of some kinds of experiment, for one run."""

    cells_run = 0
    cells_cached = 0

    def __init__(self, options: RunOptions) -> None:
        self.options = options

    @abstractmethod
    def obtain(self, requests: Sequence[Request]) -> Iterator[list[Receipt]]:
        """Do the work, cheapest first, and give each receipt as soon as its results are whole."""

    def add(self, requests: Sequence[Request]) -> bool:
        """Whether the present `obtain`, begun or not, will answer these too."""
        return False

    @abstractmethod
    def read(self, request: Request) -> Measured:
        """As much of the request as is known, and nothing else. Nothing is run."""

    def logs(self, request: Request) -> list[Log]:
        """Of its cells, if it runs any. Nothing is run."""
        return []

    def close(self) -> None:  # noqa: B027 (most have nothing to close)
        pass


class Kind(Origin, frozen=True):
    """A kind of experiment. Its fields are its keys in a claim file, and the first selects it."""

"""What passes between a run and its workers."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct, msgpack

from claimcube.labels import Label
from claimcube.results.dependencies.activity import Activity, UnseenWork
from claimcube.results.dependencies.of_hardware import Gpu
from claimcube.results.dependencies.places import Places
from claimcube.results.measurements import Measurements

MAX_BYTES = 900_000_000  # of one cell's result: SQLite takes no value of a gigabyte


class Outcome(Struct, array_like=True, omit_defaults=True, gc=False):
    """What became of a cell. Exactly one of `measurements`, `skipped` and `error` is set."""

    measurements: Measurements | None = None
    skipped: str | None = None
    error: str | None = None
    seconds: float = 0.0
    rests_on: str = ""
    folder: str = ""  # the digest of its own
    peak: int = 0  # bytes of memory, where it had a process of its own
    log: bytes = b""  # what it printed, compressed
    was_interrupted: bool = False  # its error is no doing of its own, so it may resume
    failed_in: str = ""  # the cell that it needs, if the error is that one's


_decode = msgpack.Decoder(Outcome).decode


def decoded(encoded: bytes, rests_on: str) -> Outcome:
    outcome = _decode(encoded)
    outcome.rests_on = rests_on
    return outcome


class Program(NamedTuple):
    words: tuple[str, ...]
    read: dict[str, str] | None  # None if it is run only to see what it uses
    dims: tuple[str, ...] = ()
    grid: tuple[str, ...] = ()  # the dimensions that have an empty label
    has_folder: bool = False


class Setting(NamedTuple):
    """Cells with equal settings can start from one loading of their code."""

    places: Places
    module: str  # empty for a program
    isolate: bool
    inputs: tuple[str, ...]  # counted whole already, so what is read of them needs no digest
    ignore: tuple[str, ...] = ()
    cpus: int = 1
    local_cache: str = ""  # for the worker's own databases, if the cache may be on a network disk
    outputs: str = ""  # the argument that takes a cell's own folder
    has_needs: bool = False
    inherited: tuple[str, ...] = ()  # dimensions that a function gets only if it takes them
    gpus: float = 0
    devices: tuple[Gpu, ...] = ()  # that it was given
    notebook: tuple[str, str] | None = None  # the path and the code of the module, if it is one

    @property
    def databases(self) -> str:
        return self.local_cache or self.places.cache


class Signature(NamedTuple):
    """Whose cells a batch has, to sign the files that they write."""

    experiment: str = ""
    definition: str = ""
    claim_file: str = ""
    replicate_dims: tuple[str, ...] = ()
    declared: bytes = b""  # a link


class Stage(NamedTuple):
    """The folders of one cell."""

    key: str  # names its own while that is unfinished
    state: str  # a digest of what its claim file declares
    may_resume: bool
    needed: dict[str, str]  # the digest of each that it needs, by the argument's name


class Cells(NamedTuple):
    points: list[dict[str, Label]]
    stages: list[Stage]  # for each point, if the experiment has `outputs` or `needs`
    devices: tuple[Gpu, ...] = ()


class Batch(NamedTuple):
    setting: Setting
    signature: Signature
    target: str | Program  # a function's name in the module
    fixed: bytes  # pickled keywords, so that no cell sees what another did to them
    points: list[dict[str, Label]]
    budget: float  # seconds after which the remaining points are handed back
    timeout: float | None
    inputs_verified: int  # when they were last known to be as their digests say
    stages: Sequence[Stage] = ()


class Loaded(NamedTuple):
    """Sent before a reply, as soon as a new process is ready for its first cell."""


class Ran(NamedTuple):
    outcome: bytes  # encoded
    base: bytes  # the key of what the loading used
    rest: bytes  # the key of what the cell used
    alone: bytes  # the key of what it would have used in a process of its own
    activity: Activity | None


class Reply(NamedTuple):
    ran: list[Ran]  # for the first points: at least one, and more if they are quick
    links: dict[bytes, bytes]
    loading: Activity
    inputs_touched: bool = False
    unseen: UnseenWork | None = None
    journal: str = ""  # the name of the worker's
    worker: str = ""  # its address, if it is on a cluster

"""What passes between a run and its workers."""

from typing import NamedTuple

from msgspec import Struct, msgpack

from claimcube.labels import Label
from claimcube.results.dependencies.activity import Activity, UnseenWork
from claimcube.results.dependencies.places import Places
from claimcube.results.measurements import Measurements

MAX_BYTES = 900_000_000  # of one cell's result: SQLite takes no value of a gigabyte


class Outcome(Struct, array_like=True, gc=False):
    """What became of a cell. Exactly one of `measurements`, `skipped` and `error` is set."""

    measurements: Measurements | None = None
    skipped: str | None = None
    error: str | None = None
    seconds: float = 0.0
    rests_on: str = ""


_decode = msgpack.Decoder(Outcome).decode


def decoded(encoded: bytes, rests_on: str) -> Outcome:
    outcome = _decode(encoded)
    outcome.rests_on = rests_on
    return outcome


class Program(NamedTuple):
    words: tuple[str, ...]
    read: dict[str, str] | None  # None if it is run only to see what it uses
    dims: tuple[str, ...] = ()


class Setting(NamedTuple):
    """Cells with equal settings can start from one loading of their code."""

    places: Places
    module: str  # empty for a program
    isolate: bool
    inputs: tuple[str, ...]  # counted whole already, so what is read of them needs no digest
    ignore: tuple[str, ...] = ()
    cpus: int = 1
    local_cache: str = ""  # for the worker's own databases, if the cache may be on a network disk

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


class Batch(NamedTuple):
    setting: Setting
    signature: Signature
    target: str | Program  # a function's name in the module
    fixed: bytes  # pickled keywords, so that no cell sees what another did to them
    points: list[dict[str, Label]]
    budget: float  # seconds after which the remaining points are handed back
    timeout: float | None
    inputs_verified: int  # when they were last known to be as their digests say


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

"""Take from a shared store the cells whose dependencies hold here."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from claimcube.results.cells.job import Job
from claimcube.results.cells.lookup import Lookup, shelf_of
from claimcube.results.cells.store import Row, Store
from claimcube.results.dependencies.links import NOTHING
from claimcube.results.sharing import index, outcomes, outputs, porting
from claimcube.results.sharing.index import Index, SharedCell
from claimcube.results.sharing.remote import Damaged, Remote, in_parallel, object_name
from claimcube.results.workers.folders import Folders
from claimcube.results.workers.messages import Outcome, decoded


class Offer(NamedTuple):
    """A shared cell, with the keys that its links have here."""

    cell: SharedCell
    base: bytes
    rest: bytes

    @property
    def call(self) -> bytes:
        return bytes.fromhex(self.cell.call)


class Puller:
    def __init__(self, remote: Remote, with_outputs: bool, warn: Callable[[str], None]) -> None:
        self._remote, self._outputs, self._warn = remote, with_outputs, warn
        self.asked: set[tuple[str, bytes]] = set()
        self.taken: set[tuple[str, bytes]] = set()
        self.present: set[tuple[str, bytes]] = set()  # whether they were taken or were here
        self.folders: dict[str, bool] = {}  # by digest, whether it is here now
        self.damaged: list[str] = []

    def __call__(self, job: Job, store: Store, calls: Sequence[bytes]) -> None:
        calls = [call for call in calls if (job.state, call) not in self.asked]
        self.asked.update((job.state, call) for call in calls)
        lookup = Lookup(job, store)
        held = lookup.current(calls)
        wanted = set(calls) - held.keys()
        newest: dict[bytes, Offer] = {}
        for offers in self._offers(job, store, lookup, wanted):
            for offer in offers:
                newest.setdefault(offer.call, offer)
            holding = [offer for offer in offers if lookup.holds(offer.base, offer.rest)]
            for row in self._take(job, store, holding):
                held[row.call] = row
                wanted.discard(row.call)
                self.taken.add((job.state, row.call))
        self.present.update((job.state, call) for call in held)
        # One that does not hold lets a check say what differs, and `keep` accept it.
        known = {row.call for row in store.latest(shelf_of(job), list(wanted))}
        self._take(job, store, [newest[call] for call in (wanted - known) & newest.keys()])
        if self._outputs:
            self._add_outputs(job, store, lookup, held)

    def _add_outputs(self, job: Job, store: Store, lookup: Lookup, rows: dict[bytes, Row]) -> None:
        """From any push of the same result, since the latest may have been made without them."""
        cache = job.setting.places.cache
        own = {call: decoded(row.outcome, "") for call, row in rows.items()}
        for digest in {outcome.folder for outcome in own.values()} - {""}:
            self.folders[digest] = Folders(cache).is_intact(digest)

        def is_whole(outcome: Outcome) -> bool:
            return bool(outcome.log) and self.folders.get(outcome.folder, True)

        wanted = {call for call, outcome in own.items() if not is_whole(outcome)}
        for offers in self._offers(job, store, lookup, wanted):
            logged = []
            for offer in offers:
                outcome, row = own[offer.call], rows[offer.call]
                try:
                    if self._complete(outcome, offer.cell, cache):
                        logged.append(row._replace(outcome=msgspec.msgpack.encode(outcome)))
                except Damaged as damage:
                    self._pass_over(damage)
                if is_whole(outcome):
                    wanted.discard(offer.call)
            store.put(shelf_of(job), logged)

    def _complete(self, own: Outcome, cell: SharedCell, cache: str) -> bool:
        """Fetch its folder and its log, if it is the same result. Says whether it gained a log."""
        needs_folder = cell.folder_object and not self.folders.get(own.folder, True)
        needs_log = cell.log_object and not own.log
        if not (needs_folder or needs_log):
            return False
        theirs = self._outcome(cell)
        if needs_folder and theirs.folder == own.folder:
            outputs.receive(self._remote, str(cell.folder_object), cache, own.folder)
            self.folders[own.folder] = True
        if needs_log and msgspec.msgpack.encode(theirs) == msgspec.msgpack.encode(own):
            own.log = outcomes.checked_log(self._remote.read(object_name(str(cell.log_object))))
            return True
        return False

    def _offers(
        self, job: Job, store: Store, lookup: Lookup, wanted: set[bytes]
    ) -> Iterator[list[Offer]]:
        """Each push's, the newest first, for as long as any cell is wanted."""
        folder = index.folder_of(job.scope)
        for name in index.newest_first(self._remote.listing(folder)) if wanted else ():
            try:
                yield self._read(f"{folder}/{name}", job, store, lookup, wanted)
            except Damaged as damage:
                self._pass_over(damage)
            if not wanted:
                return

    def _read(
        self, name: str, job: Job, store: Store, lookup: Lookup, wanted: set[bytes]
    ) -> list[Offer]:
        shared = index.from_json(name, self._remote.read(name), Index)
        if shared.scope != job.scope.decode():
            raise Damaged(f"{name} is of another experiment")
        cells = [cell for cell in shared.cells if bytes.fromhex(cell.call) in wanted]
        keys = [NOTHING]
        try:
            for link in shared.links if cells else ():
                used = porting.incoming(index.parsed(link), job.current.machine)
                keys.append(store.links.join([keys[parent] for parent in link.parents], used))
            offers = [Offer(cell, keys[cell.base], keys[cell.rest]) for cell in cells]
            for offer in offers:
                lookup.in_words(offer.base, offer.rest)
        except Exception as problem:  # if it were stored, every later check would fail on it
            raise Damaged(f"{name} cannot be compared with this machine ({problem})") from None
        return offers

    def _take(self, job: Job, store: Store, offers: Sequence[Offer]) -> list[Row]:
        inline = [self._row(offer) for offer in offers if offer.cell.outcome is not None]
        fetched = in_parallel(self._row, [o for o in offers if o.cell.outcome is None])
        rows = [row for row in (*inline, *fetched) if row]
        store.links.save(key for row in rows for key in (row.base, row.rest))
        store.put(shelf_of(job), rows)
        return rows

    def _row(self, offer: Offer) -> Row | None:
        cell = offer.cell
        try:
            outcome = msgspec.msgpack.encode(self._outcome(cell))
        except Damaged as damage:
            self._pass_over(damage)
            return None
        stored = min(cell.stored, time.time())  # whatever the other machine's clock said
        return Row(offer.base, offer.call, offer.rest, cell.rests_on, stored, outcome, cell.kept)

    def _outcome(self, cell: SharedCell) -> Outcome:
        if cell.outcome_object:
            return outcomes.checked(self._remote.read(object_name(cell.outcome_object)))
        return outcomes.checked(cell.outcome or b"")

    def _pass_over(self, damage: Damaged) -> None:
        if str(damage) not in self.damaged:
            self.damaged.append(str(damage))
            self._warn(f"Passed over in {self._remote.shown}: {damage}. A new push replaces it.")

"""Send the cells that hold here. An index goes last, so a killed push names nothing missing."""

from collections.abc import Sequence

import msgspec

from claimcube.results.cells.job import Job
from claimcube.results.cells.lookup import Lookup
from claimcube.results.cells.store import Row, Store
from claimcube.results.dependencies.links import NOTHING
from claimcube.results.sharing import index, outputs, porting
from claimcube.results.sharing.index import NO_LINK, Index, SharedCell, SharedLink
from claimcube.results.sharing.remote import Remote, in_parallel, object_name, sha256_of
from claimcube.results.workers.folders import Folders
from claimcube.results.workers.messages import decoded

_LARGEST_INLINE = 4096  # bytes of an outcome that stands in the index


class Pusher:
    def __init__(self, remote: Remote, with_outputs: bool) -> None:
        self._remote, self._outputs = remote, with_outputs
        self.folders: dict[str, str | None] = {}  # by digest, its list; None if it is not here
        self.sent: set[tuple[str, bytes]] = set()
        self.variables: set[str] = set()  # the names of those whose hashes were sent
        self.paths: set[str] = set()  # that were named, outside the project

    def __call__(self, job: Job, store: Store, calls: Sequence[bytes]) -> None:
        calls = [call for call in calls if (job.state, call) not in self.sent]
        if not (rows := sorted(Lookup(job, store).current(calls).values())):
            return
        links, positions = self._links(job, store, rows)
        objects: dict[str, bytes] = {}
        cells = [self._cell(job, row, positions, objects) for row in rows]
        in_parallel(lambda sha: self._remote.write(object_name(sha), objects[sha]), objects)
        whole = Index(job.scope.decode(), links, cells)
        data = index.as_json(whole)
        self._remote.write(index.name_of(whole, data), data)
        self.sent.update((job.state, row.call) for row in rows)

    def _links(
        self, job: Job, store: Store, rows: Sequence[Row]
    ) -> tuple[list[SharedLink], dict[bytes, int]]:
        keys = [key for row in rows for key in (row.base, row.rest)]
        outgoing = porting.Outgoing(job.current.machine, store.union(keys))
        links, positions = [], {NOTHING: NO_LINK}
        for key, link in store.links.ancestors_first(keys):
            used = outgoing(link.used)
            self.variables |= porting.variables_hashed(used)
            self.paths |= porting.paths_outside(used)
            links.append(SharedLink([positions[p] for p in link.parents], index.spelled(used)))
            positions[key] = len(links)
        return links, positions

    def _cell(
        self, job: Job, row: Row, positions: dict[bytes, int], objects: dict[str, bytes]
    ) -> SharedCell:
        links = positions[row.base], positions[row.rest]
        cell = SharedCell(row.call.hex(), *links, row.rests_on, row.stored, kept=row.kept)
        whole = decoded(row.outcome, "")
        if self._outputs and whole.log:
            cell.log_object = sha256_of(whole.log)
            objects[cell.log_object] = whole.log
        if self._outputs and whole.folder:
            cell.folder_object = self._folder(job, whole.folder)
        outcome = msgspec.msgpack.encode(msgspec.structs.replace(whole, log=b""))
        if len(outcome) <= _LARGEST_INLINE:
            cell.outcome = outcome
        else:
            cell.outcome_object = sha256_of(outcome)
            objects[cell.outcome_object] = outcome
        return cell

    def _folder(self, job: Job, digest: str) -> str | None:
        if digest not in self.folders:
            folders, self.folders[digest] = Folders(job.setting.places.cache), None
            if folders.is_intact(digest):
                self.folders[digest] = outputs.send(self._remote, folders.path(digest))
        return self.folders[digest]

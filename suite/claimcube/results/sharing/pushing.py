"""Send the cells that hold here. An index goes last, so a killed push names nothing missing."""

from collections.abc import Sequence

from claimcube.results.cells.job import Job
from claimcube.results.cells.lookup import Lookup
from claimcube.results.cells.store import Row, Store
from claimcube.results.dependencies.links import NOTHING
from claimcube.results.sharing import index, porting
from claimcube.results.sharing.index import NO_LINK, Index, SharedCell, SharedLink
from claimcube.results.sharing.remote import Remote, in_parallel, object_name, sha256_of

_LARGEST_INLINE = 4096  # bytes of an outcome that stands in the index


class Pusher:
    def __init__(self, remote: Remote, outputs: bool) -> None:
        self._remote, self._outputs = remote, outputs
        self.asked: set[tuple[str, bytes]] = set()
        self.sent: set[tuple[str, bytes]] = set()
        self.variables: set[str] = set()  # the names of those whose hashes were sent
        self.paths: set[str] = set()  # that were named, outside the project

    def __call__(self, job: Job, store: Store, calls: Sequence[bytes]) -> None:
        calls = [call for call in calls if (job.state, call) not in self.sent]
        self.asked.update((job.state, call) for call in calls)
        if not (rows := sorted(Lookup(job, store).current(calls).values())):
            return
        links, positions = self._links(job, store, rows)
        objects: dict[str, bytes] = {}
        cells = [self._cell(row, positions, objects) for row in rows]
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

    def _cell(self, row: Row, positions: dict[bytes, int], objects: dict[str, bytes]) -> SharedCell:
        links = positions[row.base], positions[row.rest]
        cell = SharedCell(row.call.hex(), *links, row.rests_on, row.stored, kept=row.kept)
        outcome = row.outcome
        if len(outcome) <= _LARGEST_INLINE:
            cell.outcome = outcome
        else:
            cell.outcome_object = sha256_of(outcome)
            objects[cell.outcome_object] = outcome
        return cell

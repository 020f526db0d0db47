"""Decide what a worker's reply is worth: what each cell rests on, and whether it can be kept."""

from collections.abc import Callable, Mapping, Sequence, Set
from typing import NamedTuple

from claimcube.files import digest_of
from claimcube.labels import Label
from claimcube.results.cells import authorship, unseen
from claimcube.results.cells.collisions import Writes
from claimcube.results.cells.job import Job
from claimcube.results.cells.provenance import Outdated
from claimcube.results.cells.resolution import Context, RawLinks, Resolution
from claimcube.results.cells.store import Store
from claimcube.results.dependencies.activity import Activity
from claimcube.results.dependencies.contract import Entry
from claimcube.results.dependencies.links import NOTHING
from claimcube.results.dependencies.paths import is_in_a_cache
from claimcube.results.workers.messages import Ran, Reply


class Settled(NamedTuple):
    base: bytes
    rest: bytes
    rests_on: str
    outdated: tuple[Outdated, ...]
    collision: str  # a file that it used while another cell wrote it
    disturbed: Set[str]  # files that changed under it, by no cell's hand
    difference: str  # between its worker and this machine


class Circumstances(NamedTuple):
    """What else went on while a batch ran."""

    written_beside: Callable[[], Mapping[str, bool]]  # by key, and whether each file is new
    presumed_beside: Set[str]  # those of them whose writer is not known for sure
    was_crowded: bool
    suspects: Set[str]  # the files that changed under its first cell when that last ran


class Settler:
    """For one job."""

    def __init__(self, job: Job, store: Store, raw: RawLinks) -> None:
        self._job, self._store, self._machine = job, store, job.current.machine
        self.resolution = Resolution(job, store, raw)

    def settle(
        self, points: Sequence[Mapping[str, Label]], reply: Reply, around: Circumstances
    ) -> tuple[list[Settled], Writes]:
        """Also gives the files that were written, which only a batch's last cell does."""
        self._machine.authors.being_written = around.written_beside
        try:
            return self._settle(points, reply, around)
        finally:
            self._machine.authors.being_written = dict

    def _settle(
        self, points: Sequence[Mapping[str, Label]], reply: Reply, around: Circumstances
    ) -> tuple[list[Settled], Writes]:
        resolution, last = self.resolution, reply.ran[-1].activity or Activity()
        keys = {key for ran in reply.ran for key in (ran.base, ran.rest)}
        has_activity = reply.unseen or any(ran.activity for ran in reply.ran)
        may_meet = has_activity or any(map(resolution.paths_in, keys))
        beside = around.written_beside() if may_meet else {}
        doubtful: set[str] = set()
        if reply.unseen:
            others_own = beside.keys() - around.presumed_beside
            own, doubtful = unseen.attributed(self._job, reply.unseen, others_own, around.suspects)
            last.writes |= own
            last.presumed = set(own)
        settled, recorded, before = [], [], None
        for ran in reply.ran:
            activity = last if ran is reply.ran[-1] else ran.activity
            # Quick cells mostly use the same, and touch no file.
            if (uses := (ran.base, ran.rest, ran.alone, activity)) != before:
                before, activity = uses, activity or Activity()
                activity.presumed = last.presumed
                context = Context(activity, beside, bool(reply.unseen), bool(reply.worker))
                cell, entries = self._cell(ran, context, reply)
                if last.presumed and around.was_crowded:  # so it is not known whose they are
                    cell = cell._replace(collision=cell.collision or min(last.presumed))
                cell = cell._replace(disturbed=cell.disturbed | doubtful)
            settled.append(cell)
            recorded.append(entries)
        if last.writes or reply.unseen:
            point = points[len(settled) - 1]
            settled = self._sign(point, reply, last, settled, recorded, beside.keys())
        is_new = {key: write.is_new for key, write in last.writes.items()}
        return settled, Writes(is_new, last.presumed)

    def _cell(
        self, ran: Ran, context: Context, reply: Reply
    ) -> tuple[Settled, tuple[frozenset[Entry], ...]]:
        resolution, activity = self.resolution, context.activity
        base = resolution.base(ran.base, context._replace(activity=reply.loading))
        rest = resolution.rest(ran.rest, context)
        recorded = base.recorded, resolution.alone(ran.alone, context).recorded
        collision = self._collision(ran, context, reply) if context.written_beside else ""
        cell = Settled(
            base.key,
            rest.key,
            resolution.digest(*recorded),
            base.outdated + rest.outdated,
            collision,
            activity.disturbed - activity.presumed,
            base.difference or rest.difference,
        )
        return cell, recorded

    def _collision(self, ran: Ran, context: Context, reply: Reply) -> str:
        activity, machine = context.activity, self._machine
        used = self.resolution.files_used(ran.base, reply.loading) | activity.read_back
        used |= self.resolution.files_used(ran.rest, activity)
        if reply.unseen:  # which may have read back whatever it wrote, but for a folder or a log
            writes = activity.writes.items()
            used.update(key for key, write in writes if write.may_be_read_back)
        shared = used & context.written_beside.keys()
        # A library that shares its cache guards it, and a change under a reader still reruns it.
        paths = {key: machine.names.path(key) for key in shared}
        return min(
            (k for k, p in paths.items() if not is_in_a_cache(p, machine.places)), default=""
        )

    def _sign(
        self,
        point: Mapping[str, Label],
        reply: Reply,
        activity: Activity,
        settled: list[Settled],
        recorded: list[tuple[frozenset[Entry], ...]],
        beside: Set[str],
    ) -> list[Settled]:
        machine, signature, last = self._machine, self._job.signature, settled[-1]
        drafts = authorship.drafts_of(machine, signature, activity.writes, bool(last.collision))
        if reply.unseen:
            provisional = authorship.author_of(signature, point, (NOTHING,), "")
            machine.authors.put(authorship.signed(drafts, [provisional]))
            leftovers = []
            if reply.unseen.by_programs:
                in_flux = activity.writes.keys() | beside
                leftovers = unseen.left_over(self._job, self.resolution.provenance, in_flux)
            # A program that is given a file, and does not write it, has read it.
            read = tuple(each for each in leftovers if each.name in reply.unseen.given)
            used = unseen.dependencies_of(self._job, reply.unseen, leftovers)
            more = frozenset(
                e for each, value in used.items() for e in each.recorded(value, machine)
            )
            settled = [
                cell._replace(
                    rest=self._store.put_link(cell.rest, used),
                    rests_on=self.resolution.digest(*entries, more),
                    outdated=cell.outdated + read,
                )
                for cell, entries in zip(settled, recorded, strict=True)
            ]
            last = settled[-1]
        version = digest_of(signature.definition, self._job.rests_on, last.rests_on)
        links: tuple[bytes, ...] = last.base, last.rest
        if lineage := self._job.lineage:
            links += (self._store.put_link(NOTHING, lineage),)
            version = digest_of(version, links[-1])
        author = authorship.author_of(signature, point, links, version)
        earlier = [outdated.author for outdated in last.outdated]
        machine.authors.put(authorship.signed(drafts, [*earlier, author]))
        return settled

"""Turn a worker's links, which know nothing of other cells, into those that are stored."""

from collections.abc import Mapping
from typing import NamedTuple

from claimcube.files import digest_of
from claimcube.results.cells.job import Job
from claimcube.results.cells.provenance import Meaning, Outdated, Provenance
from claimcube.results.cells.store import Store
from claimcube.results.dependencies.activity import Activity
from claimcube.results.dependencies.contract import Dependencies, Dependency, Entry
from claimcube.results.dependencies.links import NOTHING
from claimcube.results.dependencies.of_files import AskedAbout, Code, File, OfPath

RawLinks = Mapping[bytes, tuple[bytes, Dependencies]]


class Resolved(NamedTuple):
    key: bytes
    recorded: frozenset[Entry] = frozenset()  # of this link alone
    outdated: tuple[Outdated, ...] = ()
    difference: str = ""  # between a cluster's worker and this machine


class Context(NamedTuple):
    activity: Activity
    written_beside: Mapping[str, bool]
    is_unseen: bool
    is_remote: bool


class Resolution:
    """For one job."""

    def __init__(self, job: Job, store: Store, raw: RawLinks) -> None:
        self._job, self._store, self._raw = job, store, raw
        self._machine = job.current.machine
        self.provenance = Provenance(job, store)
        self._meanings: dict[tuple[Dependency, str], Meaning] = {}
        self._resolved = {NOTHING: Resolved(NOTHING)}
        self._latest: object = None  # of the last link that was resolved anew
        self._bases: dict[bytes, Resolved] = {}
        self._paths: dict[bytes, list[OfPath]] = {NOTHING: []}
        self._digests: dict[tuple[frozenset[Entry], ...], str] = {}

    def paths_in(self, key: bytes) -> list[OfPath]:
        """The dependencies of a raw link that a cell could have written, short of code."""
        if key not in self._paths:
            of_paths = (each for each in self._raw[key][1] if isinstance(each, OfPath))
            self._paths[key] = [each for each in of_paths if not isinstance(each, Code)]
        return self._paths[key]

    def files_used(self, key: bytes, activity: Activity) -> set[str]:
        """The keys of those whose content it rests on."""
        used = set()
        for each in self._raw[key][1] if key else ():
            if isinstance(each, File | AskedAbout):
                file = activity.keys.get(each.name, each.name)
                if isinstance(each, File) or not self.provenance.is_passed_over(
                    file, self._raw[key][1], activity
                ):
                    used.add(file)
        return used

    def base(self, key: bytes, context: Context) -> Resolved:
        """What the loading used, together with what the claim file declares."""
        if key not in self._bases:
            self._learn(key, context)
            self._bases[key] = self._applied(key, context, self._job.declared)
        return self._bases[key]

    def rest(self, key: bytes, context: Context) -> Resolved:
        """In a shared process, a link keeps the meaning that it had when it was made."""
        is_own = self._job.setting.isolate and key
        may_differ = bool(is_own and (context.activity or self.paths_in(key)))
        if may_differ:
            circumstances = key, context, self._machine.authors.changes
            may_differ, self._latest = circumstances != self._latest, circumstances
        if key not in self._resolved or may_differ:
            self._learn(key, context)
            self._resolved[key] = self._applied(key, context, {})
        return self._resolved[key]

    def alone(self, key: bytes, context: Context) -> Resolved:
        """Its dependencies have all been met in other links."""
        if key not in self._resolved:
            self._resolved[key] = self._applied(key, context, {})
        return self._resolved[key]

    def _learn(self, key: bytes, context: Context) -> None:
        used = self._raw[key][1]
        meanings = self.provenance.meanings(used, *context[:3])
        for each, value in used.items() if meanings or self._meanings else ():
            if each in meanings:
                self._meanings[each, value] = meanings[each]
            else:
                self._meanings.pop((each, value), None)

    def _applied(self, key: bytes, context: Context, declared: Dependencies) -> Resolved:
        raw_parent, raw = self._raw[key]
        parent = self._resolved.get(raw_parent) or self.rest(raw_parent, context)
        used: dict[Dependency, str] = {}
        outdated = parent.outdated
        for each, value in raw.items():
            if meaning := self._meanings.get((each, value)):
                used = {**meaning.used, **used} if meaning.used else used
                outdated += meaning.outdated
            else:
                used[each] = value
        recorded = [
            entry for d, value in used.items() for entry in d.recorded(value, self._machine)
        ]
        difference = parent.difference
        if context.is_remote:
            ported = (each.ported(value, self._machine) for each, value in used.items())
            used = {each: value for some in ported for each, value in some.items()}
            difference = difference or self._difference(used)
        stored = self._store.put_link(parent.key, {**used, **declared})
        return Resolved(stored, frozenset(recorded), outdated, difference)

    def _difference(self, used: Dependencies) -> str:
        current = self._job.current
        for each, value in used.items():
            if current.change(each, value) and current.change_by_now(each, value):
                return each.change(current[each], value)
        return ""

    def digest(self, *recorded: frozenset[Entry]) -> str:
        """What a record keeps of a cell's dependencies."""
        if recorded not in self._digests:
            self._digests[recorded] = digest_of(*sorted(frozenset().union(*recorded)))
        return self._digests[recorded]

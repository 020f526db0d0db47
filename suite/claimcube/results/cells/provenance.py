"""What it means that a cell met a file which another cell wrote."""

import os
from collections.abc import Iterable, Mapping, Set
from typing import NamedTuple

from claimcube.results.cells.job import Job
from claimcube.results.cells.store import Store
from claimcube.results.dependencies.activity import Activity
from claimcube.results.dependencies.authors import Author, Mark, Written
from claimcube.results.dependencies.contract import Dependencies, Dependency
from claimcube.results.dependencies.machine import MISSING
from claimcube.results.dependencies.of_claim_files import Definition, Input
from claimcube.results.dependencies.of_files import (
    ANY,
    AbsentOrEqual,
    AskedAbout,
    Code,
    File,
    Listing,
    OfPath,
    Output,
    Presence,
    Time,
)
from claimcube.results.dependencies.paths import ancestors, is_in_a_cache


class Outdated(NamedTuple):
    """A file that was read, and whose writer would not run as it did."""

    name: str
    author: Author
    change: str


class Meaning(NamedTuple):
    """What stands in place of a dependency."""

    used: Dependencies
    outdated: tuple[Outdated, ...] = ()


class Provenance:
    """For one job."""

    def __init__(self, job: Job, store: Store) -> None:
        self._job, self._store, self._machine = job, store, job.current.machine
        self._legacies: dict[tuple[object, ...], tuple[Dependencies, str]] = {}

    def meanings(
        self, used: Dependencies, activity: Activity, running: Mapping[str, bool], is_unseen: bool
    ) -> dict[Dependency, Meaning]:
        """Of those that do not stand for themselves. `running` is what other cells are writing."""
        authors = self._machine.authors
        of_paths = [each for each in used if isinstance(each, OfPath)]
        authors.fetch(activity.keys.get(each.name, each.name) for each in of_paths)
        meanings: dict[Dependency, Meaning] = {}
        in_flux = {key: write.is_new for key, write in activity.writes.items()} | dict(running)
        for key in list(in_flux):
            in_flux |= {folder: False for folder in ancestors(key) if folder not in in_flux}
        others: set[str] = set()  # other experiments' files that it read, and their folders
        for each in of_paths:
            key, value = activity.keys.get(each.name, each.name), used[each]
            is_known = authors.entries(key) or key in running or key in activity.presumed
            if not (isinstance(each, File | AskedAbout) and is_known):
                continue
            written = authors.of(key, activity.marks.get(each.name) or Mark(value))
            if key in activity.presumed and not written:  # so it wrote the file, and then read it
                meanings[each] = Meaning({Output(each.name): ANY})
                continue
            is_passing = isinstance(each, AskedAbout) and self.is_passed_over(key, used, activity)
            if is_passing and not (is_unseen and written):
                if written or key in running:
                    meanings[each] = Meaning({Output(each.name): ANY})
            elif written and not self._is_data(each.name):
                meanings[each] = self._read(each, value, written, in_flux.keys(), key)
                if written.authors[-1].experiment != self._job.experiment.id:
                    others.update((each.name, *ancestors(each.name)))
        for each in of_paths:
            if isinstance(each, Listing) and each in activity.listings:
                meanings[each] = self._listed(each, activity.listings[each], in_flux, others)
            elif isinstance(each, Presence | Time) and each.name in activity.presumed:
                meanings[each] = Meaning({Output(each.name): ANY})
            elif isinstance(each, Presence | Time | AbsentOrEqual) and used[each] != MISSING:
                path = os.path.normpath(self._machine.names.path(each.name))
                if self._is_being_made(self._machine.names.key(path), in_flux) or authors.now(path):
                    meanings[each] = Meaning({})
        return meanings

    def is_passed_over(self, key: str, used: Dependencies, activity: Activity) -> bool:
        """The cell asked about it in going through its folder, or in naming an output."""
        folder = os.path.dirname(key) or "."
        if key in activity.writes or any(listing.name == folder for listing in activity.listings):
            return True
        new = (name for name, write in activity.writes.items() if write.is_new)
        beside = {name for name in new if (os.path.dirname(name) or ".") == folder}
        return any(Output(name) in used for name in beside)

    def _is_data(self, name: str) -> bool:
        """By the user's word; or in another commit, by that commit's."""
        is_committed = self._machine.places.checkout and name in self._machine.tracked
        return bool(is_committed) or self._job.is_declared(self._machine.names.path(name))

    def _read(
        self, read: OfPath, value: str, written: Written, in_flux: Set[str], key: str
    ) -> Meaning:
        """`in_flux` has the keys of the files that were written meanwhile."""
        is_known = not (key in in_flux or isinstance(read, Code))
        used: dict[Dependency, str] = {Output(read.name): value if is_known else ANY}
        if is_in_a_cache(self._machine.names.path(read.name), self._machine.places):
            return Meaning(used)
        outdated = []
        for author in written.authors:
            legacy, change = self._legacy(author, in_flux)
            if change:
                outdated.append(Outdated(read.name, author, change))
            else:
                used |= legacy
        return Meaning(used, tuple(outdated))

    def outdated(self, name: str, written: Written, in_flux: Set[str]) -> list[Outdated]:
        """Were it read."""
        if self._is_data(name):
            return []
        changes = ((author, self._legacy(author, in_flux)[1]) for author in written.authors)
        return [Outdated(name, author, change) for author, change in changes if change]

    def _legacy(self, author: Author, in_flux: Set[str]) -> tuple[Dependencies, str]:
        """What a reader takes over from a writer, and how that has changed, if it has."""
        key = author.experiment, author.definition, author.links, *author.labels.items()
        if key not in self._legacies:
            self._legacies[key] = self._find_legacy(author, in_flux)
        return self._legacies[key]

    def _find_legacy(self, author: Author, in_flux: Set[str]) -> tuple[Dependencies, str]:
        job, current = self._job, self._job.current
        rested_on = self._store.union(author.links).items()
        used = {each: value for each, value in rested_on if each.is_inherited and value != ANY}
        definition = Definition(author.experiment, tuple(author.labels.items()))
        own = job.definition_of(author.labels)
        if author.experiment == job.experiment.id or own == author.definition:
            if own != author.definition:
                return {}, definition.change(author.definition, own)
            own_inputs = {each.name: each for each in job.declared if isinstance(each, Input)}
            for each in used:
                if isinstance(each, Input) and own_inputs.get(each.name, each) != each:
                    return {}, f"{each} changed"
        else:
            used[definition] = author.definition
        for each, value in list(used.items()):
            if current.change(each, value) and (change := current.change_by_now(each, value)):
                # Cells have written it since, and what they rested on came with it.
                if not (isinstance(each, OfPath) and self._is_written(each.name, in_flux)):
                    return {}, change
                del used[each]
        return used, ""

    def _is_written(self, name: str, in_flux: Set[str]) -> bool:
        path = os.path.realpath(self._machine.names.path(name))
        return self._machine.names.key(path) in in_flux or bool(self._machine.authors.now(path))

    def _listed(
        self,
        listing: Listing,
        entries: frozenset[str],
        in_flux: Mapping[str, bool],
        others: set[str],
    ) -> Meaning:
        machine = self._machine
        folder = machine.names.path(listing.name)
        keys = {entry: machine.names.key(f"{folder}/{entry}") for entry in entries}
        kept = [entry for entry, key in keys.items() if not self._is_being_made(key, in_flux)]
        if any(f"{listing.name}/{entry}".removeprefix("./") in others for entry in entries):
            listing = Listing(
                listing.name, listing.pattern, listing.ignore, self._job.experiment.id
            )
        return Meaning({listing: listing.digest(kept, machine)})

    def _is_being_made(self, key: str, in_flux: Mapping[str, bool]) -> bool:
        """What was written meanwhile no longer matches its entry, if it has one yet."""
        if key not in in_flux:
            return False
        return in_flux[key] or any(entry.is_new for entry in self._machine.authors.entries(key))

    def refusal(self, outdated: Iterable[Outdated]) -> str:
        """The error of a cell that read such files."""
        first, *others = outdated
        name, machine = first.name, self._machine
        for folder in ancestors(first.name):
            if machine.authors.made_among([machine.names.path(folder)]):
                name = folder
        count = len({each.name for each in others} - {first.name})
        more = f" (and {count} more)" if count else ""
        return (
            f"it read {first.name}{more}, which the cell {first.author.cell} wrote, and since then "
            f"{first.change}. Delete {name}, or accept it as data with depends = [{name!r}]"
        )

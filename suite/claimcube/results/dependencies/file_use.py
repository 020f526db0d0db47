"""The files and folders that one stretch of work read, asked about or listed."""

import os
import stat
import sys
import time
from collections import defaultdict
from typing import NamedTuple

from claimcube.files import digest_of
from claimcube.results.dependencies.activity import Activity, Write
from claimcube.results.dependencies.authors import GONE, HASHED_BYTES, Mark, mark_of, stamp_mark
from claimcube.results.dependencies.machine import Machine
from claimcube.results.dependencies.of_code import Outline
from claimcube.results.dependencies.of_files import (
    ANY,
    AskedAbout,
    File,
    IsALink,
    Listing,
    Output,
    Presence,
    Time,
    entries_of,
    presence_of,
)
from claimcube.results.dependencies.paths import ancestors, is_in_a_cache, is_under
from claimcube.results.dependencies.usage import Usage
from claimcube.results.dependencies.writing import Writing, Written
from claimcube.results.fingerprints import may_follow
from claimcube.results.tracing.events import Status
from claimcube.results.tracing.quiet import status_of

CHANGING = "changing"  # the value of a file that was altered before we could look
Program = tuple[str, ...]


class _Read(NamedTuple):
    status: tuple[int, int, int, int, int]
    moment: int
    dependencies: set[File]


class FileUse:
    """What the work wrote itself is its output, and no dependency."""

    def __init__(
        self, usage: Usage, machine: Machine, writing: Writing, ignore: tuple[str, ...]
    ) -> None:
        self._usage, self._machine, self._names = usage, machine, machine.names
        self._writing = writing
        self._ignore = tuple(given for given in ignore if not given.startswith("$"))
        self.read: dict[str, _Read] = {}
        self.asked: dict[str, Status] = {}
        self.code: set[str] = set()  # that was loaded, whose size and time libraries ask for
        self.passing: set[str] = set()  # folders that last no longer than the process
        self.within_inputs: set[str] = set()  # whose digests cover all but their times
        self.times_read: set[int] = set()
        self.may_be_links: set[str] = set()
        self.relinked: set[str] = set()  # whose times of change the work moved, by hard links
        self._readers: dict[str, set[Program]] = defaultdict(set)
        self._askers: dict[str, set[Program]] = defaultdict(set)
        self.listed_entries: dict[tuple[str, str], frozenset[str]] = {}
        self._moved: dict[str, str] = {}

    def opened(self, path: str, status: Status, program: Program, as_code: bool = False) -> bool:
        """For reading. Says whether that is a dependency on its content."""
        written = self._writing.get(path) or self._through_a_link(path)
        if written and written.is_own:
            written.is_read_back = True
            return False
        if status is None or not stat.S_ISREG(status[-1]):
            self.ask(path, status, program)
            return False
        dependency = (Outline if as_code else File)(self._names.name(path))
        value = self._usage.used.get(dependency)
        if value is None and not self._is_as_it_was(path, status):
            value = CHANGING
        self._usage.add(dependency, value)
        self.read.setdefault(path, _Read(status, time.time_ns(), set())).dependencies.add(
            dependency
        )
        self._readers[path].add(program)
        if as_code:
            self.code.add(path)
        if written and written.origin != path:
            self._moved[path] = written.origin
        return True

    def _is_as_it_was(self, path: str, status: Status) -> bool:
        now = status_of(path)
        if now and status and self.relinked and os.path.realpath(path) in self.relinked:
            return now[:2] == status[:2] and now[3:] == status[3:]
        return now == status

    def _through_a_link(self, path: str) -> Written | None:
        if self._writing.paths and os.path.islink(path):
            return self._writing.get(os.path.realpath(path))
        return None

    def unread(self, path: str) -> None:
        """Its opens turn out to have read nothing."""
        for dependency in self.read.pop(path).dependencies if path in self.read else ():
            del self._usage.used[dependency]

    def ask(self, path: str, status: Status, program: Program = ()) -> None:
        if not self._writing.is_own(path):
            self.asked.setdefault(path, status)
            self._askers[path].add(program)
            self._usage.users[self._usage.modules[-1]].add(AskedAbout(self._names.name(path)))

    def listed(self, path: str, patterns: tuple[str, ...]) -> None:
        if not patterns:  # to a search, a missing folder is an empty one
            self.ask(path, status_of(path))
        for pattern in patterns or ("",):
            if (path, pattern) not in self.listed_entries:
                self.listed_entries[path, pattern] = entries_of(path, pattern)
            self._usage.users[self._usage.modules[-1]].add(self._listing(path, pattern))

    def _listing(self, path: str, pattern: str) -> Listing:
        return Listing(self._names.name(path), pattern, self._ignore)

    def forget(self, path: str) -> None:
        self.unread(path)
        self.asked.pop(path, None)
        self.listed_entries = {
            at: found for at, found in self.listed_entries.items() if at[0] != path
        }

    @property
    def paths(self) -> set[str]:
        return {*self.read, *self.asked}

    def close(self, writes: dict[str, Write], activity: Activity) -> None:
        self._close_links()
        if not (self.read or self.asked or self.listed_entries or self.times_read):
            return
        set_up = set(self.passing)
        self.passing.update(path for path, write in writes.items() if write[:2] == (GONE, True))
        around = self._writing.folders_around() | self._writing.folders_wanted
        places = self._machine.places
        always_there = places.root, places.cache, sys.prefix, sys.base_prefix, *places.search
        inside = *self.paths, *(f"{folder}/" for folder in always_there)
        passed_through = {"/", *(folder for path in inside for folder in ancestors(path))}
        for path, read in self.read.items():
            self._close_read(path, read, activity)
        for path, status in self.asked.items():
            if is_under(os.path.dirname(path), self.passing) or path in set_up:
                continue
            if presence_of(status) != "folder":
                self._close_asked(path, status, activity)
            elif path not in around and path not in passed_through:
                self._usage.add(Presence(self._names.name(path)), "folder")
        self._close_listings(activity)
        self._close_times(around)
        self._close_read_backs(writes)

    def _close_links(self) -> None:
        for path in self.may_be_links:
            if os.path.lexists(path) and not self._writing.get(path):
                self._usage.add(IsALink(self._names.name(path)))

    def _close_read(self, path: str, read: _Read, activity: Activity) -> None:
        name, used = self._names.name(path), self._usage.used
        is_same = self._is_as_it_was(path, read.status)
        if is_same and (self.relinked or may_follow(read.status[2], read.moment)):
            is_same = all(each.value(self._machine) == used[each] for each in read.dependencies)
        key = self._names.key(os.path.realpath(self._moved.get(path, path)))
        if key != name:
            activity.keys[name] = key
        digest = used.get(File(name), CHANGING)
        if digest == CHANGING or read.status[0] > HASHED_BYTES:
            activity.marks[name] = Mark("", stamp_mark(*read.status[:2]))
        if not is_same and not (self._writing.get(path) or self._through_a_link(path)):
            activity.disturbed.add(key)

    def _close_asked(self, path: str, status: Status, activity: Activity) -> None:
        name = self._names.name(path)
        written = self._writing.get(path)
        if path in self.read or path in self.code:
            return
        if written and written.is_a_log and not written.is_read_back:
            return
        if written and os.path.isdir(path):
            return
        may_be_filled_in = status is None and is_in_a_cache(path, self._machine.places)
        if may_be_filled_in or (written and (status is None or os.path.lexists(path))):
            self._usage.add(Output(name), ANY)
        elif status is None or not stat.S_ISREG(status[-1]):
            self._usage.add(Presence(name), presence_of(status))
        elif not self._is_as_it_was(path, status):
            self._usage.add(AskedAbout(name), CHANGING)
            activity.marks[name] = Mark("", stamp_mark(*status[:2]))
            if not written:
                activity.disturbed.add(self._names.key(path))
        else:
            self._usage.used[AskedAbout(name)] = AskedAbout(name).value(self._machine)
            if (key := self._names.key(os.path.realpath(path))) != name:
                activity.keys[name] = key
            if status[0] > HASHED_BYTES:
                activity.marks[name] = mark_of(os.path.realpath(path), self._machine.fingerprints)

    def _close_listings(self, activity: Activity) -> None:
        for (path, pattern), entries in self.listed_entries.items():
            if not is_under(path, self.passing):
                listing = self._listing(path, pattern)
                activity.listings[listing] = found = entries - self._made_in(path, entries)
                self._usage.used[listing] = digest_of(*sorted(found))

    def _made_in(self, folder: str, entries: frozenset[str]) -> set[str]:
        if not self._writing.paths:
            return set()
        writes = ((entry, self._writing.get(f"{folder}/{entry}")) for entry in entries)
        return {entry for entry, written in writes if written and not written.before}

    def _close_times(self, around: set[str]) -> None:
        """A time counts wherever the work may have acted on it."""
        statuses = self.asked | {path: read.status for path, read in self.read.items()}
        listed: dict[str, set[str]] = defaultdict(set)
        for (folder, _), names in self.listed_entries.items():
            listed[folder] |= names
        if self.times_read:  # even if each inode is known, since several paths can share one
            others = {f"{folder}/{e}" for folder, names in listed.items() for e in names}
            others |= self.within_inputs
            others.update(f"{path}/{e}" for path in self.within_inputs for e in entries_of(path))
            entries = {path: status_of(path) for path in others - statuses.keys()}
            statuses |= {p: s for p, s in entries.items() if s and s[3] in self.times_read}
        for path, status in statuses.items():
            name = self._names.name(path)
            if not status or path in around or self._writing.get(path):
                continue
            if path in self.code or is_in_a_cache(path, self._machine.places):
                continue
            folder, _, entry = path.rpartition("/")
            is_listed = entry in listed.get(folder, ())
            only_asked = self._askers[path] - self._readers[path]
            if stat.S_ISDIR(status[-1]):  # of which a program may be choosing the newest
                only_asked = only_asked - {()} if is_listed else set()
            if only_asked or status[3] in self.times_read:
                self._usage.add(Time(name), str(status[1]))
                if is_listed and path not in self.asked and path not in self.read:
                    self._usage.add(AskedAbout(name))  # which stands in once git tracks it

    def _close_read_backs(self, writes: dict[str, Write]) -> None:
        """Work that made what it had looked for may read its files next time, and not write."""
        sought = (path for path, status in self.asked.items() if status is None)
        around_listings = {path for path, _ in self.listed_entries}
        has_looked = any(map(self._writing.get, sought))
        for path, written in self._writing.paths.items():
            is_kept = written.is_own and written.is_read_back and writes[path].mark != GONE
            if is_kept and (has_looked or is_under(path, around_listings)):
                self._usage.add(Output(self._names.name(path)), ANY)

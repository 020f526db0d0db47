"""Turn the events of one stretch of work into its dependencies. What it touched counts."""

import os
import re
import stat
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from claimcube.results.dependencies.activity import Activity
from claimcube.results.dependencies.code_use import CodeUse, Held
from claimcube.results.dependencies.current import CurrentValues
from claimcube.results.dependencies.file_use import FileUse, Program
from claimcube.results.dependencies.libraries import site_of
from claimcube.results.dependencies.of_files import Link, presence_of
from claimcube.results.dependencies.of_software import EntryPoints, Module
from claimcube.results.dependencies.paths import is_a_cells, is_in_a_cache, plain
from claimcube.results.dependencies.places import is_within
from claimcube.results.dependencies.plain_reads import Facts, PlainReads
from claimcube.results.dependencies.scope import Bounds, Scope
from claimcube.results.dependencies.software_use import SoftwareUse
from claimcube.results.dependencies.usage import Usage
from claimcube.results.dependencies.variable_use import VariableUse
from claimcube.results.dependencies.whereabouts import Whereabouts
from claimcube.results.dependencies.writing import WRITING, Writing
from claimcube.results.reading import start_of
from claimcube.results.tracing import events, exemptions
from claimcube.results.tracing.origins import is_first_party
from claimcube.results.tracing.quiet import status_of

_COMPILED = re.compile(r"__pycache__/([^./]+)\.[^/]*\.pyc$")
_SHARED_LIBRARY = re.compile(r"\.(so|dylib)(\.[\d.]+)?$")
_OF_FUNCTIONS = events.FunctionsUsed, events.ReportDue, events.ReportMade
_LONGEST_SOURCE, _START_OF_DATA = 16 << 20, 1 << 16
_PYTHONS_STATUS = status_of(sys.executable)  # whole, since inode numbers recur on other disks


def source_of(path: str) -> str:
    """Of compiled Python; any other path is its own."""
    return _COMPILED.sub(r"\1.py", path) if path.endswith(".pyc") else path


class Loaded(NamedTuple):
    """What a process holds before a stretch of work begins."""

    code: Held
    small_files: dict[events.Opened, Facts]
    libraries: frozenset[str] = frozenset()
    made: frozenset[str] = frozenset()  # the files and folders that its libraries set up


class Listeners(NamedTuple):
    on_write: Callable[[str], None]  # told of a path before it is written
    on_unseen: Callable[[str, tuple[str, ...]], None]  # told why, and of any paths that were named


class Observation:
    """Of a process's loading, or of a cell that follows it."""

    def __init__(
        self,
        current: CurrentValues,
        bounds: Bounds,
        listeners: Listeners,
        loaded: Loaded,
    ) -> None:
        machine = self._machine = current.machine
        self._bounds, self._listeners, self._began = bounds, listeners, time.time_ns()
        self._names, self._places = machine.names, machine.places
        self._names.forget()
        self.usage = Usage(current)
        self.writing = Writing(machine, listeners.on_write)
        self.files = FileUse(self.usage, machine, self.writing, bounds.ignore)
        self.files.code.update(loaded.code.files)
        self.code = CodeUse(machine, loaded.code)
        self.files.passing |= loaded.made
        self.software = SoftwareUse(self.usage, machine, loaded.libraries)
        self._scope = Scope(bounds, machine.places, self.software)
        self.variables = VariableUse(self.usage, machine, bounds.ignore)
        self._whereabouts = Whereabouts(self.usage, machine)
        self._small_files = loaded.small_files
        self._plain = PlainReads(
            self.usage, machine, loaded.small_files, self._scope.is_plain, self._began
        )
        self.is_blank = self.only_ran_code = True  # so far
        self.launches: list[events.Launched] = []
        self._opens: dict[str, list[int]] = defaultdict(list)  # the flags of each, for reading
        self._modules_sought: set[str] = set()
        self._pythons: set[Program] = set()  # programs that loaded Python code

    def begin_again(self) -> None:
        """While it is blank, it can serve the next stretch."""
        self._plain.began = self._began = time.time_ns()

    @property
    def loaded(self) -> Loaded:
        return Loaded(self.code.held, self._small_files, frozenset(self.software.loaded))

    def on_event(self, event: events.Event) -> None:
        self.is_blank = False
        if type(event) not in _OF_FUNCTIONS:
            self.only_ran_code = False
        if type(event) is events.Opened and self._is_a_plain_read(event):
            return
        if self._scope.is_exempt(getattr(event, "program", ())):
            return
        match event:
            case events.Opened():
                self._opened(event)
            case events.CodeLoaded(path, status):
                self._code_loaded(path, status)
            case events.FunctionsWatched(path):
                self.code.watched(plain(path))
            case events.FunctionsUsed(path, names):
                self.code.used(plain(path), names)
            case events.CodeTaken(path):
                self.code.taken(path and plain(path))
            case events.NameLookedUp(name):
                self.code.looked_up(name)
            case events.ReportDue(process):
                self.code.owes(process, True)
            case events.ReportMade(process):
                self.code.owes(process, False)
            case events.Asked(path, status, program):
                self._asked(path, status, program)
            case events.AskedIfALink(path) if counted := self._counted(path):
                self.files.may_be_links.add(counted)
            case events.TimeRead(inode):
                self.files.times_read.add(inode)
            case events.Listed(path, patterns) if counted := self._counted(path):
                self._followed(counted)
                self.files.listed(counted, patterns)
            case events.Followed(path):
                self._followed(path)
                if counted := self._counted(path):
                    self.files.may_be_links.add(counted)
                    if status_of(path) is None:
                        self.files.ask(counted, None)
            case events.Created(path, status) if counted := self._counted(path):
                self.writing.created(counted, status)
            case events.Removed(path, status) if counted := self._counted(path):
                self.writing.remove(counted, status)
            case events.Renamed(source, path, status) if counted := self._counted(path):
                self.writing.renamed(self._counted(source), counted, status)
            case events.HardLinked(path, status, program):
                self.files.relinked.add(os.path.realpath(path))
                self._opened(events.Opened(path, os.O_RDONLY, status, program))
            case events.Renamed(source, path) if is_a_cells(plain(path), self._places):
                self._moved_to_a_folder(source)
            case events.Launched():
                self._launched(event)
            case events.WorkingFolderUsed(relative):
                self._whereabouts.working_folder_used(relative)
            case events.ModuleEntered(path):
                self.usage.imports[self.usage.modules[-1]].add(path)
                self.usage.modules.append(path)
            case events.ModuleLeft(path) if path in self.usage.modules:
                self.usage.modules.remove(path)
            case events.Imported(path) if is_first_party(path, self._bounds.package):
                self.usage.imports[self.usage.modules[-1]].add(os.path.normpath(path))
            case events.Imported(path):
                self.software.imported(path)
            case events.ModuleSought(name, folder):
                self._sought(name, folder)
            case events.EntryPointsRead(group):
                self.usage.add_lasting(EntryPoints(group))
            case events.VariableRead(pattern):
                self.variables.read(pattern)
            case events.PythonStarted(_, sites):
                self.software.python_started(sites)
            case events.Unseen(why, paths):
                self._listeners.on_unseen(why, paths)

    def _is_a_plain_read(self, event: events.Opened) -> bool:
        if event.program or event.flags & WRITING or event.path in self._opens:
            return False
        if event.path in self.files.asked or self.writing.beyond_own_links(event.path):
            return False
        return self._plain.accept(event)

    def _meet(self, path: str) -> None:
        """Something more than a plain read is happening to it."""
        if facts := self._plain.waiting.pop(path, None):
            self._opened(facts.read)

    def _counted(self, path: str) -> str | None:
        """A path in its plain form, unless it is the system's, a library's, an input or ours."""
        if "/../" in path:
            self._followed(path.rpartition("/../")[0] + "/..")
            self._whereabouts.climbed(path)
        path = plain(path)
        if is_a_cells(path, self._places):  # a link may lead out of its folder
            path = os.path.realpath(path)
        self._meet(path)
        if self._scope.is_in_an_input(path):
            self.files.within_inputs.add(path)
            return None
        return path if self._scope.counts(path) else None

    def _followed(self, path: str) -> None:
        """What is reached from here goes by its real name, so any link on the way counts too."""
        spelled = os.path.normpath(path)
        if not self._scope.counts(spelled) or self.writing.is_own(spelled):
            return
        if os.path.realpath(path) != spelled:
            self.usage.add(Link(self._names.name(path if "/.." in path else spelled)))

    def _opened(self, event: events.Opened) -> None:
        source, flags, status, program = source_of(event.path), *event[1:]
        if program and source.endswith(".py") and source != event.path:
            self._pythons.add(program)
        if not is_first_party(source, self._bounds.package):
            if not flags & WRITING and not self.software.opened(source):
                self.files.opened(source, status_of(source), program)
            return
        if source != event.path or not (path := self._counted(source)):
            return
        if target := self.writing.beyond_own_links(path):  # which may lead to anything
            self._opened(event._replace(path=target))
            return
        if flags & os.O_CREAT and flags & os.O_RDWR and status and not status[0]:
            status = None  # to such an open, as of a lock, an empty file is as good as none
        if flags & os.O_TRUNC:
            self._drop_probes(path)
        elif flags & os.O_ACCMODE != os.O_WRONLY and not flags & os.O_EXCL:
            self._opens[path].append(flags)
            self._read(path, status, program)
        if flags & WRITING:
            self._may_hand_over(path, status)
            self.writing.opened(path, flags, status)

    def _moved_to_a_folder(self, source: str) -> None:
        """What a cell links or moves into its own folder is as good as read."""
        below = (f"{folder}/{name}" for folder, _, names in os.walk(source) for name in names)
        for path in (source, *below):
            self._opened(events.Opened(path, os.O_RDONLY, status_of(path), ()))

    def _read(self, path: str, status: events.Status, program: Program) -> None:
        is_new = path not in self.files.read
        if not self.files.opened(path, status, program):
            return
        if program or _SHARED_LIBRARY.search(path):
            self.variables.named_in_file(self._names.name(path), program)
        if is_new:
            self._whereabouts.text_read(start_of(path, _START_OF_DATA))

    def _drop_probes(self, path: str) -> None:
        opens = tuple(self._opens.pop(path, ()))
        for row in exemptions.rows(exemptions.Probe):
            if opens == row.flags and row.unless_library not in self.software.loaded:
                self.files.forget(path)

    def _may_hand_over(self, path: str, status: events.Status) -> None:
        if status and stat.S_ISFIFO(status[-1]) and not self.writing.is_own(path):
            self._listeners.on_unseen(f"it writes to the pipe {self._names.name(path)}", ())

    def _code_loaded(self, path: str, status: events.Status) -> None:
        if not is_first_party(path, self._bounds.package):
            self.software.opened(path)
        elif (counted := self._counted(path)) and self.files.opened(counted, status, (), True):
            self.code.loaded(counted)
            self.source_loaded(start_of(counted, _LONGEST_SOURCE))

    def source_loaded(self, source: bytes) -> None:
        self.variables.named_in_code(source)
        self._whereabouts.text_read(source)
        if b"entry_points" in source:
            self.usage.add_lasting(EntryPoints())

    def _asked(self, path: str, status: events.Status, program: Program) -> None:
        if status and status == _PYTHONS_STATUS:  # libraries resolve its path as they load
            return
        is_a_program = self.software.may_be_a_program(os.path.normpath(path))
        counted = self._counted(path)
        if counted and (target := self.writing.beyond_own_links(counted)):
            counted = self._counted(target)
        if counted and (is_within(counted, self._places.root) or not is_a_program):
            self.files.ask(counted, status, program)

    def _launched(self, event: events.Launched) -> None:
        self._whereabouts.working_folder_used("")  # which the program may use in any way
        is_on_the_path = self.software.may_be_a_program(event.path)
        if self._scope.is_exempt(event.arguments):
            return
        self.launches.append(event)
        for word in event.arguments:
            self.variables.named_in_argument(word)
        path = os.path.join(event.folder, event.path)
        if os.path.isfile(path) or not is_on_the_path:
            self._opened(events.Opened(path, os.O_RDONLY, status_of(path), event.arguments))

    def _sought(self, name: str, folder: str) -> None:
        path = f"{folder}/{name}"
        if not folder:
            self.software.sought(name)
        elif site_of(path) or self._counted(path):
            self.software.sought_in(path)
            self._modules_sought.add(path)

    def close(self, hooked: set[Program]) -> Activity:
        """`hooked` has the command lines of the Pythons that took our hooks."""
        activity, writing = Activity(), self.writing
        if self.only_ran_code:  # as most quick cells do
            self.usage.used |= self.code.close()
            return activity
        if self._pythons - hooked:  # no one saw what they and their libraries read
            self.variables.read_all()
        for path in self._plain.with_times_read(self.files.times_read):
            self._meet(path)
        writes = writing.settle()
        bookkeeping = self._scope.bookkeeping(writing, self.files)
        for path in bookkeeping:
            self.files.forget(path)
        self._notice_strangers()
        self.files.close(writes, activity)
        self.usage.used |= self.code.close()
        for path, write in writes.items():
            activity.writes[key := self._names.key(path)] = write
            if writing.paths[path].is_read_back and path not in bookkeeping:
                activity.read_back.add(key)
        self._plain.close(activity)
        for path in self._modules_sought:
            if writing.get(f"{path}.py") or writing.get(path) or writing.get(os.path.dirname(path)):
                self.usage.used.pop(Module(self._names.name(path)), None)
        files = (
            path for path, status in self.files.asked.items() if presence_of(status) != "folder"
        )
        folders = {facts.folder for facts in self._plain.waiting.values()}
        outside_caches = (path for path in files if not is_in_a_cache(path, self._places))
        self.variables.found_in_places([*self.files.read, *folders, *outside_caches])
        self._whereabouts.close(self.files.asked, writing)
        return activity

    def _notice_strangers(self) -> None:
        """A file that appeared for the work may be a daemon's answer to it."""
        for path, read in self.files.read.items():
            is_recent = read.status[2] > self._began and is_within(path, self._places.root)
            if is_recent and not self.writing.get(os.path.realpath(path)):
                self._listeners.on_unseen(f"another process made {self._names.name(path)}", ())

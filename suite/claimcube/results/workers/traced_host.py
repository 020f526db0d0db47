"""Note what a host's loading, and each of its cells, uses."""

import contextlib
import errno
import os
import pickle
import sys
from collections.abc import Callable, Mapping, Sequence

import msgspec

from claimcube.errors import UsageError
from claimcube.labels import Label, describe
from claimcube.results.checkouts.write_guard import REFUSAL, WriteGuard
from claimcube.results.dependencies.activity import Activity, UnseenWork, Write
from claimcube.results.dependencies.authors import mark_of
from claimcube.results.dependencies.code_use import Held
from claimcube.results.dependencies.contract import Dependency
from claimcube.results.dependencies.current import CurrentValues
from claimcube.results.dependencies.manifest import Manifest
from claimcube.results.dependencies.observation import Listeners, Loaded, Observation, source_of
from claimcube.results.dependencies.of_hardware import GpuModel, models_of
from claimcube.results.dependencies.of_software import Python
from claimcube.results.dependencies.of_trees import NO_KERNEL
from claimcube.results.dependencies.of_variables import READ_NATIVELY
from claimcube.results.dependencies.paths import is_in_a_cache, is_under
from claimcube.results.dependencies.scope import Bounds
from claimcube.results.dependencies.unseen import UnseenWatch
from claimcube.results.tracing.events import Event, Launched
from claimcube.results.tracing.origins import is_first_party, is_library
from claimcube.results.tracing.quiet import status_of
from claimcube.results.tracing.syscalls import Action, Call
from claimcube.results.workers.environment import THREAD_VARIABLES
from claimcube.results.workers.host_process import HostProcess, death
from claimcube.results.workers.journal import Heading, Journal
from claimcube.results.workers.messages import Batch, Outcome, Ran, Setting, Stage, decoded
from claimcube.results.workers.staging import Staging, refusal

_ON_NAMES = Action.CREATE, Action.REMOVE, Action.RENAME
_encoded = msgspec.msgpack.encode


class TracedHost:
    """It runs one cell at a time, so whatever is used is that cell's."""

    def __init__(
        self,
        setting: Setting,
        current: CurrentValues,
        scratch: str,
        journal: Journal,
        pipes: Sequence[int],
    ) -> None:
        self.setting, self._current, self._journal = setting, current, journal
        names, package = current.machine.names, setting.module.partition(".")[0]
        location = names.location(package) if package else ""
        is_installed = is_library(location) and package not in sys.stdlib_module_names
        if is_installed:
            names.anchor(package)
        self._bounds = Bounds(
            location if is_installed else "", scratch, setting.inputs, setting.ignore
        )
        checkout = setting.places.checkout
        self._guard = WriteGuard(*checkout, setting.places.cache) if checkout else None
        private = *pipes, journal.descriptor
        self._process = HostProcess(
            setting, names, self._bounds.package, scratch, journal.path, private, self._refusal
        )
        self.serves = True
        self.loading = Activity()
        self.manifest: Manifest | None = None
        self.inputs_read: set[str] = set()
        self._loaded: Observation | None = None
        self._held = Loaded(Held(), small_files={})
        self._launches: list[Launched] = []
        self._unseen: UnseenWatch | None = None
        self._left_open: dict[str, object] = {}  # the status of each log that cells may add to
        self._blank: Observation | None = None  # of the last cell, if that did nothing to note
        self._heading: Heading

    def _refusal(self, call: Call) -> int:
        """The error for a call that must not be made; else 0."""
        if call.action == Action.OPEN and self._is_own_bytecode(call.paths[0]):
            return errno.ENOENT
        if self.setting.has_needs and (error := refusal(call, self.setting.places.cache)):
            return error
        if not self._guard or not call.paths:
            return 0
        changes: list[tuple[str, int | None]] = []
        if call.action in _ON_NAMES:
            changes = [(path, None) for path in call.paths]
        elif call.action == Action.OPEN:
            changes = [(call.paths[0], call.flags)]
        elif call.action in (Action.ALTER, Action.HARD_LINK):
            changes = [(call.paths[0], os.O_RDWR), *((path, None) for path in call.paths[1:])]
        for path, flags in changes:
            try:
                is_allowed = self._guard.allows(path, flags)
            except OSError as problem:
                return problem.errno or errno.EIO
            if not is_allowed and call.action != Action.CREATE:  # which fails by itself
                print(f"{REFUSAL} {os.path.realpath(path)}", file=sys.stderr)
                return errno.EROFS
        return 0

    def _is_own_bytecode(self, path: str) -> bool:
        """A Python without our hooks must read the project's source too."""
        source = source_of(path)
        is_the_projects = source != path and is_first_party(source, self._bounds.package)
        return is_the_projects and os.path.exists(source)

    def _observe(self) -> Observation:
        loaded = self._loaded.usage.used if self._loaded else {}

        def on_write(path: str) -> None:
            self._journal.note(path, self._heading, loaded, observation.usage.used)

        listeners = Listeners(on_write, self._on_unseen)
        observation = Observation(self._current, self._bounds, listeners, self._held)
        if self.setting.notebook:  # whose code is not searched for the functions that it names
            observation.code.taken("")
        self._process.tracer.forget()
        self._process.tracer.on_event = observation.on_event
        return observation

    def _on_unseen(self, why: str, paths: tuple[str, ...] = ()) -> None:
        self._unseen = self._unseen or UnseenWatch(self._current.machine, self._bounds, why)
        self._unseen.given(paths)
        self._unseen.by_programs |= why != NO_KERNEL

    def _close(self, observation: Observation) -> Activity:
        self._process.tracer.on_event = lambda _: None
        activity = observation.close(self._process.tracer.hooked)
        self.inputs_read |= observation.files.within_inputs
        self._launches += observation.launches
        if not self.setting.isolate:
            self._follow_logs(observation, activity)
        return activity

    def _follow_logs(self, observation: Observation, activity: Activity) -> None:
        """In a shared process, a cell may write to a file that an earlier one opened."""
        machine = self._current.machine
        for path, status in self._left_open.items():
            if (now := status_of(path)) != status:
                self._left_open[path], key = now, machine.names.key(path)
                mark = mark_of(path, machine.fingerprints)
                activity.writes.setdefault(key, Write(mark, False, key))
        for path, written in observation.writing.paths.items():
            if written.is_a_log or not self.manifest:
                self._left_open[path] = status_of(path)

    def _load(self, batch: Batch) -> tuple[bool, str]:
        """Whether it serves more than one cell, and any problem."""
        observation = self._observe()
        observation.usage.add_lasting(Python())
        if self.setting.devices:
            observation.usage.add(GpuModel(), models_of(self.setting.devices))
        if self.setting.notebook:
            observation.source_loaded(self.setting.notebook[1].encode())
        observation.variables.read_all((*READ_NATIVELY, *THREAD_VARIABLES))
        answer, problem = self._process.wait(batch.timeout)
        self.loading = self._close(observation)
        self._loaded, self._held = observation, observation.loaded
        if self.setting.isolate:
            places = self.setting.places
            made = (path for path in observation.writing.paths if not is_in_a_cache(path, places))
            self._held = self._held._replace(made=frozenset(filter(os.path.lexists, made)))
        self.manifest = Manifest(observation.usage, shared=not self.setting.isolate)
        return bool(answer), problem

    def cell(
        self,
        batch: Batch,
        point: dict[str, Label],
        stage: Stage | None,
        on_loaded: Callable[[], None],
    ) -> Ran:
        self._heading = Heading(self.setting.places.root, batch.signature, point)
        self._process.transcript.name = lambda: (
            f"{batch.signature.experiment} {describe(point)}".strip()
        )
        problem, again, self.serves = "", True, False
        if not self._process.has_kernel:
            self._on_unseen(NO_KERNEL)
        if is_first := self.manifest is None:
            again, problem = self._load(batch)
            on_loaded()
        assert self.manifest
        observation, earlier = self._blank or self._observe(), dict[Dependency, str]()
        observation.begin_again()
        if problem:
            outcome = _encoded(Outcome(error=problem))
        elif stage:
            outcome, earlier = self._run_staged(batch, point, stage, observation)
        else:
            outcome = self._run(batch, point)
        if self.setting.devices:  # whatever it left running could hold their memory
            self._process.end_stragglers(None)
        if log := self._process.transcript.take():
            outcome = _encoded(msgspec.structs.replace(decoded(outcome, ""), log=log))
        is_blank = observation.is_blank and not (is_first or stage or self._left_open)
        self._blank = observation if is_blank else None
        if is_blank:
            self.serves = self._process.exit_code is None
            return Ran(outcome, self.manifest.base, *self.manifest.of_a_blank_cell, None)
        activity = self._close(observation)
        for each, value in earlier.items():
            observation.usage.add(each, value)
        if is_first:
            self._hand_over_writes(activity)
        if not self.setting.isolate:
            self._held = observation.loaded
        # A library may have made a folder as it loaded, and removed it as the cell ended.
        if any(is_under(path, self._held.made) for path in observation.writing.paths):
            again = False
        self.serves = again and not activity.disturbed and self._process.exit_code is None
        keys = self.manifest.add(observation.usage)
        return Ran(outcome, self.manifest.base, *keys, activity or None)

    def _run(self, batch: Batch, keywords: Mapping[str, object]) -> bytes:
        self._process.send(pickle.dumps((batch.target, batch.fixed, keywords)))
        code, problem = self._process.wait(batch.timeout)
        outcome = self._process.take_result()
        return outcome or _encoded(Outcome(error=problem or death(code), was_interrupted=True))

    def _run_staged(
        self, batch: Batch, point: dict[str, Label], stage: Stage, observation: Observation
    ) -> tuple[bytes, dict[Dependency, str]]:
        """Also gives what the attempts used from which the cell resumed."""
        assert self._loaded
        staging = Staging(self.setting, stage, self._current.machine.fingerprints)

        def on_event(event: Event) -> None:
            observation.on_event(event)
            staging.follow(self._unseen)

        with contextlib.closing(staging):
            try:
                folders = staging.begin(self._loaded, observation)
            except UsageError as problem:
                return _encoded(Outcome(error=str(problem))), {}
            if staging.draft:
                self._process.transcript.keep_in(staging.draft.printed)
            self._process.tracer.on_event = on_event
            staging.follow(self._unseen)
            outcome = decoded(self._run(batch, {**point, **folders}), "")
            if staging.draft and not self._process.end_stragglers(staging.draft.folder):
                outcome = Outcome(error="it left a process running that uses its folder")
            self._process.tracer.on_event = observation.on_event
            self._process.transcript.save(at_once=outcome.was_interrupted)
            return _encoded(staging.finish(outcome)), dict(staging.earlier)

    def _hand_over_writes(self, activity: Activity) -> None:
        """What the loading did to files is the first cell's doing."""
        for key, write in self.loading.writes.items():
            later = activity.writes.get(key)
            activity.writes[key] = write._replace(mark=later.mark) if later else write
        activity.read_back |= self.loading.read_back
        activity.disturbed |= self.loading.disturbed
        self.loading.read_back, self.loading.disturbed = set(), set()

    def unseen_work(self, written: set[str]) -> UnseenWork | None:
        """Of the batch that has just run."""
        watch, launches = self._unseen, self._launches
        self._launches = []
        if not watch:
            return None
        watch.launched(launches)
        if self.setting.isolate:
            self._unseen = None
        return watch.close(written)

    def close(self) -> None:
        self._process.close(gently=self.serves and not self.setting.isolate)

"""Give a cell its own folder and those that it needs, and guard the latter."""

import contextlib
import errno
import os
from pathlib import Path

from claimcube.errors import UsageError
from claimcube.results.dependencies.authors import Authors
from claimcube.results.dependencies.contract import Dependencies
from claimcube.results.dependencies.current import CurrentValues
from claimcube.results.dependencies.machine import Machine
from claimcube.results.dependencies.observation import Observation
from claimcube.results.dependencies.paths import OUTPUTS
from claimcube.results.dependencies.unseen import UnseenWatch
from claimcube.results.dependencies.writing import WRITING
from claimcube.results.fingerprints import Fingerprints
from claimcube.results.tracing.syscalls import Action, Call
from claimcube.results.workers.drafts import Draft
from claimcube.results.workers.folders import Folders
from claimcube.results.workers.interim import Interim
from claimcube.results.workers.messages import Outcome, Setting, Stage

_ON_NAMES = Action.CREATE, Action.REMOVE, Action.RENAME, Action.HARD_LINK


def refusal(call: Call, cache: str) -> int:
    """The error for a call that would change a finished folder; else 0."""
    if call.action in _ON_NAMES:
        split = (os.path.split(path.rstrip("/")) for path in call.paths)
        paths = [f"{os.path.realpath(folder)}/{name}" for folder, name in split]
    elif call.action == Action.ALTER or (call.action == Action.OPEN and call.flags & WRITING):
        paths = [os.path.realpath(path) for path in call.paths]
    else:
        return 0
    guarded = [path for path in paths if path.startswith(f"{cache}/{OUTPUTS}/")]
    if not guarded or (call.action == Action.CREATE and os.path.lexists(guarded[0])):
        return 0
    # On this error, programs that link a file copy it instead.
    return errno.EXDEV if call.action == Action.HARD_LINK else errno.EROFS


class Staging:
    """For one cell."""

    def __init__(self, setting: Setting, stage: Stage, fingerprints: Fingerprints) -> None:
        self._setting, self._stage, self._folders = setting, stage, Folders(setting.places.cache)
        self._machine = machine = Machine(setting.places, fingerprints)
        machine.authors = Authors(Path(setting.databases), machine.names, fingerprints)
        self.draft: Draft | None = None
        self.earlier: Dependencies = {}  # what the attempts used from which it resumes
        self._has_resumed = False

    def begin(self, loading: Observation, observation: Observation) -> dict[str, Path]:
        """The cell's arguments that are folders. Raises UsageError if one cannot be had."""
        setting, stage = self._setting, self._stage
        if altered := self._altered():
            raise UsageError(f"the folder that it needs as {altered} was altered: check again")
        folders = {name: Path(self._folders.path(digest)) for name, digest in stage.needed.items()}
        if not setting.outputs:
            return folders
        try:
            self.draft = draft = Draft(setting.places.cache, stage.key)
            current, is_remote = CurrentValues(self._machine), bool(setting.local_cache)
            earlier = draft.earlier(stage.state, current, is_remote) if stage.may_resume else None
            if earlier is None:
                draft.begin_anew(stage.state)
        except OSError as problem:
            raise UsageError(f"its folder cannot be made: {problem}") from None
        self.earlier, self._has_resumed = earlier or {}, earlier is not None
        self._interim = Interim(observation, self._machine, setting.ignore)
        self._note(loading.usage.used, [])
        return folders | {setting.outputs: Path(draft.folder)}

    def follow(self, unseen: UnseenWatch | None) -> None:
        """After each event, and before the cell goes on."""
        if self.draft:
            used = self._interim.used() | (self._interim.unseen(unseen) if unseen else {})
            self._note(used, self._interim.written())

    def _note(self, used: Dependencies, written: list[str]) -> None:
        assert self.draft
        try:
            self.draft.note(used, written)
        except OSError:  # as on a full disk
            self.draft.spoil()

    def _altered(self) -> str:
        needed = self._stage.needed.items()
        return next((name for name, digest in needed if not self._folders.is_intact(digest)), "")

    def finish(self, outcome: Outcome) -> Outcome:
        """Once all the cell's processes have ended."""
        if not outcome.error and (altered := self._altered()):
            outcome = Outcome(error=f"the folder that it needs as {altered} was altered as it ran")
        if not self.draft or outcome.was_interrupted:
            return outcome
        self.draft.spoil()
        if outcome.measurements:
            try:
                outcome.folder = self._folders.adopt(self.draft.folder)
            except OSError as problem:
                return Outcome(error=f"its folder cannot be kept: {problem}")
        elif outcome.error and self._has_resumed:
            outcome.error += "\n    It had resumed. Its next run starts from an empty folder."
        return outcome

    def close(self) -> None:
        if self.draft:
            self.draft.close()
        with contextlib.suppress(UsageError):
            self._machine.authors.close()

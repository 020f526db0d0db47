"""What a stretch of a benchmark's work used of a project, and whether any of that differs."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct, field

from claimcube.results.dependencies.observation import source_of
from claimcube.results.dependencies.of_variables import is_exempt
from claimcube.results.dependencies.places import is_within
from claimcube.results.timings.trees import Snapshot, Tree
from claimcube.results.tracing import events, exemptions
from claimcube.results.tracing.origins import is_first_party


class Use(Struct):
    """Its paths are a `Tree`'s names."""

    read: set[str] = field(default_factory=set)  # or asked about; all of each counts
    loaded: set[str] = field(default_factory=set)  # Python, of which the rest may go unused
    entered: dict[str, set[str]] = field(default_factory=dict)
    listed: dict[str, set[str]] = field(default_factory=dict)  # the patterns sought in each folder
    variables: set[str] = field(default_factory=set)
    unseen: str = ""  # why it may have used anything
    misses_data: bool = False  # without the kernel's help, what compiled code reads is not seen

    def add(self, other: "Use") -> None:
        self.read |= other.read
        self.loaded |= other.loaded
        self.variables |= other.variables
        for ours, theirs in ((self.entered, other.entered), (self.listed, other.listed)):
            for path, names in theirs.items():
                ours.setdefault(path, set()).update(names)
        self.unseen = self.unseen or other.unseen
        self.misses_data |= other.misses_data

    @property
    def files(self) -> set[str]:
        return self.read | self.loaded | self.entered.keys()

    def differs(self, before: Tree, after: Tree) -> bool:
        """If not, the work would go just the same in either tree, as far as it was seen."""
        return (
            any(before.state(name) != after.state(name) for name in self.read)
            or any("" in after.edited_since(before, name) for name in self.loaded)
            or any(own & after.edited_since(before, name) for name, own in self.entered.items())
            or any(before.variable(name) != after.variable(name) for name in self.variables)
            or any(
                fnmatchcase(entry, pattern)
                for folder, patterns in self.listed.items()
                for entry in set(before.entries(folder)) ^ set(after.entries(folder))
                for pattern in _able_to_match(entry, patterns)
            )
        )


def _able_to_match(entry: str, patterns: set[str]) -> Iterable[str]:
    """Imports seek thousands of names, and compiling each as a pattern is slow."""
    return (each for each in patterns if not each[:1].isalnum() or each[0] == entry[0])


def snapshot_of(tree: Tree, uses: Sequence[Use]) -> Snapshot:
    return Snapshot(
        {name: tree.state(name) for use in uses for name in use.files},
        {folder: tree.entries(folder) for use in uses for folder in use.listed},
        {name: tree.variable(name) for use in uses for name in use.variables},
    )


class Recorder:
    """Turns the events of one stretch into a `Use`.

    Paths under `top` are named from it. Those under `others` count as they are, and no more do.
    """

    def __init__(self, top: str, others: Sequence[str], has_kernel: bool) -> None:
        self._top, self._others = top, others
        self._use = Use(misses_data=not has_kernel)
        self._unwatched: Counter[str] = Counter()
        self._asked: set[str] = set()
        self._owing: set[int] = set()
        self._is_all_taken = False

    def _name(self, path: str) -> str | None:
        path = os.path.normpath(source_of(path))
        if not is_first_party(path, "") or "/.git/" in path + "/" or "/__pycache__" in path:
            return None
        if is_within(path, self._top):
            return os.path.relpath(path, self._top)
        return path if any(is_within(path, other) for other in self._others) else None

    def on_event(self, event: events.Event) -> None:
        use = self._use
        program = event.arguments if isinstance(event, events.Launched) else ()
        program = getattr(event, "program", program)
        if program and any(not row.library for row in exemptions.for_command(program)):
            return
        match event:
            case events.Opened(path, flags) if name := self._name(path):
                if flags & os.O_ACCMODE != os.O_WRONLY:
                    use.read.add(name)
            case events.Asked(path) | events.Followed(path) if name := self._name(path):
                if not Path(name).is_absolute():  # an editable install looks at the working tree
                    self._asked.add(name)
            case events.CodeLoaded(path) if name := self._name(path):
                use.loaded.add(name)
                self._unwatched[name] += 1
            case events.FunctionsWatched(path) if name := self._name(path):
                self._unwatched[name] -= 1
            case events.FunctionsUsed(path, names) if name := self._name(path):
                use.entered.setdefault(name, set()).update(names)
            case events.CodeTaken(""):
                self._is_all_taken = True
            case events.CodeTaken(path) if name := self._name(path):
                use.read.add(name)
            case events.ReportDue(process):
                self._owing.add(process)
            case events.ReportMade(process):
                self._owing.discard(process)
            case events.Listed(path, patterns) if name := self._name(path):
                use.listed.setdefault(name, set()).update(patterns or ["*"])
            case events.ModuleSought(module, folder) if name := self._name(folder or self._top):
                use.listed.setdefault(name, set()).update([module, f"{module}.*"])
            case events.VariableRead(variable) if variable.isidentifier():
                if not is_exempt(variable):
                    use.variables.add(variable)
            case events.Launched(path) if use.misses_data:
                use.unseen = f"it starts {Path(path).name}"
            case events.Launched(path, _, folder) if name := self._name(str(Path(folder, path))):
                use.read.add(name)
            case events.Unseen(why):
                use.unseen = why

    def close(self, loaded_before: set[str]) -> Use:
        use = self._use
        loaded = use.loaded | loaded_before
        use.read |= (self._asked - loaded) | set(+self._unwatched)
        if self._is_all_taken or self._owing:
            use.read |= loaded
        return use

"""The dependencies of one stretch of work, and which module's loading each is due to."""

from collections import defaultdict

from claimcube.results.dependencies.contract import Dependency
from claimcube.results.dependencies.current import CurrentValues


class Usage:
    def __init__(self, current: CurrentValues) -> None:
        self._current = current
        self.used: dict[Dependency, str] = {}
        # By the module that was being loaded, or "" for none: what it used, and what it imported.
        self.users: dict[str, set[Dependency]] = defaultdict(set)
        self.imports: dict[str, set[str]] = defaultdict(set)
        self.modules = [""]  # those that are being loaded, innermost last

    def add(self, dependency: Dependency, value: str | None = None) -> None:
        """With its value now, unless one is given. The first value stands."""
        self.users[self.modules[-1]].add(dependency)
        if dependency not in self.used:
            now = dependency.value(self._current.machine) if value is None else value
            self.used[dependency] = now

    def add_lasting(self, dependency: Dependency) -> None:
        """For what a process keeps as it was, such as a loaded library or its environment."""
        self.add(dependency, self._current[dependency])

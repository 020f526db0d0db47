"""The value that each dependency has on this machine."""

from claimcube.results.dependencies.contract import Dependency
from claimcube.results.dependencies.machine import Machine


class CurrentValues:
    """Each as it was when first asked for, so that one run sees one state of the project."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.seen: dict[Dependency, str] = {}

    def __getitem__(self, dependency: Dependency) -> str:
        if dependency not in self.seen:
            self.seen[dependency] = dependency.value(self.machine)
        return self.seen[dependency]

    def change(self, dependency: Dependency, then: str) -> str:
        """In words; empty if it holds."""
        return self._change(dependency, then, self[dependency])

    def change_by_now(self, dependency: Dependency, then: str) -> str:
        """The same, from a new look."""
        return self._change(dependency, then, dependency.value(self.machine))

    def _change(self, dependency: Dependency, then: str, now: str) -> str:
        return "" if dependency.holds(then, now, self.machine) else dependency.change(then, now)

"""Dependencies on the parts of a Python file, in place of the whole of it."""

from claimcube.results.dependencies.contract import Dependencies, Dependency, Entry
from claimcube.results.dependencies.machine import MISSING, Machine
from claimcube.results.dependencies.of_files import Code


class Outline(Code, frozen=True):
    """All but the bodies of functions, and the spare functions.

    After its own digest, its value has that of the whole file, which is what a record keeps.
    """

    def value(self, machine: Machine) -> str:
        summary = machine.summary(machine.names.path(self.name))
        return f"{summary.outline} {summary.whole}" if summary else MISSING

    def holds(self, then: str, now: str, machine: Machine) -> bool:
        return then.partition(" ")[0] == now.partition(" ")[0]

    def if_there(self, name: str, then: str) -> Dependencies:
        return Code(self.name).if_there(name, then.rpartition(" ")[2])

    def recorded(self, then: str, machine: Machine) -> list[Entry]:
        return super().recorded(then.rpartition(" ")[2], machine)


class AllFunctions(Dependency, frozen=True):
    """Which functions a file has, for work that may have gone through its names."""

    file: str

    def __str__(self) -> str:
        return f"the list of functions in {self.file.removeprefix('@')}"

    def value(self, machine: Machine) -> str:
        summary = machine.summary(machine.names.path(self.file))
        return summary.outline_with_spares if summary else MISSING


class Function(Dependency, frozen=True):
    """One that was entered, or whose code was taken."""

    file: str
    name: str

    def __str__(self) -> str:
        return f"the function {self.name} in {self.file.removeprefix('@')}"

    def value(self, machine: Machine) -> str:
        summary = machine.summary(machine.names.path(self.file))
        return summary.bodies.get(self.name, MISSING) if summary else MISSING

    def change(self, then: str, now: str) -> str:
        return f"{self} is gone" if now == MISSING else f"{self} changed"


class NamedFunctions(Dependency, frozen=True):
    """The spare functions of some files, as far as the code that ran has their names."""

    files: tuple[str, ...]
    names: str  # with spaces between

    def value(self, machine: Machine) -> str:
        summaries = {file: machine.summary(machine.names.path(file)) for file in self.files}
        return self.spelled({file: each.spares for file, each in summaries.items() if each})

    def spelled(self, spares: dict[str, dict[str, str]]) -> str:
        names = set(self.names.split())
        found = (
            (file, name) for file in self.files for name in spares.get(file, ()) if name in names
        )
        return "\0".join(f"{name} in {file}={spares[file][name]}" for file, name in sorted(found))

    def change(self, then: str, now: str) -> str:
        old, new = (dict(e.rsplit("=", 1) for e in v.split("\0") if e) for v in (then, now))
        name = min(name for name in old | new if old.get(name) != new.get(name))
        how = "changed" if name in old and name in new else "is gone" if name in old else "is new"
        return f"the function {name.replace(' in @', ' in ')} {how}"

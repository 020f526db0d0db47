"""What every kind of dependency defines."""

import os
from collections.abc import Mapping
from typing import ClassVar

from msgspec import Struct

from claimcube.results.dependencies.machine import Machine

Entry = tuple[str, str]  # of a record's digest. Records hold that, so an entry's form must stay.


class Dependency(Struct, frozen=True, array_like=True, tag=True):
    """One thing that work used. It is stored with the value that it had then."""

    # Whether another machine must have the same value, for its result to be used here.
    is_portable: ClassVar[bool] = True
    # Whether a cell that reads another's file takes it over. Some are of the writer's set-up.
    is_inherited: ClassVar[bool] = True
    # Whether a cell could change it, so that it must be looked at again as a run ends.
    is_writable: ClassVar[bool] = False

    def value(self, machine: Machine) -> str:
        raise NotImplementedError

    def holds(self, then: str, now: str, machine: Machine) -> bool:
        return then == now

    def change(self, then: str, now: str) -> str:
        """In words."""
        return f"{self} changed"

    def ported(self, then: str, machine: Machine) -> "Dependencies":
        """What this machine must have, where another had that value."""
        return {self: then} if self.is_portable else {}

    def recorded(self, then: str, machine: Machine) -> list[Entry]:
        """What it adds to a record, which must be the same on any machine."""
        return []


Dependencies = Mapping[Dependency, str]


def place_in_record(name: str) -> str:
    return os.path.basename(name) if name.startswith("/") else name.lstrip("@")

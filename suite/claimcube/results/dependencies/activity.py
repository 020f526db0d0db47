"""What work did to files, beyond what it depends on. Files go by `Names.key`.

A worker reports these facts. Only the run knows what other cells did, and so what they mean.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from claimcube.results.dependencies.authors import FOLDER, Mark
from claimcube.results.dependencies.of_files import Listing


class Write(NamedTuple):
    mark: Mark  # as the work left it
    is_new: bool
    extends: str = ""  # the file whose earlier content it may still hold
    is_a_log: bool = False  # it was only appended to

    @property
    def may_be_read_back(self) -> bool:
        return not self.is_a_log and self.mark != FOLDER


@dataclass
class Activity:
    writes: dict[str, Write] = field(default_factory=dict)
    read_back: set[str] = field(default_factory=set)  # of those
    presumed: set[str] = field(default_factory=set)  # those that are only known to have changed
    # By a dependency's name, where the name is not the key, or the value is not enough of a mark.
    keys: dict[str, str] = field(default_factory=dict)
    marks: dict[str, Mark] = field(default_factory=dict)
    listings: dict[Listing, frozenset[str]] = field(default_factory=dict)
    disturbed: set[str] = field(default_factory=set)  # by another, after the work had read them

    def __bool__(self) -> bool:
        return any(vars(self).values())


@dataclass
class UnseenWork:
    """Of a batch. A file that changed meanwhile, with no word to us, may be anyone's doing."""

    why: str
    trees: tuple[str, ...]  # the names of the folders and files that it could have read
    by_programs: bool  # which may act on any variable, and on files' times
    changed: dict[str, Write]
    given: frozenset[str]  # the project's files that the programs' command lines name

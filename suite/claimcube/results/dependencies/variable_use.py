"""Which environment variables one stretch of work read, or could have."""

import os
import re
from collections import Counter
from collections.abc import Iterable

from claimcube.results.dependencies.machine import Machine
from claimcube.results.dependencies.of_files import WorkingFolder
from claimcube.results.dependencies.of_variables import (
    PLACES,
    Place,
    Variable,
    Variables,
    VariablesNamedIn,
    is_exempt,
)
from claimcube.results.dependencies.places import is_within
from claimcube.results.dependencies.usage import Usage

_IN_CODE = re.compile(rb"""\$[{(]?([A-Za-z]\w*)|["']([A-Z][A-Z0-9_]+)["']""")
_IN_AN_ARGUMENT = re.compile(rb"\$[{(]?([A-Za-z]\w*)|\b([A-Z][A-Z0-9_]+)\b")
_MOST_FILES = 100  # that one program reads; beyond that, any variable counts


class VariableUse:
    def __init__(self, usage: Usage, machine: Machine, ignore: tuple[str, ...]) -> None:
        self._usage, self._machine = usage, machine
        self._ignore = tuple(given for given in ignore if given.startswith("$"))
        self._files_read: Counter[tuple[str, ...]] = Counter()

    def read(self, pattern: str, is_named: bool = False) -> None:
        if pattern == "PWD":
            self._usage.add(WorkingFolder())
        elif not pattern.isidentifier():
            self.read_all((pattern,))
        elif not is_exempt(pattern, self._ignore, is_named):
            self._usage.add_lasting(Variable(pattern))

    def read_all(self, patterns: tuple[str, ...] = ("*",)) -> None:
        self._usage.add_lasting(Variables(patterns, self._ignore))

    def named_in_code(self, source: bytes) -> None:
        """Python may pass a name to compiled code, or to a shell."""
        self._named(_IN_CODE, source)

    def named_in_argument(self, word: str) -> None:
        self._named(_IN_AN_ARGUMENT, os.fsencode(word))

    def _named(self, pattern: re.Pattern[bytes], text: bytes) -> None:
        for found in set(pattern.findall(text)):
            self.read(b"".join(found).decode(), is_named=True)

    def named_in_file(self, name: str, program: tuple[str, ...]) -> None:
        self._files_read[program] += 1
        if self._files_read[program] > _MOST_FILES:
            self.read_all()
        else:
            self._usage.add(VariablesNamedIn(name, self._ignore))

    def found_in_places(self, paths: Iterable[str]) -> None:
        """A variable that names a folder counts if it may be how one of these was reached."""
        places, paths = self._machine.places, list(paths)
        for name in filter(PLACES.match, places.environment):
            folder = os.path.normpath(places.environment[name])
            holds_the_project = is_within(places.root, folder)
            inside = (path for path in paths if is_within(path, folder))
            if any(not (holds_the_project and is_within(path, places.root)) for path in inside):
                self._usage.add_lasting(Place(name))

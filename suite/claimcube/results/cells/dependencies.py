"""What a cell used. Each dependency is a name, such as `file data/x.csv`, and its value then."""

import fnmatch
import os
import re
import stat
import sys
from collections.abc import Iterable, Mapping
from functools import cached_property

from claimcube.files import digest_of
from claimcube.results.cells.hooks.asking import presence, size_of, time_of
from claimcube.results.cells.hooks.events import is_library
from claimcube.results.cells.libraries import Libraries
from claimcube.results.cells.places import Names, Places, is_within
from claimcube.results.fingerprints import Fingerprints

Dependencies = Mapping[str, str]
MISSING, _MET = "missing", "met"
_OF_PATHS = "code", "file", "folder", "matches", "presence", "here", "size"


def entries_of(folder: str, pattern: str = "") -> frozenset[str] | None:
    """The names in it that match a part of a glob, where `**` stands for the folders."""
    try:
        if pattern == "**":
            names = [entry.name for entry in os.scandir(folder) if entry.is_dir()]
        else:
            names = fnmatch.filter(os.listdir(folder), pattern) if pattern else os.listdir(folder)
    except OSError:
        return None
    return frozenset(names) - {"__pycache__", ".git"}


def listing_digest(entries: Iterable[str] | None) -> str:
    return MISSING if entries is None else digest_of(*sorted(entries))


def either(name: str, value: str) -> tuple[str, str]:
    """A dependency that is met if another has this value, or is missing."""
    return f"either {digest_of(value)} {name}", _MET


def is_local(name: str, value: str) -> bool:
    """Whether a dependency tells of this machine, and not of the experiment."""
    kind, _, subject = name.partition(" ")
    if kind in (*_OF_PATHS, "module") and subject.startswith("/"):
        hidden_or_linked = "/." in subject or bool(re.search(r"\.so(\.|$)", subject))
        return hidden_or_linked or value == MISSING or kind in ("presence", "size", "module")
    if kind == "either":
        return subject.split(" ", 2)[2].startswith(("/", "../"))
    if kind == "link":
        return subject.startswith("/") or value.startswith("/")
    if ".git" in subject.split("/"):
        return True
    searched = name in ("variable PYTHONPATH", "variable PATH")
    return searched or kind in ("plugins", "program", "project", "site", "working", "time")


class Present:
    """The value that each dependency has on this machine."""

    def __init__(self, places: Places, fingerprints: Fingerprints) -> None:
        self.places, self.names, self._fingerprints = places, Names(places), fingerprints
        self._libraries: dict[str, Libraries] = {}
        self.seen: dict[str, str] = {}

    def __getitem__(self, name: str) -> str:
        """As it was when first asked, so that one run sees one state of the project."""
        if name not in self.seen:
            self.seen[name] = self.now(name)
        return self.seen[name]

    def libraries(self, site: str = "") -> Libraries:
        """Those of one folder; by default, those that the experiment's own process sees."""
        if site not in self._libraries:
            ours = [entry for entry in self.places.search if entry.endswith("-packages")]
            self._libraries[site] = Libraries([self.names.path(site)] if site else ours)
        return self._libraries[site]

    def now(self, name: str) -> str:
        kind, _, subject = name.partition(" ")
        match kind:
            case "code" | "file":
                return self._content(self.names.path(subject), kind == "code")
            case "folder":
                return listing_digest(entries_of(self.names.path(subject)))
            case "presence":
                return presence(self.names.path(subject))
            case "here":
                return presence(os.path.join(self.places.working_folder, subject))
            case "matches":
                folder, _, pattern = subject.rpartition("/")
                return listing_digest(entries_of(self.names.path(folder or "/"), pattern))
            case "size":
                return size_of(self.names.path(subject))
            case "time":
                return time_of(self.names.path(subject))
            case "link":
                return self.names.name(os.path.realpath(self.names.path(subject)))
            case "either":
                other = subject.partition(" ")[2]
                value = self.now(other)
                return _MET if value == MISSING or either(other, value)[0] == name else value
            case "module":
                folder, _, module = self.names.path(subject).rpartition("/")
                return "".join(self.names.candidates(folder, module)[:1]) or MISSING
            case "import":
                return self.names.whereabouts(subject)
            case "library" | "version":
                library, _, site = subject.partition(" in ")
                libraries = self.libraries(site)
                return (libraries.installed if kind == "library" else libraries.version)(library)
            case "variable":
                found = self.variables(subject)
                return digest_of(*sorted(found.items())) if found else MISSING
            case "program":
                return self._program(subject)
            case "site":
                return self._additions(self.names.path(subject))
            case "plugins":
                return self.libraries().entry_points()
            case "working":
                return self.names.name(self.places.working_folder)
            case "project":
                return self.places.root
            case "python":
                return "{}.{}".format(*sys.version_info)
        return MISSING

    def variables(self, name: str) -> dict[str, str]:
        """A name that ends in a star stands for all that start so."""
        environment = self.places.environment
        if name.endswith("*"):
            return {key: value for key, value in environment.items() if key.startswith(name[:-1])}
        return {name: environment[name]} if name in environment else {}

    def _content(self, path: str, is_code: bool) -> str:
        try:
            if not stat.S_ISREG(os.stat(path).st_mode):
                return "no file"
            return self._fingerprints.syntax(path) if is_code else self._fingerprints.content(path)
        except OSError:
            return MISSING

    def _additions(self, site: str) -> str:
        """What a folder of libraries adds to a Python's path, as editable installs do."""
        names = {*(entries_of(site, "*.pth") or ()), *(entries_of(site, "__editable__*") or ())}
        return digest_of([(name, self._content(f"{site}/{name}", False)) for name in sorted(names)])

    @cached_property
    def program_folders(self) -> list[str]:
        return list(map(os.path.normpath, program_path(self.places.environment).split(os.pathsep)))

    def _program(self, name: str) -> str:
        folders = self.program_folders
        found = next((f for f in folders if os.access(f"{f}/{name}", os.X_OK)), MISSING)
        if found == os.path.dirname(sys.executable) or is_library(found):
            is_ours = name.startswith("python") or found.startswith(("/usr/", "/bin"))
            return "beside Python" if is_ours else self._content(f"{found}/{name}", False)
        return self.names.name(found) if is_within(found, self.places.root) else found


def program_path(environment: Mapping[str, str]) -> str:
    """The user's PATH, and last our own Python's folder, in case no `python` is on it."""
    return f"{environment.get('PATH', os.defpath)}{os.pathsep}{os.path.dirname(sys.executable)}"


def described(name: str, before: str | None, now: str | None) -> str:
    """A change to a dependency, in words."""
    kind, _, subject = name.partition(" ")
    subject = subject.removeprefix("@")
    if before is None or now is None:
        return f"{name} is {'no longer' if now is None else 'now'} used"
    if kind == "either":
        return described(subject.partition(" ")[2], before, now)
    if kind in ("library", "version", "python"):
        old, new = before.partition(" ")[0], now.partition(" ")[0]
        subject = subject or "Python"
        return f"{subject} went from {old} to {new}" if old != new else f"{subject}'s files changed"
    if kind in ("import", "module"):
        return f"importing {subject} would find {'nothing' if now == MISSING else 'another module'}"
    if kind in _OF_PATHS and MISSING in (before, now):
        return f"{subject} {'is gone' if now == MISSING else 'now exists'}"
    about = {"variable": "the variable ", "folder": "the list of files in ", "input": "input "}
    about |= {"depends": "a file in ", "program": "the program ", "working": "the working "}
    about |= {"link": "the target of ", "time": "the time of ", "size": "the size of "}
    about |= {"matches": "the list of files that match ", "project": "the project's "}
    about |= {"site": "the editable installs in ", "plugins": "the libraries' entry points"}
    return f"{about.get(kind, '')}{subject} changed"

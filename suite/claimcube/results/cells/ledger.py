"""Turn what the observers report into dependencies, for an experiment's loading and each cell."""

import os
import re
import stat
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import cast

from claimcube.results.cells.dependencies import MISSING, Present, entries_of, listing_digest
from claimcube.results.cells.hooks.events import ENGINE, is_first_party
from claimcube.results.cells.libraries import site_of
from claimcube.results.cells.paths import counts, is_under, plain
from claimcube.results.cells.places import is_within
from claimcube.results.fingerprints import Stamp, may_follow, stamp_of

_COMPILED = re.compile(r"__pycache__/([^./]+)\.[^/]*\.pyc$")
_SHELL_VARIABLE = re.compile(r"\$\{?([A-Z][A-Z0-9_]*)")
_UNNAMED = getattr(os, "O_TMPFILE", -1)
# How HDF5 and netCDF try a file before they replace it. Python's own opens have more flags.
_BEFORE_REPLACING = [os.O_RDWR], [os.O_RDONLY, os.O_RDWR]
CHANGING = "changing"


def _stamp(path: str) -> Stamp | None:
    try:
        return stamp_of(os.stat(path))
    except OSError:
        return None


def _real_folder(path: str) -> str:
    """The same path, with any links above it followed."""
    folder, _, name = path.rpartition("/")
    return f"{os.path.realpath(folder)}/{name}"


class Ledger:
    """Of one stretch of work. What the work wrote itself is its output, and no dependency.

    `natively` says that the system reports the files, so that none is written unseen.
    """

    def __init__(
        self, present: Present, own: str, scratch: str, inputs: Sequence[str], natively: bool
    ) -> None:
        self._present, self._names, self._package = present, present.names, own
        self._root, self._inputs = present.places.root, inputs
        self._scratch, self._natively = scratch, natively
        self._names.forget()
        self.used: dict[str, str] = {}
        # By the module that was being loaded, or "" for none: what it used, and what it imported.
        self.users: dict[str, set[str]] = defaultdict(set)
        self.imports: dict[str, set[str]] = defaultdict(set)
        self.inputs_read: set[str] = set()
        self._loading = [""]
        self._read: dict[str, tuple[str, Stamp | None, int]] = {}
        self._listed: dict[str, tuple[str, frozenset[str] | None]] = {}
        self._listings: dict[str, int] = defaultdict(int)
        self._asked: dict[str, str] = {}
        self._made: set[str] = set()
        self._folders: set[str] = set()  # that it made; another may put a file there
        self._altered: set[str] = set()
        self._opens: dict[str, list[int]] = defaultdict(list)  # the flags of each, for reading

    def _use(self, name: str, value: str = "") -> None:
        self.users[self._loading[-1]].add(name)
        if name not in self.used:
            lasting = name.startswith(("library ", "version "))  # a loaded library stays as it was
            self.used[name] = value or (self._present[name] if lasting else self._present.now(name))

    def _counted(self, path: str) -> str | None:
        """A path in its plain form, unless it is the system's, a library's, an input or ours."""
        path = plain(path)
        if any(is_within(path, folder) for folder in self._inputs):
            self.inputs_read.add(path)
            return None
        return path if counts(path, self._present.places, self._package, self._scratch) else None

    def _is_made(self, path: str) -> bool:
        return is_under(path, self._made) or is_under(path, self._folders)

    def opened(self, path: str, flags: int, past: list[int] | None = None) -> bool:
        """`past` is the file's stamp then, if that is not now. Says if it may be opened."""
        source = _COMPILED.sub(r"\1.py", path)
        if not is_first_party(source, self._package):
            if (place := site_of(source)) and not flags & (os.O_ACCMODE | os.O_DIRECTORY):
                self._library(source, *place)
            return True
        if flags & getattr(os, "O_PATH", 0) or flags & _UNNAMED == _UNNAMED:
            return True
        if (counted := self._counted(source)) is None:
            return True
        if source != path:  # so that a Python without our hooks reads the source too
            return not os.path.exists(source)
        if self._is_made(counted) and (real := os.path.realpath(counted)) != counted:
            counted = self._counted(real)  # a link that the work made may lead to anything
        if counted and not is_under(counted, self._made):
            self._opened(counted, flags, past)
        return True

    def _opened(self, path: str, flags: int, past: list[int] | None) -> None:
        now = _stamp(path)
        stamp = now if past is None else cast(Stamp, tuple(past)) or None
        if flags & os.O_TRUNC or (flags & os.O_CREAT and stamp is None):
            self._make(path)
        elif flags & os.O_ACCMODE == os.O_WRONLY:
            self._altered.add(path)
        elif is_under(path, self._folders) and not (self._natively and os.path.isfile(path)):
            pass
        elif flags & os.O_DIRECTORY or os.path.isdir(path):
            self.listed(path)
        else:
            self._opens[path].append(flags)
            if flags & os.O_ACCMODE == os.O_RDWR:
                self._altered.add(path)
            self._file(path, stamp, now)

    def _file(self, path: str, then: Stamp | None, now: Stamp | None) -> None:
        name = f"{'code' if path.endswith('.py') else 'file'} {self._names.name(path)}"
        if path not in self._read:
            self._read[path] = name, then, time.time_ns()
            late = MISSING if then is None else CHANGING
            self.used[name] = self._present.now(name) if then == now else late
            if path.endswith(".sh") and then:
                with open(path, errors="replace") as script:
                    self._shell(script.read())
        self._use(name)

    def _shell(self, script: str) -> None:
        for variable in set(_SHELL_VARIABLE.findall(script)) - {"PWD", "OLDPWD", "PATH"}:
            self._use(f"variable {variable}")

    def _owners(self, site: str, file: str) -> tuple[list[str], bool]:
        """The names of a library file's distributions, and whether they vouch for it."""
        elsewhere = "" if site in self._present.places.search else self._names.name(site)
        libraries = self._present.libraries(elsewhere)
        owners = libraries.owners(file)
        names = [
            f"{n} in {elsewhere}" if elsewhere else n for n in owners or libraries.namesake(file)
        ]
        return names, bool(owners)

    def _library(self, path: str, site: str, file: str) -> None:
        top = file.partition("/")[0]
        if top.endswith(("-info", ".pth")) or top.startswith(("__editable__", "_virtualenv")):
            return
        if path.startswith(ENGINE) or "__pycache__" in file:
            return
        names, vouched = self._owners(site, file)
        for name in names:
            self._use(f"library {name}")
        if not vouched and (now := _stamp(path)) and not os.path.isdir(path):
            self._file(path, now, now)

    def _imported(self, path: str) -> None:
        if is_first_party(path, self._package):
            self.imports[self._loading[-1]].add(path)
        elif (place := site_of(path)) and not path.startswith(ENGINE):
            for name in self._owners(*place)[0]:
                self._use(f"library {name}")  # it may have been loaded before we looked
                library, found, site = name.partition(" in ")
                for each in self._present.libraries(site).beneath(library):
                    self._use(f"version {each}{found}{site}")

    def listed(self, path: str) -> None:
        self._listings[path] += 1
        name = f"folder {self._names.name(path)}"
        if path not in self._listed:
            self._listed[path] = name, entries_of(path)
        self.users[self._loading[-1]].add(name)

    def _make(self, path: str) -> None:
        self._made |= {path, _real_folder(path)}
        if self._opens.pop(path, None) in _BEFORE_REPLACING:
            self.used.pop(self._read.pop(path)[0])

    def changed(self, action: str, paths: Sequence[str]) -> None:
        first, last = self._counted(paths[0]), self._counted(paths[-1])
        if action == "rename" and last and (first is None or self._is_made(first)):
            self._make(last)
        if action == "mkdir" and last and not (self._natively and os.path.isdir(last)):
            self._folders |= {last, _real_folder(last)}
        self._altered.update(filter(None, (first, last)))

    def told(self, kind: str, subject: str, detail: str) -> None:
        """An event of the hooks."""
        match kind:
            case "enter":
                self.imports[self._loading[-1]].add(subject)
                self._loading.append(subject)
            case "leave" if subject in self._loading:
                self._loading.remove(subject)
            case "imported":
                self._imported(subject)
            case "import":
                if self._names.whereabouts(subject) == "elsewhere":
                    self._names.anchor(subject)
                self._use(f"import {subject}")
            case "module" if (path := self._counted(subject)) and not self._is_made(path):
                self._asked.setdefault(f"module {self._names.name(path)}", path)
                self._use(f"module {self._names.name(path)}")
            case "presence" if (path := self._counted(subject)) and not is_within(self._root, path):
                self._asked.setdefault(f"presence {self._names.name(path)}", path)
                self._use(f"presence {self._names.name(path)}", detail)
            case "variable" if not subject.startswith(("CLAIMCUBE_CACHE", "NUMBA_CACHE_DIR")):
                self._use(f"variable {subject}")
            case "relative":
                self._use("working folder")
            case "program" if re.fullmatch(r"[\w.+-]+", subject):
                self._use(f"program {subject}")
            case "argument":
                self._argument(subject, detail)
            case "searched" | "list" if path := self._counted(subject):
                if kind == "searched":
                    self._listings[path] -= 1
                elif not self._is_made(path):
                    self.listed(path)
            case "open":
                flags, *stamp = map(int, detail.split())
                self.opened(subject, flags, stamp)
            case "mkdir" | "alter" | "rename":
                self.changed(kind, [subject, detail] if detail else [subject])

    def _argument(self, word: str, folder: str) -> None:
        self._shell(word)
        if not self._natively:  # all that can be known of another program is its command line
            self._use("working folder")
            for part in {word, *re.split(r"[\s=<|;&'\"]+", word)} - {""}:
                if os.path.isfile(path := os.path.join(folder, part)):
                    self.opened(path, os.O_RDONLY)

    def close(self) -> str:
        """Settle `used`. Gives the name of anything that another changed under the work."""
        outputs, disturbed = self._made | self._folders | self._altered, ""
        around = {path[: found.start()] for path in outputs for found in re.finditer("/", path)}
        for path, (name, stamp, moment) in self._read.items():
            same = _stamp(path) == stamp or not _is_file(path, stamp)
            if same and stamp and may_follow(stamp[2], moment):
                same = self._present.now(name) == self.used[name]
            if not same and path not in outputs:
                disturbed = name
        for path, (name, entries) in self._listed.items():
            if self._listings[path] > 0 and (path not in outputs or entries):
                self.used[name] = listing_digest(entries)
                changes = (entries or frozenset()) ^ (entries_of(path) or frozenset())
                if any(f"{path}/{entry}" not in outputs for entry in changes):
                    disturbed = name
        for name, path in self._asked.items():
            own = self._is_made(path) or path in outputs or f"{path}.py" in self._made
            if own or (name.startswith("presence") and (path in around or path in self._read)):
                del self.used[name]
        return disturbed


def _is_file(path: str, stamp: Stamp | None) -> bool:
    """A pipe's times change as it is read."""
    try:
        return stamp is None or stat.S_ISREG(os.stat(path).st_mode)
    except OSError:
        return True

"""Turn what the observers report into dependencies, for an experiment's loading and each cell."""

import os
import re
import stat
import time
from collections import defaultdict
from collections.abc import Sequence, Set
from typing import cast

from claimcube.results.cells.dependencies import MISSING, Present, entries_of
from claimcube.results.cells.hooks.events import is_first_party
from claimcube.results.cells.libraries import site_of
from claimcube.results.cells.listings import Listings
from claimcube.results.cells.outputs import Outputs
from claimcube.results.cells.paths import counts, is_under, plain
from claimcube.results.cells.places import is_within
from claimcube.results.cells.prepared import Prepared
from claimcube.results.cells.usage import Usage
from claimcube.results.fingerprints import Stamp, may_follow, stamp_of

_COMPILED = re.compile(r"__pycache__/([^./]+)\.[^/]*\.pyc$")
_UNNAMED = getattr(os, "O_TMPFILE", -1)
# How HDF5 and netCDF try a file before they replace it. Python's own opens have more flags.
_HDF5S_TRY, _NETCDFS_TRY = [os.O_RDWR], [os.O_RDONLY, os.O_RDWR]
_OUR_VARIABLES = "CLAIMCUBE_CACHE", "NUMBA_CACHE_DIR"
CHANGING = "changing"


def _stamp(path: str) -> Stamp | None:
    try:
        return stamp_of(os.stat(path))
    except OSError:
        return None


class Ledger:
    """Of one stretch of work. What the work wrote itself is its output, and no dependency.

    `natively` says that the system reports the files, so that none is written unseen.
    """

    def __init__(
        self,
        present: Present,
        own: str,
        scratch: str,
        inputs: Sequence[str],
        natively: bool,
        loading: Usage | None,
    ) -> None:
        self._present, self._names, self._package = present, present.names, own
        self._root, self._inputs = present.places.root, inputs
        self._scratch, self._natively = scratch, natively
        self._names.forget()
        self.usage, self.outputs = Usage(present, loading), Outputs()
        self._use, self._used = self.usage.use, self.usage.used
        self.inputs_read: set[str] = set()
        self._read: dict[str, tuple[str, Stamp | None, int]] = {}
        self._listings = Listings(self._names, self.usage, self.outputs)
        self._asked: dict[str, str] = {}
        self._shortened: set[str] = set()  # whose relative paths were made from their whole ones
        self._opens: dict[str, list[int]] = defaultdict(list)  # the flags of each, for reading

    def _counted(self, path: str, kind: str = "") -> str | None:
        """A path in its plain form, unless it is the system's, a library's, an input or ours.

        An input's digest covers all but its times.
        """
        if "/../" in path:
            self._followed(path.rpartition("/../")[0] + "/..")
        path = plain(path)
        if kind != "time" and any(is_within(path, folder) for folder in self._inputs):
            self.inputs_read.add(path)
            return None
        return path if counts(path, self._present.places, self._package, self._scratch) else None

    def _followed(self, path: str) -> None:
        """What is reached from here goes by its real name, so any link on the way counts too."""
        spelled = os.path.normpath(path)
        if not counts(spelled, self._present.places, self._package, self._scratch):
            return
        if not self.outputs.has(spelled) and os.path.realpath(path) != spelled:
            self._use(f"link {self._names.name(path if '/..' in path else spelled)}")

    def opened(self, path: str, flags: int, past: list[int] | None = None) -> bool:
        """`past` is the file's stamp then, if that is not now. Says if it may be opened."""
        source = _COMPILED.sub(r"\1.py", path)
        if not is_first_party(source, self._package):
            place = None if flags & (os.O_ACCMODE | os.O_DIRECTORY) else site_of(source)
            unowned = place and not self.usage.library_opened(source, *place)
            if unowned and (now := _stamp(source)) and not os.path.isdir(source):
                self._file(source, now, now)
            return True
        if flags & getattr(os, "O_PATH", 0) or flags & _UNNAMED == _UNNAMED:
            return True
        if (counted := self._counted(source)) is None:
            return True
        if source != path:  # so that a Python without our hooks reads the source too
            return not os.path.exists(source)
        if self.outputs.has(counted) and (real := os.path.realpath(counted)) != counted:
            counted = self._counted(real)  # a link that the work made may lead to anything
        if counted:
            self._opened(counted, flags, past)
        return True

    def _opened(self, path: str, flags: int, past: list[int] | None) -> None:
        now, outputs = _stamp(path), self.outputs
        stamp = now if past is None else cast(Stamp, tuple(past)) or None
        outputs.opened(path, flags, stamp is not None)
        if outputs.wrote(path):
            pass
        elif flags & os.O_TRUNC or (flags & os.O_CREAT and stamp is None):
            self._make(path)
        elif flags & os.O_ACCMODE == os.O_WRONLY:
            outputs.altered.add(path)
        elif flags & os.O_DIRECTORY or os.path.isdir(path):
            self._followed(path)
            self._listings.add(path)
        elif not is_under(path, outputs.folders) or (self._natively and os.path.isfile(path)):
            self._opens[path].append(flags)
            if flags & os.O_ACCMODE == os.O_RDWR:
                outputs.altered.add(path)
            self._file(path, stamp, now)

    def _content_of(self, path: str) -> str:
        return f"{'code' if path.endswith('.py') else 'file'} {self._names.name(path)}"

    def _file(self, path: str, then: Stamp | None, now: Stamp | None) -> None:
        name = self._content_of(path)
        if path not in self._read:
            self._read[path] = name, then, time.time_ns()
            late = MISSING if then is None else CHANGING
            self._used[name] = self._present.now(name) if then == now else late
            self.usage.read(path)
        self._use(name)

    def _make(self, path: str) -> None:
        self.outputs.make(path)
        opens = self._opens.pop(path, None)
        # A read by h5py and then its write look just like netCDF's try.
        by_netcdf = opens == _NETCDFS_TRY and not self.usage.has("library h5py")
        tried = by_netcdf or opens == _HDF5S_TRY
        if tried:
            self.outputs.sought.discard(path)
        if opens and (tried or self._read[path][1] is None):
            self._used.pop(self._read.pop(path)[0])

    def _changed(self, action: str, paths: Sequence[str]) -> None:
        first, last = self._counted(paths[0]), self._counted(paths[-1])
        if action == "rename" and last and (first is None or self.outputs.has(first)):
            if os.path.exists(last) and not self.outputs.wrote(last):
                self.outputs.replaced.add(last)
            self._make(last)
        if action == "mkdir" and last and not (self._natively and os.path.isdir(last)):
            self.outputs.make(last, is_folder=True)
        self.outputs.altered.update(filter(None, (first, last)))

    def _ask(self, kind: str, path: str, value: str = "") -> None:
        self._asked.setdefault(name := f"{kind} {self._names.name(path)}", path)
        self._use(name, value)

    def told(self, kind: str, subject: str = "", detail: str = "") -> None:
        """An event of the hooks, or of the system."""
        usage = self.usage
        match kind:
            case "enter":
                usage.imports[usage.modules[-1]].add(subject)
                usage.modules.append(subject)
                usage.hooked.add(subject)
            case "leave" if subject in usage.modules:
                usage.modules.remove(subject)
            case "script":
                usage.hooked.add(subject)
            case "imported" if is_first_party(subject, self._package):
                usage.imports[usage.modules[-1]].add(subject)
            case "imported":
                usage.library_imported(subject)
            case "import":
                if self._names.whereabouts(subject) == "elsewhere":
                    self._names.anchor(subject)
                self._use(f"import {subject}")
            case "site":
                self._use(f"site {self._names.name(subject)}")
            case "module" if site_of(subject):
                self._use(f"module {self._names.name(subject)}")
            case "module" | "size" | "time" if path := self._counted(subject, kind):
                self._ask(kind, path, detail)
            case "presence" if (path := self._counted(subject)) and not is_within(self._root, path):
                self._ask(kind, path, detail)
            case "sought" if (path := self._counted(subject)) and not self.outputs.wrote(path):
                self.outputs.sought.add(path)
            case "variable" | "consulted" if subject.startswith(_OUR_VARIABLES):
                pass
            case "variable":
                self._use(f"variable {subject}")
            case "consulted":
                usage.consulted.add(subject)
            case "variables":
                usage.copied_variables = True
            case "absent":
                self._absent(subject, detail)
            case "shortened":
                self._shortened.add(plain(subject))
            case "relative" if not (self._shortened and plain(subject) in self._shortened):
                self._use("working folder")
            case "getcwd":
                usage.knows_working_folder = True
            case "follow":
                self._followed(subject)
            case "program" if re.fullmatch(r"[\w.+-]+", subject):
                self._use(f"program {subject}")
            case "on the path" if os.path.dirname(subject) in self._present.program_folders:
                self.told("program", os.path.basename(subject))
            case "argument":
                self._argument(subject, detail)
            case "searched" if path := self._counted(subject):
                self._listings.excuse(path)
            case "list" if path := self._counted(subject):
                self._listings.add(path, detail)
            case "entries" if path := self._counted(subject, detail):
                for entry in entries_of(path) or ():
                    self._ask(detail, f"{path}/{entry}")
            case "open":
                flags, *stamp = map(int, detail.split())
                self.opened(subject, flags, stamp)
            case "mkdir" | "alter" | "rename":
                self._changed(kind, [subject, detail] if detail else [subject])

    def _absent(self, path: str, spelled: str) -> None:
        """A library looked for it. Any working folder that has none is as good as this one."""
        if path != spelled and path == os.path.join(self._present.places.working_folder, spelled):
            self._asked.setdefault(name := f"here {spelled}", plain(path))
            self._use(name, MISSING)
            return
        self.told("presence", path, MISSING)
        if path != spelled:
            self._use("working folder")

    def _argument(self, word: str, folder: str) -> None:
        self.usage.names_variables(os.fsencode(word))
        self._use("working folder")  # which another program inherits, and may use in any way
        if not self._natively:  # all that can be known of it is its command line
            self._use("variable PATH")
            self._followed(folder)
            for part in {word, *re.split(r"[\s=<|;&'\"]+", word)} - {""}:
                if os.path.isfile(path := os.path.join(folder, part)):
                    self.opened(path, os.O_RDONLY)

    def prepared(self) -> Prepared:
        asked = {p for name, p in self._asked.items() if name.startswith(("presence", "here"))}
        return Prepared(self.outputs, asked, self.files_read, self._listings.sought)

    @property
    def files_read(self) -> Set[str]:
        return self._read.keys()

    def close(self) -> str:
        """Settle what was used. Gives the name of anything that another changed under the work."""
        outputs, disturbed = self.outputs, ""
        touched = outputs.touched
        around = {path[: found.start()] for path in touched for found in re.finditer("/", path)}
        for path, (name, stamp, moment) in self._read.items():
            same = _stamp(path) == stamp or not _is_file(path, stamp)
            if same and stamp and may_follow(stamp[2], moment):
                same = self._present.now(name) == self._used[name]
            if not same and path not in touched:
                disturbed = name
        disturbed = self._listings.close(touched) or disturbed
        for name, path in self._asked.items():
            own = outputs.has(path) or path in touched or f"{path}.py" in outputs.files
            if own or (
                name.startswith(("presence", "here", "size"))
                and (path in around or path in self._read)
            ):
                del self._used[name]
                if name.startswith("here"):
                    self._use("working folder")
        for path in outputs.read_next_time():
            self.usage.allow(self._content_of(path))
        self.usage.close()
        return disturbed


def _is_file(path: str, stamp: Stamp | None) -> bool:
    """A pipe's times change as it is read."""
    try:
        return stamp is None or stat.S_ISREG(os.stat(path).st_mode)
    except OSError:
        return True

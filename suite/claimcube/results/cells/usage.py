"""The dependencies of one stretch of work, and those of them that are libraries and variables."""

import os
import re
from collections import defaultdict
from functools import cached_property

from claimcube.results.cells.dependencies import MISSING, Present, either, is_local
from claimcube.results.cells.hooks.events import ENGINE
from claimcube.results.cells.libraries import site_of
from claimcube.results.cells.places import spells_out

_VARIABLE = re.compile(rb"""\$[{(]?(?:oc\.env:)?([A-Za-z]\w*)|["'({]([A-Z][A-Z0-9_]+)["')}]""")
_OF_THE_SHELL = {"PWD", "OLDPWD", "PATH", "SHLVL"}
_SCRIPTS: tuple[str, ...] = ".sh", ".bash", ".zsh", ".sbatch", ".slurm", ".pbs", ".mk", "/makefile"
_SCRIPTS += ".r", ".jl", ".pl", ".rb", ".js", ".m"
_SCRIPTS += ".yaml", ".yml", ".ini", ".cfg", ".env"  # in which a library may fill in variables
_LONGEST_SCRIPT, _START_OF_DATA = 1 << 20, 1 << 16
_DATA = "file ", "folder ", "matches ", "presence "


def _start_of(path: str, size: int = _LONGEST_SCRIPT) -> bytes:
    try:
        if not os.path.isfile(path):  # a pipe would be emptied
            return b""
        with open(path, "rb") as file:
            return file.read(size)
    except OSError:
        return b""


def _variables_in(text: bytes) -> set[str]:
    return {b"".join(found).decode() for found in _VARIABLE.findall(text)} - _OF_THE_SHELL


class Usage:
    """Of an experiment's loading, or of a cell that follows `loading`."""

    def __init__(self, present: Present, loading: "Usage | None") -> None:
        self._present, self._loading = present, loading
        self.used: dict[str, str] = {}
        # By the module that was being loaded, or "" for none: what it used, and what it imported.
        self.users: dict[str, set[str]] = defaultdict(set)
        self.imports: dict[str, set[str]] = defaultdict(set)
        self.modules = [""]  # those that are being loaded, innermost last
        self.hooked: set[str] = set()  # the code that ran in a Python with our hooks
        self._code: set[str] = set()
        self.consulted: set[str] = set()  # the variables that libraries read
        self.copied_variables: bool = bool(loading and loading.copied_variables)
        self.knows_working_folder: bool = bool(loading and loading.knows_working_folder)

    def use(self, name: str, value: str = "") -> None:
        self.users[self.modules[-1]].add(name)
        if name not in self.used:
            lasting = name.startswith(("library ", "version "))  # a loaded library stays as it was
            self.used[name] = value or (self._present[name] if lasting else self._present.now(name))

    def has(self, name: str) -> bool:
        return name in self.used or bool(self._loading and self._loading.has(name))

    def allow(self, name: str, value: str = "") -> None:
        """It may be missing, or as it is now, but nothing else."""
        self.use(*either(name, value or self._present.now(name)))

    def _owners(self, site: str, file: str) -> tuple[list[str], bool]:
        """The names of a library file's distributions, and whether they vouch for it."""
        elsewhere = "" if site in self._present.places.search else self._present.names.name(site)
        libraries = self._present.libraries(elsewhere)
        owners = libraries.owners(file)
        names = [
            f"{n} in {elsewhere}" if elsewhere else n for n in owners or libraries.namesake(file)
        ]
        return names, bool(owners)

    def library_opened(self, path: str, site: str, file: str) -> bool:
        """Says whether that accounts for the file."""
        top = file.partition("/")[0]
        if top.endswith(("-info", ".pth")) or top.startswith(("__editable__", "_virtualenv")):
            return True
        if path.startswith(ENGINE) or "__pycache__" in file:
            return True
        names, vouched = self._owners(site, file)
        for name in names:
            self.use(f"library {name}")
        return vouched

    def library_imported(self, path: str) -> None:
        if (place := site_of(path)) and not path.startswith(ENGINE):
            for name in self._owners(*place)[0]:
                self.use(f"library {name}")  # it may have been loaded before we looked
                library, found, site = name.partition(" in ")
                for each in self._present.libraries(site).beneath(library):
                    self.use(f"version {each}{found}{site}")

    def names_variables(self, text: bytes) -> None:
        """Where no hook sees which variables are read, those that the code names count."""
        for variable in _variables_in(text):
            self.use(f"variable {variable}")

    def read(self, path: str) -> None:
        is_code, is_script = path.endswith(".py"), path.lower().endswith(_SCRIPTS)
        text = _start_of(path, _LONGEST_SCRIPT if is_code or is_script else _START_OF_DATA)
        self._may_spell_root(text)
        if is_code:
            self._code.add(path)
            if b"entry_points" in text:
                self.use("plugins ")
        elif is_script or text.startswith(b"#!"):
            self.names_variables(text)

    def _may_spell_root(self, text: bytes) -> None:
        if spells_out(self._present.places.root, text):
            self.use("project folder")

    @cached_property
    def _variables_in_code(self) -> set[str]:
        own = {name for path in self._code for name in _variables_in(_start_of(path))}
        return own | self._loading._variables_in_code if self._loading else own

    def close(self) -> None:
        unhooked = map(_start_of, self._code - self.hooked)
        if self.copied_variables or any(re.search(b"environ|getenv", s) for s in unhooked):
            for variable in self._variables_in_code:
                self.use(f"variable {variable}")
        elif self.consulted:  # for the code, which named them, as in `envvar="SEED"`
            for variable in self.consulted & self._variables_in_code:
                self.use(f"variable {variable}")
        root = self._present.places.root
        for name, value in list(self.used.items()):
            if name.startswith("variable ") and value != MISSING and not is_local(name, value):
                for text in self._present.variables(name.removeprefix("variable ")).values():
                    self._may_spell_root(os.fsencode(text))
            if self.knows_working_folder and name.startswith(_DATA):
                self.use("working folder")
            # It may have been found from the project's own place, where a copy has another.
            kind, _, path = name.partition(" ")
            if path.startswith("/") and kind not in ("link", "site", "time"):
                self.allow(f"{kind} {os.path.relpath(path, root)}", value)

"""Where a project's code and files are on this machine, and their names on any machine."""

import os
import re
import sys
from collections.abc import Mapping
from importlib.machinery import all_suffixes
from typing import NamedTuple

from claimcube.results.checkouts.redirect import editable_spec, moved
from claimcube.results.tracing.origins import is_library


class Places(NamedTuple):
    root: str
    search: tuple[str, ...]  # where modules are looked for
    working_folder: str
    cache: str
    environment: Mapping[str, str]  # as the user set it
    checkout: tuple[str, str] | None = None  # the project's home, and another commit's folder


def is_within(path: str, folder: str) -> bool:
    return path.startswith(folder) and (path[len(folder) : len(folder) + 1] in ("", "/"))


def spells_out(root: str, text: bytes) -> bool:
    """Whether a text gives the project's own place, as in `/lab/study` or `home() / "study"`.

    A path that is built so leads to the same file from a copy of the project.
    """
    above, name = map(os.fsencode, os.path.split(root))
    if name not in text:
        return False
    parent = re.escape(os.path.basename(above))
    pattern = rb"(?:%b|~|\.\.|HOME|home)\W{0,8}[/'\"]%b(?![\w.-])" % (parent, re.escape(name))
    return bool(re.search(pattern, text))


def search_path(first: list[str], checkout: tuple[str, str] | None) -> tuple[str, ...]:
    entries = [os.path.abspath(entry) for entry in sys.path]
    return tuple(dict.fromkeys(first + [moved(e, *checkout) if checkout else e for e in entries]))


class Names:
    """A path is named from the project's root, else from its package (`@name/...`), else whole."""

    def __init__(self, places: Places) -> None:
        self.places = places
        self._listings: dict[str, frozenset[str]] = {}
        self._locations: dict[str, str] = {}
        self._packages: dict[str, str] = {}
        self._real: dict[str, str] = {}

    def name(self, path: str) -> str:
        if is_within(path, self.places.root):
            name = path[len(self.places.root) + 1 :] or "."
            return f"./{name}" if name.startswith("@") else name
        for location, package in self._packages.items():
            if is_within(path, location):
                return f"@{package}{path[len(location) :]}"
        return path

    def key(self, path: str) -> str:
        """The one name of a file whose folder has several, for who wrote and who read it."""
        folder, _, name = path.rpartition("/")
        if folder not in self._real:
            self._real[folder] = os.path.realpath(folder or "/").rstrip("/")
        real = f"{self._real[folder]}/{name}"
        return self.name(real) if is_within(real, self.places.root) else real

    def path(self, name: str) -> str:
        if name.startswith("@"):
            package, slash, rest = name[1:].partition("/")
            return self.location(package) + slash + rest if self.location(package) else ""
        return self.places.root if name == "." else os.path.join(self.places.root, name)

    def location(self, package: str) -> str:
        """The file or folder that a top-level import would find; empty if there is none."""
        if package not in self._locations:
            self._locations[package] = self._locate(package)
        return self._locations[package]

    def anchor(self, package: str) -> None:
        """Name paths in this package from it, since it may be elsewhere on another machine."""
        if location := self.location(package):
            self._packages[location] = package

    def candidates(self, folder: str, module: str) -> list[str]:
        """What in a folder could be imported under a name, in Python's order."""
        if folder not in self._listings:
            try:
                self._listings[folder] = frozenset(os.listdir(folder))
            except OSError:
                self._listings[folder] = frozenset()
        listing = self._listings[folder]
        files = [module + suffix for suffix in reversed(all_suffixes())]
        found = [name for name in files if name in listing and os.path.isfile(f"{folder}/{name}")]
        if module in listing and os.path.isdir(f"{folder}/{module}"):
            inside = self.candidates(f"{folder}/{module}", "__init__")
            return [f"{module}/{inside[0]}", *found] if inside else [*found, f"{module}/"]
        return found

    def forget(self) -> None:
        """Look at the project's folders again."""
        self._locations.clear()
        self._real.clear()
        self._listings = {k: v for k, v in self._listings.items() if is_library(k + "/")}

    def _locate(self, package: str) -> str:
        namespace = ""
        for folder in self.places.search:
            for found in self.candidates(folder, package)[:1]:
                if not found.endswith("/"):
                    return f"{folder}/{found.partition('/')[0]}"
                namespace = namespace or f"{folder}/{package}"
        if namespace or not (spec := editable_spec(package)) or not spec.origin:
            return namespace
        origin = os.path.dirname(spec.origin) if spec.submodule_search_locations else spec.origin
        return str(moved(origin, *self.places.checkout) if self.places.checkout else origin)

    def whereabouts(self, package: str) -> str:
        """Enough of a package's location to tell when another would be imported."""
        location = self.location(package)
        if not location:
            return "standard" if package in sys.stdlib_module_names else "missing"
        if is_library(location):
            return "standard" if package in sys.stdlib_module_names else "installed"
        return self.name(location) if is_within(location, self.places.root) else "elsewhere"

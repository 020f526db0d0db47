"""What a build makes that a project's files lack: extension modules, and generated code."""

import contextlib
import shutil
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from claimcube.errors import UsageError
from claimcube.files import digest_of
from claimcube.git import Checkout, git
from claimcube.results.checkouts.checkout import place_for
from claimcube.results.timings import layout
from claimcube.results.timings.changes import COMPILED, is_documentation
from claimcube.results.timings.suite import Suite
from claimcube.results.timings.trees import Tree

Made = Mapping[Path, Path]  # by its place in the working tree, each file that a build made
_BINARY = {".so", ".dylib"}
_INCLUDED = ".h", ".hh", ".hpp", ".cuh", ".inc", ".pxd", ".pxi", ".in", ".src", ".tp", ".cmake"
_OF_A_RECIPE = {
    *layout.RECIPES,
    *("setup.cfg", "meson.build", "meson.options", "CMakeLists.txt", "Cargo.toml", "Cargo.lock"),
}


def _is_a_binary(path: Path) -> bool:
    return bool(_BINARY & set(path.suffixes))


class Binaries:
    def __init__(self, suite: Suite, home: Path) -> None:
        self._suite, self._home = suite, home

    @cached_property
    def in_place(self) -> list[Path]:
        """As an editable install leaves them."""
        packages = filter(Path.is_dir, layout.top_levels(self._suite.project))
        found = [path for package in packages for path in package.rglob("*.*")]
        found += [path for root in self._suite.import_roots for path in root.iterdir()]
        return list(filter(_is_a_binary, found))

    @cached_property
    def installed(self) -> Made:
        """Those of an installed copy that the working tree lacks."""
        made = self._made_in(layout.copies(self._suite.project, layout.sites()))
        return {place: file for place, file in made.items() if not place.exists()}

    @property
    def existing(self) -> list[Path]:
        return [*self.in_place, *filter(_is_a_binary, self.installed)]

    def of_a_wheel(self, folder: Path) -> Made:
        copies = layout.copies(self._suite.project, [folder])
        others = (path for path in folder.iterdir() if path not in copies.values())
        beside = {
            self._suite.project / path.name: path
            for path in others
            if _is_a_binary(path) or any(map(_is_a_binary, path.rglob("*")))
        }
        return {**beside, **self._made_in(copies)}

    def _made_in(self, copies: Mapping[Path, Path]) -> Made:
        files = {
            original / file.relative_to(copy): file
            for original, copy in copies.items()
            for file in copy.rglob("*")
            if file.is_file() and file.suffix != ".pyc"
        }
        ignored = ""
        with contextlib.suppress(UsageError):  # which is how it says that there is none
            asked = "".join(f"{place}\0" for place in files)
            ignored = asked and git(self._home, "check-ignore", "-z", "--stdin", stdin=asked)
        wanted = {*map(Path, ignored.split("\0")), *filter(_is_a_binary, files)}
        return {place: file for place, file in files.items() if place in wanted}

    def give(self, checkout: Checkout, made: Made, in_place_of_its_own: bool) -> None:
        for place in self.in_place if in_place_of_its_own else ():
            place_for(checkout, place)
        for place, file in made.items():
            copy = shutil.copytree if file.is_dir() else shutil.copy
            copy(file, place_for(checkout, place))

    def digest_of_sources(self, tree: Tree, of_all: bool = False) -> str:
        """Of the files that a compiler would be given, or that say how."""
        listed = git(tree.top, "ls-files", "-z", "--recurse-submodules").split("\0")
        listed += git(tree.top, "ls-files", "-z", "--others", "--exclude-standard").split("\0")
        names = sorted(name for name in set(listed) if name and not is_documentation(name))
        sources = names if of_all else self._sources_among(names)
        return digest_of([(name, tree.state(name)) for name in sources if tree.has(name)])

    def _sources_among(self, names: list[str]) -> Iterator[str]:
        folders = {Path(name).parent for name in names if name.lower().endswith(COMPILED)}
        packages = {Path(name).parent for name in names if name.endswith("__init__.py")}
        compiled = {path.parent / path.name.partition(".")[0] for path in self.existing}
        for name in names:
            path = Path(name)
            if path.name in _OF_A_RECIPE or name.lower().endswith(COMPILED + _INCLUDED):
                yield name
            elif path.suffix != ".py":
                if path.parent in folders:
                    yield name
            # Python that is itself compiled, or that lies among the sources and may write them.
            elif self._home / path.with_suffix("") in compiled or path.parent in folders - packages:
                yield name

"""What differs between two states of a project."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from claimcube.errors import UsageError
from claimcube.git import git
from claimcube.results.timings.suite import Suite
from claimcube.results.timings.trees import Tree

COMPILED = ".c", ".cc", ".cpp", ".cxx", ".cu", ".f", ".f90", ".go", ".pyx", ".rs", ".zig"
_PROSE, _PICTURES = (".md", ".rst", ".adoc"), (".svg", ".png", ".jpg", ".gif")
_SUBMODULE = "160000"


def differing(repository: Path, old: str, new: str | None, pathspecs: list[str]) -> Iterator[str]:
    """The names of files, also in submodules. With no `new`, the working tree is compared."""
    options = "--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none"
    commits = [old, new] if new else [old]
    listed = git(repository, "--no-optional-locks", "diff", *options, *commits, "--", *pathspecs)
    fields = listed.split("\0")
    for entry, name in zip(fields[::2], fields[1::2], strict=False):
        old_mode, new_mode, before, after, _ = entry.removeprefix(":").split()
        if old_mode == new_mode == _SUBMODULE and (repository / name / ".git").exists():
            inside = differing(repository / name, before, new and after, pathspecs[:1])
            yield from (f"{name}/{each}" for each in inside)
        else:
            yield name
    if not new:
        others = git(repository, "ls-files", "-z", "--others", "--exclude-standard", *pathspecs)
        yield from filter(None, others.split("\0"))


def is_documentation(name: str) -> bool:
    """By its name alone."""
    path = Path(name)
    if path.suffix in _PICTURES:
        return bool({"doc", "docs"} & set(path.parts))
    return path.suffix in _PROSE


class Changes:
    """Made before the base is given today's benchmarks. `new` is None for the working tree."""

    def __init__(
        self, suite: Suite, home: Path, old: str, new: str | None, before: Tree, after: Tree
    ) -> None:
        self._suite, self._home, self._commits = suite, home, [old, new] if new else [old]
        self.names: set[str] = set()  # of files, from the top of the repository
        self.functions: dict[str, set[str]] = {}  # those that were edited, by file
        for name in differing(home, old, new, suite.not_its_own(home)):
            if not (name.endswith(".py") and before.has(name) and after.has(name)):
                self.names.add(name)
            elif edited := after.edited_since(before, name):
                self.names.add(name)
                self.functions[name] = edited - {""}

    @cached_property
    def matter(self) -> bool:
        """Whether anything differs but documentation."""
        return not all(map(self._is_documentation, self.names))

    @cached_property
    def beyond_the_benchmarks(self) -> list[str]:
        others = (name for name in self.names if not self._suite.holds(self._home / name))
        return sorted(name for name in others if not self._is_documentation(name))

    @cached_property
    def compiled(self) -> list[str]:
        return sorted(name for name in self.names if name.lower().endswith(COMPILED))

    @cached_property
    def compiled_functions(self) -> dict[str, set[str]]:
        """By file, the line that git takes for the start of each edited function."""
        return {name: self._headings(name) for name in self.compiled}

    def _headings(self, name: str) -> set[str]:
        try:
            patch = git(
                self._home, "diff", "--no-ext-diff", "--no-color", "-U0", *self._commits, "--", name
            )
        except UsageError:
            return set()
        return {line.rstrip(" {:") for line in re.findall(r"(?m)^@@ .*? @@ (.+)$", patch)}

    @cached_property
    def words(self) -> set[str]:
        """Of the edited functions' and files' names, to guess which benchmarks to try first."""
        edited = (self.functions | self.compiled_functions).values()
        texts = list(self.beyond_the_benchmarks)
        return words_in(" ".join([*texts, *(name for names in edited for name in names)]))

    def _is_documentation(self, name: str) -> bool:
        """Prose inside a package may be a template, and a benchmark may take some as its input."""
        path = self._home / name
        if not is_documentation(name) or self._suite.holds(path):
            return False
        folders = [folder for folder in path.parents if folder.is_relative_to(self._home)]
        if any((folder / "__init__.py").exists() for folder in folders):
            return False
        return not any(f"{path.suffix}{quote}".encode() in self._benchmarks_text for quote in "'\"")

    @cached_property
    def _benchmarks_text(self) -> bytes:
        return b"".join(Path(module.file).read_bytes() for module in self._suite.modules)


def words_in(text: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}", text)}

"""Find each input: the declared one, the user's own, or a stand-in."""

import contextlib
import hashlib
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

from claimcube.claimfiles.model import Input
from claimcube.claimfiles.project import import_roots
from claimcube.errors import UsageError, within
from claimcube.files import file_digest, shown
from claimcube.git import Checkout
from claimcube.results.cells.code import CodeFinder
from claimcube.results.cells.importer import importing, users_traceback
from claimcube.results.contract import FoundInput


class Unavailable(Exception):
    """An input cannot be had here, and nothing may stand in for it."""


class Watch:
    """Notices that an input changes during a run."""

    def __init__(self, found: FoundInput) -> None:
        self._found = found
        self._stamp: object = None

    def verified_stamp(self) -> object:
        """The file's size and times now, once it is sure that its content is what was keyed."""
        path = self._found.path
        if (stamp := _stamp(path)) is None or (
            stamp != self._stamp and content_digest(path) != self._found.digest
        ):
            raise UsageError(f"the input {shown(path)} changed while cells were reading it")
        self._stamp = stamp
        return stamp


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    walk = os.walk(path, followlinks=True)
    return sorted(Path(folder, name) for folder, _, names in walk for name in names)


def _stamp(path: Path) -> object:
    try:
        return [((s := file.stat()).st_size, s.st_mtime_ns, s.st_ctime_ns) for file in _files(path)]
    except OSError:
        return None


def content_digest(path: Path) -> str:
    if not path.is_dir():
        return file_digest(path)
    listing = [(file.relative_to(path).as_posix(), file_digest(file)) for file in _files(path)]
    return hashlib.sha256(repr(listing).encode()).hexdigest()


class Inputs:
    """Each is found and read once a run."""

    def __init__(
        self,
        cache: Path,
        own: Mapping[str, Path | str],
        fall_back: bool,
        checkout: Checkout | None = None,
    ) -> None:
        self._cache, self._fall_back, self._checkout = cache, fall_back, checkout
        self._own = {name: Path(path).expanduser() for name, path in own.items()}
        self._found: dict[object, FoundInput | Unavailable] = {}

    @property
    def used(self) -> list[FoundInput]:
        return [found for found in self._found.values() if isinstance(found, FoundInput)]

    def find(self, item: Input) -> FoundInput:
        key = item.name, item.path, item.provider, item.stand_in, item.prepare
        if key not in self._found:
            try:
                with within(f"{shown(item.claim_file)}: input.{item.name}"):
                    self._found[key] = self._find(item)
            except Unavailable as problem:
                self._found[key] = problem
        if isinstance(found := self._found[key], Unavailable):
            raise found
        return found

    def _find(self, item: Input) -> FoundInput:
        if own := self._own.get(item.name):
            if not own.exists():
                raise UsageError(f"--input names {own}, which does not exist")
            path = self._call(item, item.prepare, own.absolute()) if item.prepare else own
            return _read(item, path, "own", str(own))
        try:
            if item.provider:
                return _read(item, self._call(item, item.provider), "declared", item.label)
            assert item.path
            if item.stand_in and not item.path.exists():
                raise Unavailable(f"{shown(item.path)} does not exist")
            path = self._call(item, item.prepare, item.path) if item.prepare else item.path
            return _read(item, path, "declared", item.label)
        except Unavailable as problem:
            if not (self._fall_back and item.stand_in):
                raise
            label = item.stand_in.partition(":")[2]
            return _read(item, self._call(item, item.stand_in), "stand-in", label, str(problem))

    def _call(self, item: Input, reference: str, *arguments: Path) -> Path:
        """The function raises OSError if the input cannot be had, and ValueError if it is bad."""
        code = CodeFinder(import_roots(item.claim_file), self._checkout).code(reference)
        with importing(code) as importer, self._cache_named(), _stdout_to_stderr():
            try:
                with within(reference):
                    path = importer.function(reference)(*arguments)
            except UsageError:
                raise
            except (OSError, ValueError) as problem:
                missing = isinstance(problem, OSError) and not arguments
                raise (Unavailable if missing else UsageError)(str(problem)) from None
            except Exception as problem:
                raise UsageError(f"{reference} failed:\n{users_traceback(problem)}") from None
        if not isinstance(path, str | os.PathLike):
            raise UsageError(f"{reference} must return a path; it returned {repr(path)[:60]}")
        return Path(path)

    @contextlib.contextmanager
    def _cache_named(self) -> Iterator[None]:
        before = os.environ.get("CLAIMCUBE_CACHE")
        os.environ["CLAIMCUBE_CACHE"] = str(self._cache)
        try:
            yield
        finally:
            if before is None:
                del os.environ["CLAIMCUBE_CACHE"]
            else:
                os.environ["CLAIMCUBE_CACHE"] = before


@contextlib.contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """At the descriptor too, for a function that starts a downloader."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def _read(
    item: Input,
    path: Path,
    origin: Literal["declared", "stand-in", "own"],
    label: str,
    why: str = "",
) -> FoundInput:
    try:
        return FoundInput(item.name, path.absolute(), content_digest(path), origin, label, why)
    except OSError as problem:
        raise UsageError(f"{shown(path)} cannot be read: {problem.strerror}") from None

"""Find each input: the declared one, the user's own, or a stand-in."""

import contextlib
import importlib
import os
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any, Literal

from claimcube import without_dask
from claimcube.claimfiles.model import Input
from claimcube.claimfiles.project import import_roots
from claimcube.errors import UsageError, within
from claimcube.files import shown
from claimcube.git import Checkout
from claimcube.results.checkouts.redirect import Redirected
from claimcube.results.checkouts.write_guard import guarded
from claimcube.results.contract import FoundInput
from claimcube.results.dependencies.places import search_path
from claimcube.results.fingerprints import Fingerprints, stamps
from claimcube.results.tracing.origins import is_first_party
from claimcube.results.tracing.own_source import load_from_source
from claimcube.results.workers.functions import function_in, users_traceback


class Unavailable(Exception):
    """An input cannot be had here, and nothing may stand in for it."""


class Watch:
    """Tells whether inputs that may have been touched during a run have changed."""

    def __init__(self, inputs: Sequence[FoundInput], fingerprints: Fingerprints) -> None:
        self._inputs, self._fingerprints, self._lock = inputs, fingerprints, threading.Lock()
        self._stamps = [found.stamps for found in inputs]
        self.verified = min((found.read_at for found in inputs), default=0)
        self.rewrites = 0  # times that one was found with new stamps and its old content

    def verify(self) -> None:
        with self._lock:
            began = time.time_ns()
            for place, found in enumerate(self._inputs):
                with contextlib.suppress(OSError):
                    if (now := stamps(str(found.path))) == self._stamps[place]:
                        continue
                    if self._fingerprints.content(found.path, now) == found.digest:
                        self._stamps[place], self.rewrites = now, self.rewrites + 1
                        continue
                path = shown(found.path)
                raise UsageError(f"the input {path} changed while cells were reading it")
            self.verified = began


class Inputs:
    """Each is found and read once a run."""

    def __init__(
        self,
        cache: Path,
        own: Mapping[str, Path | str],
        fall_back: bool,
        checkout: Checkout | None = None,
        local_cache: Path | None = None,
    ) -> None:
        """`local_cache` takes the database of hashes, if `cache` may be on a network disk."""
        self._databases = local_cache or cache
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
            return self._read(item, path, "own", str(own))
        try:
            if item.provider:
                return self._read(item, self._call(item, item.provider), "declared", item.label)
            assert item.path
            if item.stand_in and not item.path.exists():
                raise Unavailable(f"{shown(item.path)} does not exist")
            path = self._call(item, item.prepare, item.path) if item.prepare else item.path
            return self._read(item, path, "declared", item.label)
        except Unavailable as problem:
            if not (self._fall_back and item.stand_in):
                raise
            label = item.stand_in.partition(":")[2]
            return self._read(
                item, self._call(item, item.stand_in), "stand-in", label, str(problem)
            )

    def _call(self, item: Input, reference: str, *arguments: Path) -> Path:
        """The function raises OSError if the input cannot be had, and ValueError if it is bad."""
        module, _, name = reference.partition(":")
        guard = guarded(*self._checkout.places) if self._checkout else contextlib.nullcontext()
        imports = self._importing(item, module)
        with without_dask.lifted(), imports, self._surroundings(), guard, _stdout_to_stderr():
            try:
                with within(reference):
                    path = function_in(_imported(module), name)(*arguments)
            except UsageError:
                raise
            except (OSError, ValueError) as problem:
                missing = isinstance(problem, OSError) and not arguments
                raise (Unavailable if missing else UsageError)(str(problem)) from None
            except Exception as problem:
                raise UsageError(f"{reference} failed:\n{users_traceback(problem)}") from None
            if not isinstance(path, str | os.PathLike):
                raise UsageError(f"{reference} must return a path; it returned {repr(path)[:60]}")
            return Path(path).absolute()

    def _read(
        self,
        item: Input,
        path: Path,
        origin: Literal["declared", "stand-in", "own"],
        label: str,
        why: str = "",
    ) -> FoundInput:
        began = time.time_ns()
        try:
            with contextlib.closing(Fingerprints(self._databases)) as fingerprints:
                digest = fingerprints.content(path, found := stamps(str(path)))
        except OSError as problem:
            raise UsageError(f"{shown(path)} cannot be read: {problem.strerror}") from None
        return FoundInput(item.name, path.absolute(), digest, origin, label, why, found, began)

    @contextlib.contextmanager
    def _importing(self, item: Input, module: str) -> Iterator[None]:
        """Imports see the project's source as it is now. Afterwards the process is as it was."""
        checkout = self._checkout.places if self._checkout else None
        roots = [str(root) for root in import_roots(item.claim_file)]
        path, finders = sys.path[:], sys.meta_path[:]
        loaded = {module.partition(".")[0], *_first_party_packages()}

        def read(loader: SourceFileLoader, name: str) -> tuple[bytes, Any]:
            loaded.add(name.partition(".")[0])
            source = loader.get_data(loader.path)
            return source, loader.source_to_code(source, loader.path)

        def evict() -> dict[str, Any]:
            names = [name for name in sys.modules if name.partition(".")[0] in loaded]
            return {name: sys.modules.pop(name) for name in names}

        before = evict()
        undo = load_from_source(lambda file: is_first_party(file, ""), read)
        sys.path[:] = search_path(roots, checkout)
        sys.meta_path[:0] = [Redirected(*checkout)] if checkout else []
        sys.path_importer_cache.clear()
        try:
            yield
        finally:
            undo()
            sys.path[:], sys.meta_path[:] = path, finders
            evict()
            sys.modules.update(before)

    @contextlib.contextmanager
    def _surroundings(self) -> Iterator[None]:
        """Every cell inherits the variables and the working folder, so they are put back."""
        before = dict(os.environ)
        os.environ["CLAIMCUBE_CACHE"] = str(self._cache)
        try:
            with contextlib.chdir(os.curdir):
                yield
        finally:
            for name in os.environ.keys() - before.keys():
                del os.environ[name]
            os.environ.update(before)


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


def _first_party_packages() -> set[str]:
    """Those that this process has loaded: in a notebook, they may have been edited since."""
    files = {n: getattr(m, "__dict__", {}).get("__file__") for n, m in list(sys.modules.items())}
    ours = (n for n, file in files.items() if isinstance(file, str) and is_first_party(file, ""))
    return {name.partition(".")[0] for name in ours} - {"claimcube", "__main__"}


def _imported(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as problem:
        if not f"{module}.".startswith(f"{problem.name}."):
            raise
        raise UsageError(
            f"there is no module {module!r} beside the claim file, in the folder above it "
            "or installed"
        ) from None

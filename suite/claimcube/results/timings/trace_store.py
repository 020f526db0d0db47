"""Keep each module's last trace, and say how much of it holds for another commit."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

import msgspec

from claimcube.cache import Database
from claimcube.files import digest_of
from claimcube.results.timings import layout
from claimcube.results.timings.cases import Module
from claimcube.results.timings.suite import Suite
from claimcube.results.timings.traces import ModuleTrace
from claimcube.results.timings.trees import Remembered, Tree
from claimcube.results.timings.use import snapshot_of

DATABASE = "benchmarks-3.sqlite"


def setting_of(suite: Suite) -> str:
    """A digest of what runs a suite's benchmarks. The names of libraries' folders have versions."""
    libraries = [sorted(path.name for path in site.glob("*-info")) for site in layout.sites()]
    return digest_of(sys.executable, sys.version, libraries, suite.path, suite.import_roots)


class TraceStore:
    def __init__(self, database: Database, suite: Suite, home: Path, base: Tree) -> None:
        self._database, self._home, self._base = database, home, base
        self._setting = setting_of(suite)

    def _key(self, module: Module) -> bytes:
        return digest_of(self._setting, module).encode()

    def get(self, module: Module) -> ModuleTrace | None:
        """With only those cases that would go the same way at the base."""
        key = self._key(module)
        if not (stored := self._database.get([key]).get(key)):
            return None
        trace = msgspec.msgpack.decode(stored, type=ModuleTrace)
        then = Remembered(self._home, self._base.fingerprints, trace.snapshot)
        if trace.use.differs(then, self._base):
            return None
        cases = trace.cases.items()
        trace.cases = {name: own for name, own in cases if not own.use.differs(then, self._base)}
        return trace

    def put(self, module: Module, trace: ModuleTrace) -> None:
        """What stopped a case may be gone by the next run, so such a trace is not kept."""
        cases = {name: own for name, own in trace.cases.items() if not own.problem}
        snapshot = snapshot_of(self._base, [trace.use, *(own.use for own in cases.values())])
        kept = ModuleTrace(trace.use, trace.benchmarks, trace.seconds, cases, snapshot)
        self._database.put({self._key(module): msgspec.msgpack.encode(kept)})


@contextlib.contextmanager
def database_in(cache: Path) -> Iterator[Database]:
    with contextlib.closing(Database(cache / DATABASE)) as database:
        yield database

"""The cache of verdicts, which spares a check with nothing new the import of xarray and scipy."""

import contextlib
import hashlib
from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path

import msgspec

from claimcube.cache import Database
from claimcube.claimfiles.model import Claim, Experiment
from claimcube.verdicts.judgement import Judged

_ENGINE = Path(__file__).parents[1]
_LIBRARIES = "numpy", "scipy", "pandas", "xarray", "netCDF4", "pyarrow", "openpyxl"


def _engine_digest() -> bytes:
    """Of all our code, and of the installs of the libraries that read results and judge them."""
    digest = hashlib.sha256()
    for path in sorted(_ENGINE.rglob("*.py")):
        digest.update(path.read_bytes())
    for spec in map(find_spec, _LIBRARIES):
        if spec and spec.origin:
            status = Path(spec.origin).stat()
            digest.update(f"{status.st_ino} {status.st_ctime_ns}".encode())
    return digest.digest()


_AS_IMPORTED = _engine_digest()
_FILE = "verdicts-1.sqlite"


def forget_verdicts(folder: Path) -> None:
    with contextlib.closing(Database(folder / _FILE)) as database:
        with database.transaction() as db:
            db.execute("DELETE FROM entries")
        database.shrink()


class VerdictCache:
    def __init__(self, folder: Path) -> None:
        self._database = Database(folder / _FILE)
        self._experiments: dict[Experiment, bytes] = {}
        self._new: dict[bytes, bytes] = {}

    def key(self, claim: Claim, results_digest: str) -> bytes:
        """Of every field of the assertion and its experiment, so that none can be forgotten."""
        assert claim.assertion
        experiment = claim.assertion.experiment
        if experiment not in self._experiments:
            self._experiments[experiment] = hashlib.sha256(ascii(experiment).encode()).digest()
        own = [getattr(claim.assertion, f.name) for f in fields(claim.assertion)]
        own.remove(experiment)
        rest = ascii((own, claim.kind, results_digest)).encode()
        return hashlib.sha256(_AS_IMPORTED + self._experiments[experiment] + rest).digest()

    def get(self, key: bytes) -> Judged | None:
        stored = self._new.get(key) or self._database.get([key]).get(key)
        return msgspec.msgpack.decode(stored, type=Judged) if stored else None

    def put(self, key: bytes, judged: Judged) -> None:
        try:
            self._new[key] = msgspec.msgpack.encode(judged)
        except OverflowError:  # a label of more than 64 bits; it is judged anew each time
            return

    def close(self) -> None:
        # A process that outlived an edit to the engine may have run some of each version.
        if self._new and _engine_digest() == _AS_IMPORTED:
            self._database.put(self._new)
        self._database.close()

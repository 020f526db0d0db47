"""The cache of finished cells."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from claimcube.cache import Database
from claimcube.results.cells.outcome import Outcome

# A cell's key has two halves: `call` is the function and its arguments, and `state` is the code,
# libraries and inputs. Rows with the same call and another state tell why a cell must rerun.
_STATES = """
CREATE TABLE IF NOT EXISTS states (
    function TEXT, state BLOB, manifest BLOB, used REAL, PRIMARY KEY (function, state)
);
"""
_decode = msgspec.msgpack.Decoder(Outcome).decode


class Store:
    def __init__(self, folder: Path) -> None:
        self._database = Database(folder / "cells-2.sqlite", _STATES)
        self.close = self._database.close

    def get(self, state: bytes, calls: Sequence[bytes]) -> dict[bytes, Outcome]:
        found = self._database.get([state + call for call in calls])
        return {key[len(state) :]: _decode(blob) for key, blob in found.items()}

    def put(self, state: bytes, outcomes: Mapping[bytes, Outcome]) -> None:
        encode = msgspec.msgpack.encode
        self._database.put({state + call: encode(outcome) for call, outcome in outcomes.items()})

    def remember(self, state: bytes, function: str, manifest: Mapping[str, str]) -> None:
        row = function, state, msgspec.json.encode(manifest), time.time()
        with self._database.transaction() as db:
            db.execute("INSERT OR REPLACE INTO states VALUES (?, ?, ?, ?)", row)

    def states(self, function: str) -> list[tuple[bytes, dict[str, str]]]:
        """The states in which this function has run, the latest first."""
        query = "SELECT state, manifest FROM states WHERE function = ? ORDER BY used DESC"
        with self._database.transaction() as db:
            rows = db.execute(query, [function]).fetchall()
        return [(state, msgspec.json.decode(manifest)) for state, manifest in rows]

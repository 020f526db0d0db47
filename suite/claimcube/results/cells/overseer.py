"""A worker: it starts hosts, notes what their cells use, and ends them when the run ends.

It is a process of its own, and runs no code of the user's, so that a cell never waits for it.
"""

import contextlib
import math
import os
import pickle
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from claimcube.errors import UsageError
from claimcube.results.cells.dependencies import Present
from claimcube.results.cells.outcome import Batch, Reply, decoded
from claimcube.results.cells.watched import WatchedHost
from claimcube.results.fingerprints import Fingerprints, may_follow


def _seconds(outcome: bytes) -> float:
    return decoded(outcome, "").seconds if len(outcome) < 10_000 else math.inf


def _touched(paths: set[str], since: int) -> bool:
    for path in paths:
        while not os.path.exists(path):  # a file that is gone shows in its folder's time
            path = os.path.dirname(path)
        if may_follow(os.stat(path).st_ctime_ns, since):
            return True
    return False


class _Overseer:
    def __init__(self, scratch: str, pipes: list[int]) -> None:
        self._scratch, self._pipes = scratch, pipes
        self._host: WatchedHost | None = None
        self._fingerprints: Fingerprints | None = None

    def run(self, batch: Batch) -> Reply:
        setting, spent = batch.setting, 0.0
        if not (self._host and self._host.serves and self._host.setting == setting):
            self.close()
            self._fingerprints = Fingerprints(Path(setting.places.cache))
            present = Present(setting.places, self._fingerprints)
            self._host = WatchedHost(setting, present, self._scratch, self._pipes)
        current, ran, read = self._host, [], set(setting.inputs)
        deadline = time.monotonic() + 10 * batch.budget  # the budget leaves out what forks cost
        for point in batch.points:
            ran.append(current.cell(batch, point))
            read |= current.ledger.inputs_read
            spent += _seconds(ran[-1].outcome)
            if not current.serves or spent > batch.budget or time.monotonic() > deadline:
                break
        assert current.trail
        links = dict(current.trail.links)
        if not setting.portable:  # else a reply may be lost, so each is complete
            current.trail.links.clear()
        touched = _touched(read, batch.inputs_verified)
        return Reply(ran, links, touched, current.natively)

    def close(self) -> None:
        if self._host:
            self._host.close()
        if self._fingerprints:
            self._fingerprints.close()
        self._host = self._fingerprints = None


def main() -> None:
    # The pipes move off the standard streams, so that nothing a cell prints or reads meets them.
    pipes = [os.dup(0), os.dup(1)]
    requests, replies = os.fdopen(pipes[0], "rb"), os.fdopen(pipes[1], "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    scratch = os.path.realpath(tempfile.mkdtemp(prefix="claimcube-"))
    overseer = _Overseer(scratch, pipes)
    try:
        with contextlib.suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
            while True:
                reply: Reply | UsageError
                try:
                    reply = overseer.run(pickle.load(requests))
                except UsageError as mistake:
                    reply = mistake
                pickle.dump(reply, replies)
                replies.flush()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        with contextlib.suppress(UsageError):
            overseer.close()
        shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)

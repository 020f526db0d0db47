"""A worker: it starts hosts, notes what their cells use, and ends them when the run ends.

It is a process of its own, and runs no code of the user's, so that a cell never waits for it.
"""

import contextlib
import itertools
import math
import os
import pickle
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from claimcube.errors import UsageError
from claimcube.results.dependencies.current import CurrentValues
from claimcube.results.dependencies.machine import Machine
from claimcube.results.fingerprints import Fingerprints, may_follow
from claimcube.results.workers.journal import Journal
from claimcube.results.workers.messages import Batch, Loaded, Reply, decoded
from claimcube.results.workers.traced_host import TracedHost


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
        self._host: TracedHost | None = None
        self._fingerprints: Fingerprints | None = None
        self.journal: Journal | None = None

    def run(self, batch: Batch, on_loaded: Callable[[], None]) -> Reply:
        setting, spent = batch.setting, 0.0
        journal = self.journal = self.journal or Journal(setting.databases)
        journal.clear()
        if not (self._host and self._host.serves and self._host.setting == setting):
            self.close()
            self._fingerprints = Fingerprints(Path(setting.databases))
            current = CurrentValues(Machine(setting.places, self._fingerprints))
            self._host = TracedHost(setting, current, self._scratch, journal, self._pipes)
        host, ran, written = self._host, [], set[str]()
        host.inputs_read = set(setting.inputs)
        deadline = time.monotonic() + 10 * batch.budget  # the budget leaves out what forks cost
        for point, stage in itertools.zip_longest(batch.points, batch.stages):
            ran.append(last := host.cell(batch, point, stage, on_loaded))
            spent += _seconds(last.outcome)
            written = set(last.activity.writes if last.activity else ())
            # The run must know who wrote a file before the next cell can read it.
            if written or not host.serves or spent > batch.budget or time.monotonic() > deadline:
                break
        assert host.manifest
        links = dict(host.manifest.links)
        if not setting.local_cache:  # on a cluster a reply may be lost, so each is complete
            host.manifest.links.clear()
        touched = _touched(host.inputs_read, batch.inputs_verified)
        return Reply(ran, links, host.loading, touched, host.unseen_work(written), journal.name)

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

    def send(message: Reply | Loaded | UsageError) -> None:
        pickle.dump(message, replies)
        replies.flush()

    try:
        with contextlib.suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
            while batch := pickle.load(requests):
                try:
                    send(overseer.run(batch, lambda: send(Loaded())))
                except UsageError as mistake:
                    send(mistake)
            if overseer.journal:
                overseer.journal.clear()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        with contextlib.suppress(UsageError):
            overseer.close()
        if overseer.journal:
            overseer.journal.close()
        shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)

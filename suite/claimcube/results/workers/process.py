"""A worker process, as the run sees it."""

import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from claimcube.errors import UsageError
from claimcube.results.workers.environment import for_children, of_a_worker
from claimcube.results.workers.messages import Batch, Loaded, Reply

_START = (
    "import os, sys; sys.path.append(sys.argv.pop()); "
    "os.environ.update(zip(sys.argv[1::2], sys.argv[2::2])); del sys.argv[1:]; "
    "from claimcube.results.workers.overseer import main; main()"
)


class WorkerDied(Exception):
    pass


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class WorkerProcess:
    """Starts when it is needed, and afresh after it is closed."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._stopped = False

    def run(self, batch: Batch, on_loaded: Callable[[], None] = lambda: None) -> Reply:
        process = self._process = self._process or self._start(batch)
        assert process.stdin and process.stdout
        if self._stopped:
            process.terminate()
        try:
            process.stdin.write(pickle.dumps(batch))
            process.stdin.flush()
            reply: Reply | Loaded | UsageError
            while isinstance(reply := pickle.load(process.stdout), Loaded):
                on_loaded()
        except (OSError, EOFError, pickle.UnpicklingError):
            self.close()
            raise WorkerDied(f"its worker ended with status {process.returncode}") from None
        if isinstance(reply, UsageError):
            raise reply
        return reply

    def _start(self, batch: Batch) -> subprocess.Popen[bytes]:
        places = batch.setting.places
        # Set once it has started, since the worker itself must be this claimcube, and unobserved.
        later = [word for pair in for_children(places.checkout).items() for word in pair]
        return subprocess.Popen(
            [sys.executable, "-P", "-c", _START, *later, str(Path(__file__).parents[3])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=of_a_worker(places),
            start_new_session=True,  # Ctrl-C is for the run, which then ends its workers
        )

    def interrupt(self) -> None:
        """Stop for good; safe to call from another thread."""
        self._stopped = True
        if process := self._process:
            process.terminate()

    def close(self) -> None:
        if process := self._process:
            self._process = None
            with contextlib.suppress(OSError), process:  # leaving closes the pipes, which ends it
                if process.stdin and not self._stopped:
                    pickle.dump(None, process.stdin)  # its last reply has been dealt with
            process.wait()

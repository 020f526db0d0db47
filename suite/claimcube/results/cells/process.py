"""A worker process, as the run sees it."""

import contextlib
import os
import pickle
import subprocess
import sys
from pathlib import Path

from claimcube.errors import UsageError
from claimcube.git import LOCATORS
from claimcube.results.cells.dependencies import program_path
from claimcube.results.cells.hooks.install import CHECKOUT, HOME
from claimcube.results.cells.outcome import Batch, Reply

_THREAD_LIMITS = ("OMP", "OPENBLAS", "MKL", "NUMBA")
_START = (
    "import os, sys; sys.path.append(sys.argv.pop()); "
    "os.environ.update(zip(sys.argv[1::2], sys.argv[2::2])); del sys.argv[1:]; "
    "from claimcube.results.cells.overseer import main; main()"
)


class WorkerDied(Exception):
    pass


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def for_children(checkout: tuple[str, str] | None) -> dict[str, str]:
    """The variables under which a new Python takes our hooks, and a checkout's code."""
    paths = [str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH")]
    variables = {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
    return variables | (dict(zip((HOME, CHECKOUT), checkout, strict=True)) if checkout else {})


class WorkerProcess:
    """Starts when it is needed, and afresh after it is closed."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._process: subprocess.Popen[bytes] | None = None
        self._stopped = False

    def run(self, batch: Batch) -> Reply:
        process = self._process = self._process or self._start(batch)
        assert process.stdin and process.stdout
        if self._stopped:
            process.terminate()
        try:
            process.stdin.write(pickle.dumps(batch))
            process.stdin.flush()
            reply: Reply | UsageError = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.close()
            raise WorkerDied(f"its worker ended with status {process.returncode}") from None
        if isinstance(reply, UsageError):
            raise reply
        return reply

    def _start(self, batch: Batch) -> subprocess.Popen[bytes]:
        places = batch.setting.places
        environment = {f"{name}_NUM_THREADS": str(self._threads) for name in _THREAD_LIMITS}
        environment |= {"PYTHONHASHSEED": "0", **places.environment}
        for name in LOCATORS if places.checkout else ():  # they name the user's own tree
            environment.pop(name, None)
        environment["PATH"] = program_path(places.environment)
        environment["CLAIMCUBE_CACHE"] = places.cache
        environment["NUMBA_CACHE_DIR"] = f"{places.cache}/compiled"
        # Set once it has started, since the worker itself must be this claimcube, and unobserved.
        later = [word for pair in for_children(places.checkout).items() for word in pair]
        return subprocess.Popen(
            [sys.executable, "-P", "-c", _START, *later, str(Path(__file__).parents[3])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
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
                pass
            process.wait()

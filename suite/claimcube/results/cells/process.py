"""A worker process, as its parent sees it."""

import contextlib
import os
import pickle
import subprocess
import sys
from pathlib import Path

from claimcube.results.cells.importer import Code
from claimcube.results.cells.outcome import Outcome
from claimcube.results.cells.worker import Batch

_THREAD_LIMITS = ("OMP", "OPENBLAS", "MKL", "NUMBA")
_START = (
    "import sys; sys.path.append(sys.argv.pop()); "
    "from claimcube.results.cells.worker import main; main()"
)


class WorkerDied(Exception):
    pass


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class WorkerProcess:
    """Starts when it is needed, and afresh for other code or after a death."""

    def __init__(self, cache: Path, threads: int) -> None:
        self._cache, self._threads = cache, threads
        self._process: subprocess.Popen[bytes] | None = None
        self._serving: str | None = None
        self._stopped = False

    def run(self, code: Code, batch: Batch) -> list[Outcome]:
        messages: list[object] = [batch]
        if self._process is None or self._serving != code.digest:
            self.close()
            self._process, self._serving = self._start(code), code.digest
            messages.insert(0, code)
        process = self._process
        assert process.stdin and process.stdout
        if self._stopped:
            process.kill()
        try:
            process.stdin.write(b"".join(map(pickle.dumps, messages)))
            process.stdin.flush()
            outcomes: list[Outcome] = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.close()
            status = process.returncode
            how = f"signal {-status}" if status < 0 else f"exit code {status}"
            raise WorkerDied(f"its worker died ({how}): a crash, or too little memory") from None
        return outcomes

    def _start(self, code: Code) -> subprocess.Popen[bytes]:
        environment = {f"{name}_NUM_THREADS": str(self._threads) for name in _THREAD_LIMITS}
        environment |= os.environ
        environment["CLAIMCUBE_CACHE"] = str(self._cache)
        # numba's cache misses an edit to a function that is called from another file.
        environment["NUMBA_CACHE_DIR"] = str(self._cache / "compiled" / code.digest[:20])
        engine = str(Path(__file__).parents[3])
        return subprocess.Popen(
            [sys.executable, "-P", "-c", _START, engine],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,  # Ctrl-C is for the parent, and the guard kills a whole group
        )

    def interrupt(self) -> None:
        """Stop for good; safe to call from another thread."""
        self._stopped = True
        if process := self._process:
            process.kill()

    def close(self) -> None:
        if process := self._process:
            self._process = None
            # Leaving closes the pipes, at which the worker's guard ends it.
            with contextlib.suppress(OSError), process:
                pass
            process.wait()

"""Build a project's wheel with the current Python, and keep it unpacked in the cache."""

import contextlib
import os
import signal
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from claimcube.errors import UsageError
from claimcube.files import digest_of
from claimcube.results.timings.deadline import Deadline
from claimcube.results.timings.sides import copy_of
from claimcube.results.timings.suite import Suite

_LINES_SHOWN = 20


class BuildFailure(UsageError):
    pass


def folder_of(sources: str, cache: Path) -> Path:
    how = sysconfig.get_config_var("SOABI"), *map(os.environ.get, ("CC", "CFLAGS", "CXXFLAGS"))
    return cache / "builds" / f"wheel-{digest_of(sources, how)}"


def build(suite: Suite, home: Path, due: Mapping[Path, str | None], deadline: Deadline) -> None:
    """Fill each folder from its commit, or from the working tree, side by side."""
    if not find_spec("build"):
        raise UsageError("this project must be compiled: pip install 'claimcube[bench]'")
    with contextlib.ExitStack() as stack:
        running = []
        for folder, commit in due.items():
            # With nothing lent, since a build would trust, and write to, the user's own leftovers.
            checkout = stack.enter_context(copy_of(suite, home, commit, "nothing"))
            folder.parent.mkdir(parents=True, exist_ok=True)
            draft = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=folder.parent)))
            source = checkout.path / suite.project.relative_to(home)
            process = subprocess.Popen(
                [sys.executable, "-m", "build", "--wheel", "--outdir", ".", str(source)],
                cwd=draft,
                stdin=subprocess.DEVNULL,
                stdout=stack.enter_context((draft / "log").open("wb")),
                stderr=subprocess.STDOUT,
                process_group=0,
            )
            stack.callback(_end, process)
            running.append((process, draft, folder, commit))
        for process, draft, folder, commit in running:
            while process.returncode is None:
                deadline.check()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(0.2)
            if process.returncode:
                said = (draft / "log").read_text(errors="replace").splitlines()[-_LINES_SHOWN:]
                which = commit[:8] if commit else "the working tree"
                raise BuildFailure("\n".join([f"{which} could not be built:", *said]))
            with zipfile.ZipFile(next(draft.glob("*.whl"))) as wheel:
                wheel.extractall(draft / "files")
            with contextlib.suppress(OSError):  # another run has built the same
                (draft / "files").rename(folder)


def _end(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()

"""What any program uses, for those who need to know if it would do the same at another commit."""

import contextlib
import os
import pickle
from collections.abc import Iterable, Sequence
from pathlib import Path

from claimcube.errors import UsageError
from claimcube.git import Checkout
from claimcube.results.cells.dependencies import Present
from claimcube.results.cells.outcome import Batch, Program, Setting, decoded
from claimcube.results.cells.places import Places, search_path
from claimcube.results.cells.process import WorkerProcess, cores
from claimcube.results.cells.trail import unpacked
from claimcube.results.fingerprints import Fingerprints
from claimcube.results.kinds.command import escaped


def _places(root: Path, cache: Path, checkout: Checkout | None) -> Places:
    folder, other = os.path.realpath(root), checkout.places if checkout else None
    search = search_path([folder], other)
    return Places(folder, search, folder, os.path.realpath(cache), dict(os.environ), other)


def used_by(
    command: Sequence[str], root: Path, cache: Path, checkout: Checkout | None = None
) -> dict[str, str]:
    """Run it once in `root`, and give its dependencies and those of all that it starts."""
    setting = Setting(_places(root, cache, checkout), "", True, (), portable=True)
    program = Program(tuple(map(escaped, command)), None)
    with contextlib.closing(WorkerProcess(cores())) as worker:
        reply = worker.run(Batch(setting, program, pickle.dumps({}), [{}], 0, None, 0))
    if error := decoded(reply.ran[0].outcome, "").error:
        raise UsageError(error)
    return {name: v for link in reply.links.values() for name, v in unpacked(link)[1].items()}


def digests_of(
    names: Iterable[str], root: Path, cache: Path, checkout: Checkout | None = None
) -> dict[str, str]:
    """The values that such dependencies have now, without running anything."""
    with contextlib.closing(Fingerprints(cache)) as fingerprints:
        present = Present(_places(root, cache, checkout), fingerprints)
        return {name: present[name] for name in names}

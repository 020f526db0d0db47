"""What any program uses, for those who need to know if it would do the same at another commit."""

import contextlib
import os
import pickle
from collections.abc import Iterable, Sequence
from pathlib import Path

from claimcube.errors import UsageError
from claimcube.git import Checkout
from claimcube.results.dependencies.contract import Dependency
from claimcube.results.dependencies.links import unpacked
from claimcube.results.dependencies.machine import Machine
from claimcube.results.dependencies.of_trees import Tree
from claimcube.results.dependencies.places import Places, search_path
from claimcube.results.fingerprints import Fingerprints
from claimcube.results.workers.messages import Batch, Program, Setting, Signature, decoded
from claimcube.results.workers.placeholders import escaped
from claimcube.results.workers.process import WorkerProcess


def _places(root: Path, cache: Path, checkout: Checkout | None) -> Places:
    folder, other = os.path.realpath(root), checkout.places if checkout else None
    search = search_path([folder], other)
    return Places(folder, search, folder, os.path.realpath(cache), dict(os.environ), other)


def used_by(command: Sequence[str], root: Path, cache: Path) -> dict[Dependency, str]:
    """Run it once in `root`, and give what any copy of the project must share to do the same."""
    setting = Setting(_places(root, cache, None), "", True, ())
    program = Program(tuple(map(escaped, command)), None)
    with contextlib.closing(WorkerProcess()) as worker:
        reply = worker.run(Batch(setting, Signature(), program, pickle.dumps({}), [{}], 0, None, 0))
    if error := decoded(reply.ran[0].outcome, "").error:
        raise UsageError(error)
    used = {each: v for link in reply.links.values() for each, v in unpacked(link)[1].items()}
    if reply.unseen:
        used[Tree(".", reply.unseen.why, ())] = ""
    with contextlib.closing(Fingerprints(cache)) as fingerprints:
        machine = Machine(setting.places, fingerprints)
        ported = [each for d, value in used.items() for each in d.ported(value, machine)]
    return values_of(ported, root, cache)


def values_of(
    dependencies: Iterable[Dependency], root: Path, cache: Path, checkout: Checkout | None = None
) -> dict[Dependency, str]:
    """The values that such dependencies have now, without running anything."""
    with contextlib.closing(Fingerprints(cache)) as fingerprints:
        machine = Machine(_places(root, cache, checkout), fingerprints)
        with contextlib.closing(machine.authors):
            return {dependency: dependency.value(machine) for dependency in dependencies}

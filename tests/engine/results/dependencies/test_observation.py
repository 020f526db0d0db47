"""Events that are hard to bring about with real files."""

import contextlib
import sys

from claimcube.results.dependencies.code_use import Held
from claimcube.results.dependencies.current import CurrentValues
from claimcube.results.dependencies.machine import Machine
from claimcube.results.dependencies.observation import Listeners, Loaded, Observation
from claimcube.results.dependencies.places import Places
from claimcube.results.dependencies.scope import Bounds
from claimcube.results.fingerprints import Fingerprints
from claimcube.results.tracing.events import Asked
from claimcube.results.tracing.quiet import status_of


def test_a_file_on_another_disk_counts_though_it_has_pythons_inode_number(project):
    data, python = str(project.write("data.csv", "0.9")), project.root / "python"
    python.symlink_to(sys.executable)
    size, written, changed, _, mode = status_of(data)
    places = Places(str(project.root), (), str(project.root), str(project.root / "cache"), {})
    with contextlib.closing(Fingerprints(project.root)) as fingerprints:
        observation = Observation(
            CurrentValues(Machine(places, fingerprints)),
            Bounds("", str(project.root / "scratch"), (), ()),
            Listeners(print, print),
            Loaded(Held(), small_files={}),
        )
        observation.on_event(Asked(data, (size, written, changed, python.stat().st_ino, mode)))
        observation.on_event(Asked(str(python), status_of(str(python))))
    assert list(observation.files.asked) == [data]

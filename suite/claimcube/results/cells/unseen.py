"""What work rests on, and what it wrote, where it could not be traced."""

from collections.abc import Set

from claimcube.results.cells.job import Job
from claimcube.results.cells.provenance import Outdated, Provenance
from claimcube.results.dependencies.activity import UnseenWork, Write
from claimcube.results.dependencies.contract import Dependencies, Dependency
from claimcube.results.dependencies.of_files import WorkingFolder, WrittenBy
from claimcube.results.dependencies.of_trees import Leftovers, Tree, TreeLinks, TreeTimes, files_in
from claimcube.results.dependencies.of_variables import Place, Variables


def attributed(
    job: Job, unseen: UnseenWork, others_own: Set[str], suspects: Set[str]
) -> tuple[dict[str, Write], set[str]]:
    """Of the files that changed meanwhile: the work's own, and those that may be the user's edits.

    A user's file is taken for the work's if it is among the `suspects`, which changed last time.
    """
    own, doubtful = {}, set()
    for key, write in unseen.changed.items():
        if key in others_own:
            continue
        is_an_output = write.is_new or job.current.machine.authors.entries(key) or key in suspects
        if is_an_output and not key.endswith(".py"):
            own[key] = write
        else:
            doubtful.add(key)
    return own, doubtful


def left_over(job: Job, provenance: Provenance, in_flux: Set[str]) -> list[Outdated]:
    """The files that cells wrote, and would not write as they did."""
    machine, found = job.current.machine, []
    paths = files_in(machine.places.root, machine.places, job.setting.ignore)
    machine.authors.fetch(map(machine.names.key, paths))
    for path in paths:
        if (key := machine.names.key(path)) not in in_flux and (
            written := machine.authors.now(path)
        ):
            found += provenance.outdated(key, written, in_flux)
    return found


def dependencies_of(job: Job, unseen: UnseenWork, leftovers: list[Outdated]) -> Dependencies:
    """Once its own files are known to be a cell's."""
    machine, ignore = job.current.machine, job.setting.ignore
    found: list[Dependency] = [Tree(name, unseen.why, ignore) for name in unseen.trees]
    found.append(WorkingFolder())  # from which it may have followed any relative path
    if unseen.by_programs:
        found += [TreeTimes(name, unseen.why, ignore) for name in unseen.trees]
        found += [TreeLinks(name, unseen.why, ignore) for name in unseen.trees]
        found += [Variables(("*",), ignore), Place("PATH")]
    if leftovers:
        found.append(Leftovers(tuple(sorted({each.name for each in leftovers}))))
    samples = {}  # one file for each version of another experiment
    for path in files_in(machine.places.root, machine.places, ignore):
        if (written := machine.authors.now(path)) and (
            author := written.authors[-1]
        ).experiment != job.experiment.id:
            samples[author.version] = WrittenBy(machine.names.name(path))
    return {each: each.value(machine) for each in (*found, *samples.values())}

"""What a user should know of the results that are given, whether they are new or cached."""

import sys
from collections.abc import Iterator

from claimcube.results.cells.job import Job
from claimcube.results.dependencies.contract import Dependencies
from claimcube.results.dependencies.of_files import Code, File
from claimcube.results.dependencies.of_trees import NO_KERNEL, Tree

_MOST_NAMED = 5


def of(job: Job, used: Dependencies) -> Iterator[str]:
    places = job.setting.places
    is_expected = sys.platform != "linux" or "CLAIMCUBE_OBSERVE" in places.environment
    for why in sorted({each.why for each in used if isinstance(each, Tree)}):
        if why != NO_KERNEL:
            yield f"{job.experiment.id} rests on every file of the project, since {why}"
        elif not is_expected:
            yield f"Results rest on every file of the project, since {why}"
    if places.checkout:
        read = (each.name for each in used if isinstance(each, File) and not isinstance(each, Code))
        inside = (name for name in read if not name.startswith(("/", "@")))
        if lent := sorted(set(inside) - job.current.machine.tracked):
            more = f" and {len(lent) - _MOST_NAMED} more" if len(lent) > _MOST_NAMED else ""
            yield (
                f"old commits read today's {', '.join(lent[:_MOST_NAMED])}{more}, which git does "
                "not track. If your code made that, delete it and search again"
            )

"""What is known of the cells that a claim reads."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

import msgspec

from claimcube.labels import describe
from claimcube.results.cells.job import Job
from claimcube.results.contract import Problem, Receipt, Request, Rerun
from claimcube.results.dependencies.contract import Dependencies
from claimcube.results.dependencies.of_software import Library, Python


def receipt(job: Job, request: Request, reruns: Mapping[int, Rerun], used: Dependencies) -> Receipt:
    measured = job.measured(request.cells)
    rests_on = job.basis(measured)
    versions = {
        str(d): value.partition(" ")[0] for d, value in used.items() if isinstance(d, Library)
    }
    if Python() in used:
        versions["python"] = used[Python()]
    libraries = dict(sorted(versions.items()))
    found = Receipt(
        request,
        rests_on=rests_on,
        seconds={cell: job.outcomes[cell].seconds for cell in measured},
        reruns={cell: reruns[cell] for cell in request.cells if cell in reruns},
        kept=_kept(job, request.cells),
        provenance={"code": rests_on, "libraries": libraries},
    )
    if lacking := [cell for cell in request.cells if cell not in measured]:
        return replace(found, problem=_problem(job, lacking))
    return replace(found, digest=hashlib.sha256(msgspec.msgpack.encode(measured)).hexdigest())


def _kept(job: Job, cells: Sequence[int]) -> dict[int, str]:
    """The reasons given to `keep`, a line each. A cell has those of the cells that it needs too."""
    reasons = {cell: job.kept[cell].splitlines() for cell in cells if cell in job.kept}
    for need in job.needs:
        needed = need.cells(cells)
        earlier = _kept(need.job, sorted(set(needed)))
        for cell, first in zip(cells, needed, strict=True):
            if first in earlier:
                reasons.setdefault(cell, []).extend(earlier[first].splitlines())
    return {cell: "\n".join(dict.fromkeys(own)) for cell, own in reasons.items()}


def _problem(job: Job, cells: list[int]) -> Problem:
    """One line on the first failed cell, and its traceback if it has one."""
    known = {cell: job.outcomes[cell] for cell in cells if cell in job.outcomes}
    if not (errors := {cell: outcome.error for cell, outcome in known.items() if outcome.error}):
        skips = (outcome.skipped for outcome in known.values() if outcome.skipped)
        return Problem("skipped", next(skips, "its cells are not in the cache"))
    cell, error = next(iter(errors.items()))
    others = f" (and {len(errors) - 1} more)" if len(errors) > 1 else ""
    name = describe(job.points([cell])[0]) or str(job.origin)
    if earlier := known[cell].failed_in:
        others += f" needs {earlier}, which failed"
    lines = error.splitlines()
    frames = [i for i, text in enumerate(lines) if text.startswith('  File "')]
    said = [text for text in lines[frames[-1] if frames else 0 :] if text[:1].strip()]
    reason = f"cell {name}{others}: {said[0] if said else lines[-1].strip()}"
    return Problem("error", reason, error if len(lines) > 1 else None)

"""Why a benchmark's time moved: the edited functions that it entered, and those that grew."""

import os
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from claimcube.output.bench import causes
from claimcube.records.bench_result import BenchResult, Function
from claimcube.results.timings.pair import Pair
from claimcube.results.timings.process import WORKER
from claimcube.results.timings.rounds import Profile
from claimcube.results.timings.sides import Side
from claimcube.results.timings.survey import Finding

_MOST_GROWN = 3
_LEAST_SHARE = 0.2  # of the largest growth; a profiler's figures are rough
_LEAST_GROWTH = 0.01  # of the whole call


def with_causes(
    result: BenchResult, pair: Pair, finding: Finding, turns: Sequence[Sequence[Profile]]
) -> BenchResult:
    assert result.timing
    now = [_by_function(pair.now, turn[0]) for turn in turns]
    base = [_by_function(pair.base, turn[1]) for turn in turns]
    changes = pair.changes
    # A profile tells the call from its setup. A trace also sees threads and compiled functions.
    called = {function for each in now for function in each}
    edited = [each for each in called if each.name in changes.functions.get(each.file, ())]
    edited = edited or [Function(*each) for each in dict.fromkeys(finding.entered)]
    edited += [
        Function(f, name) for f, names in changes.compiled_functions.items() for name in names
    ]
    grew = _grown(now, base) if result.verdict == "fails" else []
    timing = structs.replace(result.timing, edited=sorted(edited), grew=grew)
    reason = "\n".join([str(result.reason), *causes(timing, changes.beyond_the_benchmarks)])
    return replace(
        result, timing=timing, judgement=structs.replace(result.judgement, reason=reason)
    )


def _by_function(side: Side, profile: Profile) -> Counter[Function]:
    assert side.checkout
    seconds = Counter[Function]()
    for path, name, own in profile:
        if not path.startswith(os.path.dirname(WORKER)):  # noqa: PTH120
            file = path.removeprefix(f"{side.checkout.path}/").rpartition("-packages/")[2]
            seconds[Function(file, name)] += own  # type: ignore[assignment]
    return seconds


def _grown(
    now: Sequence[Counter[Function]], base: Sequence[Counter[Function]]
) -> list[tuple[Function, float]]:
    """Other programs only ever add to a time, so the quickest turns are compared."""
    growth = {
        function: min(each[function] for each in now) - min(each[function] for each in base)
        for function in (now[0] if now else ())
    }
    if not growth:
        return []
    whole = statistics.median(each.total() for each in base)
    least = max(_LEAST_SHARE * max(growth.values()), _LEAST_GROWTH * whole)
    largest_first = sorted(growth.items(), key=lambda item: -item[1])
    return [(function, more) for function, more in largest_first[:_MOST_GROWN] if more > least]

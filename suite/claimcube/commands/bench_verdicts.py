"""A benchmark of the runtime gate as a claim, that now over base is at most the factor."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from claimcube.claimfiles.load import assertion_of
from claimcube.claimfiles.model import Claim, Experiment
from claimcube.claimfiles.schema import ClaimTable
from claimcube.errors import UsageError
from claimcube.output.bench import before_and_after
from claimcube.records.bench_result import SOURCE, Absence, BenchResult, Timing
from claimcube.results.contract import Problem, Receipt, Request
from claimcube.results.timings.cases import Case
from claimcube.results.timings.kind import ROUND, Benchmark
from claimcube.results.timings.samples import Figures
from claimcube.verdicts.judgement import Judgement

LOOKS = 5, 10, 20, 40  # the numbers of rounds after which a benchmark is judged
BUSY = 0.2  # a function that uses the processor for less of its time is judged by wall time alone
_MEASURES = {
    "cpu_seconds": "CPU time",
    "seconds": "wall time",
    "bytes": "memory",
    "call_bytes": "memory of the call",
}
Rounds = Sequence[Sequence[Figures]]  # each has the figures of now and of the base


def typical(rounds: Rounds) -> dict[str, tuple[float, float]]:
    """Now and at the base, for each measure that counts."""
    found = {
        name: (_mean(rounds, 0, name), _mean(rounds, 1, name))
        for name in _MEASURES
        if all(name in figures for each in rounds for figures in each)
    }
    if "cpu_seconds" in found:
        pairs = zip(found["cpu_seconds"], found["seconds"], strict=True)
        if all(cpu < BUSY * wall for cpu, wall in pairs):
            del found["cpu_seconds"]
    return found


def _mean(rounds: Rounds, side: int, name: str) -> float:
    return statistics.geometric_mean(each[side][name] for each in rounds)


@dataclass(frozen=True)
class Rule:
    factor: float
    against: str
    configuration: Path

    def __post_init__(self) -> None:
        if not 0 < self.factor < math.inf:
            raise UsageError(f"--factor is a ratio such as 1.05, not {self.factor}")

    @property
    def gain(self) -> float:
        """The ratio below which a benchmark is faster."""
        return min(self.factor, 1 / self.factor)

    def claim(self, name: str) -> Claim:
        module = name.partition("::" if "::" in name else ".")[0]
        experiment = Experiment(SOURCE, module, self.configuration, Benchmark(name))
        table = ClaimTable(
            value="now / base", at_most=self.factor, replicate=ROUND, interval="log-t"
        )
        says = f"{name} takes at most {self.factor:g} times what it took at {self.against}."
        return Claim(SOURCE, name, self.configuration, assertion_of(table, experiment), says)

    def absent(self, name: str, absence: Absence, reason: str) -> BenchResult:
        claim = replace(self.claim(name), skip=reason)
        judgement = Judgement("skipped", claim.kind, reason=reason)
        return BenchResult(claim.id, judgement, claim, absence=absence)

    def crashed(self, name: str, problem: Problem) -> BenchResult:
        claim = self.claim(name)
        assert claim.assertion
        receipt = Receipt(Request(claim.assertion.experiment, ()), problem=problem)
        judgement = Judgement("error", claim.kind, reason=problem.reason)
        return BenchResult(claim.id, judgement, claim, receipt=receipt)

    def tracked(self, case: Case, figures: Sequence[Figures]) -> BenchResult:
        """Nothing says whether more of such a value is better, so it is only shown."""
        now, base = (each["value"] for each in figures)
        timing = Timing("value", case.benchmark.unit.removeprefix("unit"), base, now)
        reason = f"tracked, and not judged: {before_and_after(timing)}"
        return replace(self.absent(str(case), "tracked", reason), timing=timing)

    def judged(self, case: Case, rounds: Rounds, among: float) -> BenchResult:
        """`among` benchmarks are judged.

        Any one of them can fail the gate, so a failure must also be slower than the base at a
        level that they share. The same goes for a gain.
        """
        import xarray as xr

        from claimcube.verdicts.judge import judge

        means, dims = typical(rounds), ("measure", ROUND)
        now, base = ([[each[side][n] for each in rounds] for n in means] for side in (0, 1))
        measures = [_MEASURES[name] for name in means]
        cube = xr.Dataset({"now": (dims, now), "base": (dims, base)}, {"measure": measures})
        claim = self.claim(str(case))
        assert claim.assertion
        usual = replace(claim.assertion, looks=LOOKS)
        shared = replace(usual, confidence=1 - (1 - usual.confidence) / len(means) / among)
        judgement = judge(usual, claim.kind, cube).judgement
        main = list(means).index("seconds") if "seconds" in means else 0
        is_faster = judgement.verdict == "holds" and judgement.points[main].high < self.gain
        if is_faster or judgement.verdict == "fails":
            wider = judge(shared, claim.kind, cube).judgement
            is_faster = is_faster and wider.points[main].high < 1
            points = zip(judgement.points, wider.points, strict=True)
            is_slower = any(own.verdict == "fails" and wide.low > 1 for own, wide in points)
            if judgement.verdict == "fails" and not is_slower:
                judgement = wider
        unit = "s" if case.benchmark.kind == "time" else "B"
        timings = [
            Timing(measure, unit, before, after, point.low, point.high, is_faster)
            for measure, (after, before), point in zip(
                measures, means.values(), judgement.points, strict=True
            )
        ]
        if judgement.verdict != "holds" and judgement.points[main].verdict != judgement.verdict:
            main = judgement.points.index(judgement.point)  # type: ignore[arg-type]
        told = "; ".join(f"{each.measure} {before_and_after(each)}" for each in timings)
        judgement = msgspec.structs.replace(
            judgement, reason=f"faster: {told}" if is_faster else told
        )
        return BenchResult(claim.id, judgement, claim, timing=timings[main])

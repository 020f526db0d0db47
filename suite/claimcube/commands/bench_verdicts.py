"""A benchmark of the runtime gate as a claim, that now over base is at most the factor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Literal

import msgspec

from claimcube.claimfiles.load import assertion_of
from claimcube.claimfiles.model import Claim, Experiment
from claimcube.claimfiles.schema import ClaimTable
from claimcube.output.formatting import quantity
from claimcube.records.claim_result import ClaimResult
from claimcube.results.contract import Problem, Receipt, Request
from claimcube.results.timings.kind import ROUND, Benchmark
from claimcube.results.timings.rounds import Figures
from claimcube.results.timings.suite import Case
from claimcube.verdicts.judgement import Judgement

SOURCE = "bench"
LOOKS = 5, 10, 20, 40  # the numbers of rounds after which a benchmark is judged
BUSY = 0.2  # a function that uses the processor for less of its time is judged by wall time alone
_MEASURES = {"cpu_seconds": "CPU time", "seconds": "wall time", "bytes": "peak memory"}

Absence = Literal["unchanged", "left", "new", "gone", "skips itself", "crashes at the base"]


@dataclass(frozen=True, repr=False)
class BenchResult(ClaimResult):
    absence: Absence | None = None  # why there is nothing to judge, where that is no error
    needs_record: ClassVar[bool] = False

    def status(self, strict: bool = False) -> int:
        undecided = self.verdict == "inconclusive" or self.absence == "crashes at the base"
        return {"error": 2, "fails": 1}.get(self.verdict, int(strict and undecided))


@dataclass(frozen=True)
class Rule:
    factor: float
    against: str
    configuration: Path

    def claim(self, name: str) -> Claim:
        origin = Benchmark(name)
        experiment = Experiment(SOURCE, name.partition(".")[0], self.configuration, origin)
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

    def judged(self, case: Case, rounds: Sequence[Sequence[Figures]], among: int) -> BenchResult:
        """Each round has the figures of now and of the base. `among` benchmarks are judged.

        Any one of them can fail the gate, so a failure must also be slower than the base at a
        level that they share.
        """
        import numpy as np
        import xarray as xr

        from claimcube.verdicts.judge import judge

        names = [n for n in _MEASURES if all(n in figures for each in rounds for figures in each)]
        data = np.array([[[each[side][n] for each in rounds] for n in names] for side in (0, 1)])
        typical = np.exp(np.log(data).mean(axis=-1))
        if "cpu_seconds" in names and (typical[:, 0] < BUSY * typical[:, 1]).all():
            names, data, typical = names[1:], data[:, 1:], typical[:, 1:]
        measures, dims = [_MEASURES[name] for name in names], ("measure", ROUND)
        cube = xr.Dataset({"now": (dims, data[0]), "base": (dims, data[1])}, {"measure": measures})
        claim = self.claim(str(case))
        assert claim.assertion
        usual = replace(claim.assertion, looks=LOOKS)
        shared = replace(usual, confidence=1 - (1 - usual.confidence) / len(names) / among)
        judgement = judge(usual, claim.kind, cube).judgement
        if judgement.verdict == "fails":
            wider = judge(shared, claim.kind, cube).judgement
            points = zip(judgement.points, wider.points, strict=True)
            if not any(own.verdict == "fails" and wide.low > 1 for own, wide in points):
                judgement = wider
        unit = "B" if names == ["bytes"] else "s"
        told = "; ".join(
            f"{measure} {quantity(base, unit)} → {quantity(now, unit)}"
            for measure, now, base in zip(measures, *typical.tolist(), strict=True)
        )
        return BenchResult(claim.id, msgspec.structs.replace(judgement, reason=told), claim)

"""Benchmarks that do not run on both sides: which side lacks them, and what that means."""

from collections.abc import Iterator
from pathlib import Path

from claimcube.commands.bench_question import Question
from claimcube.commands.bench_schedule import Trial
from claimcube.records.bench_result import BenchResult
from claimcube.results.timings.cases import Case
from claimcube.results.timings.pair import Pair
from claimcube.results.timings.process import Stopped
from claimcube.results.timings.rounds import Contest, run_once
from claimcube.results.timings.survey import Survey


class Absences:
    def __init__(self, pair: Pair, question: Question) -> None:
        self._pair, self._question, self._rule = pair, question, question.rule

    def _own_case(self, case: Case) -> Case | None:
        """The base's own benchmark of this name."""
        before = self._pair.benchmarks_before(case.module)
        return next((own for each in before for own in each.cases if str(own) == str(case)), None)

    def edit_to(self, case: Case) -> str:
        if Path(case.module.file) not in self._pair.edited_benchmarks:
            return ""
        if not (own := self._own_case(case)):
            return "new"
        return "" if own.benchmark.version == case.benchmark.version else "edited"

    def falls_back(self, trial: Trial, stop: Stopped) -> bool:
        """Today's module may import, for another benchmark, something that the base lacks."""
        pair, case = self._pair, trial.finding.case
        if stop.side is not pair.base or not pair.edited_benchmarks or self.edit_to(case):
            return False
        if own := self._own_case(case):
            trial.contest = Contest([(pair.now, case), (pair.as_committed, own)])
        return own is not None

    def stopped(self, case: Case, stop: Stopped) -> BenchResult:
        """One side's stop says nothing yet of the other."""
        pair, name, against = self._pair, str(case), self._rule.against
        here, there = (stop, None) if stop.side is pair.now else (None, stop)
        try:
            run_once(pair.base if here else pair.now, case)
        except Stopped as other:
            here, there = here or other, there or other
        if here and here.problem.verdict == "skipped":
            return self._rule.absent(name, "skips itself", here.problem.reason)
        is_the_changes = not there or there.problem.verdict == "skipped" or self.edit_to(case)
        if here and is_the_changes:
            return self._rule.crashed(name, here.problem)
        assert there
        why = f"at {against}{' and here' if here else ''}, {there.problem.reason}"
        if there.problem.verdict == "skipped":
            return self._rule.absent(name, "skips itself", why)
        if self.edit_to(case):
            return self._rule.absent(name, "new", f"new: it runs here, and {why}")
        return self._rule.absent(name, "crashes at the base", why)

    def others(self, survey: Survey) -> Iterator[BenchResult]:
        """The modules that cannot be imported, and the benchmarks that one side lacks."""
        pair, against = self._pair, self._rule.against
        for own in (each for each in survey.modules if each.here):
            assert own.here
            name, is_edited = str(own.module), Path(own.module.file) in pair.edited_benchmarks
            if own.here.verdict == "skipped":
                yield self._rule.absent(name, "skips itself", own.here.reason)
            elif own.at_the_base and not is_edited:
                why = f"at {against} and here, {own.here.reason}"
                yield self._rule.absent(name, "crashes at the base", why)
            else:
                yield self._rule.crashed(name, own.here)
        for case in survey.only_here():
            yield self._rule.absent(str(case), "new", f"new: {against} lacks it")
        for name in self._gone(survey):
            yield self._rule.absent(name, "gone", f"gone: it is at {against}, and not here")

    def _gone(self, survey: Survey) -> list[str]:
        pair, names = self._pair, set(map(str, survey.cases))
        importable = (own.module for own in survey.modules if not own.here)
        edited = [module for module in importable if Path(module.file) in pair.edited_benchmarks]
        edited += pair.project.suite.modules_of(p for p in pair.edited_benchmarks if not p.exists())
        benchmarks = (each for module in edited for each in pair.benchmarks_before(module))
        cases = (case for each in benchmarks for case in each.cases)
        return [
            str(case) for case in filter(self._question.chooses, cases) if str(case) not in names
        ]

"""Judge each benchmark of one pair of commits: find what the change reaches, and time that."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from claimcube.commands import bench_verdicts
from claimcube.commands.bench_absences import Absences
from claimcube.commands.bench_causes import with_causes
from claimcube.commands.bench_question import Question
from claimcube.commands.bench_schedule import Schedule, Trial
from claimcube.commands.options import BUDGET
from claimcube.errors import UsageError, nearest
from claimcube.output.listener import Listener
from claimcube.records.bench_result import BenchResult
from claimcube.results.timings.deadline import OutOfTime
from claimcube.results.timings.pair import Pair, Project, Unbuilt
from claimcube.results.timings.process import Stopped
from claimcube.results.timings.rounds import Contest, Round, discover
from claimcube.results.timings.survey import HEARTBEAT, Finding, Survey
from claimcube.results.timings.trace_store import database_in

ALL = "all"  # the name of the one result, where the benchmarks were not even listed


class Interrupted(KeyboardInterrupt):
    """By Ctrl-C. It has what was decided until then."""

    def __init__(self, results: Sequence[BenchResult]) -> None:
        super().__init__()
        self.results = results


def compare(
    project: Project, base: str, commit: str | None, question: Question, listener: Listener
) -> list[BenchResult]:
    """With no `commit`, the working tree is compared with the base."""
    try:
        with project.paired(base, commit) as pair:
            return _Gate(pair, question, listener).run()
    except Unbuilt:
        return compare(project, base, commit, question, listener)


class _Gate:
    def __init__(self, pair: Pair, question: Question, listener: Listener) -> None:
        self._pair, self._question, self._listener = pair, question, listener
        self._rule, self._results = question.rule, dict[str, BenchResult]()
        self._schedule = Schedule(self._rule.factor, self._play)
        self._absences = Absences(pair, question)
        self._survey: Survey | None = None
        self._has_failed, self._last_heard = False, time.monotonic()

    def run(self) -> list[BenchResult]:
        pair, against = self._pair, self._rule.against
        why = f"not run: only documentation and comments differ from {against}"
        nothing_to_time = [self._rule.absent(ALL, "unchanged", why)]
        # A pattern is tried all the same, once, so that a mistake in it is not taken for a pass.
        is_to_be_tried = self._question.regex and self._question.comparisons == 1
        if not (pair.changes.matter or is_to_be_tried):
            return nothing_to_time
        try:
            pair.prepare()
            if not pair.changes.matter and self._matches_any():
                return nothing_to_time
            with database_in(pair.project.cache) as database:
                if self._question.prefers_a_name and self._question.names is None:
                    self._narrow(Survey(pair, database, lambda _: False))
                self._survey = Survey(pair, database, self._question.chooses)
                self._judge_all(self._survey)
        except OutOfTime:
            is_late = pair.project.deadline.left <= 0
            self._leave("the deadline came first" if is_late else "the gate had already failed")
        except KeyboardInterrupt:
            self._leave("the run was interrupted")
            raise Interrupted(self._in_order()) from None
        finally:
            self._listener.progressed(1, 1, "")
        return self._in_order()

    def _matches_any(self) -> bool:
        """One match will do, and a short file tends to load quickly."""
        modules = self._pair.project.suite.modules
        for module in sorted(modules, key=lambda each: Path(each.file).stat().st_size):
            with contextlib.suppress(Stopped):
                for benchmark in discover(self._pair.now, module):
                    if any(map(self._question.chooses, benchmark.cases)):
                        return True
        return False

    def _narrow(self, listing: Survey) -> None:
        list(listing.waves())
        if named := frozenset(map(str, filter(self._question.is_named, listing.cases))):
            self._question = replace(self._question, names=named)

    def _judge_all(self, survey: Survey) -> None:
        share = 1.0  # of the chance of a false alarm, that is left for later waves
        for wave in survey.waves():
            if reached := self._sorted_out(wave):
                own = share if survey.is_done else share / 2
                among, share = self._question.comparisons * len(reached) / own, share - own
                for finding in reached:
                    contestants = [
                        (side, finding.case) for side in (self._pair.now, self._pair.base)
                    ]
                    self._schedule.open.append(Trial(finding, Contest(contestants), among))
            self._play_rounds(to_the_end=False)
        self._check_that_it_looked(survey)
        self._play_rounds(to_the_end=True)
        for result in self._absences.others(survey):
            self._settle(result)
        if not self._results:
            known = [case.benchmark.name for case in survey.cases]
            regex = self._question.regex
            matching = f" that matches {regex!r}; {nearest(regex, known)}" if known else ""
            raise UsageError(f"there is no benchmark{matching}")

    def _sorted_out(self, findings: Sequence[Finding]) -> list[Finding]:
        """Settles those that need no timing, and gives the rest."""
        against = self._rule.against
        for finding in (each for each in findings if not each.is_reached):
            name, problem = str(finding.case), finding.at_the_base
            if problem and problem.verdict == "skipped":
                self._settle(self._rule.absent(name, "skips itself", problem.reason))
            elif problem:
                why = f"at {against}, {problem.reason}"
                self._settle(self._rule.absent(name, "crashes at the base", why))
            else:
                why = f"not run: its code and inputs are the same at {against}"
                self._results[name] = self._rule.absent(name, "unchanged", why)
        return [each for each in findings if each.is_reached]

    def _check_that_it_looked(self, survey: Survey) -> None:
        has_any = any(map(self._question.chooses, survey.cases))
        if has_any and self._pair.changes.beyond_the_benchmarks and not survey.has_run_the_project:
            raise UsageError(
                f"no benchmark ran any code of {self._pair.project.home}, so none could show a "
                "slowdown in it. If they import an installed copy, pass --build; if they are for "
                "another checkout, --repo PATH"
            )

    def _play_rounds(self, to_the_end: bool) -> None:
        for first in self._schedule.rounds(to_the_end):
            timed = sum(bool(result.timing) for result in self._results.values())
            total = timed + len(self._schedule.open)
            self._listener.progressed(timed, total, str(first.finding.case.module))
            if time.monotonic() > self._last_heard + HEARTBEAT:
                self._last_heard = time.monotonic()
                self._listener.warned(
                    f"Timing what the change reaches: {timed} of {total} decided."
                )

    def _play(self, trial: Trial, current: Round) -> None:
        case, looks = trial.finding.case, bench_verdicts.LOOKS
        has_moved = self._schedule.is_suspect(trial) or self._may_be_faster(trial)
        try:
            trial.contest.play(current, profiled=has_moved and trial.played + 1 in looks)
        except Stopped as stop:
            if not self._absences.falls_back(trial, stop):
                self._settle(self._absences.stopped(case, stop), trial)
            return
        if case.benchmark.kind == "track":
            self._settle(self._rule.tracked(case, trial.contest.rounds[0]), trial)
            return
        trial.note_round()
        if trial.played in looks:
            self._look(trial)

    def _may_be_faster(self, trial: Trial) -> bool:
        return any(ratio < self._rule.gain for ratio in trial.ratios)

    def _look(self, trial: Trial) -> None:
        result, contest = self._judged(trial), trial.contest
        has_moved = result.standing in ("over", "faster")
        if has_moved and not contest.refills and contest.has_unlike_caches:
            # The difference may be the luck of one `setup_cache`, which more rounds would repeat.
            trial.contest = Contest(contest.contestants, refills=True)
        elif not self._goes_on(trial, result):
            self._settle(result, trial)

    def _judged(self, trial: Trial) -> BenchResult:
        """At the last look that its rounds reach."""
        case, contest = trial.finding.case, trial.contest
        look = max(look for look in bench_verdicts.LOOKS if look <= trial.played)
        result = self._rule.judged(case, contest.rounds[:look], trial.among)
        if result.standing in ("over", "faster"):
            result = with_causes(result, self._pair, trial.finding, contest.profiles)
        if note := self._absences.edit_to(case):
            reason = f"{note}: today's benchmark timed both sides; {result.reason}"
            result = replace(result, judgement=structs.replace(result.judgement, reason=reason))
        return result

    def _goes_on(self, trial: Trial, result: BenchResult) -> bool:
        """Once the gate has failed, only the other suspects are worth more rounds."""
        looks, timing = bench_verdicts.LOOKS, result.timing
        assert timing
        may_gain = result.standing == "within" and timing.after < self._rule.gain * timing.before
        if not (result.standing == "undecided" or may_gain) or trial.played == looks[-1]:
            return False
        if self._has_failed and not self._schedule.is_suspect(trial):
            return False
        if (budget := self._question.budget) is None:
            return trial.played == looks[0] or 2 * trial.contest.seconds <= BUDGET
        return 2 * trial.contest.seconds <= budget

    def _leave(self, because: str) -> None:
        """Give a result to all that has none."""
        why, left = f"left for a later run, since {because}", list[str]()
        for trial in list(self._schedule.open):
            if trial.played >= bench_verdicts.LOOKS[0]:
                with contextlib.suppress(OutOfTime):
                    self._settle(self._judged(trial), trial)
        if survey := self._survey:
            self._sorted_out(survey.take_findings())
            left += map(str, filter(self._question.chooses, survey.cases))
            unlisted = (own for own in survey.modules if own.benchmarks is None or own.here)
            left += (f"{own.module}.*" for own in unlisted)
        for name in left if survey else [ALL]:
            self._results.setdefault(name, self._rule.absent(name, "left", why))

    def _settle(self, result: BenchResult, trial: Trial | None = None) -> None:
        if trial:
            self._schedule.open.remove(trial)
        self._results[result.name] = result
        self._listener.judged([result])
        self._last_heard = time.monotonic()
        if result.standing == "over" and (more := self._question.after_a_failure) is not None:
            self._has_failed = True
            self._pair.deadline.bring_forward(more)

    def _in_order(self) -> list[BenchResult]:
        names = map(str, self._survey.cases if self._survey else ())
        return [
            self._results[n] for n in dict.fromkeys([*names, *self._results]) if n in self._results
        ]

"""The runtime gate: is any benchmark slower, or larger, than at another commit?"""

import math
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Unpack

from msgspec import structs

from claimcube.cache import cache_folder
from claimcube.commands.bench_verdicts import LOOKS, SOURCE, Absence, BenchResult, Rule
from claimcube.commands.options import BUDGET, FACTOR, BenchOptions, Options
from claimcube.commands.selection import listener_of
from claimcube.errors import UsageError, nearest
from claimcube.git import commit_of
from claimcube.output.listener import Listener
from claimcube.output.notebook import Results
from claimcube.results.timings.pair import Pair, paired
from claimcube.results.timings.process import Stopped
from claimcube.results.timings.rounds import Contest, Round, run_once
from claimcube.results.timings.suite import Case, Suite

GATED = "time", "peakmemory"  # asv's types
TIERS = 0.025, 0.25, math.inf  # seconds a call
AFTER_A_FAILURE = 15  # seconds that the other benchmarks get, unless a larger budget is given


def bench(
    regex: str = "",
    *,
    against: str,
    factor: float = FACTOR,
    strict: bool = False,
    budget: float | None = None,
    build: bool | None = None,
    config: Path | str | None = None,
    **given: Unpack[BenchOptions],
) -> Results:
    """Compare the working tree with a commit, on the asv benchmarks that match.

    `exit_code` is 1 if one takes over `factor` times the time or memory, or with `strict` is
    undecided after about `budget` seconds; 2 if one crashes.
    """
    options = Options.of(given, BenchOptions)
    suite, listener = Suite.find(Path.cwd(), config), listener_of(options)
    gate = Gate(Rule(factor, against, suite.path), regex, budget, listener)
    base = commit_of(suite.project, against)
    with paired(suite, base, None, build, cache_folder(options.cache), listener) as pair:
        results = gate.run(pair)
    absences = {result.absence for result in results}
    # A base at which nothing runs would let anything pass.
    broken = "crashes at the base" in absences and not absences & {None, "unchanged"}
    code = max(2 * broken, *(result.status(strict) for result in results))
    return Results(results, code, sum(len(result.judgement.replicates) for result in results))


@dataclass
class Gate:
    rule: Rule
    regex: str
    budget: float | None
    listener: Listener
    prefers_a_name: bool = False  # to the others that it matches as a pattern
    _results: dict[str, BenchResult] = field(default_factory=dict)
    _deadline: float = math.inf  # by `time.time`; there is one once the gate has failed
    _open: dict[Case, Contest] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not 0 < self.rule.factor < math.inf:
            raise UsageError(f"--factor is a ratio such as 1.05, not {self.rule.factor}")
        if self.budget is not None and not self.budget >= 0:
            raise UsageError(f"--budget is a number of seconds, not {self.budget}")
        try:
            re.compile(self.regex)
        except re.error as problem:
            raise UsageError(f"{self.regex!r} is no regular expression: {problem}") from None

    def run(self, pair: Pair) -> list[BenchResult]:
        self._results, self._open, self._deadline = {}, {}, math.inf
        try:
            cases = self._chosen(pair.cases_now)
        except Stopped as stop:
            self._settle([self.rule.crashed(pair.now.benchmarks.name, stop.problem)])
            return list(self._results.values())
        names = list(map(str, cases))
        gone = [
            str(c) for c in self._chosen(list(pair.cases_before.values())) if str(c) not in names
        ]
        if not (cases or gone):
            known = [case.benchmark.name for case in pair.cases_now if case.benchmark.type in GATED]
            matching = f" that matches {self.regex!r}; {nearest(self.regex, known)}" * bool(known)
            raise UsageError(f"there is no time_ or peakmem_ benchmark{matching}")
        why = f"gone: it is at {self.rule.against}, and not here"
        self._settle([self.rule.absent(name, "gone", why) for name in gone])
        self._open = {case: Contest([(pair.now, case), (pair.base, case)]) for case in cases}
        modules = [list(own) for _, own in groupby(cases, lambda case: case.benchmark.module)]
        if not pair.changes.matter:
            self._leave(dict.fromkeys(cases, True))
            modules = []
        # What the change is known to reach is decided before the rest is even run.
        modules.sort(key=lambda own: not pair.changes.reach(pair.now, own[0].benchmark.module))
        for own in modules:
            self._leave(pair.changes.spare(pair.now, own, self._deadline))
            timed = [case for case in own if case.benchmark.type == "time"]
            self._round(pair, timed)
            # Quick ones are the cheapest evidence, and the first round has shown which they are.
            seconds = {c: self._open[c].rounds[0][0]["seconds"] for c in self._playing(timed)}
            for most in TIERS:
                self._decide(pair, [case for case in seconds if seconds[case] < most])
            self._decide(pair, own)
        return [self._results[name] for name in (*names, *gone)]

    def _chosen(self, cases: Sequence[Case]) -> list[Case]:
        """A name as it is printed will do, though its brackets mean something else in a pattern."""
        gated = [case for case in cases if case.benchmark.type in GATED]
        name = self.regex.removeprefix(f"{SOURCE}/")
        named = [case for case in gated if name in (str(case), case.benchmark.name)]
        if named and self.prefers_a_name:
            return named
        return [case for case in gated if case in named or re.search(self.regex, str(case))]

    def _leave(self, spared: Mapping[Case, bool | None]) -> None:
        same = f"not run: its code and inputs are the same at {self.rule.against}"
        late = "left for a later run, since the gate had already failed"
        for case in (case for case in spared if spared[case] is not False):
            del self._open[case]
            absence: Absence = "unchanged" if spared[case] else "left"
            self._results[str(case)] = self.rule.absent(
                str(case), absence, same if spared[case] else late
            )

    def _playing(self, cases: Sequence[Case]) -> list[Case]:
        return [case for case in cases if case in self._open]

    def _round(self, pair: Pair, cases: Sequence[Case]) -> None:
        """The cases of one module share each round's import of it."""
        with Round() as current:
            for case in self._playing(cases):
                if time.time() < self._deadline:
                    self._play(pair, case, current)
                elif len(self._open[case].rounds) >= LOOKS[0]:
                    self._settle([self._judged(pair, case)], [case])
                else:
                    self._leave({case: None})

    def _decide(self, pair: Pair, cases: Sequence[Case]) -> None:
        while playing := self._playing(cases):
            played = len(self._open[playing[0]].rounds)
            if played in LOOKS:
                results = {case: self._judged(pair, case) for case in playing}
                if any(result.verdict == "fails" for result in results.values()):
                    more = max(AFTER_A_FAILURE, self.budget or 0)
                    self._deadline = min(self._deadline, time.time() + more)
                final = [
                    case for case in playing if not self._goes_on(results[case], self._open[case])
                ]
                self._settle([results[case] for case in final], final)
            look = next((look for look in LOOKS if look > played), played)
            self.listener.progressed(played, look, playing[0].benchmark.module)
            self._round(pair, playing)
        self.listener.progressed(1, 1, "")

    def _judged(self, pair: Pair, case: Case) -> BenchResult:
        """At the last look that its rounds reach."""
        rounds = self._open[case].rounds
        look = max(look for look in LOOKS if look <= len(rounds))
        among = len(self._open) + sum(bool(r.judgement.points) for r in self._results.values())
        return _with_note(pair, case, self.rule.judged(case, rounds[:look], among))

    def _goes_on(self, result: BenchResult, contest: Contest) -> bool:
        """Once the gate has failed, only the other suspects are worth more rounds."""
        rounds, factor = len(contest.rounds), self.rule.factor
        if result.verdict != "inconclusive" or rounds == LOOKS[-1]:
            return False
        suspect = any(point.estimate > factor for point in result.judgement.points)
        if self._deadline < math.inf and not suspect:
            return False
        if self.budget is None:
            return rounds == LOOKS[0] or 2 * contest.seconds <= BUDGET
        return 2 * contest.seconds <= self.budget

    def _play(self, pair: Pair, case: Case, current: Round) -> None:
        contest = self._open[case]
        try:
            contest.play(current)
        except Stopped as stop:
            before = pair.cases_before.get(str(case))
            alike = before and before.benchmark.version == case.benchmark.version
            # Today's module may import, for another benchmark, something that the base lacks.
            other = pair.changes.touch_the_benchmarks and pair.as_committed
            if before and alike and other and stop.side is pair.base:
                self._open[case] = Contest([(pair.now, case), (other, before)], contest.rounds)
                return self._play(pair, case, current)
            self._settle([self._stopped(pair, case, stop, bool(alike))], [case])

    def _stopped(self, pair: Pair, case: Case, stop: Stopped, was_there: bool) -> BenchResult:
        name, against = str(case), self.rule.against
        if stop.side is not pair.now:  # which says nothing yet of whether it runs here
            try:
                run_once(pair.now, case)
            except Stopped as here:
                stop = here
        reason = stop.problem.reason
        if stop.problem.verdict == "skipped":
            where = "" if stop.side is pair.now else f"at {against}, "
            return self.rule.absent(name, "skips itself", where + reason)
        if stop.side is pair.now:
            return self.rule.crashed(name, stop.problem)
        if was_there:
            return self.rule.absent(name, "crashes at the base", f"at {against}, {reason}")
        return self.rule.absent(name, "new", f"new: it runs here, and at {against} {reason}")

    def _settle(self, results: Sequence[BenchResult], cases: Sequence[Case] = ()) -> None:
        for case in cases:
            del self._open[case]
        self._results |= {result.claim.name: result for result in results if result.claim}
        self.listener.judged(results)


def _with_note(pair: Pair, case: Case, result: BenchResult) -> BenchResult:
    before = pair.cases_before.get(str(case))
    if before and before.benchmark.version == case.benchmark.version:
        return result
    note = f"{'edited' if before else 'new'}: today's benchmark timed both sides"
    return replace(
        result, judgement=structs.replace(result.judgement, reason=f"{note}; {result.reason}")
    )

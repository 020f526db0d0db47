"""Find the benchmarks that a change reaches, the likeliest first.

Each is traced at the base. If nothing that it used there differs, it does just the same now.
"""

import contextlib
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from pathlib import Path

from claimcube.cache import Database
from claimcube.errors import UsageError
from claimcube.results.contract import Problem
from claimcube.results.timings.cases import Benchmark, Case, Module
from claimcube.results.timings.changes import words_in
from claimcube.results.timings.deadline import Deadline, OutOfTime
from claimcube.results.timings.pair import Pair
from claimcube.results.timings.process import Stopped
from claimcube.results.timings.rounds import discover
from claimcube.results.timings.trace_store import TraceStore
from claimcube.results.timings.traces import CaseTrace, ModuleTrace, Tracing
from claimcube.results.timings.use import Use
from claimcube.results.workers.process import cores

PATIENCE = 2.0  # seconds of tracing before the first of the reached are timed; it then doubles
HEARTBEAT = 30.0  # seconds without a word


@dataclass(frozen=True)
class Finding:
    case: Case
    is_reached: bool
    rank: tuple[float, ...] = ()  # the lowest is timed first
    entered: tuple[tuple[str, str], ...] = ()  # the file and name of each edited function
    at_the_base: Problem | None = None  # why there is nothing to compare with


@dataclass(eq=False)
class _Module:
    module: Module
    trace: ModuleTrace | None = None
    benchmarks: list[Benchmark] | None = None
    is_reached: bool = False  # whole, since its import is
    due: deque[Case] = field(default_factory=deque)  # to be traced
    found: list[Finding] = field(default_factory=list)  # and not yet handed on
    at_the_base: Problem | None = None
    here: Problem | None = None  # why it cannot be imported
    pause: Deadline = field(default_factory=Deadline)

    @property
    def seconds_loading(self) -> float:
        return self.trace.seconds if self.trace else 0.0

    @property
    def is_done(self) -> bool:
        return self.benchmarks is not None and not self.due


class Survey:
    def __init__(self, pair: Pair, database: Database, is_chosen: Callable[[Case], bool]) -> None:
        self._pair, self._is_chosen, self._changes = pair, is_chosen, pair.changes
        self._before, self._after = pair.tree(pair.base), pair.tree(pair.now)
        self._suite, self._home = pair.project.suite, pair.project.home
        self._store = TraceStore(database, self._suite, self._home, self._before)
        self._words, self._told = pair.changes.words, time.monotonic()
        self.modules = list(map(_Module, sorted(self._suite.modules, key=self._promise)))

    def _promise(self, module: Module) -> int:
        text = Path(module.file).read_text(errors="replace")
        edited = (name for names in self._changes.functions.values() for name in names)
        named = sum(name.rpartition(".")[2].strip("_") in text for name in edited)
        in_its_name = len(self._words & words_in(module.name))
        return -3 * (named + in_its_name) - len(self._words & words_in(text))

    @property
    def is_done(self) -> bool:
        return all(own.is_done for own in self.modules)

    @property
    def cases(self) -> list[Case]:
        """All that are known so far, in the suite's own order."""
        by_module = {own.module: own.benchmarks or () for own in self.modules}
        benchmarks = (each for module in self._suite.modules for each in by_module[module])
        return [case for benchmark in benchmarks for case in benchmark.cases]

    def waves(self) -> Iterator[list[Finding]]:
        """What the cache knows comes first. Nothing is traced while the caller times a wave."""
        for own in self.modules:
            if not self._pair.base.is_installed and (trace := self._store.get(own.module)):
                self._list(own, trace)
        yield self.take_findings()
        patience = PATIENCE
        while not self.is_done:
            self._trace_some(patience)
            yield self.take_findings()
            patience *= 2

    def take_findings(self) -> list[Finding]:
        found = [finding for own in self.modules for finding in own.found]
        for own in self.modules:
            own.found = []
        return found

    def _trace_some(self, patience: float) -> None:
        """Once something is reached, and the patience is spent, the rest must wait."""
        start = time.monotonic()
        due = [own for own in self.modules if not own.is_done]
        for own in due:
            own.pause = Deadline(within=self._pair.deadline)
        with ThreadPoolExecutor(cores()) as pool:
            running = {pool.submit(self._trace, own, patience) for own in due}
            try:
                while running:
                    done, running = wait(running, 0.1, FIRST_COMPLETED)
                    for future in done:
                        future.result()
                    if any(each.is_reached for own in due for each in own.found):
                        self._pause(due, time.monotonic() - start - patience)
                    self._tell()
            except BaseException:
                for own in due:
                    own.pause.bring_forward(0)
                raise
        self._pair.deadline.check()

    def _pause(self, modules: list[_Module], overdue: float) -> None:
        """To go on later takes another import, so a module with a slow one earns more time."""
        for own in modules:
            if overdue > 2 * own.seconds_loading:
                own.pause.bring_forward(0)

    def _tell(self) -> None:
        done, progress = sum(own.is_done for own in self.modules), self._pair.project.progress
        progress.progressed(done, len(self.modules), "tracing")
        if time.monotonic() > self._told + HEARTBEAT:
            self._told = time.monotonic()
            progress.warned(
                f"Tracing each benchmark once: {done} of {len(self.modules)} files done."
            )

    def _trace(self, own: _Module, patience: float) -> None:
        with contextlib.suppress(OutOfTime):
            own.pause.check()
            if self._pair.base.is_installed:
                self._list_untraced(own)
                return
            side = replace(self._pair.base, deadline=own.pause)
            with contextlib.closing(Tracing(side, own.module)) as tracing:
                self._trace_with(tracing, own, patience)

    def _trace_with(self, tracing: Tracing, own: _Module, patience: float) -> None:
        try:
            if not own.trace:
                self._list(own, tracing.of_the_module())
        except Stopped as stop:
            self._pair.build_if_that_could_help(stop.problem)
            own.at_the_base = stop.problem
            self._list_untraced(own)
            return
        assert own.trace
        # A long module makes way for the others, and goes on in the next wave.
        end = time.monotonic() + max(2 * patience, 10 * own.seconds_loading)
        try:
            while own.due and time.monotonic() < end:
                case = own.due[0]
                traced = own.trace.cases[str(case)] = tracing.of_a_case(case)
                own.found.append(self._finding(own, case, traced))
                own.due.popleft()
        finally:
            self._store.put(own.module, own.trace)

    def _list_untraced(self, own: _Module) -> None:
        benchmarks = []
        try:
            benchmarks = discover(self._pair.now, own.module)
        except Stopped as stop:
            own.here = stop.problem
        own.is_reached = True
        own.found += [self._finding(own, case, None) for case in self._chosen(benchmarks)]
        own.benchmarks = benchmarks

    def _chosen(self, benchmarks: list[Benchmark]) -> list[Case]:
        return [case for each in benchmarks for case in each.cases if self._is_chosen(case)]

    def _list(self, own: _Module, trace: ModuleTrace) -> None:
        own.trace = trace
        edited = (path.relative_to(self._home) for path in self._pair.edited_benchmarks)
        # An edited benchmark is run to show that it works. Two commits both run today's.
        is_edited = self._pair.is_of_work and not trace.use.files.isdisjoint(map(str, edited))
        own.is_reached = self._reaches(trace.use) or is_edited
        for case in sorted(self._chosen(trace.benchmarks), key=self._hint, reverse=True):
            traced = trace.cases.get(str(case))
            if traced or own.is_reached or not self._changes.matter:
                own.found.append(self._finding(own, case, traced))
            else:
                own.due.append(case)
        own.benchmarks = trace.benchmarks

    def _reaches(self, use: Use) -> bool:
        others = self._changes.beyond_the_benchmarks
        for name in others:
            if name.endswith(".py") and str(self._home / name) in use.files:
                raise UsageError(
                    f"at the base too, the benchmarks take {name} from the working tree, so an "
                    "edit to it cannot be timed: import it by name, or pass --build"
                )
        if others and use.unseen:
            return True
        if use.misses_data and not all(name.endswith(".py") for name in others):
            return True
        return self._changes.matter and use.differs(self._before, self._after)

    def _hint(self, case: Case) -> int:
        return len(self._words & words_in(case.benchmark.name))

    def _finding(self, own: _Module, case: Case, traced: CaseTrace | None) -> Finding:
        use = traced.use if traced else Use()
        problem = traced.problem if traced else None
        gives_no_time = traced and problem and (traced.is_late or problem.verdict == "skipped")
        if gives_no_time and not self._pair.edited_benchmarks:
            return Finding(case, False, at_the_base=problem)
        if not (own.is_reached or self._reaches(use)):
            return Finding(case, False, at_the_base=problem)
        entered = self._edited_in(use)
        is_near = not use.entered.keys().isdisjoint(self._changes.names)
        score = 4 * bool(entered) + 2 * is_near + self._hint(case)
        # A point of the score is worth waiting twice as long for.
        seconds = own.seconds_loading + (traced.seconds if traced else 0.0)
        kind = case.benchmark.kind
        rank = kind == "track", seconds / 2**score, kind != "time"
        as_it_loads = self._edited_in(own.trace.use) if own.trace else ()
        return Finding(case, True, rank, entered + as_it_loads)

    def _edited_in(self, use: Use) -> tuple[tuple[str, str], ...]:
        return tuple(
            (file, name)
            for file, names in sorted(self._changes.functions.items())
            for name in sorted(names & use.entered.get(file, set()))
        )

    @property
    def has_run_the_project(self) -> bool:
        """Whether any benchmark used the compared tree, apart from the benchmarks themselves."""
        traces = [own.trace for own in self.modules if own.trace]
        if len(traces) < sum(bool(own.benchmarks) for own in self.modules) or not traces:
            return True  # that is not known, and whatever was not traced is timed
        uses = [trace.use for trace in traces]
        uses += [case.use for trace in traces for case in trace.cases.values()]
        names = {name for use in uses for name in use.files if not Path(name).is_absolute()}
        return any(use.unseen for use in uses) or any(map(self._is_the_projects_own, names))

    def _is_the_projects_own(self, name: str) -> bool:
        if self._suite.holds(self._home / name) or Path(name).name == "conftest.py":
            return False
        is_code = name.endswith(".py") and name.rpartition("/")[2] != "setup.py"
        return self._before.has(name) and (is_code or name in self._changes.names)

    def only_here(self) -> list[Case]:
        """Those whose parameters come from code that has changed, and which the base lacks."""
        found = []
        for own in (each for each in self.modules if each.trace and each.is_reached):
            before = {each.name: each for each in own.benchmarks or () if each.params}
            if not self._chosen(list(before.values())):
                continue
            with contextlib.suppress(Stopped):  # as timing it has shown
                for now in discover(self._pair.now, own.module):
                    if now.name in before and len(now.cases) != len(before[now.name].cases):
                        known = set(map(str, before[now.name].cases))
                        found += [case for case in self._chosen([now]) if str(case) not in known]
        return found

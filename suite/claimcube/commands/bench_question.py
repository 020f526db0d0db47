"""What one comparison of two commits is asked: which benchmarks, and for how long."""

import contextlib
import re
from dataclasses import dataclass

from claimcube.commands.bench_verdicts import Rule
from claimcube.errors import UsageError
from claimcube.records.bench_result import SOURCE
from claimcube.results.timings.cases import Case


@dataclass(frozen=True)
class Question:
    rule: Rule
    regex: str = ""
    budget: float | None = None  # seconds for each benchmark
    after_a_failure: float | None = None  # seconds that the others then get
    prefers_a_name: bool = False  # to the others that it matches as a pattern
    names: frozenset[str] | None = None  # in place of the regex
    comparisons: int = 1  # of this kind, which share the chance of a false alarm

    def __post_init__(self) -> None:
        if self.budget is not None and not self.budget >= 0:
            raise UsageError(f"--budget is a number of seconds, not {self.budget}")
        try:
            re.compile(self.regex)
        except re.error as problem:
            if not self.regex.endswith("]"):  # as pytest's names do, with anything before it
                raise UsageError(f"{self.regex!r} is no regular expression: {problem}") from None

    def is_named(self, case: Case) -> bool:
        return self.regex.removeprefix(f"{SOURCE}/") in (str(case), case.benchmark.name)

    def chooses(self, case: Case) -> bool:
        """A name as it is printed will do, though its brackets mean something else in a pattern."""
        if self.names is not None:
            return str(case) in self.names
        with contextlib.suppress(re.error):
            return self.is_named(case) or bool(re.search(self.regex, str(case)))
        return False

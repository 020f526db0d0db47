"""Find the commit at which a benchmark became slower, or larger."""

from pathlib import Path
from typing import Unpack

from claimcube.cache import cache_folder
from claimcube.commands.bench import Gate
from claimcube.commands.bench_verdicts import Rule
from claimcube.commands.bisect import BAD, CANNOT_TELL, GOOD, WrongEnd, first_bad
from claimcube.commands.options import FACTOR, BenchOptions, Options
from claimcube.commands.selection import listener_of
from claimcube.errors import UsageError
from claimcube.git import Checkout, commit_of, top_level
from claimcube.output.formatting import measured
from claimcube.output.listener import Listener
from claimcube.results.timings.pair import paired
from claimcube.results.timings.suite import Suite


def bench_bisect(
    name: str,
    good: str,
    bad: str = "HEAD",
    factor: float = FACTOR,
    **given: Unpack[BenchOptions],
) -> str:
    """The first commit at which a benchmark takes over `factor` times what it took at `good`.

    `name` is as `bench` prints it, or a regular expression. Today's benchmarks time each commit.
    """
    options = Options.of(given, BenchOptions)
    suite, cache = Suite.find(Path.cwd()), cache_folder(options.cache)
    home = top_level(suite.project)
    base = commit_of(home, good)
    gate = Gate(Rule(factor, good, suite.path), name, None, Listener(), prefers_a_name=True)

    def answer(checkout: Checkout) -> tuple[int, str]:
        with paired(suite, base, checkout, None, cache, gate.listener) as pair:
            results = [result for result in gate.run(pair) if result.absence != "gone"]
        for verdict, code in (("fails", BAD), ("inconclusive", CANNOT_TELL), ("holds", GOOD)):
            for result in (result for result in results if result.verdict == verdict):
                return code, f"{result.id}: {verdict}, {measured(result.judgement.point)}"
        if results and all(result.absence == "unchanged" for result in results):
            return GOOD, f"the same code as at {good}"
        return CANNOT_TELL, f"cannot be judged: {results[0].reason if results else 'it is gone'}"

    try:
        return first_bad(home, good, bad, answer, listener_of(options).warned)
    except WrongEnd as end:
        if end.answer != GOOD:
            raise
        raise UsageError(
            f"at {bad}, {name} is no slower than {factor:g} times {good}. Only commits are searched"
        ) from None

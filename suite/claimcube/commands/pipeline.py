"""Take claims through the stages: plan, results, cube, verdict, comparison with the record."""

import contextlib
import importlib
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace

import msgspec

from claimcube.cache import cache_folder
from claimcube.claimfiles.model import Claim
from claimcube.claimfiles.project import Project
from claimcube.claimfiles.settings import on_experiment
from claimcube.commands.looks import Looks
from claimcube.commands.options import Options
from claimcube.commands.selection import listener_of
from claimcube.errors import UsageError, within
from claimcube.output.notebook import Results
from claimcube.output.reruns import in_brief
from claimcube.plan.reads import cells_read
from claimcube.records.claim_result import ClaimResult
from claimcube.records.comparison import compare
from claimcube.records.staleness import current_robustness, rests_on
from claimcube.records.store import Records
from claimcube.records.would_run import WouldRun, would_run
from claimcube.results.contract import Problem, Receipt, Request, RunOptions
from claimcube.results.inputs import Inputs, Unavailable
from claimcube.results.producers import Producers
from claimcube.verdicts.cache import VerdictCache
from claimcube.verdicts.judgement import Judged, Judgement

# Cells that run again may give the old numbers, whose verdicts are cached. So what judging needs
# is imported ahead only once cells have run for this many seconds.
_WORTH_A_GUESS = 1.0


@contextlib.contextmanager
def producing(
    options: Options,
    records: Records,
    stand_ins: bool,
    may_run: bool = True,
    will_import: Sequence[str] = (),
    before_lookup: Callable[..., None] = lambda *_: None,
) -> Iterator[Producers]:
    ahead = dict.fromkeys(will_import, 0.0) | {"claimcube.verdicts.judge": _WORTH_A_GUESS}

    def meanwhile(waited: float) -> None:
        for module in [module for module, after in ahead.items() if waited >= after]:
            del ahead[module]
            importlib.import_module(module)

    cache, listener = cache_folder(options.cache), listener_of(options)
    seconds = {
        f"{source}/{experiment}": each
        for source in records.sources
        for experiment, each in records.of(source).seconds_a_cell.items()
    }
    how = RunOptions(
        cache=cache,
        may_run=may_run and not options.no_run,
        jobs=options.jobs,
        scheduler=options.scheduler,
        checkout=options.checkout,
        fresh=options.fresh,
        timeout=options.timeout,
        progress=listener,
        seconds_a_cell=seconds,
        experiments=records.project.find_experiment,
        meanwhile=meanwhile,
        before_lookup=before_lookup,
    )
    with Producers(how, Inputs(cache, options.inputs, stand_ins, options.checkout)) as producers:
        try:
            yield producers
        finally:
            listener.ended(producers.cells_run, producers.cells_cached)


def summed_up(
    results: Sequence[ClaimResult], exit_code: int, producers: Producers, options: Options
) -> Results:
    cells = producers.cells_run, producers.cells_cached
    lacking = _would_run(results, producers) if options.no_run else []
    return Results(results, exit_code, *cells, options.settings, options.preset, lacking)


def _would_run(results: Sequence[ClaimResult], producers: Producers) -> list[WouldRun]:
    receipts = (result.receipt for result in results if result.receipt)
    return would_run(receipts, producers.options.seconds_a_cell)


def _saying_what_would_run(result: ClaimResult, producers: Producers) -> ClaimResult:
    if result.verdict != "skipped" or not (lacking := _would_run([result], producers)):
        return result
    judgement = msgspec.structs.replace(result.judgement, reason=in_brief(lacking))
    return replace(result, judgement=judgement)


def judge_claims(
    claims: Sequence[Claim],
    project: Project,
    records: Records,
    producers: Producers,
    options: Options,
    headlines_first: bool = False,
) -> list[ClaimResult]:
    """In the order given. The listener hears of each as soon as it is known."""
    listener, found = listener_of(options), dict[Claim | None, ClaimResult]()
    requests, settled = _planned(claims, producers)
    listener.began(project.bundled, producers.inputs.used)
    if headlines_first:
        requests = {replace(r, urgent=claim.headline): claim for r, claim in requests.items()}
    with (
        contextlib.closing(VerdictCache(producers.options.cache)) as cache,
        contextlib.closing(_judged(requests, settled, producers, cache)) as groups,
    ):
        for group in groups:
            results = [_compared(result, records, options) for result in group]
            if options.no_run:
                results = [_saying_what_would_run(result, producers) for result in results]
            listener.judged(results)
            found |= {result.claim: result for result in results}
    return [found[claim] for claim in claims]


def _planned(
    claims: Sequence[Claim], producers: Producers
) -> tuple[dict[Request, Claim], list[ClaimResult]]:
    """What must be obtained, and the claims that are skipped without that."""
    cells = {}
    for claim in claims:  # every value is checked before any input is fetched
        with within(f"{claim.place}: value"):
            cells[claim] = cells_read(claim.assertion) if claim.assertion else []
    requests, settled = {}, []
    for claim in claims:
        if claim.assertion is None:
            settled.append(_unjudged(claim, Problem("skipped", str(claim.skip))))
            continue
        try:
            names = claim.assertion.reads
            request = producers.request(claim.assertion.experiment, cells[claim], names)
            request = replace(request, coordinates=list(filter(None, [claim.assertion.cluster])))
        except Unavailable as problem:
            settled.append(_unjudged(claim, Problem("skipped", str(problem))))
            continue
        others = [found for found in request.inputs if found.origin != "declared"]
        if others and claim.kind == "figure":
            why = f"a figure is a number on the source's own data, and this run has {others[0]}"
            skipped = _unjudged(claim, Problem("skipped", why), Receipt(request))
            settled.append(replace(skipped, skipped_for="other data"))
        else:
            requests[request] = claim
    return requests, settled


def _judged(
    requests: dict[Request, Claim],
    settled: Sequence[ClaimResult],
    producers: Producers,
    cache: VerdictCache,
) -> Generator[list[ClaimResult], None, None]:
    yield [_with_published(result, cache) for result in settled]
    looks = Looks()
    with contextlib.closing(producers.obtain(list(requests))) as groups:
        for receipts in groups:
            results = [_on_results(requests[r.request], r, producers, cache) for r in receipts]
            further = {result.claim: look for result in results if (look := looks.after(result))}
            requests |= {look: claim for claim, look in further.items() if claim}
            producers.add(list(further.values()))
            yield [result for result in results if result.claim not in further]


def _unjudged(claim: Claim, problem: Problem, receipt: Receipt | None = None) -> ClaimResult:
    judgement = Judgement(problem.verdict, claim.kind, reason=problem.reason)
    return ClaimResult(claim.id, judgement, claim, receipt=receipt)


def _cached(cache: VerdictCache, claim: Claim, digest: str, judge: Callable[[], Judged]) -> Judged:
    if not digest:
        return judge()
    if (judged := cache.get(key := cache.key(claim, digest))) is None:
        cache.put(key, judged := judge())
    return judged


def _on_results(
    claim: Claim, receipt: Receipt, producers: Producers, cache: VerdictCache
) -> ClaimResult:
    assert claim.assertion
    look = on_experiment(claim, receipt.request.experiment)  # with any seeds that were added
    assertion = look.assertion
    assert assertion
    if receipt.problem:
        return _with_published(_unjudged(claim, receipt.problem, receipt), cache)

    def judge() -> Judged:
        from claimcube.cubes.assemble import assemble  # xarray is imported only for what is new
        from claimcube.verdicts.judge import judge

        measured, experiment = producers.read(receipt.request), assertion.experiment
        with within(experiment.origin):
            cube = assemble(experiment.grid, measured, receipt.request.variables)
        with within(claim.place):
            return judge(assertion, claim.kind, cube)

    try:
        judged = _cached(cache, look, receipt.digest, judge)
    except UsageError as mistake:
        return _with_published(_unjudged(claim, Problem("error", str(mistake)), receipt), cache)
    basis = rests_on(claim.assertion, receipt.rests_on)
    kept = list(dict.fromkeys(why for own in receipt.kept.values() for why in own.splitlines()))
    judgement = msgspec.structs.replace(judged.judgement, rests_on=basis, kept=kept)
    return _beside(ClaimResult(claim.id, judgement, claim, receipt=receipt), judged)


def _beside(result: ClaimResult, judged: Judged) -> ClaimResult:
    why = judged.why_not_on_published
    return replace(result, on_published=judged.on_published, why_not_on_published=why)


def _with_published(result: ClaimResult, cache: VerdictCache) -> ClaimResult:
    """A claim with no results of ours can still be judged on its source's."""
    claim = result.claim
    assert claim
    assertion = claim.assertion
    if not assertion or (assertion.published is None and not assertion.experiment.published):
        return result

    def judge() -> Judged:
        from claimcube.verdicts.judge import judge_published

        return Judged(result.judgement, *judge_published(assertion))

    return _beside(result, _cached(cache, claim, "none", judge))


def _compared(result: ClaimResult, records: Records, options: Options) -> ClaimResult:
    claim = result.claim
    assert claim
    recorded = records.recorded(claim.id)
    if recorded is None or result.on_other_data:
        return result
    if not (result.judgement.points or claim.skip):
        return replace(result, record=recorded)
    difference = compare(recorded, result.judgement)
    if options.settings:  # which are tried, and no edit
        difference = replace(difference, edit=None)
    robustness = None
    if not (difference.changed or difference.moves):
        robustness = current_robustness(claim, records.of(claim.source), result.judgement.rests_on)
    return replace(result, record=recorded, difference=difference, robustness=robustness)

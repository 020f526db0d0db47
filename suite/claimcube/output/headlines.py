"""The headlines once more, at the end of a replication."""

from collections.abc import Iterator

from claimcube.judging.verdict import Results
from claimcube.output.terminal import Line, Table, line


def headlines(results: Results, recorded: Results) -> Iterator[Line]:
    """On other data than the declared, the recorded ones follow, so that neither is mistaken."""
    own = [verdict for verdict in results if verdict.claim and verdict.claim.headline]
    others = [str(found) for found in results.inputs if found.origin != "declared"]
    unjudged = any(not verdict.judgement.points and not verdict.declared_skip for verdict in own)
    if not own or (len(results) < 10 and not others and not unjudged):
        return
    title = f"Headlines of this run, with {'; '.join(others)}" if others else "Headlines"
    yield from (line(), line(title, "bold"), *Table().bare_rows(own))
    if others or unjudged:
        old = [recorded[v.id] for v in own if recorded[v.id].record]
        inputs = {
            i for v in old if v.claim and v.claim.test for i in v.claim.test.experiment.inputs
        }
        data = ", ".join(sorted({item.label for item in inputs}))
        title = f"Headlines as recorded{f' on {data}' * bool(data)} (not run now)"
        yield from (line(), line(title, "bold"), *Table().bare_rows(old)) if old else ()

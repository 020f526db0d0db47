"""The gate, and the record that it holds results to."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import Unpack

from claimcube.errors import UsageError
from claimcube.judging.records import Record, read_record, write_record
from claimcube.judging.verdict import Results, Verdict
from claimcube.options import Options, Shared
from claimcube.session import Session


def check(*patterns: str, strict: bool = False, **shared: Unpack[Shared]) -> Results:
    """Judge the claims and compare each with its record.

    `exit_code` is 0 if each agrees with its record, or holds where it has none; 1 if one does
    not; 2 if one could not be judged, or none was. `strict` counts drift as disagreement.
    """
    with Session(Options(**shared), gate=True) as session:
        verdicts = _judged_and_gone(session, patterns)
        code = max(verdict.status(strict) for verdict in verdicts)
        return session.results(verdicts, code or 2 * all(v.declared_skip for v in verdicts))


def record(*patterns: str, **shared: Unpack[Shared]) -> Results:
    """Accept today's results as the record. A claim that cannot be judged keeps its old one."""
    options = Options(**shared)
    if options.inputs or options.settings:
        raise UsageError("a record is of the claim file as written: drop --input and --set")
    with Session(options, gate=True) as session:
        verdicts = _judged_and_gone(session, patterns)
        accepted = defaultdict(list)
        for verdict in verdicts:
            if verdict.status() != 2:
                accepted[verdict.id.partition("/")[0]].append(verdict)
        for source, own in accepted.items():
            path = session.suite.record_files[source]
            # Read again: another run may have recorded other claims while this one was judging.
            stored = _accept(read_record(path), own, session)
            if stored.claims:
                write_record(path, stored)
            else:
                path.unlink(missing_ok=True)
        return session.results(verdicts, 2 * any(v.status() == 2 for v in verdicts))


def _judged_and_gone(session: Session, patterns: Sequence[str]) -> list[Verdict]:
    claims, gone = session.select(patterns)
    verdicts = session.judge(claims)
    session.options.listener.judged(gone)
    return [*verdicts, *gone]


def _accept(stored: Record, verdicts: Sequence[Verdict], session: Session) -> Record:
    for verdict in verdicts:
        name = verdict.id.partition("/")[2]
        if verdict.changed or verdict.drifted:
            stored.robustness.pop(name, None)
        if verdict.claim:
            stored.claims[name] = verdict.judgement
        else:
            stored.claims.pop(name, None)
    experiments = {v.claim.test.experiment for v in verdicts if v.claim and v.claim.test}
    for experiment in filter(lambda experiment: experiment.run, experiments):
        outcomes = session.lab.job(experiment).outcomes.values()
        seconds = max(0.001, statistics.fmean(outcome.seconds for outcome in outcomes))
        # Timing noise must not show in every diff.
        if not 0.5 < stored.seconds_a_cell.get(experiment.name, 0) / seconds < 2:
            stored.seconds_a_cell[experiment.name] = float(f"{seconds:.2g}")
    if source := session.suite.sources.get(verdicts[0].id.partition("/")[0]):
        for name in stored.seconds_a_cell.keys() - source.experiments.keys():
            del stored.seconds_a_cell[name]
    return stored

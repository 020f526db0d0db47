"""Records across commits."""

from pathlib import Path
from typing import Unpack

from claimcube.claimfiles.patterns import matches, select_ids
from claimcube.commands.options import Choosing, Options
from claimcube.commands.selection import load
from claimcube.errors import UsageError
from claimcube.git import commit_of
from claimcube.output.notebook import Results
from claimcube.records.claim_result import ClaimResult, as_gone
from claimcube.records.comparison import Difference, compare
from claimcube.records.staleness import is_current
from claimcube.records.store import Records


def diff(
    before: str, after: str | None = None, *patterns: str, **given: Unpack[Choosing]
) -> Results:
    """The claims whose record differs between two commits, or one and the working tree.

    In the working tree, a record that is out of date counts too.

    As in git, `after` is a pattern if it names claims and no commit. Nothing is run.
    `exit_code` is 1 if there is any such claim.
    """
    options = Options.of(given, Choosing)
    project, records = load(options, or_bundled=False)
    names_claims = after and any(matches(claim_id, after) for claim_id in project.claims)
    if after and names_claims and not _is_commit(project.folder, after):
        patterns = (after, *patterns)
        after = None
    old = Records(project, commit_of(project.folder, before)).all()
    new = (Records(project, commit_of(project.folder, after)) if after else records).all()
    if not old and not new:
        raise UsageError("neither side has a record: run `claimcube record`, and commit it")
    kind_of = {i: judgement.kind for i, judgement in (new | old | new).items()}
    results = []
    for i in select_ids(kind_of, patterns, options.kinds):
        if i not in new:
            results.append(as_gone(i, old[i]))
            continue
        difference = compare(old[i], new[i]) if i in old else Difference("it is new in the record")
        # Today's claim file describes the working tree's record only.
        claim = project.claims.get(i) if after is None else None
        outdated = claim is not None and not is_current(claim, new[i])
        result = ClaimResult(i, new[i], claim, None, old.get(i), difference, outdated=outdated)
        if result.changed or result.drifted or result.wavered or outdated:
            results.append(result)
    return Results(results, exit_code=int(bool(results)), preset=options.preset)


def _is_commit(folder: Path, name: str) -> bool:
    try:
        return bool(commit_of(folder, name))
    except UsageError:
        return False

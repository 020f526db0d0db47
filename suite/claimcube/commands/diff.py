"""Records across commits."""

from collections.abc import Iterable
from pathlib import Path
from typing import Unpack

from claimcube.errors import UsageError, within
from claimcube.git import commit_of, git
from claimcube.judging.drift import compare
from claimcube.judging.records import SUFFIX, Record, parse_record, read_record, record_path
from claimcube.judging.verdict import Difference, Judgement, Results, Verdict
from claimcube.options import Options, Shared
from claimcube.suite import Suite, gone_verdict, matches, select_ids


def diff(
    before: str, after: str | None = None, *patterns: str, **shared: Unpack[Shared]
) -> Results:
    """The claims whose record differs between two commits, or one and the working tree.

    As in git, `after` is a pattern if it names claims and no commit. Nothing is run.
    `exit_code` is 1 if there is any such claim.
    """
    options = Options(**shared)
    suite = Suite(options.claims, or_bundled=False)
    names_claims = after and any(matches(claim_id, after) for claim_id in suite.claims)
    if after and names_claims and not _is_commit(suite.folder, after):
        patterns = (after, *patterns)
        after = None
    old, new = recorded_at(suite.path, before), recorded_at(suite.path, after)
    if not old and not new:
        raise UsageError("neither side has a record: run `claimcube record`, and commit it")
    kind_of: dict[str, str] = {i: judgement.kind for i, judgement in (new | old | new).items()}
    verdicts = []
    for i in select_ids(kind_of, patterns, options.kinds):
        if i not in new:
            verdicts.append(gone_verdict(i, old[i]))
            continue
        difference = compare(old[i], new[i]) if i in old else Difference("it is new in the record")
        # Today's claim file describes the working tree's record only.
        claim = suite.claims.get(i) if after is None else None
        verdict = Verdict(i, new[i], claim, record=old.get(i), difference=difference)
        if verdict.changed or verdict.drifted or verdict.wavered:
            verdicts.append(verdict)
    return Results(verdicts, exit_code=int(bool(verdicts)))


def _is_commit(folder: Path, name: str) -> bool:
    try:
        return bool(commit_of(folder, name))
    except UsageError:
        return False


def recorded_at(claims: Path, revision: str | None) -> dict[str, Judgement]:
    """By claim ID, for a claim file or folder. With no revision, from the working tree."""
    folder = claims if claims.is_dir() else claims.parent
    commit = None if revision is None else commit_of(folder, revision)
    names: Iterable[str]
    if commit:
        names = git(folder, "ls-tree", "-z", "--name-only", commit, ".").split("\0")
    else:
        names = sorted(path.name for path in folder.iterdir())
    return {
        f"{name.removesuffix(SUFFIX)}/{claim}": judgement
        for name in names
        if name.endswith(SUFFIX) and (claims.is_dir() or name == record_path(claims).name)
        for claim, judgement in _record_at(folder / name, commit).claims.items()
    }


def _record_at(path: Path, commit: str | None) -> Record:
    if commit is None:
        return read_record(path)
    with within(f"{path.name} at {commit[:10]}"):
        return parse_record(git(path.parent, "show", f"{commit}:./{path.name}"))

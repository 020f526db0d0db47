"""Find the commit at which a claim changed, with `git bisect run` in a worktree of its own."""

import contextlib
import os
import pickle
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from claimcube.cache import cache_folder
from claimcube.claimfiles.model import Claim
from claimcube.claimfiles.patterns import select_one
from claimcube.commands.options import BisectOptions, Options
from claimcube.commands.pipeline import judge_claims, producing
from claimcube.commands.selection import load
from claimcube.errors import UsageError
from claimcube.git import Checkout, commit_of, git, top_level
from claimcube.records.comparison import compare
from claimcube.records.store import Records
from claimcube.results.files.patterns import matching
from claimcube.verdicts.judgement import Judgement

GOOD, BAD, CANNOT_TELL, ABORT = 0, 1, 125, 255  # as `git bisect run` reads them


@dataclass(frozen=True)
class Question:
    """What each step is asked. It travels to the step's process as a file."""

    claim_id: str
    record: Judgement
    strict: bool
    options: Options
    working_folder: Path


def bisect(
    claim_id: str,
    good: str,
    bad: str = "HEAD",
    strict: bool = False,
    **given: Unpack[BisectOptions],
) -> str:
    """The first commit at which the claim changed from the record at `good`.

    With `strict`, drift counts too. The working tree and the branch are left as they are.
    """
    options = Options.of(given, BisectOptions)
    project, _ = load(options, or_bundled=False)
    home = top_level(project.folder)
    first, last = commit_of(home, good), commit_of(home, bad)
    records = Records(project, first).all()
    if not records:
        raise UsageError(f"there is no record at {good} to compare with")
    found = select_one({i: judgement.kind for i, judgement in records.items()}, claim_id)
    with _worktree(home, last) as tree:
        checkout = Checkout(home, tree)
        there = replace(
            options,
            claims=checkout.moved(str(project.path)),
            cache=cache_folder(options.cache),
            checkout=checkout,
            listener=None,
        )
        working = Path(checkout.moved(str(Path.cwd())))
        question = tree.parent / "question"
        question.write_bytes(pickle.dumps(Question(found, records[found], strict, there, working)))
        step = [sys.executable, "-P", "-m", __name__, str(question)]
        for commit, name, due in ((last, bad, BAD), (first, good, GOOD)):
            git(tree, "checkout", "--quiet", "--force", "--detach", commit)
            if (answer := subprocess.run(step, cwd=tree, stdout=2).returncode) != due:
                raise UsageError(_wrong_end(found, name, good, answer))
        git(tree, "bisect", "start", last, first)
        subprocess.run(["git", "bisect", "run", *step], cwd=tree, stdout=subprocess.DEVNULL)
        return _culprit(git(tree, "bisect", "log"))


def _wrong_end(claim_id: str, revision: str, good: str, answer: int) -> str:
    if answer == GOOD:
        return (
            f"at {revision}, {claim_id} still agrees with the record at {good}. "
            "Only commits are searched, and --strict looks for drift too"
        )
    how = "already differs from its own record" if answer == BAD else "cannot be judged"
    return f"at {revision}, {claim_id} {how}: name another commit"


def _culprit(log: str) -> str:
    if found := re.search(r"^# first \S+ commit: \[(\w+)\]", log, re.MULTILINE):
        return found[1]
    if maybe := re.findall(r"^# possible first \S+ commit: \[(\w+)\]", log, re.MULTILINE):
        raise UsageError(f"some commits cannot be judged, so it is one of: {' '.join(maybe)}")
    raise UsageError("git bisect stopped before it found the commit")


@contextlib.contextmanager
def _worktree(home: Path, commit: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="claimcube-bisect-") as folder:
        tree = Path(folder).resolve() / home.name
        git(home, "worktree", "add", "--quiet", "--detach", str(tree), commit)
        try:
            yield tree
        finally:
            git(home, "worktree", "remove", "--force", str(tree))


def _lend_untracked_data(claim: Claim, checkout: Checkout) -> None:
    """Data that git does not hold exists in the user's tree alone, so it is linked from there."""
    if claim.assertion is None:
        return
    experiment = claim.assertion.experiment
    paths = [*experiment.origin.paths(), *(item.path for item in experiment.inputs)]
    at_home = (checkout.home / os.path.relpath(path, checkout.path) for path in paths if path)
    for original in (file for path in at_home for file in matching(Path(os.path.normpath(path)))):
        path = Path(os.path.normpath(checkout.path / os.path.relpath(original, checkout.home)))
        if not (original.exists() and path.is_relative_to(checkout.path.parent)):
            continue
        lent = [original]
        if original.is_relative_to(checkout.home):
            listed = git(checkout.home, "ls-files", "-z", "--others", "--", str(original))
            tracked = git(checkout.home, "ls-files", "--", str(original))
            lent = [checkout.home / n for n in listed.split("\0") if n] if tracked else lent
        for file in lent:
            if not (link := path / file.relative_to(original)).exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(file)


def _answer(question: Question) -> tuple[int, str]:
    options = question.options
    assert options.checkout
    question.working_folder.mkdir(parents=True, exist_ok=True)
    try:
        with contextlib.chdir(question.working_folder):
            project, records = load(options, or_bundled=False)
            if (claim := project.claims.get(question.claim_id)) is None:
                return BAD, "gone from the claim file"
            _lend_untracked_data(claim, options.checkout)
            with producing(options, records, stand_ins=False) as producers:
                (result,) = judge_claims([claim], project, records, producers, options)
    except UsageError as mistake:
        return CANNOT_TELL, f"cannot be judged: {mistake}"
    if not (result.judgement.points or result.declared_skip):
        return CANNOT_TELL, f"cannot be judged: {result.reason}"
    difference = compare(question.record, result.judgement)
    if difference.changed or (question.strict and difference.drifted):
        return BAD, f"changed: {difference.changed}" if difference.changed else "drifted"
    return GOOD, "as recorded"


def _step() -> int:
    try:
        code, words = _answer(pickle.loads(Path(sys.argv[1]).read_bytes()))
    except Exception:  # Python's exit code of 1 would tell git that the commit is bad
        import traceback

        traceback.print_exc()
        return ABORT
    print(git(Path.cwd(), "rev-parse", "--short", "HEAD"), words, file=sys.stderr)
    git(Path.cwd(), "reset", "--quiet", "--hard")  # a cell may have written to a tracked file
    return code


if __name__ == "__main__":
    sys.exit(_step())

"""Find the commit at which a claim changed, in a checkout of its own."""

import contextlib
import re
from collections.abc import Callable, Mapping, Set
from dataclasses import replace
from enum import IntEnum
from pathlib import Path
from typing import Unpack

from claimcube.cache import cache_folder
from claimcube.claimfiles.model import Claim
from claimcube.claimfiles.patterns import select_one
from claimcube.claimfiles.project import Project
from claimcube.commands.options import BisectOptions, Options
from claimcube.commands.pipeline import judge_claims, producing
from claimcube.commands.selection import listener_of, load
from claimcube.errors import UsageError
from claimcube.git import Checkout, commit_of, git, top_level
from claimcube.output.listener import Listener
from claimcube.records.comparison import compare
from claimcube.records.staleness import is_current
from claimcube.records.store import Records
from claimcube.results.cells.authorship import made_by_cells
from claimcube.results.checkouts.checkout import checked_out, switch
from claimcube.results.checkouts.redirect import moved
from claimcube.verdicts.judgement import Judgement

GOOD, BAD, CANNOT_TELL = 0, 1, 125
Answer = Callable[[Checkout], tuple[int, str]]  # one of those, and why


class WrongEnd(UsageError):
    """The commit that was named as good, or as bad, is not."""

    def __init__(self, revision: str, answer: int, words: str) -> None:
        super().__init__(f"at {revision} the answer is not the one due ({words}): name another")
        self.revision, self.answer = revision, answer


class _Step(IntEnum):
    """How far a commit departs from the record."""

    NONE, EDITED, MOVED, CHANGED, FLIPPED = range(5)


class _Warnings(Listener):
    """Passes each on once, and nothing else."""

    def __init__(self, listener: Listener) -> None:
        self._listener, self._given = listener, set[str]()

    def warned(self, message: str) -> None:
        if message not in self._given:
            self._given.add(message)
            self._listener.warned(message)


def _departure(record: Judgement, now: Judgement) -> tuple[_Step, str]:
    difference = compare(record, now)
    if difference.changed and now.verdict != record.verdict:
        return _Step.FLIPPED, f"changed: from {record.verdict} to {now.verdict}"
    if difference.changed:
        return _Step.CHANGED, f"changed: {difference.changed}"
    if difference.moves:
        return _Step.MOVED, "drifted"
    return (_Step.EDITED, difference.edit) if difference.edit else (_Step.NONE, "as recorded")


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
    records = Records(project, commit_of(home, good)).all()
    if not records:
        raise UsageError(f"there is no record at {good} to compare with")
    found = _recorded_as(claim_id, project, records)
    cache, listener = cache_folder(options.cache), _Warnings(listener_of(options))
    here = replace(options, claims=project.path, cache=cache, listener=listener)
    sought = list[_Step]()

    def answer(checkout: Checkout) -> tuple[int, str]:
        step, words = _judged_at(checkout, found, records, here)
        if not sought:  # `bad` is asked first, and a commit that departs by less is innocent
            least, most = (_Step.EDITED, _Step.MOVED) if strict else (_Step.CHANGED, _Step.FLIPPED)
            sought.append(min(max(step, least), most))
        return BAD if step >= sought[0] else GOOD, words

    try:
        withheld = made_by_cells(project.files.values(), cache)
        return first_bad(home, good, bad, answer, listener_of(options).warned, withheld)
    except WrongEnd as end:
        raise UsageError(_wrong_end(found, end.revision, good, end.answer)) from None


def first_bad(
    home: Path,
    good: str,
    bad: str,
    answer: Answer,
    tell: Callable[[str], None] = lambda _: None,
    withheld: Set[Path] = frozenset(),
) -> str:
    """git chooses the commits to try, and `tell` hears of each. None gets the `withheld` files."""
    first, last = commit_of(home, good), commit_of(home, bad)
    with checked_out(home, last) as checkout:
        tree = checkout.path

        def ask(commit: str) -> tuple[int, str]:
            try:
                switch(checkout, commit, withheld)
                code, words = answer(checkout)
            except UsageError as mistake:
                code, words = CANNOT_TELL, f"cannot be judged: {mistake}"
            tell(f"{git(tree, 'rev-parse', '--short', commit)} {words}")
            return code, words

        for commit, name, due in ((last, bad, BAD), (first, good, GOOD)):
            if (found := ask(commit))[0] != due:
                raise WrongEnd(name, *found)
        git(tree, "bisect", "start", "--no-checkout", last, first)
        while not (culprit := _culprit(git(tree, "bisect", "log"))):
            commit = git(tree, "rev-parse", "BISECT_HEAD")
            word = {GOOD: "good", BAD: "bad", CANNOT_TELL: "skip"}[ask(commit)[0]]
            try:
                git(tree, "bisect", word, commit)
            except UsageError:
                _culprit(git(tree, "bisect", "log"))  # which says so if only skipped ones are left
                raise
        return culprit


def _wrong_end(claim_id: str, revision: str, good: str, answer: int) -> str:
    if answer == GOOD:
        return (
            f"at {revision}, {claim_id} still agrees with the record at {good}. "
            "Only commits are searched, and --strict looks for drift too"
        )
    how = "already differs from its own record" if answer == BAD else "cannot be judged"
    return f"at {revision}, {claim_id} {how}: name another commit"


def _culprit(log: str) -> str | None:
    if found := re.search(r"^# first \S+ commit: \[(\w+)\]", log, re.MULTILINE):
        return found[1]
    if maybe := re.findall(r"^# possible first \S+ commit: \[(\w+)\]", log, re.MULTILINE):
        raise UsageError(f"some commits cannot be judged, so it is one of: {' '.join(maybe)}")
    return None


def _recorded_as(claim_id: str, project: Project, records: Mapping[str, Judgement]) -> str:
    """The ID that the claim has in the records, which may be from before it was renamed."""
    if claim_id in project.claims and claim_id not in records:
        gone = [i for i in records if i not in project.claims]
        if len(same := [i for i in gone if is_current(project.claims[claim_id], records[i])]) == 1:
            return same[0]
    return select_one({i: judgement.kind for i, judgement in records.items()}, claim_id)


def _successor(claim_id: str, project: Project, records: Mapping[str, Judgement]) -> Claim | None:
    """The claim itself, or else the one new claim that is defined just as it was."""
    if claim_id in project.claims:
        return project.claims[claim_id]
    new = [claim for claim in project.claims.values() if claim.id not in records]
    same = [claim for claim in new if is_current(claim, records[claim_id])]
    return same[0] if len(same) == 1 else None


def _judged_at(
    checkout: Checkout, claim_id: str, recorded: Mapping[str, Judgement], here: Options
) -> tuple[_Step, str]:
    options = replace(here, claims=moved(str(here.claims), *checkout.places), checkout=checkout)
    working_folder = Path(moved(str(Path.cwd()), *checkout.places))
    working_folder.mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(working_folder):
        project, records = load(options, or_bundled=False)
        if not (claim := _successor(claim_id, project, recorded)):
            new = ", ".join(sorted(project.claims.keys() - recorded.keys())[:3])
            guess = f" (or edited, and renamed to one of {new})" if new else ""
            return _Step.CHANGED, f"gone from the claim file{guess}"
        with producing(options, records, stand_ins=False) as producers:
            (result,) = judge_claims([claim], project, records, producers, options)
    if not (result.judgement.points or result.declared_skip):
        raise UsageError(str(result.reason))
    step, words = _departure(recorded[claim_id], result.judgement)
    return step, words if claim.id == claim_id else f"{words}, and renamed to {claim.id}"

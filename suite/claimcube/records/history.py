"""Each claim's past, from the committed records, in two calls of git."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from claimcube.errors import UsageError
from claimcube.git import git
from claimcube.records.comparison import compare
from claimcube.records.format import Record, parse_record
from claimcube.records.store import Records
from claimcube.verdicts.judgement import Judgement, Point

MOST_COMMITS = 100  # of those that touch a record
_APART = "\x1e"  # JSON cannot hold a control character


@dataclass(frozen=True)
class Commit:
    hash: str
    date: str
    subject: str
    cut: str = ""  # for a record's first version in sight, why earlier ones may be out of it


@dataclass(frozen=True)
class Step:
    commit: Commit | None  # None for the working tree
    judgement: Judgement | None  # None where the claim left the record
    what: str
    point: Point | None  # the one that `what` is about
    cut: bool = False  # the record is older than this commit, which only is the first in sight


def history(records: Records, folder: Path) -> dict[str, list[Step]]:
    """By claim ID and oldest first: where each was recorded, changed, drifted or was removed."""
    sources = {records.file_name(source): source for source in records.sources}
    versions: dict[str, list[tuple[Commit | None, Record]]] = defaultdict(list)
    try:
        for name, commit, record in _committed(folder, list(sources)):
            versions[sources[name]].append((commit, record))
    except UsageError:  # no git, no repository, or no commit yet
        return {}
    steps: dict[str, list[Step]] = defaultdict(list)
    for source, own in versions.items():
        before: dict[str, Judgement] = {}
        for made, record in (*own, (None, records.of(source))):
            for name in before.keys() | record.claims.keys():
                if step := _step(made, before.get(name), record.claims.get(name)):
                    steps[f"{source}/{name}"].append(step)
            before = record.claims
    return dict(steps)


def _step(commit: Commit | None, before: Judgement | None, now: Judgement | None) -> Step | None:
    if before is None and now and commit and commit.cut:
        return Step(commit, now, f"the history is cut here: {commit.cut}", now.point, cut=True)
    if before is None or now is None:
        return Step(commit, now, "recorded" if now else "removed", now.point if now else None)
    if before == now:
        return None
    difference = compare(before, now)
    point = difference.moves[0].now if difference.moves else now.point
    if difference.changed:
        return Step(commit, now, f"changed: {difference.changed}", point)
    if difference.drifted:
        return Step(commit, now, "edited" if difference.edit else "drifted", point)
    # Chance can carry an interval over the bound; the history must still end at today's verdict.
    wavered = before.verdict != now.verdict
    return Step(commit, now, f"from {before.verdict}, within noise", point) if wavered else None


def _committed(folder: Path, names: list[str]) -> Iterator[tuple[str, Commit, Record]]:
    """Along first parents, so that a branch's records do not interleave with the trunk's."""
    log = git(
        *(folder, "--literal-pathspecs", "log", f"--max-count={MOST_COMMITS}", "--reverse"),
        *("--first-parent", "-m", "--root", "--raw", "-z", "--no-abbrev", "--no-renames"),
        *(
            "--relative",
            "--no-show-signature",
            f"--format={_APART}%H %cs %D{_APART}%s",
            "--",
            *names,
        ),
    )
    changes, seen = [], set()
    entry = rf"{_APART}(\w+) (\S+) ([^{_APART}]*){_APART}([^\0]*)\0\n?((?::[^\0]*\0[^\0]*\0)*)"
    for found in re.finditer(entry, log):
        for blob, how, name in re.findall(r"(\w+) (\w)\0([^\0]*)\0", found[5]):
            commit = Commit(found[1], found[2], found[4])
            if "grafted" in found[3].split(", "):  # where git takes every file for a new one
                commit = replace(commit, cut="this is a shallow clone")
            elif name not in seen and how != "A":
                commit = replace(commit, cut=f"only the last {MOST_COMMITS} commits are read")
            seen.add(name)
            changes.append((name, commit, None if how == "D" else blob))
    wanted = "".join(f"{blob}\n" for _, _, blob in changes if blob)
    batch = git(folder, "cat-file", f"--batch={_APART}%(objectname)", stdin=wanted)
    texts = dict(part.partition("\n")[::2] for part in batch.split(_APART))
    for name, commit, blob in changes:
        try:
            yield name, commit, parse_record(texts[blob]) if blob else Record()
        except (UsageError, KeyError):  # a botched merge, another format, or a partial clone
            continue

"""The claim files of a project, their records, and the claims that a call selects."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from claimcube.errors import UsageError, nearest
from claimcube.files import shown
from claimcube.judging.records import SUFFIX, Record, read_record, record_path
from claimcube.judging.verdict import Difference, Judgement, Verdict
from claimcube.spec.load import Loader, claim_files
from claimcube.spec.model import Claim, Experiment, Source
from claimcube.spec.schema import KINDS

_PACKAGE = Path(__file__).parent


def import_roots(claim_file: Path) -> tuple[Path, ...]:
    """Where a claim file's modules are looked for, before those that are installed."""
    folder = claim_file.parent
    return () if folder.is_relative_to(_PACKAGE) else (folder, folder.parent)


def locate(given: Path | str | None, or_bundled: bool) -> tuple[Path, bool]:
    """The claim file or folder to use, and whether it is the set inside the package."""
    if given is not None:
        if not Path(given).exists():
            raise UsageError(f"--claims names {given}, which does not exist")
        return Path(given).resolve(), False
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "claims").is_dir():
            return folder / "claims", False
    if not or_bundled:
        raise UsageError(
            "there is no claims/ folder here or above: name one with --claims, "
            "or start one with `claimcube init`"
        )
    return bundled_claims(), True


def bundled_claims() -> Path:
    # An editable install has no copy inside the package.
    return next(filter(Path.is_dir, (_PACKAGE / "claims", _PACKAGE.parents[1] / "claims")))


def matches(claim_id: str, pattern: str) -> bool:
    source = claim_id.partition("/")[0]
    pattern = pattern.rstrip("/")
    return pattern in (claim_id, source) or any(fnmatchcase(n, pattern) for n in (claim_id, source))


def select_ids(kind_of: dict[str, str], patterns: Sequence[str], kinds: Sequence[str]) -> list[str]:
    for kind in kinds:
        if kind not in KINDS:
            raise UsageError(f"there is no kind {kind!r}; {nearest(kind, KINDS)}")
    named = set() if patterns else set(kind_of)
    for pattern in patterns:
        if not isinstance(pattern, str):
            raise UsageError(f"each pattern is an argument of its own, and text: not {pattern!r}")
        found = [pattern] if pattern in kind_of else [i for i in kind_of if matches(i, pattern)]
        if not found:
            sources = dict.fromkeys(claim_id.partition("/")[0] for claim_id in kind_of)
            raise UsageError(
                f"no claim matches {pattern!r}; {nearest(pattern, [*sources, *kind_of])}"
            )
        named.update(found)
    chosen = [i for i, kind in kind_of.items() if i in named and (not kinds or kind in kinds)]
    if not chosen:
        raise UsageError(f"no chosen claim is of kind {' or '.join(kinds)}")
    return chosen


class Suite:
    def __init__(self, path: Path | str | None = None, or_bundled: bool = True) -> None:
        self.path, self.bundled = locate(path, or_bundled)
        self.folder = self.path if self.path.is_dir() else self.path.parent
        files = claim_files(self.folder) if self.path.is_dir() else [self.path]
        loader = Loader(self.folder)
        self.sources: dict[str, Source] = {file.stem: loader.source(file) for file in files}
        self._records: dict[str, Record] = {}

    @cached_property
    def record_files(self) -> dict[str, Path]:
        """By source. A folder's include those whose claim file is gone."""
        files = {name: record_path(source.path) for name, source in self.sources.items()}
        left = sorted(self.folder.glob(f"[!.]*{SUFFIX}")) if self.path.is_dir() else []
        return files | {path.name.removesuffix(SUFFIX): path for path in left}

    def record(self, source: str) -> Record:
        if source not in self._records:
            path = self.record_files.get(source)
            self._records[source] = read_record(path) if path else Record()
        return self._records[source]

    @cached_property
    def claims(self) -> dict[str, Claim]:
        return {c.id: c for source in self.sources.values() for c in source.claims.values()}

    def recorded(self, claim_id: str) -> Judgement | None:
        source, _, name = claim_id.partition("/")
        return self.record(source).claims.get(name)

    def select(
        self, patterns: Sequence[str], kinds: Sequence[str] = ()
    ) -> tuple[list[Claim], list[Verdict]]:
        """The chosen claims, and a verdict for each chosen one that is only in the record."""
        gone = {
            claim_id: judgement
            for source in self.record_files
            for name, judgement in self.record(source).claims.items()
            if (claim_id := f"{source}/{name}") not in self.claims
        }
        if not (self.claims or gone):
            raise UsageError(f"{shown(self.path)} has no claim: add a [claim.NAME] to a .toml file")
        kind_of: dict[str, str] = {i: claim.kind for i, claim in self.claims.items()}
        chosen = select_ids(kind_of | {i: old.kind for i, old in gone.items()}, patterns, kinds)
        claims = [self.claims[i] for i in chosen if i not in gone]
        return claims, [gone_verdict(i, gone[i]) for i in chosen if i in gone]

    def one(self, pattern: str) -> Claim:
        claims, _ = self.select([pattern])
        if len(claims) != 1:
            first = f", such as {claims[0].id}" if claims else ""
            raise UsageError(f"{pattern!r} matches {len(claims)} claims: name one{first}")
        return claims[0]

    def experiment(self, experiment_id: str) -> Experiment:
        known = {e.id: e for source in self.sources.values() for e in source.experiments.values()}
        if experiment_id not in known:
            hint = nearest(experiment_id, known)
            raise UsageError(f"there is no experiment {experiment_id!r}; {hint}")
        return known[experiment_id]


def gone_verdict(claim_id: str, recorded: Judgement) -> Verdict:
    why = "it is in the record, and gone from the claim file"
    judgement = Judgement("skipped", recorded.kind, reason=why)
    return Verdict(claim_id, judgement, record=recorded, difference=Difference(why))

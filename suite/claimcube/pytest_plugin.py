"""Claim files as tests: one a claim, passing where `claimcube check` would.

pytest loads this in every project that has claimcube installed, so the engine is imported late.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

import claimcube

if TYPE_CHECKING:
    from claimcube.judging.verdict import Verdict

_VERDICTS = pytest.StashKey[dict[Path, "dict[str, Verdict] | claimcube.UsageError"]]()
_RECORD = ".record.json"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("claimcube")
    group.addoption("--claimcube-strict", action="store_true", help="A claim that drifts fails.")
    group.addoption("--claimcube-jobs", type=int, metavar="N", help="Worker processes for cells.")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> "ClaimFile | None":
    name, in_claims = file_path.name, file_path.parent.name == "claims"
    if name.endswith(_RECORD):  # one whose claim file is gone must not pass unseen
        wanted = in_claims and not file_path.with_name(name.replace(_RECORD, ".toml")).exists()
    else:
        named = in_claims or parent.session.isinitpath(file_path)
        wanted = named and file_path.suffix == ".toml" and name != "pyproject.toml"
    return ClaimFile.from_parent(parent, path=file_path) if wanted and name[0] != "." else None


class ClaimFile(pytest.File):
    @property
    def claims(self) -> Path:
        return self.path if self.path.suffix == ".toml" else self.path.parent

    def collect(self) -> Iterator["ClaimTest"]:
        from claimcube.suite import Suite

        source = self.path.name.removesuffix(_RECORD).removesuffix(".toml")
        try:
            suite = Suite(self.claims)
            # A file may hold only experiments, for others to extend.
            has_any = suite.record(source).claims or (self.claims.is_file() and suite.claims)
            claims, gone = suite.select([source]) if has_any else ([], [])
        except claimcube.UsageError as mistake:
            raise self.CollectError(str(mistake)) from None
        for claim_id, kind in [(c.id, c.kind) for c in claims] + [(v.id, v.kind) for v in gone]:
            test = ClaimTest.from_parent(self, name=claim_id.partition("/")[2], id=claim_id)
            test.extra_keyword_matches.add(kind)
            yield test


class ClaimTest(pytest.Item):
    parent: ClaimFile

    def __init__(self, *, id: str, **node: Any) -> None:
        super().__init__(**node)
        self.claim_id = id

    def runtest(self) -> None:
        from claimcube.output.words import complaint

        verdict = self._verdict()
        if verdict.status(self.config.getoption("claimcube_strict")):
            says = verdict.claim.says if verdict.claim else None
            told = filter(None, [complaint(verdict), says, verdict.traceback])
            pytest.fail("\n".join(told), pytrace=False)
        if verdict.declared_skip:
            pytest.skip(str(verdict.reason))

    def _verdict(self) -> "Verdict":
        """A file's selected claims are judged together, so that their cells share the cores."""
        known = self.config.stash.setdefault(_VERDICTS, {})
        shares_work = hasattr(self.config, "workerinput")  # under xdist, others have the rest
        if shares_work or self.path not in known:
            items = [self] if shares_work else self.session.items
            ids = [i.claim_id for i in items if isinstance(i, ClaimTest) and i.path == self.path]
            jobs = self.config.getoption("claimcube_jobs") or (1 if shares_work else None)
            try:
                results = claimcube.check(*ids, claims=self.parent.claims, jobs=jobs)
                known[self.path] = {verdict.id: verdict for verdict in results}
            except claimcube.UsageError as mistake:
                known[self.path] = mistake
        if isinstance(verdicts := known[self.path], claimcube.UsageError):
            pytest.fail(str(verdicts), pytrace=False)
        return verdicts[self.claim_id]

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.claim_id

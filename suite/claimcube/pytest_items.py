"""What pytest collects from a claim file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from claimcube.claimfiles.patterns import source_and_name
from claimcube.claimfiles.project import Project
from claimcube.commands.check import check
from claimcube.errors import UsageError
from claimcube.output.formatting import complaint
from claimcube.records.claim_result import ClaimResult, ResultSet
from claimcube.records.store import Records
from claimcube.results.kinds import KINDS

_PROJECTS = pytest.StashKey[dict[Path, Project]]()
_RESULTS = pytest.StashKey[dict[Path, ResultSet | UsageError]]()


class ClaimFile(pytest.File):
    def __init__(self, *, claims: Path, **node: Any) -> None:
        super().__init__(**node)
        self.claims = claims
        self.preset = self.config.getoption("claimcube_preset")

    def collect(self) -> Iterator["ClaimTest"]:
        try:
            kinds = self._kinds()
        except UsageError as mistake:
            raise self.CollectError(str(mistake)) from None
        for claim_id, kind in kinds.items():
            test = ClaimTest.from_parent(self, name=source_and_name(claim_id)[1], id=claim_id)
            test.extra_keyword_matches.add(kind)
            yield test

    def _kinds(self) -> dict[str, str]:
        """Of its claims by ID, with those that are only in its record."""
        projects = self.config.stash.setdefault(_PROJECTS, {})
        if self.claims not in projects:
            projects[self.claims] = Project.load(self.claims, KINDS, self.preset)
        project = projects[self.claims]
        records = Records(project)
        for source in records.sources:
            if self.path == project.files.get(source, project.folder / records.file_name(source)):
                written = project.sources[source].claims if source in project.sources else {}
                kinds = {name: claim.kind for name, claim in written.items()}
                recorded = records.of(source).claims
                kinds |= {name: old.kind for name, old in recorded.items() if name not in kinds}
                return {f"{source}/{name}": str(kind) for name, kind in kinds.items()}
        return {}


class ClaimTest(pytest.Item):
    parent: ClaimFile

    def __init__(self, *, id: str, **node: Any) -> None:
        super().__init__(**node)
        self.claim_id = id

    def runtest(self) -> None:
        result = self._result()
        if result.status(self.config.getoption("claimcube_strict")):
            says = result.claim.says if result.claim else None
            told = filter(None, [complaint(result), says, result.traceback])
            pytest.fail("\n".join(told), pytrace=False)
        if result.declared_skip:
            pytest.skip(str(result.reason))

    def _result(self) -> ClaimResult:
        """A file's selected claims are judged together, so that their cells share the cores."""
        known = self.config.stash.setdefault(_RESULTS, {})
        shares_work = hasattr(self.config, "workerinput")  # under xdist, others have the rest
        if shares_work or self.path not in known:
            items = [self] if shares_work else self.session.items
            ids = [i.claim_id for i in items if isinstance(i, ClaimTest) and i.path == self.path]
            jobs = self.config.getoption("claimcube_jobs") or (1 if shares_work else None)
            file = self.parent
            try:
                known[self.path] = check(*ids, claims=file.claims, preset=file.preset, jobs=jobs)
            except UsageError as mistake:
                known[self.path] = mistake
        if isinstance(results := known[self.path], UsageError):
            pytest.fail(str(results), pytrace=False)
        return results[self.claim_id]

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.claim_id

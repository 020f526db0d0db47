"""A project's recorded results, by claim and preset, for papers and tables to quote."""

from claimcube.claimfiles.layouts import Layout
from claimcube.claimfiles.project import Project
from claimcube.errors import UsageError, nearest
from claimcube.records.claim_result import ClaimResult, as_recorded
from claimcube.records.store import Records


class Recorded:
    """Where no preset is named, it is the project's own."""

    def __init__(self, project: Project) -> None:
        self._preset, self._default = project.preset, project.under(None)
        self._opened: dict[str | None, tuple[Project, Records]] = {}
        self._results: dict[tuple[str, str | None], ClaimResult] = {}

    def result(self, claim_id: str, preset: str | None) -> ClaimResult | None:
        """None if the preset leaves the claim out. A record that is not current is refused."""
        preset = preset or self._preset
        project, records = self._under(preset)
        if (claim := project.claims.get(claim_id)) is None:
            if claim_id in self._default.claims:
                return None
            hint = nearest(claim_id, project.claims)
            raise UsageError(f"there is no claim {claim_id!r}; {hint}")
        if (key := (claim_id, preset)) not in self._results:
            self._results[key] = as_recorded(claim, records.of(claim.source))
        result = self._results[key]
        if result.record is None or result.outdated:
            state = "is out of date with its claim file" if result.outdated else "is missing"
            option = f" --preset {project.preset}" if project.preset else ""
            raise UsageError(f"the record of {claim_id} {state}: run `claimcube record{option}`")
        return result

    def layout(self, table_id: str, preset: str | None) -> Layout:
        tables = self._under(preset or self._preset)[0].tables
        if table_id not in tables:
            raise UsageError(f"there is no table {table_id!r}; {nearest(table_id, tables)}")
        return tables[table_id]

    def has_source(self, name: str) -> bool:
        return name in self._default.files

    def _under(self, preset: str | None) -> tuple[Project, Records]:
        """The name of a file's own reading stands for no preset."""
        if preset not in self._opened:
            default = self._default
            known = [*default.presets, *(source.reading for source in default.sources.values())]
            if preset is not None and preset not in known:
                raise UsageError(f"no claim file has a preset {preset!r}; {nearest(preset, known)}")
            project = default.under(preset if preset in default.presets else None)
            self._opened[preset] = project, Records(project)
        return self._opened[preset]

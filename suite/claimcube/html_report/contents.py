"""All that the page shows, finished: nothing is fetched or computed while it is drawn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from claimcube.claimfiles.model import Experiment, Plot
from claimcube.claimfiles.project import Project
from claimcube.records.claim_result import ClaimResult, ResultSet
from claimcube.records.history import Step
from claimcube.results.contract import FoundInput
from claimcube.verdicts.curves import Curves


@dataclass(frozen=True)
class Plotted:
    plot: Plot
    curves: Curves | None = None
    problem: str = ""  # why there are none
    inputs: Sequence[FoundInput] = ()
    fitted: bool = False  # some claim on its experiment is


@dataclass(frozen=True)
class Cost:
    experiment: Experiment
    cells: int  # that the page's claims read
    seconds: float | None
    from_record: bool = False


@dataclass(frozen=True)
class Contents:
    project: Project
    results: ResultSet
    gone: Sequence[ClaimResult]  # in the record, and no longer in a claim file
    recorded: Mapping[str, ClaimResult]  # by ID, each with its other presets
    history: Mapping[str, Sequence[Step]]  # by ID
    plots: Mapping[str, Sequence[Plotted]]  # by source
    costs: Mapping[str, list[Cost]]  # by source
    inputs: Sequence[FoundInput]
    claims_option: str | None  # as it was given with --claims
    commit: str | None
    dirty: bool | None

    @cached_property
    def other_inputs(self) -> list[FoundInput]:
        return [found for found in self.inputs if found.origin != "declared"]

    @cached_property
    def ran(self) -> bool:
        return any(result.verdict != "skipped" for result in self.results)

    @property
    def is_apart(self) -> bool:
        """Whether it is a run on other data or settings, which is never added to the record."""
        return self.ran and bool(self.other_inputs or self.results.settings)

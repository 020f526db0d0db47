"""`file`: results that were made elsewhere."""

from pathlib import Path
from typing import Any, ClassVar

from msgspec import field

from claimcube.claimfiles.model import Experiment
from claimcube.errors import UsageError
from claimcube.labels import Label
from claimcube.results.contract import Kind
from claimcube.results.files.formats import format_of
from claimcube.results.files.patterns import Pattern


class File(Kind, frozen=True):
    file: Path
    records: str | None = None
    where: dict[str, Label | list[Label]] = field(default_factory=dict)
    text: list[str] | bool = field(default_factory=list)
    fill: list[str] = field(default_factory=list)
    numbers: dict[str, dict[str, float]] = field(default_factory=dict)
    has_cells: ClassVar[bool] = False

    @property
    def pattern(self) -> Pattern:
        return Pattern.of(self.file)

    def dims(self, experiment: Experiment) -> list[str]:
        return list(dict.fromkeys([*self.pattern.dims, *experiment.dims]))

    def check(self, experiment: Experiment) -> None:
        kind = format_of(self.file)
        if kind == "delimited" and not self.dims(experiment):
            raise UsageError('a table needs `dims`, the columns that label a row: dims = ["seed"]')
        if kind == "events" and not experiment.dims:
            raise UsageError('event files need `dims`, to label their rows: dims = ["step"]')
        if self.records is not None and kind in ("delimited", "parquet", "events"):
            raise UsageError("`records` names a key, a sheet, a Markdown heading or a LaTeX label")
        if clash := [name for name in self.numbers if name in self.dims(experiment)]:
            raise UsageError(f"numbers.{clash[0]}: a dimension has labels, and no numbers")
        if formatted := [dim for dim in self.pattern.dims if ":" in dim]:
            raise UsageError(f"file: {{{formatted[0]}}} matches any text, and takes no format")
        if self.text is True:
            raise UsageError('text lists columns, as in text = ["python"], or is false')

    def settings(self) -> dict[str, Any]:
        given: dict[str, Any] = {"records": self.records, "where": self.where, "text": self.text}
        given |= {"fill": self.fill, "numbers": self.numbers}
        return super().settings() | {k: v for k, v in given.items() if v or v is False}

    def paths(self) -> list[Path]:
        return [self.file]

    def __str__(self) -> str:
        return str(self.pattern)

"""`file`: results that were made elsewhere."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar

from claimcube.claimfiles.model import Experiment, Row
from claimcube.claimfiles.tables import read_rows
from claimcube.errors import UsageError, within
from claimcube.files import digest_of, file_digest, shown
from claimcube.results.contract import Kind, Measured, Producer, Receipt, Request, RunOptions


class File(Kind, frozen=True):
    file: Path
    has_cells: ClassVar[bool] = False

    @property
    def is_table(self) -> bool:
        return self.file.suffix.lower() in (".csv", ".tsv", ".txt")

    def check(self, experiment: Experiment) -> None:
        if self.is_table and not experiment.dims:
            raise UsageError('a table needs `dims`, the columns that label a row: dims = ["seed"]')

    def paths(self) -> list[Path]:
        return [self.file]

    def __str__(self) -> str:
        return self.file.name

    @classmethod
    def producer(cls) -> type[Producer]:
        return Reader


class Reader(Producer):
    def __init__(self, options: RunOptions) -> None:
        super().__init__(options)
        self._rows: dict[Experiment, Sequence[Row]] = {}

    def obtain(self, requests: Sequence[Request]) -> Iterator[list[Receipt]]:
        digests = {e: _digest(e) for e in dict.fromkeys(r.experiment for r in requests)}
        yield [_receipt(request, digests[request.experiment]) for request in requests]

    def read(self, request: Request) -> Measured:
        from claimcube.netcdf import load
        from claimcube.results.rows import table_cube

        experiment, origin = request.experiment, request.experiment.origin
        assert isinstance(origin, File)
        with within(f"{experiment.place}: file"):
            if not origin.is_table:
                return load(origin.file)
            if experiment not in self._rows:
                self._rows[experiment] = read_rows(origin.file, experiment.dims, all_dims=True)
            return table_cube(self._rows[experiment], experiment.dims, request.variables)


def _digest(experiment: Experiment) -> str:
    (path,) = experiment.origin.paths()
    try:
        return file_digest(path)
    except OSError as problem:
        cause = f"{shown(path)}: cannot be read: {problem.strerror}"
        raise UsageError(f"{experiment.place}: file: {cause}") from None


def _receipt(request: Request, digest: str) -> Receipt:
    name = str(request.experiment.origin)
    provenance = {"inputs": {"file": {"name": name, "sha256": digest}}}
    return Receipt(request, digest, digest_of(digest), provenance=provenance)

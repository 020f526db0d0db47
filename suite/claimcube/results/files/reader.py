"""The producer of `file` experiments. A file is parsed only when a verdict on it is new."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from claimcube.claimfiles.model import Experiment
from claimcube.claimfiles.spelling import Labels
from claimcube.errors import UsageError, within
from claimcube.files import digest_of, shown
from claimcube.results.contract import Measured, Producer, Receipt, Request, RunOptions
from claimcube.results.files.formats import Wanted, check_bytes, format_of
from claimcube.results.files.kind import File
from claimcube.results.files.patterns import Found
from claimcube.results.fingerprints import Fingerprints

if TYPE_CHECKING:
    from xarray import Dataset

    from claimcube.results.rows import Rows

MOST_COPIED = MOST_KEPT = 100_000_000  # bytes
Listing = dict[str, str | None]  # each file's digest by its name; None where a run left no file


class Reader(Producer):
    def __init__(self, options: RunOptions) -> None:
        super().__init__(options)
        self._fingerprints = Fingerprints(options.cache)
        self._asked: dict[Experiment, list[Request]] = defaultdict(list)
        self._found: dict[Experiment, tuple[list[Found], Listing]] = {}
        self._last: tuple[Experiment, Wanted, Rows] | None = None
        self._cubes: dict[tuple[Experiment, str], Dataset] = {}

    def close(self) -> None:
        self._fingerprints.close()

    def obtain(self, requests: Sequence[Request]) -> Iterator[list[Receipt]]:
        for request in requests:
            self._asked[request.experiment].append(request)
        for experiment in dict.fromkeys(request.experiment for request in requests):
            with within(f"{experiment.place}: file"):
                listing = self._files(experiment)[1]
            is_pattern = bool(_origin(experiment).pattern.parts)
            digest = digest_of(*listing.items()) if is_pattern else str(listing["."])
            files = listing if is_pattern else {str(experiment.origin): digest}
            read = {n if is_pattern else "file": {"name": n, "sha256": d} for n, d in files.items()}
            about = {"inputs": read}
            own = (request for request in requests if request.experiment is experiment)
            yield [Receipt(r, digest, digest_of(digest), provenance=about) for r in own]

    def _files(self, experiment: Experiment) -> tuple[list[Found], Listing]:
        if experiment not in self._found:
            pattern = _origin(experiment).pattern
            with within(shown(pattern.base.joinpath(*pattern.parts))):
                try:
                    files = pattern.found()
                except OSError as problem:
                    raise UsageError(f"cannot be listed: {problem}") from None
            self._found[experiment] = files, self._listing(experiment, files)
        return self._found[experiment]

    def _listing(self, experiment: Experiment, files: Sequence[Found]) -> Listing:
        base = _origin(experiment).pattern.base
        return {f.path.relative_to(base).as_posix(): self._digest(f) for f in files}

    def _digest(self, found: Found) -> str | None:
        if not found.exists:
            return None
        with within(shown(found.path)):
            try:
                if format_of(found.path) not in ("netcdf", "parquet"):
                    check_bytes(found.path.stat().st_size)
                return self._fingerprints.content(found.path)
            except OSError as problem:
                raise UsageError(f"cannot be read: {problem.strerror}") from None

    def read(self, request: Request) -> Measured:
        """Claims on the same variables share a cube, until its room is needed for another."""
        key = request.experiment, ascii((request.variables, request.coordinates))
        if key not in self._cubes:
            is_full = sum(cube.nbytes for cube in self._cubes.values()) > MOST_KEPT
            if is_full or any(other is not request.experiment for other, _ in self._cubes):
                self._cubes.clear()
            self._cubes[key] = self._cube(request)
        return self._cubes[key]

    def _cube(self, request: Request) -> "Dataset":
        from claimcube.results.files.read import gridded_cube

        experiment, warn = request.experiment, self.options.progress.warned
        origin = _origin(experiment)
        with within(f"{experiment.place}: file"):
            files = self._files(experiment)[0]
            request = self._within_reason(request, files)
            if format_of(files[0].path) == "netcdf":
                if origin.where or origin.records is not None:
                    raise UsageError("`where` and `records` are for tables: use .sel in the value")
                if origin.fill or origin.numbers:
                    raise UsageError("`fill` and `numbers` are for tables")
                cube = gridded_cube(
                    files, request.variables, request.coordinates, origin.text, warn
                )
                self._refuse_change(experiment)
                return cube
            rows = self._rows(request)
            if request.variables is None:
                return rows.whole(_text_columns(origin), warn)
            return rows.cube(request.variables, request.coordinates)

    def _within_reason(self, request: Request, files: Sequence[Found]) -> Request:
        """The cube that is saved beside some verdicts must not cost all of a huge netCDF file."""
        names = {name for r in self._asked[request.experiment] for name in r.variables or ()}
        if request.variables is not None or not names or format_of(files[0].path) != "netcdf":
            return request
        if sum(found.path.stat().st_size for found in files if found.exists) <= MOST_COPIED:
            return request
        self.options.progress.warned(
            f"{request.experiment.origin} is large, so its cube has only what these claims read"
        )
        return replace(request, variables=sorted(names))

    def _rows(self, request: Request) -> "Rows":
        """Read once, with the columns of all this run's claims. One table is held at a time."""
        from claimcube.results.files.read import table_of
        from claimcube.results.rows import Rows

        experiment, origin = request.experiment, _origin(request.experiment)
        asked = [request, *(r for r in self._asked[experiment] if r.variables is not None)]
        dims = origin.dims(experiment)
        labels = {*origin.where, *_text_columns(origin), *(c for r in asked for c in r.coordinates)}
        labels |= {*origin.fill, *origin.numbers}  # as text, since "None" may be given a number
        numbers = sorted({name for r in asked for name in r.variables or ()})
        read = None if request.variables is None else numbers
        wanted = Wanted(dims, sorted(labels), read, origin.records, origin.fill)
        if self._last is None or self._last[:2] != (experiment, wanted):
            self._last = None
            table = table_of(_chosen(self._files(experiment)[0], origin), wanted)
            self._refuse_change(experiment)
            rows = Rows(table, dims, origin.where, origin.text, origin.numbers)
            self._last = experiment, wanted, rows
        return self._last[2]

    def _refuse_change(self, experiment: Experiment) -> None:
        """A verdict is kept under the digest, so it must be of those very bytes."""
        files, listing = self._found[experiment]
        if self._listing(experiment, files) != listing:
            raise UsageError(f"{experiment.origin} changed while it was read: run this again")


def _chosen(files: list[Found], origin: File) -> list[Found]:
    """Without those that `where` leaves out by their path, which may be of another kind."""
    for dim in origin.where.keys() & files[0].labels.keys():
        wanted = given if isinstance(given := origin.where[dim], list) else [given]
        known = Labels(wanted)
        # Where none is left, the rows will say which label is unknown.
        files = [file for file in files if known.find(file.labels[dim]) is not None] or files
    return files


def _origin(experiment: Experiment) -> File:
    assert isinstance(experiment.origin, File)
    return experiment.origin


def _text_columns(origin: File) -> list[str]:
    return origin.text if isinstance(origin.text, list) else []

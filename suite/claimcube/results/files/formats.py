"""The kinds of result file, what is wanted of one, and how large one may be."""

import contextlib
import importlib
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TextIO

from claimcube.claimfiles.tables import LATEX, MARKDOWN, position_of
from claimcube.errors import UsageError

MAX_ROWS = 20_000_000
MAX_BYTES = 4 * 2**30  # of a table that must be read through; netCDF and Parquet may be larger

Format = Literal[
    "delimited", "json", "yaml", "markdown", "latex", "parquet", "xlsx", "events", "inspect",
    "netcdf",
]  # fmt: skip
_FORMATS: dict[str, Format] = {".parquet": "parquet", ".pq": "parquet", ".xlsx": "xlsx"}
_FORMATS |= dict.fromkeys((".csv", ".tsv", ".txt"), "delimited")
_FORMATS |= dict.fromkeys((".json", ".jsonl", ".ndjson"), "json")
_FORMATS |= dict.fromkeys(MARKDOWN, "markdown")
_FORMATS |= {".yaml": "yaml", ".yml": "yaml", LATEX: "latex", ".eval": "inspect"}
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zip": "zipfile"}
KINDS_READ = (
    "netCDF, TensorBoard's events, .eval, .parquet and .xlsx, and .csv, .tsv, .txt, .json, .jsonl, "
    ".yaml, .md and .tex, also inside .gz, .bz2, .xz or .zip"
)


def format_of(path: Path) -> Format:
    """netCDF files have many endings, so any other is tried as one."""
    name = Path(path.name.lower())
    if name.suffix not in _COMPRESSIONS:
        return _FORMATS.get(name.suffix, "events" if "tfevents" in name.name else "netcdf")
    inner = _FORMATS.get(Path(name.stem).suffix)
    return inner if inner in ("delimited", "json", "yaml", "markdown", "latex") else "netcdf"


@dataclass(frozen=True)
class Wanted:
    """The columns to read."""

    dims: Sequence[str]
    labels: Sequence[str] = ()  # other columns of labels
    numbers: Sequence[str] | None = None  # None for all the rest
    records: str | None = None
    fill: Sequence[str] = ()  # columns of labels in which an empty cell takes the one above

    @property
    def in_header(self) -> set[str]:
        """What a header is known by."""
        return {*self.dims} or {*self.labels, *(self.numbers or ())}

    def among(self, header: Sequence[str]) -> dict[str, int]:
        """The position of each that a header has."""
        names = [*self.dims, *self.labels, *(self.numbers or ())]
        found = {name: at for name in names if (at := position_of(name, header)) is not None}
        if self.numbers is None:
            taken = set(found.values())
            rest = [name for at, name in enumerate(header) if name and at not in taken]
            found |= {name: header.index(name) for name in rest if header.count(name) == 1}
        return found


def check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise UsageError(f"has more than {MAX_ROWS:,} rows: split it, or save it as netCDF")


def check_bytes(count: int) -> None:
    if count > MAX_BYTES:
        raise UsageError(f"is larger than {MAX_BYTES >> 30} GiB: save it as Parquet or netCDF")


@contextlib.contextmanager
def opened(path: Path) -> Iterator[TextIO]:
    """As text, unpacked if it is compressed."""
    import lzma
    import zipfile
    import zlib

    try:
        with contextlib.ExitStack() as stack:
            module = importlib.import_module(_COMPRESSIONS.get(path.suffix.lower(), "io"))
            if module is zipfile:
                archive = stack.enter_context(zipfile.ZipFile(path))
                names = [n for n in archive.namelist() if n[-1] != "/" and "__MACOSX/" not in n]
                if len(names) != 1:
                    raise UsageError(f"holds {len(names)} files, and must hold one")
                try:
                    raw = archive.open(names[0])
                except RuntimeError as problem:  # a password, or a compression that Python lacks
                    raise UsageError(f"cannot be unpacked: {problem}") from None
            else:
                raw = module.open(path, "rb")
            yield stack.enter_context(io.TextIOWrapper(raw, encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise UsageError("is not UTF-8: save it as UTF-8") from None
    except (OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as problem:
        cause = getattr(problem, "strerror", None) or problem
        raise UsageError(f"cannot be read: {cause}") from None

"""What became of one cell."""

from msgspec import Struct

from claimcube.results.measurements import Measurements


class Outcome(Struct, array_like=True, gc=False):
    """Exactly one of `measurements`, `skipped` and `error` is set."""

    measurements: Measurements | None = None
    skipped: str | None = None
    error: str | None = None
    seconds: float = 0.0
    # Digests of first-party files that the cell loaded but no import statement leads to.
    strays: dict[str, str] = {}
    home: str | None = None  # with strays: where its module was, since their paths are absolute

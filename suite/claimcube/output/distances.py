"""The table of `claimcube distance`."""

from collections.abc import Iterator, Sequence

from claimcube.claimfiles.patterns import source_and_name
from claimcube.output.terminal import Line, line, wrapped
from claimcube.records.distance import CAP, Distance


def distance_lines(distances: Sequence[Distance]) -> Iterator[Line]:
    width = max(len("source"), *(len(d.source) for d in distances)) + 2
    readings = dict.fromkeys(d.reading for d in distances)
    reach = max(len("reading"), *map(len, readings)) + 2
    yield line(f"{'source':<{width}}{'reading':<{reach}}distance  figures within tolerance", "bold")
    for d in distances:
        size = "" if d.distance is None else f"{d.distance:.2f}"
        yield line(f"{d.source:<{width}}{d.reading:<{reach}}{size:>8}  {d.within} of {d.figures}")
        if d.reading == distances[0].reading:
            out = ", ".join(source_and_name(claim_id)[1] for claim_id in d.out)
            yield from wrapped(out, "dim", "    out: ")
    for reading in readings:
        own = [d for d in distances if d.reading == reading]
        within, figures = sum(d.within for d in own), sum(d.figures for d in own)
        yield line(f"{'all':<{width}}{reading:<{reach}}{'':>8}  {within} of {figures}", "bold")
    yield from wrapped(
        f"The distance is the mean miss of a published number, in tolerances and at most {CAP:g}.",
        "dim",
    )

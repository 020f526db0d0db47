"""What would run, why, and for about how long."""

from collections.abc import Iterator, Mapping, Sequence

from claimcube.labels import Label
from claimcube.output.formatting import counted, duration
from claimcube.output.terminal import Line, line, wrapped
from claimcube.records.would_run import WouldRun, total

_MOST_LISTED = 40
_MOST_REASONS = 20


def _count_and_time(groups: Sequence[WouldRun]) -> str:
    seconds = total(group.seconds for group in groups)
    told = f"{counted(sum(len(group.cells) for group in groups), 'cell')} would run"
    if seconds is None:
        return told
    if seconds < 1:
        return f"{told}, in under a second"
    return f"{told}, in about {duration(seconds)} with one job"


def in_brief(groups: Sequence[WouldRun]) -> str:
    others = f" (and {counted(len(groups) - 1, 'other reason')})" if len(groups) > 1 else ""
    return f"{_count_and_time(groups)}: {groups[0].why}{others}"


def label_lines(cells: Sequence[Mapping[str, Label]]) -> Iterator[Line]:
    for dim in cells[0] if cells else ():
        labels = list(dict.fromkeys(str(at[dim]) for at in cells))
        more = ", ..." if len(labels) > _MOST_LISTED else ""
        yield from wrapped(", ".join(labels[:_MOST_LISTED]) + more, "", f"    {dim}: ")


def rerun_lines(groups: Sequence[WouldRun]) -> Iterator[Line]:
    if not groups:
        return
    yield from (line(), line(_count_and_time(groups), "bold"))
    for group in groups[:_MOST_REASONS]:
        told = f"{len(group.cells):,} of {group.experiment}: {group.why}"
        yield from wrapped(told, "yellow", "  ")
        yield from label_lines(group.cells)
    if unlisted := groups[_MOST_REASONS:]:
        yield line(f"  and {counted(len(unlisted), 'more reason')}: --json has them all", "dim")

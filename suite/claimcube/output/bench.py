"""Benchmarks' results in words: for the terminal, and as a table for a pull request."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from claimcube.output.documents import markdown_table, markdown_text
from claimcube.output.formatting import counted, number, quantity
from claimcube.output.terminal import Line, line, wrapped
from claimcube.records.bench_result import (
    BenchResult,
    Commit,
    History,
    Measurement,
    Standing,
    Timing,
)

_NAMED = 8  # more are only counted
_HEADER = "Benchmark", "Result", "Before", "After", "Ratio", "Notes"
_WORDS = {
    "left": "left for a later run",
    "skips itself": "skipped",
    "crashes at the base": "crashed at the base",
}
_NOTABLE: tuple[Standing, ...] = "over", "crashed", "faster", "undecided", "tracked"


def word_for(standing: Standing) -> str:
    return "slower" if standing == "over" else _WORDS.get(standing, standing)


def amount(value: float, unit: str) -> str:
    if unit in ("s", "B") and value > 0:
        return quantity(value, unit)
    return f"{number(value)} {unit}".strip()


def before_and_after(timing: Timing) -> str:
    return f"{amount(timing.before, timing.unit)} → {amount(timing.after, timing.unit)}"


def ratio(timing: Timing) -> str:
    if timing.low is None or timing.high is None:
        return ""
    return f"{timing.after / timing.before:.3f} [{timing.low:.3f}, {timing.high:.3f}]"


def _some(names: Sequence[object]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(map(str, names[:_NAMED])) + more


def causes(timing: Timing, files: Sequence[str] = ()) -> Iterator[str]:
    """`files` are those that differ, for a change that is in no function."""
    if timing.edited:
        yield f"edited, and entered: {_some(timing.edited)}"
    elif files:
        yield f"it entered no edited function; what differs is {_some(files)}"
    if timing.grew:
        grown = [f"{function} (+{quantity(more, 's')})" for function, more in timing.grew]
        yield f"grew most, under a profiler: {_some(grown)}"


def by_standing(results: Sequence[BenchResult]) -> dict[Standing, list[BenchResult]]:
    found = defaultdict(list)
    for result in results:
        found[result.standing].append(result)
    return found


def outcome(results: Sequence[BenchResult], exit_code: int, factor: float) -> str:
    words = _WORDS | {"over": f"over {factor:g} times the base", "within": f"within {factor:g}"}
    counts = [f"{len(own)} {words.get(key, key)}" for key, own in by_standing(results).items()]
    if [(result.name, result.absence) for result in results] == [("all", "unchanged")]:
        counts = ["nothing to time"]
    state = {0: "passed", 1: "failed", 2: "incomplete"}.get(exit_code, "interrupted")
    return f"bench {state}: {', '.join(counts)}"


def closing(
    results: Sequence[BenchResult], title: str, exit_code: int, strict: bool
) -> Iterator[Line]:
    """All but the unchanged and the left have had a line already."""
    groups = by_standing(results)
    if len(groups["unchanged"]) < len(results):
        yield line()
    for own in filter(None, (groups["unchanged"], groups["left"])):
        names = [result.name for result in own]
        which = ", ".join(names) if len(own) <= _NAMED else _how_many(names)
        reason = str(own[0].reason)
        told = f"{reason[0].upper()}{reason[1:]}"
        yield from wrapped(f"{told}." if names == ["all"] else f"{told} ({which}).", "dim")
    if groups["undecided"] and not groups["over"]:
        passes = "" if strict else " It fails only under --strict."
        yield from wrapped(f"A larger --budget may decide what is undecided.{passes}", "yellow")
    yield from wrapped(title, "bold red" if exit_code else "bold green")
    for result in (*groups["over"], *groups["crashed"], *groups["faster"]):
        style = "green" if result.standing == "faster" else "red"
        yield line(f"    {result.name}", style)
        if timing := result.timing:
            edited = f", through {_some(timing.edited)}" if timing.edited else ""
            yield from wrapped(f"{before_and_after(timing)}{edited}", style, " " * 8)


def _how_many(names: Sequence[str]) -> str:
    """A file whose benchmarks were not yet listed has one name, with a star."""
    files = sum(name.endswith(".*") for name in names)
    benchmarks = counted(len(names) - files, "benchmark")
    return f"{benchmarks}, and all in {counted(files, 'file')}" if files else benchmarks


def _row(result: BenchResult) -> list[str]:
    standing = word_for(result.standing)
    if not (timing := result.timing):
        return [result.name, standing, "", "", "", result.reason or ""]
    before, after = (amount(value, timing.unit) for value in (timing.before, timing.after))
    notes = [] if timing.measure in ("wall time", "value") else [timing.measure]
    return [
        result.name,
        standing,
        before,
        after,
        ratio(timing),
        "; ".join([*notes, *causes(timing)]),
    ]


def _table(results: Sequence[BenchResult]) -> list[str]:
    return [*markdown_table(_HEADER, map(_row, results)), ""]


def as_markdown(results: Sequence[BenchResult], title: str) -> str:
    """What moved comes first, and the rest is folded away. The unchanged are only counted."""
    groups = by_standing(results)
    notable = [result for standing in _NOTABLE for result in groups.pop(standing, [])]
    groups.pop("unchanged", None)
    lines = [f"### {markdown_text(title)}", "", *(_table(notable) if notable else ())]
    if rest := [result for own in groups.values() for result in own]:
        label = counted(len(rest), "other benchmark" if notable else "benchmark")
        lines += [f"<details><summary>{label}</summary>", "", *_table(rest), "</details>", ""]
    if any(result.timing for result in results):
        lines.append("A ratio is after over before, with its 95% interval.")
    return "\n".join(lines).rstrip() + "\n"


def step_line(commit: Commit, step: Measurement) -> str:
    assert step.timing
    return f"{commit.id[:8]} {step.benchmark} is {word_for(step.standing)}: {ratio(step.timing)}"


def history_lines(history: History) -> Iterator[Line]:
    for commit in history.commits:
        if own := [each for each in commit.measurements if each.standing != "within"]:
            yield line(f"{commit.id[:8]} {commit.subject}", "bold")
        for each in own:
            style = {"over": "red", "faster": "green"}.get(each.standing, "dim")
            figures = ratio(each.timing) if each.timing else ""
            yield line(f"    {each.benchmark}: {word_for(each.standing)} {figures}", style)
            yield from wrapped(each.reason, "dim", " " * 8)
    yield from wrapped(history_outcome(history), "bold")
    yield line(f"The page is {history.path}")


def history_outcome(history: History) -> str:
    reached = [commit for commit in history.commits if commit.measurements]
    parts = [
        (sum(not commit.is_cached for commit in reached), "timed"),
        (sum(commit.is_cached for commit in reached), "timed before"),
        (len(history.commits) - len(reached), "reached no benchmark"),
        (history.left, "left at the deadline"),
    ]
    told = ", ".join(f"{count} {words}" for count, words in parts if count)
    commits = counted(len(history.commits) + history.left, "commit")
    return f"{counted(len(history.steps), 'step')} in {commits}: {told}"

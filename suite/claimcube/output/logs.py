"""Cells' logs, for the terminal."""

import re
from collections.abc import Iterator, Sequence

from claimcube.labels import describe
from claimcube.output.terminal import Line, line
from claimcube.results.contract import Log

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def log_lines(experiment: str, logs: Sequence[Log]) -> Iterator[Line]:
    for log in logs:
        facts = [log.state]
        if log.seconds is not None:
            facts.append(f"{log.seconds:,.2f} s")
        if log.peak_bytes is not None:
            facts.append(f"peak memory {log.peak_bytes / 1e6:,.0f} MB")
        name = f"{experiment} {describe(log.at)}".strip()
        yield line(f"{name}: {', '.join(facts)}", "bold")
        if log.folder:
            yield line(f"  folder: {log.folder}", "dim")
        for text in _COLOUR.sub("", log.text).splitlines():
            yield line(f"  | {text.expandtabs()}")
        for text in (log.problem or "").splitlines():
            yield line(f"  {text}", "red")

"""Standard output and error: colour and a progress bar on a terminal, plain text elsewhere."""

import contextlib
import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TextIO

from claimcube.output import formatting
from claimcube.output.listener import Listener
from claimcube.output.terminal import Line, VerdictTable, line, wrapped
from claimcube.records.claim_result import ClaimResult
from claimcube.results.contract import FoundInput

if TYPE_CHECKING:
    from rich.progress import Progress


class Console(Listener):
    """With `quiet`, stdout is kept for one document, and notices go to stderr."""

    def __init__(self, quiet: bool, stream: bool = True) -> None:
        self.quiet, self._stream = quiet, stream and not quiet
        self.table = VerdictTable(shutil.get_terminal_size().columns if sys.stdout.isatty() else 80)
        self.cells: dict[str, int] = {}
        self._bar: Progress | None = None

    def show(self, lines: Iterable[Line], file: TextIO | None = None) -> None:
        file = file or (sys.stderr if self.quiet else sys.stdout)
        with self._bar_hidden():
            if not (file.isatty() or os.environ.get("FORCE_COLOR")):  # importing rich takes a while
                file.write("".join(f"{row.plain}\n" for row in lines))
                file.flush()
                return
            import rich.console
            from rich.text import Text

            console = rich.console.Console(file=file, soft_wrap=True)
            for row in lines:
                text = Text.assemble(*((formatting.printable(t), style) for t, style in row.pieces))
                text.rstrip()
                console.print(text)

    def began(self, bundled: bool, inputs: Sequence[FoundInput]) -> None:
        notices: list[Line] = []
        if bundled:
            notices += wrapped("There is no claims/ folder here: these are claimcube's own claims.")
        for found in inputs:
            notices += wrapped(found.why, "yellow")
            if found.origin != "declared" or not self.quiet:
                notices += wrapped(str(found), "dim" if found.origin == "declared" else "yellow")
        self.show([*notices, line()] if notices else [])

    def progressed(self, done: int, total: int, experiment: str) -> None:
        if not sys.stderr.isatty():
            return
        if self._bar is None:
            self._bar = _progress_bar(total)
        self._bar.update(self._bar.task_ids[0], completed=done, total=total, description=experiment)
        if done == total:
            self.close()

    def still_running(self, done: int, total: int, cells: Sequence[str]) -> None:
        if not sys.stderr.isatty():  # a terminal has the bar
            more = f" and {len(cells) - 4} more" if len(cells) > 4 else ""
            said = f"{done:,} of {total:,} cells done; running {'; '.join(cells[:4])}{more}"
            self.show([line(said)], sys.stderr)

    def judged(self, results: Sequence[ClaimResult]) -> None:
        if self._stream:  # figures on other data are summed up in one line at the end
            shown = [r for r in results if r.skipped_for != "other data"]
            self.show(self.table.rows(shown))

    def ended(self, cells_run: int, cells_cached: int) -> None:
        self.cells = {"run": cells_run, "cached": cells_cached}

    def warned(self, message: str) -> None:
        self.show(wrapped(message, "yellow"), sys.stderr)

    def close(self) -> None:
        if bar := self._bar:
            self._bar = None
            bar.stop()

    @contextlib.contextmanager
    def _bar_hidden(self) -> Iterator[None]:
        if bar := self._bar:
            bar.stop()
        yield
        if bar:
            bar.start()


def _progress_bar(total: int) -> "Progress":
    from rich import console, progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("cells"),
        progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
    bar.add_task("", total=total)
    bar.start()
    return bar

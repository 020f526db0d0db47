"""The options that commands share, and what is done around every command."""

import contextlib
import errno
import functools
import sys
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from claimcube.commands.options import names_in
from claimcube.errors import UsageError
from claimcube.files import write_text
from claimcube.labels import escaped

if TYPE_CHECKING:
    from claimcube.output.console import Console
    from claimcube.output.terminal import Line
    from claimcube.records.claim_result import ResultSet


def _repeatable(flag: str, name: str, metavar: str, text: str) -> Any:
    return click.option(flag, name, multiple=True, metavar=metavar, help=text)


PATH = click.Path(path_type=Path)
_OPTIONS = {
    "claims": click.option(
        "--claims", type=PATH, help="A claim file or folder. Default: the nearest claims/."
    ),
    "preset": click.option("--preset", metavar="NAME", help="Use this variant of the claim files."),
    "kind": _repeatable(
        "--kind", "kind", "KIND", "Only this kind: finding, figure, audit, followup or table."
    ),
    "inputs": _repeatable("--input", "inputs", "NAME=PATH", "Use your own file for an input."),
    "settings": _repeatable(
        "--set", "settings", "PARAM=VALUE", "Replace one of the params, for this run only."
    ),
    "jobs": click.option("--jobs", type=int, metavar="N", help="Cores to use. Default: all."),
    "scheduler": click.option(
        "--scheduler", metavar="ADDRESS", help="Run the cells on this Dask cluster."
    ),
    "timeout": click.option(
        "--timeout", type=float, metavar="SECONDS", help="Stop a cell that takes longer."
    ),
    "fresh": click.option(
        "--fresh", is_flag=True, help="Rerun cached cells, and name any that differs."
    ),
    "cache": click.option(
        "--cache", type=PATH, help="Default: CLAIMCUBE_CACHE, or your cache folder."
    ),
    "junit": click.option("--junit", type=PATH, help="Also write a JUnit report to this file."),
    "markdown": click.option(
        "--markdown", is_flag=True, help="Print Markdown, for a pull request."
    ),
    "json": click.option("--json", is_flag=True, help="Print one JSON document, and nothing else."),
}
# From what was typed to what the Python API takes.
_PARSERS: dict[str, Callable[[Any], Any]] = {
    "kind": lambda given: [kind for text in given for kind in text.split(",")],
    "inputs": lambda given: dict(pairs("--input", given)),
    "settings": lambda given: {name: literal(text) for name, text in pairs("--set", given)},
}
INTERRUPTED = 130
_FULL = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


@dataclass
class Invocation:
    """One use of the command line."""

    options: dict[str, Any]  # for the Python API
    console: "Console"
    json: bool = False
    markdown: bool = False
    junit: Path | None = None
    on_interrupt: str = "Finished cells are kept, and the next run goes on from them."

    def answer(self, document: Any, lines: Iterable["Line"]) -> None:
        from claimcube.output.documents import as_json

        if self.json:
            print(as_json(document))
        else:
            self.console.show(lines)

    def results(
        self, results: "ResultSet", title: str, lines: Iterable["Line"], strict: bool = False
    ) -> None:
        from claimcube.output import documents

        if self.junit:
            write_text(self.junit, documents.as_junit(results, strict))
        if self.markdown:
            print(documents.as_markdown(results, title, strict), end="")
        else:
            self.answer(documents.results_fields(results) if self.json else None, lines)


def taking(
    group: type | None, table: bool = True
) -> Callable[[Callable[..., int]], Callable[..., None]]:
    """Give a command a group of options, in an Invocation before its own arguments.

    With `table` it gives verdicts, and so takes the formats that they come in.
    """
    shared = names_in(group) if group else frozenset()
    formats = ("json", "junit", "markdown") if table else ("json",)

    def decorate(function: Callable[..., int]) -> Callable[..., None]:
        @functools.wraps(function)
        def run(**given: Any) -> None:
            from claimcube.output.console import Console

            chosen = {name: given.pop(name) for name in formats}
            console = Console(quiet=chosen["json"] or chosen.get("markdown", False), stream=table)
            options = {name: given.pop(name, console) for name in shared}  # `listener` is no flag
            call = Invocation(options, console, **chosen)
            sys.exit(_guarded(functools.partial(function, call, **given), call))

        for name, option in reversed(_OPTIONS.items()):
            if name in shared or name in formats:
                option(run)
        return run

    return decorate


def _guarded(action: Callable[[], int], call: Invocation) -> int:
    from claimcube.output.terminal import line

    console = call.console
    try:
        if call.json and call.markdown:
            raise UsageError("choose one of --json and --markdown")
        for name in call.options.keys() & _PARSERS.keys():
            call.options[name] = _PARSERS[name](call.options[name])
        code = action()
        sys.stdout.flush()
        return code
    except UsageError as mistake:
        console.show(map(line, f"error: {mistake}".splitlines()), sys.stderr)
        call.answer({"error": str(mistake)}, [])
        return 2
    except KeyboardInterrupt:
        console.warned(f"Interrupted. {call.on_interrupt}".strip())
        return INTERRUPTED
    except BrokenPipeError:
        return 2
    except Exception as problem:  # Python would exit with 1, which says that a claim changed
        if isinstance(problem, OSError) and problem.errno in _FULL and not problem.filename:
            sys.stdout = None  # or Python tries again as it exits
            print(f"error: the output cannot be written: {problem.strerror}", file=sys.stderr)
            return 2
        import traceback

        traceback.print_exc()
        console.warned("That is a fault in claimcube, not in your claims.")
        return 2
    finally:
        console.close()


def pairs(flag: str, given: Iterable[str]) -> list[tuple[str, str]]:
    split = [text.partition("=") for text in given]
    for name, _, value in split:
        if escaped(value) != value and flag != "--input":  # a path may hold any bytes
            raise UsageError(f"{flag}: {value!a} is not UTF-8")
        if not (name.strip() and value):
            raise UsageError(f"{flag} takes NAME=VALUE, not {name or value!r}")
    return [(name.strip(), value) for name, _, value in split]


def literal(text: str) -> Any:
    """As in a claim file; a bare word is text."""
    text = {"True": "true", "False": "false"}.get(text, text)  # as text, "False" would be true
    with contextlib.suppress(ValueError, RecursionError):
        # In braces, what follows a value is a mistake or a second key, and never a comment.
        (value,) = tomllib.loads(f"table = {{ value = {text} }}")["table"].values()
        return value
    with contextlib.suppress(ValueError):
        return float(text)  # TOML has no .5 or 5.
    return text


with_selection = click.option(
    "--sel", multiple=True, metavar="DIM=LABEL", help="Only these labels, with commas between."
)


def selection(sel: tuple[str, ...]) -> dict[str, list[bool | int | float | str]]:
    """The labels that --sel names, by dimension."""
    chosen: dict[str, list[bool | int | float | str]] = {}
    for dim, text in pairs("--sel", sel):
        for label in text.split(","):
            value = literal(label.strip())
            chosen.setdefault(dim, []).append(value if isinstance(value, str) else label.strip())
    return chosen

"""The options that commands share, and what is done around every command."""

import functools
import sys
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from claimcube.errors import UsageError
from claimcube.files import write_text

if TYPE_CHECKING:
    from claimcube.judging.verdict import Results
    from claimcube.options import Shared
    from claimcube.output.screen import Screen
    from claimcube.output.terminal import Line


def _repeatable(flag: str, name: str, metavar: str, text: str) -> Any:
    return click.option(flag, name, multiple=True, metavar=metavar, help=text)


PATH = click.Path(path_type=Path)
_OPTIONS = {
    "claims": click.option(
        "--claims", type=PATH, help="A file or folder; else the nearest claims/."
    ),
    "kind": _repeatable("--kind", "kind", "KIND", "Only finding, figure, audit or followup."),
    "inputs": _repeatable("--input", "inputs", "NAME=PATH", "Use your own file for an input."),
    "settings": _repeatable("--set", "settings", "PARAM=VALUE", "Try a setting; never recorded."),
    "jobs": click.option("--jobs", type=int, metavar="N", help="Workers; else one a core."),
    "scheduler": click.option("--scheduler", metavar="ADDRESS", help="Run cells on Dask."),
    "cache": click.option("--cache", type=PATH, help="Else CLAIMCUBE_CACHE, or your cache folder."),
    "junit": click.option("--junit", type=PATH, help="Also write a JUnit report."),
    "markdown": click.option("--markdown", is_flag=True, help="Print Markdown, for a review."),
    "json": click.option("--json", is_flag=True, help="Print one JSON document, and nothing else."),
}
_FORMATS = "junit", "markdown"
INTERRUPTED = 130


@dataclass
class Call:
    """One use of the command line."""

    shared: "Shared"
    screen: "Screen"
    json: bool
    markdown: bool
    junit: Path | None

    def answer(self, document: Any, lines: Iterable["Line"]) -> None:
        from claimcube.output.documents import as_json

        if self.json:
            print(as_json(document))
        else:
            self.screen.show(lines)

    def verdicts(
        self, results: "Results", title: str, lines: Iterable["Line"], strict: bool = False
    ) -> None:
        from claimcube.output import documents

        if self.junit:
            write_text(self.junit, documents.as_junit(results, strict))
        if self.markdown:
            print(documents.as_markdown(results, title, strict), end="")
        else:
            self.answer(documents.results_fields(results) if self.json else None, lines)


def shared(table: bool = True) -> Callable[[Callable[..., int]], Callable[..., None]]:
    """Give a command the shared options, as a Call before its own. `table`: it gives verdicts."""

    def decorate(function: Callable[..., int]) -> Callable[..., None]:
        @functools.wraps(function)
        def run(**given: Any) -> None:
            options = {key: given.pop(key, None) for key in _OPTIONS}
            sys.exit(_guarded(lambda call: function(call, **given), options, table))

        for key, option in reversed(_OPTIONS.items()):
            if table or key not in _FORMATS:
                option(run)
        return run

    return decorate


def _guarded(action: Callable[[Call], int], options: dict[str, Any], table: bool) -> int:
    from claimcube.output.screen import Screen
    from claimcube.output.terminal import line

    screen = Screen(quiet=bool(options["json"] or options["markdown"]), stream=table)
    call = Call({}, screen, bool(options["json"]), bool(options["markdown"]), options["junit"])
    try:
        if call.json and call.markdown:
            raise UsageError("choose one of --json and --markdown")
        call.shared = {
            "claims": options["claims"],
            "kind": [kind for given in options["kind"] for kind in given.split(",")],
            "inputs": dict(pairs("--input", options["inputs"])),
            "settings": {name: literal(text) for name, text in pairs("--set", options["settings"])},
            "jobs": options["jobs"],
            "scheduler": options["scheduler"],
            "cache": options["cache"],
            "listener": screen,
        }
        return action(call)
    except UsageError as mistake:
        screen.show(map(line, f"error: {mistake}".splitlines()), sys.stderr)
        call.answer({"error": str(mistake)}, [])
        return 2
    except KeyboardInterrupt:
        screen.warned("Interrupted. Finished cells are kept, and the next run goes on from them.")
        return INTERRUPTED
    except BrokenPipeError:
        return 2
    except Exception:  # Python would exit with 1, which says that a claim changed
        import traceback

        traceback.print_exc()
        screen.warned("That is a fault in claimcube, not in your claims.")
        return 2
    finally:
        screen.close()


def pairs(flag: str, given: Iterable[str]) -> list[tuple[str, str]]:
    split = [text.partition("=") for text in given]
    for name, _, value in split:
        if not (name.strip() and value):
            raise UsageError(f"{flag} takes NAME=VALUE, not {name or value!r}")
    return [(name.strip(), value) for name, _, value in split]


def literal(text: str) -> Any:
    """As in a claim file; a bare word is text."""
    text = {"True": "true", "False": "false"}.get(text, text)  # as text, "False" would be true
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        try:
            return float(text)  # TOML has no .5 or 5.
        except ValueError:
            return text

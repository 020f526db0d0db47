"""The options that commands share, and what is done around every command."""

import functools
import inspect
import sys
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from claimcube.errors import UsageError
from claimcube.files import write_text

if TYPE_CHECKING:
    from claimcube.judging.verdict import Results
    from claimcube.options import Shared
    from claimcube.output.screen import Screen
    from claimcube.output.terminal import Line


def _option(kind: Any, flag: str, metavar: str | None, text: str) -> Any:
    return Annotated[kind, typer.Option(flag, metavar=metavar, help=text, show_default=False)]


_OPTIONS = {
    "claims": _option(
        Path | None, "--claims", "PATH", "A claim file or folder; else the nearest claims/."
    ),
    "kind": _option(list[str] | None, "--kind", "KIND", "Only finding, figure, audit or followup."),
    "inputs": _option(list[str] | None, "--input", "NAME=PATH", "Use your own file for an input."),
    "settings": _option(list[str] | None, "--set", "PARAM=VALUE", "Try a setting; never recorded."),
    "jobs": _option(int | None, "--jobs", "N", "Worker processes; else one a core."),
    "scheduler": _option(str | None, "--scheduler", "ADDRESS", "Run cells on this Dask scheduler."),
    "cache": _option(Path | None, "--cache", "DIR", "Else CLAIMCUBE_CACHE, or your cache folder."),
    "junit": _option(Path | None, "--junit", "FILE", "Also write a JUnit report."),
    "markdown": _option(bool | None, "--markdown", None, "Print Markdown, for a pull request."),
    "json": _option(bool | None, "--json", None, "Print one JSON document, and nothing else."),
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


def command(
    app: typer.Typer, name: str, table: bool = True
) -> Callable[[Callable[..., int]], Callable[..., int]]:
    """Register a function of a Call and its own arguments. `table`: it gives verdicts."""
    offered = {key: kind for key, kind in _OPTIONS.items() if table or key not in _FORMATS}

    def register(function: Callable[..., int]) -> Callable[..., int]:
        @functools.wraps(function)
        def run(**given: Any) -> None:
            options = {key: given.pop(key, None) for key in _OPTIONS}
            raise typer.Exit(_guarded(lambda call: function(call, **given), options, table))

        own = list(inspect.signature(function).parameters.values())[1:]
        keyword = inspect.Parameter.KEYWORD_ONLY
        shared = [
            inspect.Parameter(k, keyword, default=None, annotation=t) for k, t in offered.items()
        ]
        run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + shared}
        app.command(name)(run)
        return function

    return register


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
            "kind": [kind for given in options["kind"] or () for kind in given.split(",")],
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


def pairs(flag: str, given: list[str] | None) -> list[tuple[str, str]]:
    split = [text.partition("=") for text in given or ()]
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

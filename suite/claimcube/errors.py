"""The exceptions that cross the engine's boundary."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class UsageError(Exception):
    """A mistake in a claim file, an input or a call. The message is all that the user needs."""


class Skip(Exception):
    """Raised by a cell that cannot apply. Claims that read it are skipped, with this reason."""


@contextmanager
def within(place: object) -> Iterator[None]:
    """Put the file or key that is being read before the message of any mistake found in it."""
    try:
        yield
    except UsageError as mistake:
        raise UsageError(f"{place}: {mistake}") from None


@contextmanager
def needing_extra(extra: str, feature: str) -> Iterator[None]:
    """Around the import of a library that a plain install lacks."""
    try:
        yield
    except ImportError as problem:
        advice = f'pip install "claimcube[{extra}]"'
        raise UsageError(f"{feature} needs an extra ({problem}): {advice}") from None


def nearest(name: object, choices: Iterable[object]) -> str:
    """The end of a message about an unknown name: the likely one, or else what there is."""
    import difflib

    known = {str(choice): choice for choice in choices}
    if close := difflib.get_close_matches(str(name)[:200], list(known)[:5000], n=1):
        return f"did you mean {known[close[0]]!r}?"
    if not known:
        return "there are none"
    return "choose from " + ", ".join(list(known)[:8]) + (", ..." if len(known) > 8 else "")

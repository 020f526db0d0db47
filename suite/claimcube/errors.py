"""The exceptions that cross the engine's boundary."""

from collections.abc import Iterable


class UsageError(Exception):
    """A mistake in a claim file, an input or a call. The message is all that the user needs."""


class Skip(Exception):
    """Raised by a cell that cannot apply. Claims that read it are skipped, with this reason."""


def nearest(name: object, choices: Iterable[object]) -> str:
    """The end of a message about an unknown name: the likely one, or else what there is."""
    import difflib

    known = [str(choice) for choice in choices]
    if close := difflib.get_close_matches(str(name), known[:2000], n=1):
        return f"did you mean {close[0]!r}?"
    if not known:
        return "there are none"
    return "choose from " + ", ".join(known[:8]) + (", ..." if len(known) > 8 else "")

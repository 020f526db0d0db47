"""What every experiment does at its boundary with the engine."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from claimcube import Skip
from substrates.text import TooShort

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def skips_short_text(experiment: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A text that is too short for a cell skips its claims, and is no error."""

    @functools.wraps(experiment)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            return experiment(*args, **kwargs)
        except TooShort as short:
            raise Skip(str(short)) from short

    return run

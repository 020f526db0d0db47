"""What every experiment does at its boundary with the engine."""

import functools
import hashlib
import pickle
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


def remembered(
    latest: int,
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Cells of one process share so many results of a pure function. None may change a result.

    Arguments are compared by content, so hand it the text and not its path.
    """

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        results: dict[bytes, Result] = {}

        @functools.wraps(function)
        def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            key = hashlib.sha256(pickle.dumps((args, kwargs))).digest()
            if key not in results:
                if len(results) == latest:
                    del results[next(iter(results))]
                results[key] = function(*args, **kwargs)
            return results[key]

        return run

    return decorate

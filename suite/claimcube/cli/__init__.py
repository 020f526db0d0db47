"""The command line: arguments in, text and an exit code out. The work is in `commands`."""

import gc
import sys

from claimcube import without_dask


def main() -> None:
    # Imports and results make many objects that last, and Python would look at each many times.
    gc.set_threshold(100_000)
    if not any(argument.startswith("--scheduler") for argument in sys.argv):
        without_dask.hide()
    from claimcube.cli.app import app

    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="claimcube")
    finally:
        gc.freeze()  # or it looks at them all again as it exits

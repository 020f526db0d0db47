"""The command line: arguments in, text and an exit code out. The work is in `commands`."""

import sys


def main() -> None:
    from claimcube.cli.app import app

    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    app(prog_name="claimcube")

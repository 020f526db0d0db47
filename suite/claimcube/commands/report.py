"""The report, from the cache and the records."""

from pathlib import Path
from typing import Unpack

from claimcube.options import Options, Shared
from claimcube.page.render import write_page
from claimcube.session import Session


def report(*patterns: str, output: Path | str = "results", **shared: Unpack[Shared]) -> Path:
    """Write `index.html` in `output`, and give its path. No cell is run.

    A claim whose cells are not all in the cache shows its record.
    """
    with Session(Options(**shared), stand_ins=False) as session:
        verdicts = session.judge(session.select(patterns)[0], run=False)
        return write_page(session, verdicts, output)

"""Run each case once, for whoever observes this process."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from pathlib import Path
from typing import Any

from .case import CACHE, Case, Skipped
from .imports import find_code


def rehearse(
    root: str,
    search: list[str],
    variables: dict[str, str],
    cases: list[Any],
    scratch: str,
    deadline: float,
) -> None:
    from asv_runner.benchmarks.mark import SkipNotImplemented

    find_code(root, search, {**variables, "TMPDIR": scratch})
    os.environ["PYTHONPATH"] = os.pathsep.join([os.environ["PYTHONPATH"], *search])
    for name, labels, timeout in cases:
        signal.setitimer(signal.ITIMER_REAL, max(0.001, min(timeout, deadline - time.time())))
        case = Case(root, name, labels)
        folder = Path(scratch, f"in {case.cache_name}")
        folder.mkdir(exist_ok=True)
        os.chdir(folder)
        if case.cache_name and not CACHE.exists():
            case.fill_cache()
        with contextlib.suppress(Skipped, SkipNotImplemented):
            case.run_once()
        case.tear_down()

"""Run each case once, for whoever observes this process."""

from __future__ import annotations

import contextlib
import math
import os
import signal
import tempfile
from pathlib import Path
from typing import Any

from .case import CACHE, Case, Skipped
from .imports import find_code


def rehearse(root: str, search: list[str], variables: dict[str, str], cases: list[Any]) -> None:
    from asv_runner.benchmarks.mark import SkipNotImplemented

    find_code(root, search, variables)
    os.environ["PYTHONPATH"] = os.pathsep.join([os.environ["PYTHONPATH"], *search])
    with tempfile.TemporaryDirectory() as scratch:
        for name, labels, timeout in cases:
            signal.alarm(math.ceil(timeout))
            case = Case(root, name, labels)
            folder = Path(scratch, case.cache_name)
            folder.mkdir(exist_ok=True)
            os.chdir(folder)
            if case.cache_name and not CACHE.exists():
                case.fill_cache()
            with contextlib.suppress(Skipped, SkipNotImplemented):
                case.run_once()
            case.tear_down()

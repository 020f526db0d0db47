"""Research claims as checks over result cubes.

Each command is a function here: `check("growth")` gives verdicts, `run("growth/scaling")` a cube.
"""

import importlib
from typing import TYPE_CHECKING, Any

from claimcube.errors import Skip, UsageError

if TYPE_CHECKING:
    from claimcube.commands.bench import bench as bench
    from claimcube.commands.bench_bisect import bench_bisect as bench_bisect
    from claimcube.commands.bench_history import bench_history as bench_history
    from claimcube.commands.bench_history import bench_site as bench_site
    from claimcube.commands.bisect import bisect as bisect
    from claimcube.commands.caching import cache_info as cache_info
    from claimcube.commands.caching import cache_prune as cache_prune
    from claimcube.commands.caching import cache_pull as cache_pull
    from claimcube.commands.caching import cache_push as cache_push
    from claimcube.commands.check import check as check
    from claimcube.commands.check import record as record
    from claimcube.commands.cubes import run as run
    from claimcube.commands.diff import diff as diff
    from claimcube.commands.distance import distance as distance
    from claimcube.commands.explain import explain as explain
    from claimcube.commands.init import init as init
    from claimcube.commands.judge import judge as judge
    from claimcube.commands.keep import keep as keep
    from claimcube.commands.listing import list_claims as list_claims
    from claimcube.commands.logs import logs as logs
    from claimcube.commands.paper import paper as paper
    from claimcube.commands.replicate import replicate as replicate
    from claimcube.commands.report import report as report
    from claimcube.commands.robustness import robustness as robustness
    from claimcube.netcdf import load as load
    from claimcube.netcdf import save as save
    from claimcube.output.notebook import Results as Results
    from claimcube.records.claim_result import ClaimResult as ClaimResult

# Loaded on first use: a worker needs only Skip, and `--help` needs nothing.
_HOMES = {
    "bench": "commands.bench",
    "bench_bisect": "commands.bench_bisect",
    "bench_history": "commands.bench_history",
    "bench_site": "commands.bench_history",
    "bisect": "commands.bisect",
    "cache_info": "commands.caching",
    "cache_prune": "commands.caching",
    "cache_pull": "commands.caching",
    "cache_push": "commands.caching",
    "keep": "commands.keep",
    "check": "commands.check",
    "record": "commands.check",
    "diff": "commands.diff",
    "distance": "commands.distance",
    "explain": "commands.explain",
    "paper": "commands.paper",
    "judge": "commands.judge",
    "list_claims": "commands.listing",
    "logs": "commands.logs",
    "replicate": "commands.replicate",
    "run": "commands.cubes",
    "robustness": "commands.robustness",
    "init": "commands.init",
    "report": "commands.report",
    "load": "netcdf",
    "save": "netcdf",
    "Results": "output.notebook",
    "ClaimResult": "records.claim_result",
}
__all__ = ["Skip", "UsageError"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'claimcube' has no attribute {name!r}")
    return getattr(importlib.import_module(f"claimcube.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)

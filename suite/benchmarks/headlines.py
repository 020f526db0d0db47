"""The project's own claims, on text8: their values over commits, and the wait for their check."""

import json
import os
import pickle
import statistics
import subprocess
import sys

import claimcube
from claimcube.cache import cache_folder
from claimcube.claimfiles.project import bundled_claims
from claimcube.plan.reads import points_of

from .timing import CLAIMCUBE, IMPORT_XARRAY, Scratch, seconds

UNOBSERVED = """
import pickle, pkgutil
function, calls = pickle.load(open("calls", "rb"))
[pkgutil.resolve_name(function)(**keywords) for keywords in calls]
"""


def need_text8():
    if "CLAIMCUBE_TEXT8" not in os.environ:
        raise NotImplementedError("needs text8: set CLAIMCUBE_TEXT8")


class Headlines:
    """For the plots of asv's site alone: `claimcube check` is what guards a result."""

    params = (["growth/growable-at-10m", "apical/gated-beats-fa1", "twohead/abstract-trails-raw"],)
    param_names = ("claim",)

    def setup(self, claim):
        need_text8()

    def track_value(self, claim):
        verdict = claimcube.check(claim, claims=bundled_claims())[claim]
        if verdict.estimate is None:
            raise RuntimeError(verdict.reason)
        return verdict.estimate

    track_value.unit = "value"


class Observing(Scratch):
    """A claim's cells in an observed worker, over the same calls in a plain Python."""

    params, param_names = (["growth/growable-curve", "twohead/abstract-trails-raw"],), ("claim",)
    timeout = 600

    def setup(self, claim):
        need_text8()
        self.make()

    def track_time_over_unobserved(self, claim):
        cache = self.root / "cache"
        threads = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "NUMBA")}
        os.environ.update(threads, NUMBA_CACHE_DIR=str(cache / "unobserved"))

        def observed():
            for stored in cache.glob("cells-*"):
                stored.unlink()
            return claimcube.check(claim, claims=bundled_claims(), cache=cache, jobs=1)[claim]

        request = observed().receipt.request
        fixed = {**request.experiment.params, **{i.name: i.path for i in request.inputs}}
        calls = [fixed | point for point in points_of(request.experiment.grid, request.cells)]
        (self.root / "calls").write_bytes(pickle.dumps((str(request.experiment.origin), calls)))
        plain = [sys.executable, "-c", UNOBSERVED]
        self.cost(*plain)  # both have now compiled their kernels
        return statistics.median(seconds(observed) / self.cost(*plain).seconds for _ in range(9))

    track_time_over_unobserved.unit = "times"


class CachedCheck(Scratch):
    """Skipped until `make check` has filled the cache, which takes many minutes."""

    params, param_names = (["apical/gated-beats-fa1", "*"],), ("claims",)

    def setup(self, claims):
        need_text8()
        self.make()
        # In a process like the check's, since asv's own has other folders on its path.
        for result in claimcube.list_claims(claims=bundled_claims()):
            if result.claim.headline:
                explain = [*CLAIMCUBE, "explain", result.id, "--json", "--claims", bundled_claims()]
                told = json.loads(subprocess.check_output(explain, cwd=self.root))
                if told["cells"]["would_run"]:
                    raise NotImplementedError("needs a full cache: run make check")
        self.check = [*CLAIMCUBE, "check", claims, "--claims", str(bundled_claims())]
        self.cost(*self.check, cache=cache_folder())

    def track_over_importing_xarray(self, claims):
        return self.ratio(self.check, IMPORT_XARRAY, cache=cache_folder())

    def track_judged_afresh_over_importing_xarray(self, claims):
        def afresh():
            for verdicts in cache_folder().glob("verdicts-*"):
                verdicts.unlink()
            return self.ratio(self.check, IMPORT_XARRAY, pairs=1, cache=cache_folder())

        return statistics.median(afresh() for _ in range(3))

    track_over_importing_xarray.unit = track_judged_afresh_over_importing_xarray.unit = "times"

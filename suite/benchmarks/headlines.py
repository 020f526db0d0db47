"""The project's own claims, on text8: their values over commits, and the wait for their check."""

import os

import claimcube
from claimcube.cache import cache_folder
from claimcube.claimfiles.project import bundled_claims

from .timing import CLAIMCUBE, IMPORT_XARRAY, Scratch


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


class CachedCheck(Scratch):
    """Skipped until `make check` has filled the cache, which takes many minutes."""

    params, param_names = (["apical/gated-beats-fa1", "*"],), ("claims",)

    def setup(self, claims):
        need_text8()
        chosen = claimcube.list_claims(claims, claims=bundled_claims())
        if any(claimcube.explain(verdict.id, claims=bundled_claims()).reruns for verdict in chosen):
            raise NotImplementedError("needs a full cache: run make check")
        self.make()

    def track_over_importing_xarray(self, claims):
        check = [*CLAIMCUBE, "check", claims, "--claims", str(bundled_claims())]
        return self.ratio(check, IMPORT_XARRAY, cache=cache_folder())

    track_over_importing_xarray.unit = "times"

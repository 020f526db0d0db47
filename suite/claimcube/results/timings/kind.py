"""`benchmark`: an asv benchmark, whose combinations of parameters take turns in each round."""

from dataclasses import replace

from claimcube.claimfiles.model import Experiment
from claimcube.errors import UsageError
from claimcube.results.contract import Kind

ROUND, ROUNDS = "round", 8


class Benchmark(Kind, frozen=True):
    benchmark: str

    def with_defaults(self, blank: Experiment) -> Experiment:
        return replace(blank, grid={ROUND: tuple(range(ROUNDS))}, replicate=ROUND)

    def check(self, experiment: Experiment) -> None:
        if experiment.params or experiment.inputs or list(experiment.grid) != [ROUND]:
            raise UsageError(
                "a benchmark has its own parameters, so it takes no params, no inputs, and no "
                f"grid but grid.{ROUND}"
            )

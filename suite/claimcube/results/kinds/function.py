"""`run`: each cell is a call of a Python function."""

from claimcube.claimfiles.experiments import function_name
from claimcube.claimfiles.model import Experiment
from claimcube.results.contract import Kind, Producer


class Function(Kind, frozen=True):
    run: str

    def check(self, experiment: Experiment) -> None:
        function_name("run", self.run)

    @classmethod
    def producer(cls) -> type[Producer]:
        from claimcube.results.cells.runner import Runner

        return Runner

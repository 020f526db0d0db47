"""What the kinds of experiment that have cells share."""

from claimcube.claimfiles.model import Experiment
from claimcube.errors import UsageError
from claimcube.results.contract import Kind, Producer


class WithCells(Kind, frozen=True, kw_only=True):
    depends: list[str] = []  # noqa: RUF012 (msgspec copies it)
    cache: bool = True
    timeout: float | None = None

    def check(self, experiment: Experiment) -> None:
        if self.timeout is not None and not self.timeout > 0:
            raise UsageError(f"timeout must be a number of seconds above 0, not {self.timeout:g}")

    @classmethod
    def producer(cls) -> type[Producer]:
        from claimcube.results.cells.runner import Runner

        return Runner

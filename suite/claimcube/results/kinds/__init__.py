"""The kinds of experiment, each in a module of its own. The quickest to obtain come first."""

from claimcube.claimfiles.model import Origin
from claimcube.results.kinds.benchmark import Benchmark
from claimcube.results.kinds.command import Command
from claimcube.results.kinds.file import File
from claimcube.results.kinds.function import Function

KINDS: tuple[type[Origin], ...] = File, Function, Command, Benchmark

"""Benchmarks, the modules that hold them, and their combinations of parameters."""

import ast
import itertools
import math
import re
from pathlib import Path
from typing import Literal

from msgspec import Struct

from claimcube.labels import Label

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


class Module(Struct, frozen=True):
    """A file of benchmarks, under one setting of the variables in asv's `matrix`."""

    harness: Literal["asv", "pytest"]
    name: str  # dotted for asv; for pytest, its path in the project
    file: str  # in the working tree
    variables: tuple[tuple[str, str | None], ...] = ()
    variant: str = ""  # those of the variables that have several values

    def __str__(self) -> str:
        return (self.name or Path(self.file).parent.name) + self.variant


class Benchmark(Struct, frozen=True):
    """As its harness describes it."""

    name: str
    kind: Literal["time", "memory", "track"]
    module: Module
    version: str  # a digest of its source
    params: tuple[tuple[str, ...], ...] = ()  # the repr of each value of each parameter
    param_names: tuple[str, ...] = ()
    unit: str = ""
    timeout: float | None = None
    setup_cache_key: str | None = None
    setup_cache_timeout: float | None = None

    @property
    def cases(self) -> list["Case"]:
        combinations = itertools.product(*self.params)
        names = itertools.product(*map(_steady, self.params))
        return [
            Case(self, labels, position, shown)
            for position, (labels, shown) in enumerate(zip(combinations, names, strict=True))
        ]

    @property
    def axes(self) -> dict[str, list[Label]]:
        return dict(zip(self.param_names, map(_labels, self.params), strict=True))


class Case(Struct, frozen=True):
    """A benchmark at one combination of its parameters."""

    benchmark: Benchmark
    labels: tuple[str, ...]
    position: int
    shown: tuple[str, ...]

    @property
    def module(self) -> Module:
        return self.benchmark.module

    @property
    def request(self) -> list[object]:
        """By which a worker finds it."""
        count = math.prod(map(len, self.benchmark.params))
        return [self.benchmark.name, self.labels, self.position, count]

    def __str__(self) -> str:
        """As asv's --bench matches it, or as pytest names it."""
        name = self.benchmark.name
        if self.shown:
            listed = ", ".join(self.shown)
            name += f"({listed})" if self.module.harness == "asv" else f"[{listed}]"
        return name + self.module.variant


def _steady(reprs: tuple[str, ...]) -> list[str]:
    """Without addresses, which differ in each process."""
    texts = [_ADDRESS.sub("", text) for text in reprs]
    return [
        f"{text} ({texts[:place].count(text)})" if texts.count(text) > 1 else text
        for place, text in enumerate(texts)
    ]


def _labels(reprs: tuple[str, ...]) -> list[Label]:
    """The values themselves, where all are text, all numbers or all true or false."""
    try:
        values = [ast.literal_eval(text) for text in reprs]
    except (ValueError, SyntaxError):
        return list(reprs)
    if any(set(map(type, values)) <= alike for alike in ({str}, {int, float}, {bool})):
        return values
    return [value if isinstance(value, str) else str(value) for value in values]

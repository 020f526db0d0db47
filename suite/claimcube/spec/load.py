"""Read claim files. Every mistake that can be seen in the file is refused here."""

import math
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from claimcube.errors import UsageError, nearest, within
from claimcube.files import read_text, shown
from claimcube.spec import schema
from claimcube.spec.bounds import bound_of
from claimcube.spec.experiments import build_experiment, build_input, replicate_of
from claimcube.spec.model import Claim, Experiment, Plot, Source, Test
from claimcube.spec.schema import convert
from claimcube.value.syntax import parse

MAX_EXTENDS = 50


class Loader:
    """Loads the claim files of one folder, which may extend each other's experiments."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._tables: dict[Path, schema.FileTable] = {}
        self._experiments: dict[str, Experiment] = {}

    def source(self, path: Path) -> Source:
        tables = self._file(path)
        experiments = {name: self._experiment(path, name, ()) for name in tables.experiment}
        with within(f"{shown(path)}: source"):
            about = convert(tables.source, schema.SourceTable)
        claims, plots = {}, []
        for name, raw in tables.claim.items():
            with within(f"{shown(path)}: claim.{name}"):
                claims[name] = _claim(path, name, convert(raw, schema.ClaimTable), experiments)
        for name, raw in tables.plot.items():
            with within(f"{shown(path)}: plot.{name}"):
                plots.append(_plot(name, convert(raw, schema.PlotTable), experiments))
        title, date = about.title or path.stem, str(about.date or "")
        return Source(
            path.stem, path, title, date, about.url, about.note, experiments, claims, tuple(plots)
        )

    def _file(self, path: Path) -> schema.FileTable:
        if path not in self._tables:
            with within(shown(path)):
                tables = convert(_read(path), schema.FileTable)
                for name in (*tables.experiment, *tables.claim, *tables.plot):
                    # Names become file names, patterns and links.
                    if not re.fullmatch(r"\w[\w .+-]*", name):
                        raise UsageError(f"the name {name!r} may hold letters, digits and _ - + .")
            self._tables[path] = tables
        return self._tables[path]

    def _experiment(self, path: Path, name: str, extending: tuple[str, ...]) -> Experiment:
        blank = Experiment(f"{path.stem}/{name}", path)
        if blank.id in self._experiments:
            return self._experiments[blank.id]
        tables, inputs, base = self._file(path), {}, None
        for key, raw in tables.input.items():
            with within(f"{shown(path)}: input.{key}"):
                inputs[key] = build_input(key, convert(raw, schema.InputTable), path)
        with within(blank.place):
            if blank.id in extending or len(extending) > MAX_EXTENDS:
                raise UsageError(f"extends itself, through {' and '.join(extending[:5])}")
            table = convert(tables.experiment[name], schema.ExperimentTable)
        if table.extends is not None:
            base = self._experiment(*self._extended(blank, table.extends), (*extending, blank.id))
        with within(blank.place):
            self._experiments[blank.id] = build_experiment(blank, table, base, inputs)
        return self._experiments[blank.id]

    def _extended(self, child: Experiment, reference: str) -> tuple[Path, str]:
        source, _, name = reference.rpartition("/")
        files = {path.stem: path for path in claim_files(self._folder)}
        place = f"{child.place}: extends"
        if source and source not in files:
            raise UsageError(f"{place}: there is no {source}.toml; {nearest(source, files)}")
        path = files[source] if source else child.claim_file
        if name not in (known := self._file(path).experiment):
            raise UsageError(f"{place}: there is no experiment {name!r}; {nearest(name, known)}")
        return path, name


def claim_files(folder: Path) -> list[Path]:
    """Editors' hidden lock files and a project's own settings are no claim files."""
    found = sorted(folder.glob("*.[tT][oO][mM][lL]"))
    return [path for path in found if path.name[0] != "." and path.name != "pyproject.toml"]


def _read(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as problem:
        raise UsageError(f"is not valid TOML: {problem}") from None
    if re.search(r"grid.*\d[eE]\+?\d", text, re.DOTALL):
        _whole_labels(document, tomllib.loads(text, parse_float=_exponent_as_integer))
    return document


def _exponent_as_integer(text: str) -> int | float:
    number = float(text)
    whole = math.isfinite(number) and number.is_integer() and abs(number) < 2**53
    return int(number) if whole and re.search(r"[eE]\+?\d", text) else number


def _whole_labels(document: dict[str, Any], reread: dict[str, Any]) -> None:
    """On a grid, 1e7 is a way to write a count. TOML makes it a float."""
    experiments = reread.get("experiment")
    for name, table in experiments.items() if isinstance(experiments, dict) else ():
        if isinstance(table, dict) and "grid" in table:
            document["experiment"][name]["grid"] = table["grid"]


def _chosen(name: str | None, experiments: Mapping[str, Experiment]) -> Experiment:
    if name is None and len(experiments) == 1:
        return next(iter(experiments.values()))
    if name is None:
        raise UsageError(f"must name its `experiment`; {nearest('', experiments)}")
    if name not in experiments:
        raise UsageError(f"there is no experiment {name!r}; {nearest(name, experiments)}")
    return experiments[name]


def _claim(
    path: Path, name: str, table: schema.ClaimTable, experiments: Mapping[str, Experiment]
) -> Claim:
    if table.skip is not None and not table.skip.strip():
        raise UsageError("skip needs a reason")
    test = None if table.skip else _test(table, _chosen(table.experiment, experiments))
    flags = table.fitted, table.headline
    return Claim(path.stem, name, path, table.says, table.kind, *flags, test, table.skip)


def _test(table: schema.ClaimTable, experiment: Experiment) -> Test:
    if table.value is None:
        raise UsageError("needs a `value`")
    with within("value"):
        value = parse(table.value)
    bound = bound_of(table)
    replicate = replicate_of(table.replicate, experiment.replicate)
    if table.every and replicate is None:
        raise UsageError("`every` needs a `replicate` dimension")
    if bound.about_published and table.published is None and not experiment.published:
        raise UsageError('about = "published", but neither it nor its experiment has `published`')
    text = " ".join(table.value.split())
    return Test(experiment, text, value, bound, replicate, table.every, table.published)


def _plot(name: str, table: schema.PlotTable, experiments: Mapping[str, Experiment]) -> Plot:
    with within("value"):
        value = parse(table.value)
    experiment = _chosen(table.experiment, experiments)
    label = table.label or table.value
    return Plot(
        name, table.title or name, experiment, value, table.x, table.by, table.panels, label
    )

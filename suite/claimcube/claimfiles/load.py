"""Load claim files. Every mistake that can be seen in the file is refused here."""

import glob
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from claimcube.claimfiles import schema
from claimcube.claimfiles.bounds import bound_of, claim_table
from claimcube.claimfiles.documents import claim_folders, with_preset
from claimcube.claimfiles.experiments import (
    Kinds,
    build_experiment,
    build_input,
    build_origin,
    split_keys,
)
from claimcube.claimfiles.inference import check_inference, looks_of
from claimcube.claimfiles.layouts import Layout, split_table
from claimcube.claimfiles.model import Assertion, Claim, Experiment, Plot, Source
from claimcube.claimfiles.parsing import parse
from claimcube.claimfiles.replication import dims_of, folds_of, replicate_of
from claimcube.claimfiles.schema import convert
from claimcube.errors import UsageError, nearest, within
from claimcube.files import shown

MAX_EXTENDS = 50


class Loader:
    """Loads the claim files of one folder, which may extend each other's experiments."""

    def __init__(
        self,
        files: Mapping[str, Path],
        read: Callable[[Path], schema.FileTable],
        kinds: Kinds,
        preset: str | None,
    ) -> None:
        self._files, self._read, self._kinds, self._preset = dict(files), read, kinds, preset
        self._tables: dict[str, schema.FileTable] = {}
        self._experiments: dict[tuple[str, str], Experiment] = {}

    def source(self, source: str) -> Source:
        path, tables = self._files[source], self._file(source)
        place = self._place(source)
        experiments = {name: self._experiment(source, name, ()) for name in tables.experiment}
        with within(f"{place}: source"):
            about = convert(tables.source, schema.SourceTable)
        claims, plots = {}, []
        for name, raw in tables.claim.items():
            with within(f"{place}: claim.{name}"):
                table = claim_table(raw)
                if table.retests is not None and table.retests not in tables.claim:
                    hint = nearest(table.retests, tables.claim)
                    raise UsageError(f"retests: there is no claim {table.retests!r}; {hint}")
                claims[name] = claim_of(source, name, path, table, experiments)
        for name, raw in tables.plot.items():
            with within(f"{place}: plot.{name}"):
                plots.append(_plot(name, convert(raw, schema.PlotTable), experiments))
        layouts = {}
        for name, raw in tables.table.items():
            with within(f"{place}: table.{name}"):
                if name in tables.claim:
                    raise UsageError("a claim has this name too, and they would share an ID")
                layouts[name], keys = split_table(source, name, path, raw)
                if keys is not None:
                    claims[name] = _table_claim(layouts[name], keys, experiments)
        return Source(
            source,
            path,
            title=about.title or source,
            date=str(about.date or ""),
            url=about.url,
            note=about.note,
            reading=about.reading,
            experiments=experiments,
            claims=claims,
            plots=tuple(plots),
            presets={name: preset.says for name, preset in tables.preset.items()},
            tables=layouts,
        )

    def _place(self, source: str) -> str:
        path = self._files[source]
        if self._preset in self._read(path).preset:
            return f"{shown(path)}, with preset.{self._preset}"
        return shown(path)

    def _file(self, source: str) -> schema.FileTable:
        if source not in self._tables:
            document = self._read(path := self._files[source])
            with within(shown(path)):
                tables = with_preset(document, self._preset)
                for name in (*tables.experiment, *tables.claim, *tables.plot, *tables.table):
                    # Names become file names, patterns and links.
                    if not re.fullmatch(r"\w[\w .+-]*", name):
                        raise UsageError(f"the name {name!r} may hold letters, digits and _ - + .")
            self._tables[source] = tables
        return self._tables[source]

    def _experiment(
        self, source: str, name: str, extending: tuple[str, ...], how: str = "extends"
    ) -> Experiment:
        if (source, name) in self._experiments:
            return self._experiments[source, name]
        path, tables, inputs, base = self._files[source], self._file(source), {}, None
        place = f"{self._place(source)}: experiment.{name}"
        for key, raw in tables.input.items():
            with within(f"{self._place(source)}: input.{key}"):
                inputs[key] = build_input(key, convert(raw, schema.InputTable, path), path)
        with within(place):
            if f"{source}/{name}" in extending or len(extending) > MAX_EXTENDS:
                raise UsageError(f"{how} itself, through {' and '.join(extending[:5])}")
            table, own_keys = split_keys(tables.experiment[name], self._kinds)
        if table.extends is not None:
            extended = self._extended(source, table.extends, f"{place}: extends")
            base = self._experiment(*extended, (*extending, f"{source}/{name}"))
        needs = {}
        for key, reference in table.needs.items():
            needed = self._extended(source, reference, f"{place}: needs.{key}")
            needs[key] = self._experiment(*needed, (*extending, f"{source}/{name}"), "needs")
        with within(place):
            blank = Experiment(source, name, path, build_origin(own_keys, base, self._kinds, path))
            self._experiments[source, name] = build_experiment(blank, table, base, inputs, needs)
        return self._experiments[source, name]

    def _extended(self, child: str, reference: str, place: str) -> tuple[str, str]:
        """A source is looked for beside the child's file, and then in the folders above it."""
        given, _, name = reference.rpartition("/")
        source = child
        if given:
            folders = claim_folders(self._files[child])
            found = (f for at in folders for f in at.glob(f"{glob.escape(given)}.[tT][oO][mM][lL]"))
            if Path(given).is_absolute() or (path := next(found, None)) is None:
                hint = nearest(given, [file.stem for at in folders for file in at.glob("*.toml")])
                raise UsageError(f"{place}: there is no {given}.toml; {hint}")
            # With --claims, it may lie outside what was chosen.
            source = next((s for s, file in self._files.items() if file == path), shown(path))
            self._files[source] = path
        if name not in (known := self._file(source).experiment):
            raise UsageError(f"{place}: there is no experiment {name!r}; {nearest(name, known)}")
        return source, name


def _chosen(name: str | None, experiments: Mapping[str, Experiment]) -> Experiment:
    if name is None and len(experiments) == 1:
        return next(iter(experiments.values()))
    if name is None:
        raise UsageError(f"must name its `experiment`; {nearest('', experiments)}")
    if name not in experiments:
        raise UsageError(f"there is no experiment {name!r}; {nearest(name, experiments)}")
    return experiments[name]


def claim_of(
    source: str,
    name: str,
    path: Path,
    table: schema.ClaimTable,
    experiments: Mapping[str, Experiment],
) -> Claim:
    if table.skip is not None and not table.skip.strip():
        raise UsageError("skip needs a reason")
    assertion = None if table.skip else assertion_of(table, _chosen(table.experiment, experiments))
    # These keys only describe a claim, and reach it as they are.
    described = "says", "kind", "fitted", "headline", "skip", "unit", "distance_omits"
    keys = {key: getattr(table, key) for key in described}
    retests = table.retests and f"{source}/{table.retests}"
    return Claim(source, name, path, assertion, retests=retests, **keys)


def assertion_of(table: schema.ClaimTable, experiment: Experiment) -> Assertion:
    if table.value is None:
        raise UsageError("needs a `value`")
    replicate = replicate_of(table.replicate, experiment.replicate)
    if table.strata and len(dims_of(replicate)) > 1:  # they may be listed among the replicates
        replicate = replicate_of([dim for dim in dims_of(replicate) if dim != table.strata], None)
    with within("value"):
        value = parse(table.value)
    bound = bound_of(table)
    if table.every and replicate is None:
        raise UsageError("`every` needs a `replicate` dimension")
    if bound.about_published and table.published is None and not experiment.published:
        raise UsageError('about = "published", but neither it nor its experiment has `published`')
    text = " ".join(table.value.split())
    assertion = Assertion(
        *(experiment, text, value, bound, replicate, table.every, table.published),
        interval=table.interval,
        paired=table.paired,
        cluster=table.cluster,
        confidence=table.confidence,
        correct=table.correct,
        looks=looks_of(table.max_replicates, experiment, replicate),
        folds=folds_of(table.folds, experiment.folds),
        strata=table.strata,
    )
    check_inference(table, assertion)
    return assertion


def _table_claim(
    layout: Layout, keys: schema.ClaimTable, experiments: Mapping[str, Experiment]
) -> Claim:
    """The claim without a bound that records and checks a table's numbers."""
    claim = claim_of(layout.source, layout.name, layout.claim_file, keys, experiments)
    assert claim.assertion
    if shared := [dim for dim in claim.assertion.replicate_dims if dim in layout.value_dims]:
        raise UsageError(f"to give each {shared[0]} a row or a column, set `replicate = false`")
    return replace(claim, assertion=replace(claim.assertion, table_dims=layout.value_dims))


def _plot(name: str, table: schema.PlotTable, experiments: Mapping[str, Experiment]) -> Plot:
    with within("value"):
        value = parse(table.value)
    experiment = _chosen(table.experiment, experiments)
    label = table.label or table.value
    return Plot(
        name, table.title or name, experiment, value, table.x, table.by, table.panels, label
    )

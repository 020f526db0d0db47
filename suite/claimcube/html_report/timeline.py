"""The page of `bench --history`: each benchmark along a range of commits, with its steps."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from markupsafe import Markup

from claimcube.claimfiles.model import Experiment, Plot
from claimcube.claimfiles.parsing import parse
from claimcube.files import read_text
from claimcube.html_report.charts import Chart, charts
from claimcube.html_report.contents import Plotted
from claimcube.html_report.render import TEMPLATES, template
from claimcube.output import bench, formatting
from claimcube.records.bench_result import SOURCE, History, Timing
from claimcube.results.timings.kind import Benchmark
from claimcube.verdicts.curves import Curves


def timeline_page(history: History, project: str, factor: float) -> str:
    series: dict[str, dict[int, Timing]] = defaultdict(dict)
    for place, commit in enumerate(history.commits, 1):
        for each in commit.measurements:
            if each.timing:
                series[each.benchmark][place] = each.timing
    stepped = {step.benchmark for _, step in history.steps}
    names = sorted(series, key=lambda name: name not in stepped)
    html = template("timeline.html").render(
        history=history,
        project=project,
        factor=factor,
        bench=bench,
        charts=[_chart(name, series[name], len(history.commits)) for name in names],
        style=Markup(read_text(TEMPLATES / "marks.css") + read_text(TEMPLATES / "page.css")),
    )
    return formatting.printable(html)


def _chart(name: str, timings: dict[int, Timing], commits: int) -> Chart:
    """Only neighbours were compared, so a level is the product of the ratios up to it."""
    first = next(iter(timings.values()))
    is_tracked = first.low is None
    level = first.before if is_tracked else 1.0
    points = []
    for place in range(commits + 1):
        low = high = level
        if (timing := timings.get(place)) and timing.low and timing.high:
            low, high = level * timing.low, level * timing.high
            level *= timing.after / timing.before
        elif timing:
            low = high = level = timing.after
        points.append((level, low, high))
    estimate, lows, highs = np.array(points).T[:, np.newaxis, np.newaxis]
    x, unpublished = tuple(range(commits + 1)), np.full_like(estimate, np.nan)
    curves = Curves((None,), (None,), x, estimate, lows, highs, unpublished, None, ())
    start = bench.amount(first.before, first.unit)
    label = (first.unit or "value") if is_tracked else f"times the first, which was about {start}"
    experiment = Experiment(SOURCE, name, Path(), Benchmark(name))
    plot = Plot(name, name, experiment, parse("level"), "commit", None, None, label)
    (chart,) = charts([Plotted(plot, curves)])
    return replace(chart, note="")

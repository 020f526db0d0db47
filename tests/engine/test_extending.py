"""The manual's recipes for extending the engine, each of which is one file."""

import re
from pathlib import Path

import pytest
from judging import judged
from scipy import stats

import claimcube
from claimcube.commands import selection
from claimcube.results import producers
from claimcube.verdicts.choice import METHODS

PAGE = Path(__file__).parents[2] / "docs/architecture.md"


def recipe(name):
    (code,) = re.findall(rf'```python title="{name}"\n(.*?)```', PAGE.read_text(), re.DOTALL)
    exec(code, defined := {"__name__": __name__})
    return defined


def test_a_new_kind_of_experiment(project, monkeypatch):
    defined = recipe("constant.py")
    monkeypatch.setitem(producers.PRODUCERS, defined["Constant"], lambda: defined["Constants"])
    kinds = tuple(producers.PRODUCERS)
    for user in (selection, producers):
        monkeypatch.setattr(user, "KINDS", kinds)
    project.claims("[experiment.e]\nconstant = 0.5\n[claim.c]\nvalue = 'score'\nabove = 0")
    assert claimcube.record()[0].estimate == claimcube.run("t/e").score == 0.5
    project.edit("claims/t.toml", "0.5", "-0.5")
    assert claimcube.check()[0].changed


def test_a_new_interval_method(monkeypatch):
    monkeypatch.setitem(METHODS, "sign", recipe("sign.py")["Sign"])
    numbers = [3, 1, 4, -1, 5, 9, 2, 6, 50, 7]
    point = judged(numbers, above=0, interval="sign").point
    assert (point.low, point.high) == stats.quantile_test(numbers).confidence_interval()
    assert point.p_value == pytest.approx(stats.binomtest(9, 10).pvalue)
    assert judged(numbers[:3], above=0, interval="sign").verdict == "inconclusive"

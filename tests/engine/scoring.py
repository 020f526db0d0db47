"""Many small experiments in one project, each of which gives one score."""

import sys
import textwrap

import pytest

import claimcube

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux reports native opens")
under_each_observer = pytest.mark.parametrize(
    "observer", [pytest.param("system", marks=on_linux), "python"]
)
_HEAD = """import glob, json, os, pathlib, subprocess, sys
def says(*words, **how): return float(subprocess.check_output(words, **how))
def read(path): return float(pathlib.Path(path).read_text())
def write(path, score): return pathlib.Path(path).write_text(str(score)) and score
"""


def experiments(project, bodies, keys=""):
    """One experiment and one claim for each body, which is a module whose `score()` is judged."""
    tables = []
    for name, body in bodies.items():
        cell = "\ndef measure(**keywords): return {'x': score(**keywords)}"
        project.write(f"{name}.py", _HEAD + textwrap.dedent(body) + cell)
        tables.append(f'[experiment.{name}]\nrun = "{name}:measure"\n{keys}')
        tables.append(f'[claim.{name}]\nexperiment = "{name}"\nvalue = "x"\nabove = 0.5')
    project.claims(*tables)


def scores(**options):
    return {result.id[2:]: result.estimate for result in claimcube.check(**options)}


def rests_on(*patterns, **options):
    return {r.id: r.judgement.rests_on for r in claimcube.check(*patterns, **options)}

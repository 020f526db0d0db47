"""Functions in notebooks."""

import json

import pytest

import claimcube

FIRST = "%matplotlib inline\nimport helpers\nGAIN = 2"
SECOND = "def measure(seed):\n    return {'x': GAIN * seed + hasattr(helpers, 'extra')}"
LAST = "!ls\nimport claimcube; claimcube.check()"


def save(project, *sources, tags=(), output=""):
    cells = [{"cell_type": "markdown", "source": output}]
    for source in sources:
        cell = {"cell_type": "code", "source": source.splitlines(True), "outputs": [output]}
        cells.append(cell | {"metadata": {"tags": list(tags) if "!" in source else []}})
    project.write("work/My study.ipynb", json.dumps({"cells": cells, "nbformat": 4}))


@pytest.fixture(autouse=True)
def _study(project):
    project.write("work/helpers.py", "")
    project.claims(
        "[experiment.e]\nrun = 'work/My study.ipynb:measure'\ngrid.seed = [1]",
        "[claim.c]\nvalue = 'x'\nabove = 0",
    )


def test_only_the_code_up_to_the_function_counts(project):
    def check():
        ran = project.check()
        return ran.claim["estimate"], ran.cells_run

    save(project, FIRST, SECOND, LAST)
    assert check() == (2, 1)
    save(project, FIRST + "  # twice", SECOND, "print(1)", output="a plot")
    assert check() == (2, 0)
    save(project, FIRST.replace("2", "3"), SECOND)
    assert check() == (3, 1)
    project.write("work/helpers.py", "def extra(): pass")
    assert check() == (4, 1)
    save(
        project, "!pip list", FIRST, SECOND.replace("GAIN * seed", "1 / 0"), tags=["skip-execution"]
    )
    assert "return {'x': 1 / 0" in project("run", "t/e").text


@pytest.mark.parametrize(
    ("sources", "said"),
    [
        (["%env GAIN=2", SECOND], "cell 2 is not plain Python, at '%env GAIN=2'"),
        ([SECOND, SECOND + "\n!ls"], "cell 3 is not plain Python"),
        ([SECOND.replace("measure", "measures")], "has no cell with `def measure`"),
    ],
)
def test_what_cannot_be_run_as_it_stands_is_refused(project, sources, said):
    save(project, *sources)
    with pytest.raises(claimcube.UsageError, match=said):
        claimcube.run("t/e")


def test_a_file_that_is_no_notebook_is_refused(project):
    project.write("work/My study.ipynb", "[]")
    assert "is no Jupyter notebook" in project("run", "t/e").text

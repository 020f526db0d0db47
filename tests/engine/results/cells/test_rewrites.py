"""One experiment writes what another reads."""

import pytest

CLAIMS = """
[experiment.evaluate]
run = "evaluate:score"
[experiment.train]
run = "train:fit"
[claim.good]
experiment = "evaluate"
value = "x"
above = 0
[claim.trained]
experiment = "train"
value = "x"
above = 0
"""


def trained(project, path, text):
    body = f"def fit():\n    with open({path!r}, 'w') as file:\n        file.write({text!r})\n"
    project.write("train.py", body + "    return {'x': 1}")


@pytest.mark.parametrize(
    ("reading", "path", "text"),
    [
        ("float(open('model.txt').read())", "model.txt", "-1"),
        ("__import__('model').X", "model.py", "X = -1"),
        ("0.5 - os.path.exists('failed')", "failed", ""),
    ],
)
def test_a_cached_result_that_the_run_outdates_does_not_pass(project, reading, path, text):
    project.claims(CLAIMS)
    for name, content in {"model.txt": "1", "model.py": "X = 1", "models/first": ""}.items():
        project.write(name, content)
    project.write("evaluate.py", f"import os\nscore = lambda: {{'x': {reading}}}")
    assert project.check("t/good").claim["verdict"] == "holds"
    trained(project, path, text)
    ran = project("check")
    assert ran.code == 2 and path.partition("/")[0] in ran.text and "check again" in ran.text
    assert project.check().claim["verdict"] == "fails"


def test_a_cell_that_read_too_soon_is_named(project):
    project.claims(CLAIMS)
    project.write("model.txt", "2")
    project.write("evaluate.py", "score = lambda: {'x': float(open('model.txt').read())}")
    trained(project, "model.txt", "1")
    assert "model.txt changed after a cell had read it" in project("check").text
    assert project.check("t/good").claim["estimate"] == 1

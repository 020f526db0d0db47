"""`repeatable = false`. A seed in the code stands in for a GPU's order of addition."""

import pytest

TRAIN = """
import random
LUCK, LEVEL = 1, 10
def fit(seed, folder):
    (folder / "score").write_text(str(LEVEL + random.Random(f"{LUCK} {seed}").gauss(0, 0.1)))
"""
CLAIMS = """
[experiment.train]
run = "train:fit"
outputs = "folder"
repeatable = {}
replicate = "seed"
grid.seed = [0, 1, 2, 3, 4]
[experiment.test]
run = "trial:measure"
needs.model = "train"
[claim.c]
experiment = "test"
value = "score"
above = 5
"""


def record(project, repeatable):
    project.write("train.py", TRAIN)
    project.write(
        "trial.py", "measure = lambda model: {'score': float(open(model / 'score').read())}"
    )
    project.claims(CLAIMS.format(repeatable))
    assert project("record").code == 0


@pytest.mark.parametrize(("repeatable", "code"), [("false", 0), ("true", 1)])
def test_noise_after_an_edit_is_excused_only_on_the_users_word(project, repeatable, code):
    record(project, repeatable)
    project.edit("train.py", "1, 10", "2, 10")
    assert project.check("--strict").code == code


def test_a_shift_beyond_noise_still_moves_and_a_lost_claim_still_changes(project):
    record(project, "false")
    project.edit("train.py", "1, 10", "2, 11")
    assert (project.check().code, project.check("--strict").code) == (0, 1)
    project.edit("train.py", "2, 11", "2, 5")
    assert project.check().code == 1

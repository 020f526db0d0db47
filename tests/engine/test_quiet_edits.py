"""Edits to a claim or its data that move no number still reach the gate."""

import numpy as np
import pytest
from judging import on_record
from projects import CLAIM, EXPERIMENT

import claimcube
from claimcube.records.comparison import compare


@pytest.mark.parametrize(("labels", "ok"), [("abd", [1, 1, 1]), ("abc", [1, 1, 0])])
def test_a_data_set_that_is_swapped_or_left_out_narrows_the_claim(labels, ok):
    def run(labels, ok):
        variables = {"x": ("set", [1.0, 2, 3]), "ok": ("set", np.array(ok, float))}
        claim = {"coords": {"set": list(labels)}, "replicate": None, "above": 0}
        return on_record("x.where(ok == 1).min('set')", f"{labels}{ok}", variables, **claim)[0]

    assert "it is over" in compare(run("abc", [1, 1, 1]), run(labels, ok)).edit


WINS = "value = 'score.min(\"arm\")'\nat_least = 0\nevery = true"


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ('["old", "new"]', '["old"]', "it is over 1 arm, and was recorded over 2"),
        ("gain = 1.0", "gain = 2.0", "its settings, inputs or labels were edited"),
        ("published = 0.11", "published = 0.25", "its published number was edited"),
    ],
)
def test_an_edit_that_moves_no_number_is_a_drift(project, old, new, told):
    project.claims(EXPERIMENT, "params.gain = 1.0", "[claim.c]", WINS, "published = 0.11")
    project("record")
    project.commit()
    assert project("check", "--strict", "--set", "gain=2.0").code == 0
    project.edit("claims/t.toml", old, new)
    strict = project("check", "--strict")
    assert (project("check").code, strict.code) == (0, 1) and f"drifted: {told}" in strict.text
    assert project("list", "--json").claim["outdated"]
    assert told in claimcube.report().read_text()
    project("record")
    assert told in project("diff", "HEAD").text and project("check", "--strict").code == 0


def table(project, rows, keys):
    project.write("claims/r.csv", "arm,seed,group,score\n" + "\n".join(map(",".join, rows)))
    experiment = "[experiment.e]\nfile = 'r.csv'\ndims = ['arm', 'seed']\nreplicate = 'seed'"
    project.claims(experiment, keys)
    return project.check("--strict").claim


def rows(group=lambda seed: seed // 2):
    return [
        (arm, str(seed), f"g{group(seed)}", str(lead + seed / 100))
        for arm, lead in (("old", 0), ("new", 1))
        for seed in range(8)
    ]


def test_rows_that_leave_a_file_narrow_the_claim(project):
    table(project, rows(), f"[claim.c]\n{WINS}")
    project("record")
    assert table(project, rows()[:8], f"[claim.c]\n{WINS}")["drifted"]


def test_an_unpaired_sample_that_loses_runs_has_changed(project):
    table(project, rows(), CLAIM + "paired = false")
    project("record")
    assert table(project, rows()[:11], CLAIM + "paired = false")["changed"]


def test_replicates_in_other_clusters_have_drifted(project):
    claim = "[claim.c]\nvalue = 'score.sel(arm=\"new\")'\nabove = 0\ncluster = 'group'"
    table(project, rows(), claim)
    project("record")
    assert table(project, rows(lambda seed: seed % 4), claim)["drifted"]

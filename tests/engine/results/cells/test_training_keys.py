"""One study with every key of a training run, through each command that reruns its cells.

`make explore` tries every kind of experiment in both places.
"""

import itertools
import json
import shutil

import clusters
import gpus
import pytest
from results.differential.drawing import EXPLORING

import claimcube

FIT = """
def fit(augment, seed, folder, rate, beta=0.0):
    print("on device", os.environ["CUDA_VISIBLE_DEVICES"] in ("0", "1"))
    (folder / "weight").write_text(str(rate * (seed + beta * (1 + seed / 2))))
def score(model):
    return {"score": float((model / "weight").read_text())}
"""
FIT_SH = """
echo on device $(case $CUDA_VISIBLE_DEVICES in 0|1) echo True;; esac)
folder=$1 seed=$2 rate=$3 beta=0
if [ $# -gt 3 ]; then [ "$4 $5" = "--augment --beta" ] && beta=$6 || exit 1; fi
awk "BEGIN { print $rate * ($seed + $beta * (1 + $seed / 2)) }" > "$folder/weight"
"""
SCORE_SH = 'echo "{\\"score\\": $(cat "$1/weight")}"'
KINDS = {
    "function": ("study.py", 'run = "study:fit"', 'run = "study:score"'),
    "notebook": ("study.ipynb", 'run = "study.ipynb:fit"', 'run = "study.ipynb:score"'),
    "command": (
        "fit.sh",
        'command = ["sh", "fit.sh", "{folder}", "{seed}", "{rate}", "{augment}", '
        '"--beta", "{beta}"]',
        'command = ["sh", "score.sh", "{model}"]',
    ),
}
CLAIMS = """
[experiment.train]
{}
outputs = "folder"
gpus = 0.5
repeatable = false
replicate = "seed"
params.rate = 1.0
alternatives.rate = [-1.0]
grid.augment = ["--augment", ""]
grid.beta = [2.0]
only.beta = {{ augment = "--augment" }}
grid.seed = [0, 1]
[experiment.test]
{}
needs.model = "train"
[claim.c]
experiment = "test"
value = 'score.sel(augment="--augment") - score.sel(augment="")'
above = 0
every = true
[preset.negated]
experiment.train.params.rate = -1.0
[preset.more]
claim.c = {{ every = false, max_replicates = 4 }}
"""
CASES = itertools.product(KINDS, ["here", "dask"]) if EXPLORING else [("command", "here")]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    pytest.importorskip("distributed")
    with clusters.of_the_manual(tmp_path_factory.mktemp("home")) as started:
        yield started


@pytest.mark.parametrize(("kind", "place"), list(CASES))
def test_presets_seeds_robustness_sharing_and_bisect(
    project, kind, place, request, tmp_path, monkeypatch
):
    file, *targets = KINDS[kind]
    code = "import os" + FIT
    project.write("study.py", code)
    project.write("study.ipynb", json.dumps({"cells": [{"cell_type": "code", "source": code}]}))
    project.write("fit.sh", FIT_SH)
    project.write("score.sh", SCORE_SH)
    project.claims(CLAIMS.format(*targets))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    where = {}
    if place == "dask":
        where["scheduler"] = request.getfixturevalue("cluster").options[1]
    else:
        monkeypatch.setenv("PATH", gpus.install(tmp_path / "bin", "A100", "A100"))

    recorded = claimcube.record(**where)
    assert (recorded[0].estimate, recorded.cells_run) == (2.5, 8)
    assert {log.text for log in claimcube.logs("t/train")} == {"on device True\n"}
    good = project.commit()

    assert claimcube.check(preset="negated", **where)[0].estimate == -2.5
    (sweep,) = claimcube.robustness(**where)
    assert [result.estimate for result in sweep.results] == [2.5, -2.5]
    more = claimcube.check(preset="more", **where)
    assert (more[0].estimate, more.cells_run) == (3.5, 8)

    assert claimcube.cache_push(tmp_path / "store", outputs=True).cells == 8
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir(shutil.copytree(project.root, tmp_path / "clone"))
        elsewhere.setenv("CLAIMCUBE_CACHE", str(tmp_path / "other cache"))
        elsewhere.setenv("CUDA_VISIBLE_DEVICES", "")
        assert claimcube.cache_pull(tmp_path / "store", outputs=True).folders == 4
        assert project("check", "--strict", "--no-run").code == 0

    project.edit(file, "(1 + ", "(-9 + ")
    bad = project.commit()
    project.commit()
    assert claimcube.bisect("t/c", good, **where) == bad

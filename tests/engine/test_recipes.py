"""Each recipe as the manual gives it, against the same sum in pandas."""

import json
import os
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import claimcube

RECIPES = Path(__file__).parents[2] / "docs" / "recipes.md"


@pytest.fixture(autouse=True)
def _files_of_the_recipes(project):
    for name, body in re.findall(r'```\w+ title="(.*?)"\n(.*?)```', RECIPES.read_text(), re.S):
        project.write(name, body)


def holding(pattern):
    results = claimcube.check(pattern)
    assert [(r.verdict, r.reason) for r in results] == [("holds", None)] * len(results)
    return results


def assert_t_interval(result, sample):
    low, high = stats.ttest_1samp(sample, 0).confidence_interval()
    assert (result.estimate, result.low, result.high) == pytest.approx((sample.mean(), low, high))


def test_a_script_with_flags(monkeypatch, capsys):
    def loss(lr, seed):
        monkeypatch.setattr(sys, "argv", ["train.py", "--lr", str(lr), "--seed", str(seed)])
        runpy.run_path("train.py")
        return float(capsys.readouterr().out.split()[-1])

    losses = pd.DataFrame({lr: [loss(lr, seed) for seed in range(4)] for lr in (0.01, 0.1)})
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    assert_t_interval(holding("train")[0], losses[0.01] - losses[0.1])


def test_a_folder_of_runs(project):
    shown = Path("runs/adam/seed0/metrics.json").read_text()
    for optimizer, scores in {"adam": [0.91, 0.93, 0.9], "sgd": [0.85, 0.88, 0.83]}.items():
        for seed, score in enumerate(scores):
            name = f"runs/{optimizer}/seed{seed}/metrics.json"
            project.write(name, shown.replace("0.91", str(score)))
    files = {path.parts[1:3]: json.loads(path.read_text()) for path in Path().rglob("metrics.json")}
    runs = pd.json_normalize(list(files.values())).set_axis(pd.MultiIndex.from_tuples(list(files)))
    accuracy = runs["test.accuracy"]
    assert_t_interval(holding("runs")[0], accuracy["adam"] - accuracy["sgd"])


def test_a_lightning_log(project):
    log = pd.read_csv("lightning_logs/version_0/metrics.csv")
    assert holding("lightning")[0].estimate == log.groupby("epoch").val_loss.last().diff().max()
    project.edit("claims/lightning.toml", '["epoch"]', '["step"]')
    project.edit(
        "claims/lightning.toml", 'val_loss.diff("epoch")', 'train_loss.dropna("step").diff("step")'
    )
    assert holding("lightning")[0].estimate == log.train_loss.dropna().diff().max()


def test_pytest_benchmark():
    rows = pd.json_normalize(json.loads(Path("bench.json").read_text())["benchmarks"])
    median = rows.set_index("params.parser")["stats.median"]
    assert holding("speed")[0].estimate == median["plain"] / median["fast"]


def test_answers_in_topics(project):
    shown, random = (
        json.loads(Path("evals/small.jsonl").read_text().split("\n")[0]),
        np.random.default_rng(0),
    )
    for model, rate in {"small": 0.4, "large": 0.8}.items():
        rows = (
            shown
            | {"id": f"q{i}", "doc": {"topic": f"t{i % 8}"}, "correct": random.random() < rate}
            for i in random.permutation(160).tolist()
        )
        project.write(f"evals/{model}.jsonl", "\n".join(map(json.dumps, rows)))
    small, large = (pd.read_json(f"evals/{m}.jsonl", lines=True) for m in ("small", "large"))
    by_topic = [frame.correct.groupby(frame.doc.str["topic"]).mean() for frame in (small, large)]
    (result,) = holding("evals")
    assert result.estimate == pytest.approx(large.correct.mean() - small.correct.mean())
    assert result.judgement.clusters == ("doc.topic", 8)
    project.edit("claims/evals.toml", "above = 0", "above = 0\ninterval = 't'")
    assert_t_interval(holding("evals")[0], by_topic[1] - by_topic[0])


def test_a_printed_table_against_the_raw_runs(project):
    groups = pd.read_csv("raw.csv").groupby(["classifier", "dataset"]).accuracy
    for result, own in zip(holding("readme"), (groups.mean(), groups.std()), strict=True):
        found = [(point.estimate, point.published) for point in result.judgement.points]
        np.testing.assert_allclose(found, np.transpose([own, own.round(3)]))
    project.edit("README.md", "68.4(7.1)", "68.5(7.2)")
    assert [result.verdict for result in claimcube.check("readme")] == ["fails", "fails"]


def test_a_data_frame_in_a_notebook():
    result = runpy.run_path("notebook.py")["result"]
    wide = pd.read_csv("raw.csv").pivot(index=["dataset", "seed"], columns="classifier").accuracy
    assert_t_interval(result, (wide.random_forest - wide.knn)["iris"])

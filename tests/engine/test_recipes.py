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
from tensorboard.summary import Writer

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


def grid(**axes):
    return pd.MultiIndex.from_product(axes.values(), names=list(axes)).to_frame(index=False)


def test_a_tuned_comparison_in_which_one_run_diverges(project):
    runs = grid(method=["base", "ours"], lr=[0.01, 0.1, 1.0], seed=range(5))
    truth = 0.6 + 0.1 * (runs.method == "ours") + 0.03 * np.log10(runs.lr)
    runs[["val", "test"]] = np.random.default_rng(0).normal(truth, 0.005, (2, len(runs))).T
    runs.loc[len(runs) - 1, ["val", "test"]] = np.nan  # at the rate that would be our best
    runs.to_csv("sweep.csv", index=False)
    runs = runs.fillna(0)
    best = runs.groupby(["method", "lr"]).val.mean().groupby("method").idxmax()
    test = runs.set_index(["method", "lr", "seed"]).test
    assert_t_interval(holding("tuned")[0], test[best["ours"]] - test[best["base"]])
    assert "chose lr=0.1 for method=ours lr=1 for method=base" in project("explain", "tuned/*").text
    project("record", "tuned")
    assert '"lr": 0.1' in Path("claims/tuned.record.json").read_text().replace('":0', '": 0')
    project.edit("claims/tuned.toml", ".fillna(0)", "")
    assert (
        "val is missing or NaN at method=ours, lr=1, seed=4" in claimcube.check("tuned")[0].reason
    )


def test_the_best_step_and_a_threshold_that_some_runs_never_reach(project):
    random, rows = np.random.default_rng(0), []
    for method, seed in grid(method=["base", "ours"], seed=range(8)).itertuples(index=False):
        writer = Writer(f"tensorboard/{method}/seed{seed}")
        for step in range(100, 100 * random.integers(6, 12), 100):
            level = 0.9 if method == "ours" else 0.77
            val, test = random.normal(level - 30 / step, 0.04, 2).astype("f4")
            writer.add_scalar("val/acc", val, step)
            writer.add_scalar("test/acc", test, step)
            rows.append({"method": method, "seed": seed, "step": step, "val": val, "test": test})
        writer.close()
    log, (at_best, sooner) = pd.DataFrame(rows), holding("curves")
    best = log.loc[log.groupby(["method", "seed"]).val.idxmax()]
    assert_t_interval(at_best, best[best.method == "ours"].test.astype(float))
    steps = log.step.where(log.val > 0.8).groupby([log.method, log.seed]).min()
    assert 0 < steps["base"].isna().sum() < 8
    assert_t_interval(sooner, steps.fillna(10_000)["base"] - steps.fillna(10_000)["ours"])
    project.edit("claims/curves.toml", ".fillna(10_000)", "")
    assert "only one side left out seed=" in claimcube.check("curves")[1].reason


def test_a_scaling_slope_and_a_correlation_over_data_sets():
    random, runs = np.random.default_rng(0), grid(size=[1e6, 1e7, 1e8, 1e9], seed=range(4))
    runs["loss"] = 9 * runs["size"] ** -0.08 * random.lognormal(0, 0.01, len(runs))
    runs.to_csv("scaling.csv", index=False)
    sets = pd.DataFrame(random.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 20))
    sets.set_axis(["probe", "tuned"], axis=1).to_csv("transfer.csv", index_label="dataset")
    slope, correlation = holding("trends")
    logs = np.log(runs[["size", "loss"]]).groupby(runs.seed)
    assert_t_interval(slope, logs.apply(lambda run: run.cov().loss["size"] / run["size"].var()))
    assert correlation.estimate == pytest.approx(sets[0].corr(sets[1]))


def test_a_few_runs_on_many_tasks():
    runs = grid(agent=["base", "ours"], game=list("abcd"), seed=range(5))
    runs["score"] = np.random.default_rng(0).lognormal(runs.agent == "ours", 0.5)
    runs.to_csv("atari.csv", index=False)
    base, ours = runs.score.to_numpy().reshape(2, 4, 5)
    gain, chance = holding("atari")
    middles = [stats.trim_mean(scores, 0.25, axis=None) for scores in (ours, base)]
    assert gain.estimate == pytest.approx(middles[0] - middles[1])
    assert chance.estimate == pytest.approx(stats.mannwhitneyu(ours, base, axis=1)[0].mean() / 25)
    assert chance.judgement.basis == "5 and 5 seeds in each of 4 games"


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

"""Projects whose reports the browser tests open. Each function fills the working folder."""

import json

from projects import EXPERIMENT, LEAD, TRIAL

import claimcube

MARKUP = '"></script><img src=x onerror="window.hacked=1"><script>window.hacked=1</script>{{ 7*7 }}'
QUOTED = json.dumps(MARKUP)
ARMS = [f"resnet50-imagenet-finetune-lr-{i:02}" for i in range(30)]
LONG = "vit_large_patch14_clip_336_laion2b_finetuned_imagenet12k_then_1k_"


def plain(project):
    project.write("trial.py", TRIAL)
    project.write(
        "claims/a.toml",
        f"""
        source.title = "Arms at a distance"
        {EXPERIMENT}
        [claim.better]
        says = "The new arm is Ahead."
        value = {LEAD}
        above = 0
        [claim.tuned]
        value = {LEAD}
        above = 0
        fitted = true
        [claim."far mieux é"]
        says = "The new arm is far ahead, by a margin that no reader could overlook."
        kind = "audit"
        headline = true
        value = {LEAD}
        above = 5
        [plot.lines]
        value = "score * 123456"
        x = "seed"
        by = "arm"
        """,
    )
    project.write(
        "claims/b.toml",
        f"""
        source = {{ title = {QUOTED}, url = "javascript:window.hacked=1" }}
        [experiment.trial]
        says = {QUOTED}
        run = "trial:measure"
        grid.arm = [{QUOTED}, "new"]
        grid.seed = [1, 2]
        [claim.marked]
        says = {QUOTED}
        unit = {QUOTED}
        value = "score"
        below = 0
        [claim.gone]
        kind = "followup"
        skip = {QUOTED}
        [plot]
        rows = {{ title = {QUOTED}, label = {QUOTED}, value = "score", x = "arm", by = "seed" }}
        lines = {{ value = "score", x = "seed", by = "arm" }}
        """,
    )
    claimcube.record(jobs=1)
    project.commit(MARKUP)
    claimcube.report()


def troubled(project):
    """One arm is broken and mended. Then a gain is lost, a cell crashes and a claim is deleted."""

    def accuracies(broken=None):
        rows = [
            f"{arm},{seed},{(0.2 if i == broken else 0.7 + i / 200) + seed / 100}"
            for i, arm in enumerate(ARMS)
            for seed in range(3)
        ]
        project.write("claims/arms.csv", "\n".join(["arm,seed,accuracy", *rows]))

    project.write(
        "trial.py",
        """
        GAIN, FATAL = 2.5, None
        def lead(seed):
            return {"gain": GAIN + seed / 10}
        def curve(size, model):
            if size == FATAL:
                raise MemoryError("CUDA is out of memory")
            return {"loss": (9 if model == "small" else 20) / size}
        """,
    )
    spare = '[claim.spare]\nexperiment = "lead"\nvalue = "gain"\nbelow = 9'
    project.claims(
        """
        source.title = "Fine-tuning at low learning rates"
        [experiment]
        arms = { file = "arms.csv", dims = ["arm", "seed"], replicate = "seed" }
        lead = { run = "trial:lead", replicate = "seed", grid.seed = [0, 1, 2] }
        [experiment.curve]
        run = "trial:curve"
        grid = { size = [1, 2, 3, 4, 5], model = ["small", "LONG"] }
        [plot]
        arms = { experiment = "arms", value = "accuracy", x = "arm" }
        loss = { experiment = "curve", value = "loss", x = "size", by = "model" }
        [claim.learns]
        says = "Every arm learns."
        experiment = "arms"
        value = "accuracy"
        above = 0.5
        [claim.gains]
        says = "Fine-tuning beats the frozen model."
        unit = "points of accuracy"
        headline = true
        experiment = "lead"
        value = "gain"
        above = 0
        [claim.bounded]
        says = "The loss stays under 30."
        experiment = "curve"
        value = "loss"
        below = 30
        """.replace("LONG", LONG),
        spare,
    )
    for broken, message in ((None, "first"), (17, "break an arm"), (None, "mend it")):
        accuracies(broken)
        claimcube.record(jobs=1)
        project.commit(message)
    project.edit("trial.py", "2.5, None", "-1.5, 3")
    project.edit("claims/t.toml", spare, "")
    claimcube.replicate(jobs=1)


def replication(project):
    """Its headline is fitted, is retested on other text, and fails as first read."""
    project.write("data.txt", "1")
    project.write("spare.txt", "-2")
    rows = (f"{m},{size},{1.9 - size / 9}" for m in ("pruned", "whole") for size in (1, 2, 3))
    project.write("claims/bits.csv", "\n".join(["model,size,bits", *rows]))
    project.write(
        "trial.py",
        """
        from pathlib import Path
        def measure(seed, data, gain, text):
            return {"saved": gain * float(data.read_text()) / text + seed / 100}
        def spare():
            return Path("spare.txt")
        """,
    )
    project.claims(
        """
        source = { title = "Growth breaks the plateau", reading = "closest" }
        input.data = { path = "../data.txt", stand_in = "trial:spare" }
        [preset.blind]
        says = "The settings that the text alone gives."
        experiment.first.params.gain = -1.0
        claim.saves.fitted = false
        [experiment.first]
        run = "trial:measure"
        inputs = ["data"]
        replicate = "seed"
        grid.seed = [0, 1, 2]
        params = { gain = 1.0, text = 1 }
        published = [{ saved = 1.0 }]
        [experiment.table]
        file = "bits.csv"
        dims = ["model", "size"]
        published = [{ size = 1, bits = 1.8 }, { size = 2, bits = 1.7 }]
        [experiment.second]
        extends = "first"
        params.text = 2
        [claim.saves]
        says = "Growing the bank saves bits."
        unit = "bits per character"
        headline = true
        fitted = true
        experiment = "first"
        value = "saved"
        above = 0
        [claim.saves-elsewhere]
        retests = "saves"
        unit = "bits per character"
        experiment = "second"
        value = "saved"
        above = 0
        [claim.each-seed]
        kind = "figure"
        experiment = "first"
        value = "saved"
        above = 0
        every = true
        [claim.table]
        fitted = true
        experiment = "table"
        value = "bits"
        about = "published"
        within = 0.1
        [plot]
        bits = { experiment = "table", value = "bits", x = "size", by = "model" }
        """
    )
    claimcube.record(jobs=1)
    claimcube.record(preset="blind", jobs=1)
    claimcube.report()
    (project.root / "data.txt").unlink()
    claimcube.replicate(output="stand-in", jobs=1)


def lab(project):
    """All is recorded, and cloned without its history. Then a cell crashes and two claims turn."""

    def scores(shift):
        rows = [
            f"{arm},{seed},{shift - 0.002 + seed * 0.0007},{104_000_000 + seed * 25_000}"
            for arm in ARMS
            for seed in range(5)
        ]
        project.write("claims/scores.csv", "\n".join(["arm,seed,gap,weights", *rows]))

    project.write(
        "trial.py",
        """
        FATAL = None
        def train(seed):
            if seed == FATAL:
                raise MemoryError("CUDA is out of memory")
            return {"gain": 2 + seed / 10}
        """,
    )
    on_gain = "experiment = 'finetuning', value = 'gain'"
    on_gap = "experiment = 'scores', value = 'gap.isel(arm=0)'"
    project.claims(
        f"""
        [experiment]
        finetuning = {{ run = "trial:train", replicate = "seed", grid.seed = [0, 1, 2] }}
        scores = {{ file = "scores.csv", dims = ["arm", "seed"], replicate = "seed" }}
        [plot]
        gaps = {{ experiment = "scores", value = "gap", x = "arm" }}
        [table.gaps]
        experiment = "scores"
        value = "gap.isel(arm=[0, 1, 2])"
        columns = "arm"
        best = "max"
        [claim.size]
        headline = true
        experiment = "scores"
        value = "weights.isel(arm=0)"
        below = 101_000_000
        [claim.single]
        headline = true
        experiment = "scores"
        value = "gap.isel(arm=0, seed=0)"
        replicate = false
        below = 9
        [claim]
        gains = {{ {on_gain}, above = 0, headline = true }}
        first = {{ {on_gap}, above = 9, retests = "gains", says = "It gains on the first text." }}
        second = {{ {on_gain}, above = 1, retests = "gains", says = "And on the second." }}
        each = {{ {on_gap}, above = -0.001, every = true }}
        small = {{ {on_gap}, below = 0.001, says = "The gap is small." }}
        """,
        *(f"gains-{n} = {{ {on_gain}, above = {n / 10} }}" for n in range(3)),
        *(f"gaps-{n} = {{ {on_gap}, below = {n}.5 }}" for n in range(1, 15)),
    )
    for shift in (0.00001, 0.00002, 0):
        scores(shift)
        claimcube.record(jobs=1)
        project.commit("Record the results")
    project.commit("Mend a typing mistake")
    claimcube.replicate(jobs=1)
    project.git("clone", "--quiet", "--depth=1", project.root.as_uri(), "clone")
    claimcube.report("t/small", claims="clone/claims", output="shallow")
    project.edit("trial.py", "FATAL = None", "FATAL = 1")
    claimcube.report(output="edited")
    scores(0.01)
    claimcube.replicate(output="crashed", jobs=1)
    claimcube.report(output="after-the-crash")

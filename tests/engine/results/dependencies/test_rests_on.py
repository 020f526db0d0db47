"""What a record keeps of its cells' dependencies."""

import shutil

import pytest
from scoring import experiments, rests_on


@pytest.mark.parametrize("isolate", ["true", "false"])
def test_what_a_claim_rests_on_is_the_same_however_it_is_run(project, monkeypatch, isolate):
    project.write(
        "trial.py",
        """
        import importlib, os, subprocess
        def measure(i):
            helper = importlib.import_module("odd" if i % 2 else "even")
            os.environ.get("DATA_FOLDER"), os.environ.get("CLAIMCUBE_CACHE"), os.getenv("SCALE")
            return {"x": helper.X + int(subprocess.check_output(["cat", f"{i}.txt"]))}
        """,
    )
    project.write("even.py", "from shared import X")
    project.write("odd.py", "from shared import X")
    project.write("shared.py", "import click\nX = int(open('shared.txt').read())")
    for name in ("shared", 0, 1, 2, 3):
        project.write(f"{name}.txt", "1")
    claims = (f"[claim.c{i}]\nvalue = 'x.sel(i={i})'\nabove = 0" for i in range(4))
    keys = f"run = 'trial:measure'\nisolate = {isolate}\ngrid.i = [0, 1, 2, 3]"
    project.claims("[experiment.e]", keys, *claims)
    first = rests_on(jobs=1)
    assert rests_on() == first
    monkeypatch.chdir(shutil.copytree(project.root, project.root.parent / "copy"))
    monkeypatch.setenv("DATA_FOLDER", "/elsewhere")
    assert rests_on(jobs=2, cache="../a") == first
    assert rests_on(fresh=True) == first
    assert rests_on("t/c3", cache="../b") == {"t/c3": first["t/c3"]}

    def differing():
        return [claim for claim, digest in rests_on(jobs=1).items() if digest != first[claim]]

    project.write("../copy/0.txt", "2")
    project.write("../copy/odd.py", "from shared import X as X")
    assert differing() == ["t/c0", "t/c1", "t/c3"]
    monkeypatch.setenv("SCALE", "2")
    assert len(differing()) == 4


def test_a_variables_value_is_never_stored(project, monkeypatch):
    monkeypatch.setenv("TOKEN", "open-sesame")
    experiments(project, {"e": "score = lambda: len(os.environ['TOKEN'])"})
    assert project("record", "--cache", "kept").code == 0
    assert not any(b"open-sesame" in p.read_bytes() for p in project.root.rglob("*") if p.is_file())


@pytest.mark.parametrize("changed", ["../.cache/weights", "../lib.so", "../site-packages/lab.py"])
def test_a_change_outside_the_project_is_not_taken_for_another_processor(
    project, monkeypatch, changed
):
    def install(text):
        project.write(changed, text)
        project.write("../site-packages/lab-1.dist-info/RECORD", f"lab.py,sha256={len(text)},1")

    project.write("../site-packages/lab-1.dist-info/METADATA", "Version: 1")
    project.write("../site-packages/lab-1.dist-info/direct_url.json", "{}")
    monkeypatch.syspath_prepend(project.root.parent / "site-packages")
    source = "from lab import S" if "lab" in changed else f"exec(open('{changed}').read())"
    keys = "grid.seed = [0, 1, 2, 3, 4]\nreplicate = 'seed'"
    experiments(project, {"e": f"{source}\nscore = lambda seed: S[seed]"}, keys)
    install("S = 0.9, 0.92, 0.88, 0.91, 0.89")
    project("record")
    install("S = 0.62, 0.93, 0.6, 0.85, 0.7")
    assert project.check().claim["drifted"]

"""Installed code counts by its distribution."""

from scoring import experiments, rests_on, scores


def install(project, name, files, version="1", requires=""):
    site, info = "../env/site-packages", f"{name}-0.dist-info"
    for file, text in files.items():
        project.write(f"{site}/{file}", text)
    rows = (f"{file},sha256={text.encode().hex()},1\n" for file, text in files.items())
    project.write(f"{site}/{info}/RECORD", "".join(rows))
    project.write(f"{site}/{info}/METADATA", f"Name: {name}\nVersion: {version}\n{requires}")


def test_a_library_counts_by_what_its_distribution_installed(project, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    uses = {"same": "mine", "beneath": "upper", "renamed": "soup", "edited": "patched"}
    experiments(project, {e: f"import {m}\nscore = lambda: {m}.S" for e, m in uses.items()})
    for name, file in {"mine": "mine.py", "lower": "lower.py", "patched": "patched.py"}.items():
        install(project, name, {file: "S = 0.9"})
    install(project, "upper", {"upper.py": "from lower import S"}, requires="Requires-Dist: lower")
    install(project, "soup", {})
    install(project, "beautiful_soup", {"soup/__init__.py": "S = 0.9"})
    monkeypatch.syspath_prepend(project.root.parent / "env/site-packages")
    before = rests_on()
    install(project, "unused", {"unused.py": ""})
    assert project.check().cells_run == 0
    install(project, "mine", {"mine.py": "S = 0.1"})
    install(project, "lower", {"lower.py": "S = 0.1"}, "2")
    install(project, "beautiful_soup", {"soup/__init__.py": "S = 0.1"}, "2")
    project.write("../env/site-packages/patched.py", "S = 0.1")
    assert "lower went from 1 to 2" in project("explain", "t/beneath").text
    assert scores() == dict.fromkeys(uses, 0.1)
    assert rests_on()["t/beneath"] != before["t/beneath"]


def test_the_experiments_own_package_is_code_even_if_it_is_installed(project, monkeypatch):
    files = {"lab/__init__.py": "", "lab/run.py": "from .a import S\nm = lambda: {'x': S}"}
    install(project, "lab", files | {"lab/a.py": "S = 0.9"})
    monkeypatch.syspath_prepend(project.root.parent / "env/site-packages")
    project.claims("[experiment.e]\nrun = 'lab.run:m'\n[claim.e]\nvalue = 'x'\nabove = 0")
    assert scores() == {"e": 0.9}
    install(project, "lab", files | {"lab/a.py": "S = 0.9  # why"}, "2")
    assert project.check().cells_run == 0
    install(project, "lab", files | {"lab/a.py": "S = 0.1"}, "2")
    assert "lab/a.py changed" in project("explain", "t/e").text


def test_a_library_with_no_list_of_its_files_counts_by_its_version(project, monkeypatch):
    info = project.write("env/site-packages/lib-1.dist-info/METADATA", "Name: lib\nVersion: 1")
    project.write("env/site-packages/lib.py", "")
    monkeypatch.syspath_prepend(project.root / "env/site-packages")
    project.edit("trial.py", "def measure", "import lib\ndef measure")
    assert [project.check().cells_run, project.check().cells_run] == [10, 0]
    info.write_text("Name: lib\nVersion: 2")
    assert "10 would run: lib went from 1 to 2" in project("explain", "t/better").text
    assert project.check().cells_run == 10

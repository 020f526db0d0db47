"""`depends`, `cache = false` and `--fresh`."""

from scoring import experiments, rests_on


def test_depends_names_what_cannot_be_observed(project):
    experiments(project, {"e": "score = lambda: 0.9"}, "depends = ['data/*.h5']")
    assert "no file matches 'data/*.h5'" in project("check").text
    project.write("data/a.h5", "1")
    before = rests_on()
    project.write("data/other.txt", "")
    assert project.check().cells_run == 0
    project.write("data/b.h5", "")
    assert "a file in data/*.h5 changed" in project("explain", "t/e").text
    assert project.check().cells_run == 1
    assert rests_on() != before


def test_cache_false_runs_every_time_and_fresh_names_what_differs(project):
    bodies = {"steady": "score = lambda: float('nan')", "loose": "score = lambda: os.getpid()"}
    experiments(project, bodies)
    project("check")
    ran = project.check("--fresh")
    assert ran.cells_run == 2 and "t/loose differs from its cached result, in x (" in ran.text
    assert "t/steady differs" not in ran.text
    experiments(project, bodies, "cache = false")
    assert project.check().cells_run == 2
    assert "cache = false" in project("explain", "t/loose").text

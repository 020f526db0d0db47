"""A cell runs once in each working folder if that could alter its result, and otherwise once."""

import pytest
from scoring import experiments, scores, under_each_observer

import claimcube

FROM_THE_FOLDER = {
    "on_the_path": "sys.path.insert(0, os.getcwd())\nfrom model import S\nscore = lambda: S",
    "dot_on_the_path": "sys.path.append('.')\nfrom model import S\nscore = lambda: S",
    "empty_on_the_path": "sys.path.insert(0, '')\nfrom model import S\nscore = lambda: S",
    "below_on_the_path": "sys.path.insert(0, 'src')\nfrom inner import S\nscore = lambda: S",
    "optional_module": """
        sys.path.insert(0, os.getcwd())
        try: from later import S
        except ImportError: S = 0.9
        score = lambda: S""",
    "run": "import runpy\nscore = lambda: runpy.run_path(os.path.abspath('model.py'))['S']",
    "childs_module": "score = lambda: says(sys.executable, '-c', 'import model; print(model.S)')",
    "its_name": "score = lambda: float(pathlib.Path.cwd().name)",
    "in_a_variable": "score = lambda: read(os.environ['PWD'] + '/n')",
    "exists": "score = lambda: 0.1 if os.path.exists('later.py') else 0.9",
    "exists_whole": "score = lambda: 0.1 if (pathlib.Path.cwd() / 'later.py').exists() else 0.9",
    "not_found_whole": """
        def score():
            try: return open(os.path.abspath('later.py')) and 0.1
            except OSError: return 0.9""",
    "by_a_library": """
        import numpy
        score = lambda: 0.1 if numpy.lib.npyio.DataSource().exists('later.py') else 0.9""",
    "hidden": "score = lambda: read(os.path.abspath('.score'))",
    "memo": """
        def score():
            if os.path.exists('memo'): return read('memo')
            return write(os.environ['FIRST'] + '/memo', 0.9)""",
    "respelled": "score = lambda: read(os.path.relpath(os.path.abspath('n')))",
    "linked": "score = lambda: float(os.path.basename(os.path.realpath('link')))",
    "shells": """score = lambda: says("sh", "-c", 'cat "$PWD/n"')""",
}


@under_each_observer
@pytest.mark.parametrize("place", ["runs", "../runs"])
def test_each_working_folder_gets_its_own_result(project, monkeypatch, observer, place):
    monkeypatch.setenv("CLAIMCUBE_OBSERVE", observer)
    experiments(project, FROM_THE_FOLDER)
    for name in ("later.py", "memo"):
        project.write(f"{place}/0.1/{name}", "S = 0.1" if name.endswith(".py") else "0.1")
    monkeypatch.setenv("FIRST", str((project.root / place / "0.9").resolve()))
    for score in (0.9, 0.1):
        for name in ("model.py", "src/inner.py"):
            project.write(f"{place}/{score}/{name}", f"S = {score}")
        for name in ("n", ".score"):
            folder = project.write(f"{place}/{score}/{name}", str(score)).parent.resolve()
        (folder / "link").symlink_to(folder)
        monkeypatch.chdir(folder)
        monkeypatch.setenv("PWD", str(folder))
        found = scores(claims=project.root / "claims")
        assert [name for name in FROM_THE_FOLDER if found[name] != score] == []


@under_each_observer
def test_numba_ties_a_cell_to_its_working_folder_only_if_untraced(project, monkeypatch, observer):
    """It looks there for its settings, and quotes sources by their relative paths."""
    monkeypatch.setenv("CLAIMCUBE_OBSERVE", observer)
    body = """
        import sys
        sys.modules["scipy"] = None  # which runs the program lscpu under numpy 2.0
        import numba
        def score():
            try: numba.njit(lambda: unknown)()
            except numba.TypingError: return numba.njit(lambda: 0.9)()"""
    experiments(project, {"e": body})
    assert scores() == {"e": 0.9}
    monkeypatch.chdir("claims")
    reruns = "".join(claimcube.explain("t/e").reruns)
    if observer == "system":
        assert reruns == ""
    else:
        assert "the working folder changed" in reruns
    project.write("claims/.numba_config.yaml", "disable_jit: 1")
    assert ".numba_config.yaml now exists" in "".join(claimcube.explain("t/e").reruns)

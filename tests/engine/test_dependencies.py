"""A cell reruns when anything that it used has changed, and only then."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import netCDF4
import pytest
from projects import COMMAND

import claimcube

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux reports native opens")
IMPORTS = "import glob, json, os, pathlib, subprocess, sys\n"
SAYS = """def says(*words, **how): return float(subprocess.check_output(words, **how))\n"""


def experiments(project, bodies, keys=""):
    """One experiment and one claim for each body, which is a module whose `score()` is judged."""
    tables = []
    for name, body in bodies.items():
        cell = "\ndef measure(**keywords): return {'x': score(**keywords)}"
        project.write(f"{name}.py", IMPORTS + SAYS + textwrap.dedent(body) + cell)
        tables.append(f'[experiment.{name}]\nrun = "{name}:measure"\n{keys}')
        tables.append(f'[claim.{name}]\nexperiment = "{name}"\nvalue = "x"\nabove = 0.5')
    project.claims(*tables)


def scores(**options):
    return {result.id[2:]: result.estimate for result in claimcube.check(**options)}


def netcdf(path, score):
    with netCDF4.Dataset(path, "w") as file:
        file.createVariable("score", "f8")[...] = score


BY_PYTHON = {
    "at_import": "S = json.load(open('config.json'))\nscore = lambda: S",
    "in_thread": """
        from concurrent.futures import ThreadPoolExecutor
        score = lambda: float(ThreadPoolExecutor().submit(open, 'config.json').result().read())""",
    "by_link": "score = lambda: float(open('link.json').read())",
    "outside": "score = lambda: float(open('../outside.txt').read())",
    "docstring": "import documented\nscore = lambda: float(documented.__doc__)",
    "variable": "score = lambda: float(os.getenv('SCORE'))",
    "unset": "score = lambda: 0.1 if 'LATER' in os.environ else 0.9",
    "prefixed": "score = lambda: max(float(v) for k, v in os.environ.items() if k[:3] == 'SCO')",
    "not_found": """
        def score():
            try: return float(open('later.txt').read())
            except OSError: return 0.9""",
    "exists": "score = lambda: 0.1 if pathlib.Path('later.txt').exists() else 0.9",
    "size": "score = lambda: os.path.getsize('sized') / 10",
    "listed": "score = lambda: 0.9 if len(glob.glob('runs/*.txt')) == 1 else 0.1",
    "optional": "try: from later import S\nexcept ImportError: S = 0.9\nscore = lambda: S",
    "hidden": "from shadowed import S\nscore = lambda: S",
    "like_ours": "import bisect\nscore = lambda: getattr(bisect, 'S', 0.9)",
    "staged": """
        import tempfile
        def score():
            os.symlink(os.path.abspath('config.json'), link := tempfile.mkdtemp(dir='..') + '/link')
            return float(open(link).read())""",
    "script": "score = lambda: says(sys.executable, 'train.py')",
    "childs_variable": "score = lambda: says(sys.executable, 'echo.py')",
    "shell": "score = lambda: says('sh', 'say.sh')",
    "pool": """
        from concurrent.futures import ProcessPoolExecutor
        def work(): return __import__('mo' + 'del').S
        def score():
            with ProcessPoolExecutor(1) as pool: return pool.submit(work).result()""",
}
NATIVELY = {
    "netcdf": "import netCDF4\nscore = lambda: float(netCDF4.Dataset('d.nc')['score'][...])",
    "programs_file": "score = lambda: says('sh', '-c', 'cd runs && cat ../conf*.json')",
    "shells_variable": "score = lambda: says('sh', 'echo.sh')",
    "no_hooks": "score = lambda: says(sys.executable, '-E', 'train.py')",
}


def lay_out(project, monkeypatch, score):
    for name in ("config.json", "../outside.txt"):
        project.write(name, str(score))
    project.write("documented.py", f'"{score}"')
    project.write("say.sh", f"echo {score}")
    project.write("sized", "x" * int(10 * score))
    project.write(f"runs/{score}.txt", "")
    model = project.write("model.py", f"S = {score}")
    os.utime(model, (0, 0))  # so that a .pyc of the earlier one passes for it
    netcdf("d.nc", score)
    monkeypatch.setenv("SCORE", str(score))


@pytest.mark.parametrize("observer", [pytest.param("system", marks=on_linux), "python"])
def test_whatever_the_score_came_from_a_change_to_it_reruns(project, monkeypatch, observer):
    bodies = BY_PYTHON | (NATIVELY if observer == "system" else {})
    monkeypatch.setenv("CLAIMCUBE_OBSERVE", observer)
    experiments(project, bodies)
    project.write("train.py", "import model\nprint(model.S)")
    project.write("echo.py", "import os\nprint(os.environ['SCORE'])")
    project.write("echo.sh", "echo $SCORE")
    project.write("shadowed.py", "S = 0.9")
    Path("link.json").symlink_to("config.json")
    lay_out(project, monkeypatch, 0.9)
    subprocess.run([sys.executable, "-m", "py_compile", "model.py"], check=True)
    assert project("record").code == 0
    assert scores() == dict.fromkeys(bodies, 0.9)
    assert project.check().cells_run == 0

    lay_out(project, monkeypatch, 0.1)
    monkeypatch.setenv("LATER", "")
    project.write("later.txt", "0.1")
    for name in ("later.py", "claims/shadowed.py", "claims/bisect.py"):
        project.write(name, "S = 0.1")
    for name, told in {
        "at_import": "config.json changed",
        "variable": "the variable SCORE changed",
        "not_found": "later.txt now exists",
        "listed": "the list of files in runs changed",
        "hidden": "importing shadowed would find another module",
        "script": "model.py changed",
    }.items():
        assert told in project("explain", f"t/{name}").text
    assert project("check", "--strict").code == 1
    assert scores() == dict.fromkeys(bodies, 0.1)


OUTPUTS = {
    "results": """
        def score():
            os.makedirs('out/deep', exist_ok=True)
            pathlib.Path('out/deep/draft').write_text('0.9')
            os.replace('out/deep/draft', 'out/deep/final')
            return float(open('out/deep/final').read())""",
    "logs": """
        import logging
        logging.basicConfig(filename='run.log', level='INFO')
        def score():
            logging.info(os.urandom(4).hex())
            if not os.path.exists('table.csv'): print('head', file=open('table.csv', 'a'))
            return 0.9""",
    "temporary": """
        import tempfile
        def score():
            with tempfile.TemporaryDirectory(dir='.') as folder:
                subprocess.run('echo 0.9 > a; mv a b', shell=True, cwd=folder)
                return float(open(glob.glob(folder + '/*')[0]).read())""",
    "copied": "score = lambda: says('echo', '0.9', env={**os.environ, 'MORE': '1'})",
    "inserted": "sys.path.insert(0, 'lib')\nfrom helper import S\nscore = lambda: S",
    "saved": """
        import netCDF4
        def score():
            with netCDF4.Dataset('old.nc', 'w') as file: file.salt = os.urandom(4).hex()
            return 0.9""",
    "spawned": """
        import multiprocessing
        def score():
            with multiprocessing.get_context('spawn').Pool(1) as pool:
                return pool.apply(float, ['0.9'])""",
    "child": "score = lambda: says(sys.executable, 'lib/main.py')",
}


def test_outputs_comments_other_files_and_a_move_rerun_nothing(project, monkeypatch):
    experiments(project, OUTPUTS)
    project.write("lib/helper.py", "S = 0.9")
    project.write("lib/main.py", "import helper\nprint(helper.S)")
    netcdf("old.nc", 0)
    assert project.check().cells_run == len(OUTPUTS)
    for name in ("lib/helper.py", "lib/main.py"):
        project.write(name, (project.root / name).read_text() + "  # why")
    for name in ("lib/unused.py", "unused.py", "notes.txt", "run.log", "table.csv"):
        project.write(name, "new")
    shutil.rmtree("out")
    monkeypatch.setenv("OLDPWD", "/somewhere/else")
    monkeypatch.chdir(shutil.move(project.root, project.root.parent / "moved"))
    assert {n: dict(claimcube.explain(f"t/{n}").reruns) for n in OUTPUTS} == {
        n: {} for n in OUTPUTS
    }


def test_two_projects_that_share_a_cache_each_get_their_own_result(project, monkeypatch):
    experiments(project, {"e": "score = lambda: float(open('data.txt').read())"})
    project.write("data.txt", "0.9")
    assert scores() == {"e": 0.9}
    monkeypatch.chdir(shutil.copytree(project.root, project.root.parent / "other"))
    project.write("../other/data.txt", "0.1")
    assert scores() == {"e": 0.1}
    project.write("sub/data.txt", "0.2")
    monkeypatch.chdir(project.root / "sub")
    assert scores() == {"e": 0.2}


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


@on_linux
def test_a_file_that_another_puts_in_a_cells_own_folder_counts(project):
    body = (
        "score = lambda: os.mkdir('out') or open('../pause').read() or float(open('out/n').read())"
    )
    experiments(project, {"e": body})
    os.mkfifo("../pause")
    run = subprocess.Popen([*COMMAND, "check"], stdout=subprocess.DEVNULL)
    with Path("../pause").open("w"):
        project.write("out/n", "0.9")
    assert (run.wait(), project.check().cells_run) == (0, 0)
    project.write("out/n", "0.1")
    assert "out/n changed" in project("explain", "t/e").text


def rests_on(*patterns, **options):
    return {r.id: r.judgement.rests_on for r in claimcube.check(*patterns, **options)}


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


EDITED_MEANWHILE = """
def score():
    value = float(open("data.txt").read())
    if value == 0.9:
        open("../pause").read()
    return value
"""


@pytest.mark.parametrize("put_back", [False, True])
def test_a_file_that_is_edited_under_a_cell_is_never_stored_wrongly(project, put_back):
    experiments(project, {"e": EDITED_MEANWHILE})
    project.write("data.txt", "0.9")
    os.mkfifo("../pause")
    run = subprocess.Popen([*COMMAND, "check"], stdout=subprocess.DEVNULL)
    with Path("../pause").open("w"):  # opens once the cell has read the file
        Path("../pause").unlink()
        project.write("../pause", "")
        project.write("data.txt", "0.1")
        if put_back:
            project.write("data.txt", "0.9")
    run.wait()
    assert project.check().cells_run == 0
    assert scores() == {"e": 0.9 if put_back else 0.1}
    project.write("data.txt", "0.1" if put_back else "0.9")
    assert scores() == {"e": 0.1 if put_back else 0.9}


def test_machine_code_is_not_reused_after_an_edit_to_what_it_calls_or_froze(project):
    kernel = "import numba, far\nK = int(open('k').read())\n@numba.njit(cache=True)\n"
    project.write("kernels.py", kernel + "def outer(): return K * far.inner()")
    far = project.write("far.py", "import numba\n@numba.njit\ndef inner(): return 1")
    project.write("k", "1")
    experiments(project, {"e": "score = lambda: __import__('ker' + 'nels').outer()"})
    assert scores() == {"e": 1}
    far.write_text(far.read_text().replace("return 1", "return 2"))
    assert scores() == {"e": 2}
    project.write("k", "3")
    assert scores() == {"e": 6}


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


def test_a_variables_value_is_never_stored(project, monkeypatch):
    monkeypatch.setenv("TOKEN", "open-sesame")
    experiments(project, {"e": "score = lambda: len(os.environ['TOKEN'])"})
    assert project("record", "--cache", "kept").code == 0
    assert not any(b"open-sesame" in p.read_bytes() for p in project.root.rglob("*") if p.is_file())

"""A cell reruns when anything that it used has changed."""

import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import netCDF4
from scoring import experiments, scores, under_each_observer

import claimcube


def netcdf(path, score):
    with netCDF4.Dataset(path, "w") as file:
        file.createVariable("score", "f8")[...] = score


BY_PYTHON = {
    "at_import": "S = json.load(open('config.json'))\nscore = lambda: S",
    "in_params": "score = lambda path: read(path)",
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
    "resolved": "score = lambda: read(pathlib.Path('latest/n').resolve())",
    "entered": "score = lambda: os.chdir('latest') or read('n')",
    "climbed": "score = lambda: read('deep/../n')",
    "database": """
        import sqlite3
        score = lambda: sqlite3.connect('latest.db').execute('SELECT * FROM t').fetchone()[0]""",
    "newest": "score = lambda: read(max(glob.glob('saved/*'), key=os.path.getmtime))",
    "newest_path": """
        def score():
            return read(max(pathlib.Path('saved').iterdir(), key=lambda p: p.stat().st_mtime))""",
    "newest_entry": """
        score = lambda: read(max(os.scandir('saved'), key=lambda e: e.stat().st_mtime))""",
    "template": """
        import string
        score = lambda: float(string.Template('$SCORE').substitute(os.environ))""",
    "below": "score = lambda: min(float(p.stem) for p in pathlib.Path('tree').rglob('*.x'))",
    "any_depth": "score = lambda: min(map(read, glob.glob('tree/**/*.x', recursive=True)))",
    "everything": "score = lambda: 0.9 if len(glob.glob('runs/**', recursive=True)) < 3 else 0.1",
    "two_stars": "score = lambda: min(map(read, pathlib.Path().glob('tre*/0*/deep/*.x')))",
    "walked": "score = lambda: min(float(n[:3]) for *_, names in os.walk('runs') for n in names)",
    "copy_elsewhere": "from settings import ALL\nscore = lambda: float(ALL['SCORE'])",
    "default": """
        if not os.path.exists('own/default.txt'): write('own/default.txt', 0.9)
        S = read('own/default.txt')
        score = lambda: S""",
    "memo": """
        def score():
            try: return read('own/memo.txt')
            except OSError: return write('own/memo.txt', 0.9)""",
    "downloaded": """
        def score():
            os.makedirs('own/parts', exist_ok=True)
            if not glob.glob('own/parts/*.part'): write('own/parts/a.part', 0.9)
            return read('own/parts/a.part')""",
    "executed": 'exec(\'S = float(os.environ["SCO" + "RE"])\')\nscore = lambda: S',
    "executed_test": "exec('S = 0.1 if os.path.exists(\"later.txt\") else 0.9')\nscore = lambda: S",
    "home": "score = lambda: read(pathlib.Path.home() / 'n')",
    "for_a_library": """
        import click
        main = click.command()(click.option('--s', envvar='SCORE')(lambda s: float(s)))
        score = lambda: main([], standalone_mode=False)""",
    "unpacked": """
        def score():
            if not os.path.isdir('own/unpacked'):
                os.mkdir('own/unpacked'), write('own/unpacked/n', 0.9)
            return read('own/unpacked/n')""",
    "resumed": """
        def score():
            os.makedirs('own/resumed', exist_ok=True)
            return read('own/resumed/n') if os.path.exists('own/resumed/n') else 0.9""",
    "new_folder": """
        def score():
            os.makedirs('own/new', exist_ok=True)
            return 0.1 if os.listdir('own/new') else 0.9""",
    "empty_folder": """
        def score():
            os.makedirs('empty', exist_ok=True)
            return 0.1 if os.listdir('empty') else 0.9""",
    "script": "score = lambda: says(sys.executable, 'train.py')",
    "childs_variable": "score = lambda: says(sys.executable, 'echo.py')",
    "shell": "score = lambda: says('sh', 'say.sh')",
    "pool": """
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context
        def work(): return __import__('mo' + 'del').S
        def score():
            with ProcessPoolExecutor(1, get_context("fork")) as pool:
                return pool.submit(work).result()""",
}
NATIVELY = {
    "two_defaults": """
        def score():
            if not os.path.exists('own/first'): write('own/first', 1), write('own/second', 0.9)
            return read('own/second')""",
    "netcdf": "import netCDF4\nscore = lambda: float(netCDF4.Dataset('d.nc')['score'][...])",
    "programs_file": "score = lambda: says('sh', '-c', 'cd runs && cat ../conf*.json')",
    "shells_variable": "score = lambda: says('sh', 'echo.sh')",
    "own_path": "score = lambda: says('sh', '-c', f'PYTHONPATH=src {sys.executable} echo.py')",
    "no_suffix": "score = lambda: says('sh', 'launch')",
    "elsewhere": "score = lambda: says('cat', 'n', cwd='latest')",
    "tested": "score = lambda: says('sh', '-c', '[ -f later.txt ] && echo 0.1 || echo 0.9')",
    "shells_newest": "score = lambda: says('sh', '-c', 'ls -t saved | head -n 1')",
    "not_empty": "score = lambda: says('sh', '-c', '[ -s filled ] && echo 0.1 || echo 0.9')",
    "kept_copy": "score = lambda: says('sh', '-c', 'cp -n versions/0.9/n own/copy; cat own/copy')",
    "batch_script": "score = lambda: says('sh', 'job.other')",
    "no_hooks": "score = lambda: says(sys.executable, '-E', 'train.py')",
}


def lay_out(project, monkeypatch, score):
    for name in ("config.json", "../outside.txt"):
        project.write(name, str(score))
    project.write("documented.py", f'"{score}"')
    project.write("say.sh", f"echo {score}")
    project.write("filled", "x" * (score < 0.5))
    project.write("sized", "x" * int(10 * score))
    project.write(f"runs/{score}.txt", "")
    project.write(f"tree/{score}/deep/{score}.x", str(score))
    model = project.write("model.py", f"S = {score}")
    os.utime(model, (0, 0))  # so that a .pyc of the earlier one passes for it
    netcdf("d.nc", score)
    monkeypatch.setenv("SCORE", str(score))
    monkeypatch.setenv("HOME", str(project.root / f"versions/{score}"))
    os.utime(f"saved/{score}", (0, 1 / score))
    for link, target in {"latest": "", "deep": "/deep", "latest.db": "/db"}.items():
        Path(link).unlink(missing_ok=True)
        Path(link).symlink_to(f"versions/{score}{target}")


def lay_out_what_stays(project):
    project.write("train.py", "import model\nprint(model.S)")
    project.write("echo.py", "import os\nprint(os.environ['SCORE'])")
    project.write("echo.sh", "echo $SCORE")
    for name in ("launch", "job.other"):
        project.write(name, "#!/bin/sh\necho ${SCORE:-1}")
    project.write("settings.py", "import os\nALL = os.environ.copy()")
    project.write("shadowed.py", "S = 0.9")
    Path("link.json").symlink_to("config.json")
    for folder in ("empty", "own"):
        Path(folder).mkdir()
    for score in ("0.9", "0.1"):
        os.utime(project.write(f"saved/{score}", score), (0, 0))
        project.write(f"versions/{score}/n", score).with_name("deep").mkdir()
        database = sqlite3.connect(f"versions/{score}/db")
        database.execute(f"CREATE TABLE t AS SELECT {score}")
        database.close()


@under_each_observer
def test_whatever_the_score_came_from_a_change_to_it_reruns(project, monkeypatch, observer):
    bodies = BY_PYTHON | (NATIVELY if observer == "system" else {})
    monkeypatch.setenv("CLAIMCUBE_OBSERVE", observer)
    experiments(project, bodies)
    project.edit(
        "claims/t.toml", "[claim.in_params]", "params.path = 'config.json'\n[claim.in_params]"
    )
    lay_out_what_stays(project)
    lay_out(project, monkeypatch, 0.9)
    subprocess.run([sys.executable, "-m", "py_compile", "model.py"], check=True)
    assert project("record").code == 0
    checked = claimcube.check()
    assert ({result.estimate for result in checked}, checked.cells_run) == ({0.9}, 0)

    lay_out(project, monkeypatch, 0.1)
    monkeypatch.setenv("LATER", "")
    for name in (
        "later.txt",
        "own/default.txt",
        "own/memo.txt",
        "own/second",
        "own/parts/a.part",
        "own/copy",
    ):
        project.write(name, "0.1")
    for folder in ("own/unpacked", "own/resumed", "own/new", "empty"):
        project.write(f"{folder}/n", "0.1")
    for name in ("later.py", "claims/shadowed.py", "claims/bisect.py"):
        project.write(name, "S = 0.1")
    for name, told in {
        "at_import": "config.json changed",
        "variable": "the variable SCORE changed",
        "not_found": "later.txt now exists",
        "listed": "the list of files that match runs/*.txt changed",
        "walked": "the list of files in runs changed",
        "hidden": "importing shadowed would find another module",
        "script": "model.py changed",
        "resolved": "the target of latest changed",
        "newest": "the time of saved/0.1 changed",
        "memo": "memo.txt changed",
    }.items():
        assert told in "".join(claimcube.explain(f"t/{name}").reruns)
    checked = claimcube.check(strict=True)
    assert {r.id[2:]: (r.estimate, r.changed) for r in checked} == dict.fromkeys(
        bodies, (0.1, True)
    )
    assert checked.exit_code == 1


@under_each_observer
def test_projects_and_working_folders_each_get_their_own_result(project, monkeypatch, observer):
    monkeypatch.setenv("CLAIMCUBE_OBSERVE", observer)
    bodies = {
        "relative": "score = lambda: read('data.txt')",
        "absolute": "DATA = os.path.abspath('data.txt')\nscore = lambda: read(DATA)",
        "beside": "score = lambda: read(pathlib.Path(__file__).parents[1] / 'beside.txt')",
    }
    experiments(project, bodies)
    for name in ("data.txt", "../beside.txt"):
        project.write(name, "0.9")
    assert scores() == dict.fromkeys(bodies, 0.9)
    monkeypatch.chdir(shutil.copytree(project.root, project.root.parent / "other/copy"))
    for name in ("../other/copy/data.txt", "../other/beside.txt"):
        project.write(name, "0.1")
    assert scores() == dict.fromkeys(bodies, 0.1)
    monkeypatch.chdir(project.write("sub/data.txt", "0.2").parent)
    assert scores() == {"relative": 0.2, "absolute": 0.2, "beside": 0.9}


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


def test_a_copy_that_spells_out_the_originals_path_follows_the_original(project, monkeypatch):
    root = project.root
    bodies = {
        "in_code": f"score = lambda: read('{root}/data.txt')",
        "from_home": f"score = lambda: read(pathlib.Path.home() / '{root.name}' / 'data.txt')",
        "from_above": f"score = lambda: read('../{root.name}/data.txt')",
        "in_a_file": "score = lambda: read(open('manifest.csv').read())",
        "in_a_variable": "score = lambda: read(os.environ['DATA'])",
        "of_code": f"sys.path.insert(0, '{root}/src')\nfrom model import score",
        "in_params": "score = lambda path: read(path)",
    }
    experiments(project, bodies)
    project.edit("claims/t.toml", 's:measure"', f"s:measure\"\nparams.path = '{root}/data.txt'")
    monkeypatch.setenv("HOME", str(root.parent))
    monkeypatch.setenv("DATA", f"{root}/data.txt")
    project.write("manifest.csv", f"{root}/data.txt")
    for score in (0.9, 0.1):
        project.write("data.txt", str(score))
        project.write("src/model.py", f"score = lambda: {score}")
        assert scores() == dict.fromkeys(bodies, score)
        monkeypatch.chdir(shutil.copytree(root, root.parent / f"copy of {score}"))


@under_each_observer
def test_a_listed_files_time_counts_though_a_file_that_was_read_shares_its_inode(
    project, monkeypatch, observer
):
    monkeypatch.setenv("CLAIMCUBE_OBSERVE", observer)
    body = "score = lambda: read('latest') * max(e.stat().st_mtime for e in os.scandir('saved'))"
    experiments(project, {"newest": body})
    saved = project.write("saved/a", "1")
    os.utime(saved, (0, 1000))
    os.link(saved, "latest")
    assert [result.estimate for result in claimcube.check()] == [1000]

    saved.unlink()
    os.utime(project.write("saved/a", "1"), (0, 2000))
    assert [result.estimate for result in claimcube.check()] == [2000]


@under_each_observer
def test_a_python_without_hooks_sees_an_edit_that_its_bytecode_hides(
    project, monkeypatch, observer
):
    monkeypatch.setenv("CLAIMCUBE_OBSERVE", observer)
    experiments(project, {"child": "score = lambda: says(sys.executable, '-E', 'train.py')"})
    project.write("train.py", "import model\nprint(model.S)")
    for score in (0.9, 0.1):
        os.utime(project.write("model.py", f"S = {score}"), (0, 0))
        assert scores() == {"child": score}

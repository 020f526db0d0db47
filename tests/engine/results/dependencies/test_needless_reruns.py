"""What cannot alter a result reruns nothing."""

import os
import shutil

import netCDF4
from scoring import experiments

import claimcube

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
    "memo": """
        def score():
            try: return read('out/memo')
            except OSError: return os.makedirs('out', exist_ok=True) or write('out/memo', 0.9)""",
    "rotated": """
        from logging import getLogger, handlers
        getLogger().addHandler(handlers.RotatingFileHandler('rotated.log', maxBytes=10**6))
        score = lambda: getLogger().error('a line') or 0.9""",
    "beside_its_data": "score = lambda: write('lib/out.txt', 0.9 * len(glob.glob('lib/h*.py')))",
    "in_subfolders": "score = lambda: 0.9 * len([*pathlib.Path('lib').rglob('main.*')])",
    "outside": "score = lambda: read(os.environ['DATA'])",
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
    "processes": "import psutil\nscore = lambda: 0.9 + len(psutil.Process().children())",
    "in_a_terminal": "score = lambda: len(os.environ.get('TERM_PROGRAM', '')) * 0 + 0.9",
    "child": "score = lambda: says(sys.executable, 'lib/main.py')",
}


def test_outputs_comments_other_files_and_a_move_rerun_nothing(project, monkeypatch):
    experiments(project, OUTPUTS)
    project.write("lib/helper.py", "S = 0.9")
    project.write("lib/main.py", "import helper\nprint(helper.S)")
    netCDF4.Dataset("old.nc", "w").close()
    monkeypatch.setenv("DATA", str(project.write("../data.txt", "0.9").resolve()))
    assert [project.check().cells_run, project.check().cells_run] == [len(OUTPUTS), 0]
    for name in ("lib/helper.py", "lib/main.py"):
        project.write(name, (project.root / name).read_text() + "  # why")
    for name in ("lib/unused.py", "unused.py", "lib/.helper.py.swp", "run.log", "table.csv"):
        project.write(name, "new")
    shutil.rmtree("out")
    for name in ("OLDPWD", "TERM_PROGRAM", "SLURM_JOB_ID", "WANDB_API_KEY"):
        monkeypatch.setenv(name, "/somewhere/else")
    os.utime("../data.txt")  # as an editor does that saves it unchanged
    (elsewhere := project.root.parent / "elsewhere").mkdir()
    monkeypatch.chdir(shutil.move(project.root, elsewhere))
    assert {n: dict(claimcube.explain(f"t/{n}").reruns) for n in OUTPUTS} == {
        n: {} for n in OUTPUTS
    }


def test_cells_may_share_a_checkpoint_and_save_pictures_through_a_library(project, monkeypatch):
    library = "import os\ndef save(path): return os.path.exists(path), open(path, 'w')"
    monkeypatch.syspath_prepend(project.write("../site-packages/images.py", library).parent)
    body = """
        import images
        def score(i):
            if not os.path.exists(f'runs/{i}'): os.makedirs(f'runs/{i}')
            return images.save(f'{i}.png') and write('best', i + 1) and read('best')"""
    experiments(project, {"e": body}, "grid.i = [0, 1, 2]")
    assert [project.check().cells_run, project.check().cells_run] == [3, 0]


def test_layout_and_a_new_bound_rerun_nothing(project):
    project("check")
    project.edit(
        "trial.py",
        "def measure(arm, seed, gain=1.0):",
        "# why\n\ndef measure(\n arm, seed, gain=1.0):",
    )
    project.edit("claims/t.toml", "above = 0", "above = 0.5")
    assert project.check().json["cells"] == {"run": 0, "cached": 10}

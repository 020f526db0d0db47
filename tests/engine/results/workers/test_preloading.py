"""Libraries are loaded once where that gives what a new process would, and the project never is."""

import pytest
from projects import Project
from scoring import on_linux

import claimcube

pytestmark = on_linux

# It notes each loading, and keeps what it found then.
LIBRARY = """
import os, random, config
print(file=open(os.environ["LOADS"], "a"))
SETTING = float(os.environ.get("SETTING", config.VALUE))
GENERATOR = random.Random()
"""
ONCE = {
    "plainly": "import heavy",
    "through_a_module": "from helper import heavy",
    "after_definitions": """
import dataclasses, logging
from pathlib import Path
log, ROOT = logging.getLogger(__name__), Path(__file__).resolve().parent
@dataclasses.dataclass
class Options: rate: float = 0.1
def plot(): print("never")
import heavy""",
    "if_it_is_there": "try: import absent\nexcept ImportError: absent = None\nimport heavy",
    "after_a_variable": """
import os
os.environ['SETTING'] = os.getenv('SETTING', '') + '2'
import heavy""",
}
EACH_TIME = {
    "after_a_call": "import config\nconfig.set(2)\nimport heavy",
    "after_an_assignment": "import config\nconfig.VALUE = 2\nimport heavy",
    "after_a_branch": "import os\nif os.sep: os.environ['SETTING'] = '2'\nimport heavy",
    "after_a_helpers_call": "import sets_up\nimport heavy",
}


@pytest.fixture(scope="module")
def cubes(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("home") / "project")
    site = project.write("../site-packages/heavy.py", LIBRARY).parent
    project.write(
        "../site-packages/config.py", "VALUE = 1\ndef set(value): globals()['VALUE'] = value"
    )
    found = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.root)
        patch.syspath_prepend(site)
        patch.setenv("CLAIMCUBE_CACHE", str(tmp_path_factory.mktemp("cache")))
        project.write("helper.py", "import heavy")
        project.write("sets_up.py", "import config\n_ = config.set(2)")
        for way, top in (ONCE | EACH_TIME).items():
            cell = "measure = lambda i: {'x': heavy.SETTING, 'drawn': heavy.GENERATOR.random()}"
            project.write(f"{way}.py", f"{top}\n{cell}")
            project.claims(f"[experiment.e]\nrun = '{way}:measure'\ngrid.i = [0, 1, 2]")
            patch.setenv("LOADS", str(loads := project.root.parent / f".{way}"))
            found[way] = claimcube.run("t/e", jobs=1), len(loads.read_text())
    return found


@pytest.mark.parametrize("way", ONCE)
def test_a_library_is_loaded_once(cubes, way):
    cube, loads = cubes[way]
    assert (loads, set(cube.x.values)) == (1, {2 if way == "after_a_variable" else 1})
    assert len(set(cube.drawn.values)) == 3


@pytest.mark.parametrize("way", EACH_TIME)
def test_a_library_that_the_project_sets_up_first_finds_that_done(cubes, way):
    assert set(cubes[way][0].x.values) == {2}


def test_a_folder_that_a_library_makes_as_it_loads_is_there_in_every_cell(project, monkeypatch):
    library = "import tempfile\nFOLDER = tempfile.TemporaryDirectory()"
    monkeypatch.syspath_prepend(project.write("../site-packages/media.py", library).parent)
    cell = "measure = lambda i: {'x': os.path.isdir(media.FOLDER.name)}"
    project.write("trial.py", f"import os, media\n{cell}")
    project.claims(
        "[experiment.e]\nrun = 'trial:measure'\ngrid.i = [0, 1]\n[claim.c]\nvalue = 'x'\nabove = 0"
    )
    assert claimcube.run("t/e").x.values.tolist() == [1, 1]
    assert project.check().cells_run == 0

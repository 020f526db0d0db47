"""An edit to a function reruns the cells that it reached, and no others."""

import sys
from textwrap import dedent

import pytest
from projects import Project
from scoring import experiments, on_linux, rests_on, scores

import claimcube

pytestmark = on_linux  # elsewhere, every file of the project counts whole

METHODS = """
import functools
def used(): return 0.9
def unused(): return 0.7
def steps():
    yield 0.9
@functools.cache
def remembered(): return 0.9
class Model:
    def fit(self): return 0.9
    def plot(self): return 0.7
"""
SCRIPT = "import methods\ndef main(): print(methods.used())\ndef plot(): return 0.7\nmain()"
# Each of these enters `used`, or another function that gives 0.9, and none that gives 0.7.
PRECISE = {
    "called": "score = lambda: methods.used()",
    "method": "score = lambda: methods.Model().fit()",
    "generator": "score = lambda: next(methods.steps())",
    "memoised": "score = lambda: methods.remembered()",
    "at_import": "S = methods.used()\nscore = lambda: S",
    "thread": """
        from concurrent.futures import ThreadPoolExecutor
        score = lambda: ThreadPoolExecutor().submit(methods.used).result()""",
    "fork": """
        from concurrent.futures import ProcessPoolExecutor
        def score():
            with ProcessPoolExecutor(1) as pool: return pool.submit(methods.used).result()""",
    "child": "score = lambda: says(sys.executable, 'script.py')",
    "warning": """
        import warnings
        def score():
            warnings.warn("careful")
            return methods.used()""",
}
# These cannot be told apart from cells that use all of the file.
WHOLE = {
    "killed_fork": """
        def score():
            reading, writing = os.pipe()
            if not (child := os.fork()):
                os.write(writing, b"%f" % methods.used()), os.kill(os.getpid(), 9)
            os.waitpid(child, 0)
            return float(os.read(reading, 99))""",
    "source": "import inspect\nscore = lambda: float(inspect.getsource(methods.used)[-4:])",
    "constants": "score = lambda: methods.used.__code__.co_consts[-1]",
}
# Each gives 0.9 until a function called `later` is added to methods.py.
FINDS_NEW_FUNCTIONS = {
    "by_name": "score = lambda: getattr(methods, 'la' + 'ter', methods.used)()",
    "by_alias": "import methods as m\nscore = lambda: vars(m).get('la' + 'ter', m.used)()",
    "by_dict": "score = lambda: methods.__dict__.get('la' + 'ter', methods.used)()",
    "by_globals": "score = lambda: methods.used.__globals__.get('la' + 'ter', methods.used)()",
    "from_modules": "score = lambda: 0.1 if 'retal'[::-1] in dir(sys.modules['methods']) else 0.9",
    "tried": """
        def score():
            try: return methods.later()
            except AttributeError: return 0.9""",
    "optional": "try: from methods import later as score\nexcept ImportError: score = lambda: 0.9",
    "starred": "later = lambda: 0.9\nfrom methods import *\nscore = lambda: later()",
}


def elsewhere(project):
    project.edit("methods.py", "0.7", "0.6")
    project.edit("script.py", "0.7", "0.6")


def added(project):
    project.edit("methods.py", "class Model", "def later(scale=1): return 0.1\nclass Model")


def reached(project):
    project.edit("methods.py", "0.9", "0.1")


@pytest.fixture(scope="module")
def after(tmp_path_factory):
    """For each edit in turn: why each experiment would run again, and its score then."""
    project, ways = (
        Project(tmp_path_factory.mktemp("project")),
        PRECISE | WHOLE | FINDS_NEW_FUNCTIONS,
    )
    found = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.root)
        patch.setenv("CLAIMCUBE_CACHE", str(tmp_path_factory.mktemp("cache")))
        experiments(project, {way: "import methods\n" + dedent(body) for way, body in ways.items()})
        project.write("methods.py", METHODS)
        project.write("script.py", SCRIPT)
        assert scores(jobs=1) == dict.fromkeys(ways, 0.9)
        for edit in (elsewhere, added, reached):
            edit(project)
            reasons = {way: ", ".join(claimcube.explain(f"t/{way}").reruns) for way in ways}
            found[edit.__name__] = reasons, scores(jobs=1)
    return found


@pytest.mark.parametrize("way", PRECISE)
@pytest.mark.parametrize("edit", ["elsewhere", "added"])
def test_an_edit_that_a_cell_did_not_reach_reruns_nothing(after, edit, way):
    assert after[edit][0][way] == ""


@pytest.mark.parametrize("way", PRECISE | WHOLE)
def test_an_edit_that_it_reached_reruns_it(after, way):
    assert after["reached"][1][way] == 0.1


@pytest.mark.parametrize("way", FINDS_NEW_FUNCTIONS)
def test_a_new_function_that_could_be_found_reruns_it(after, way):
    assert after["added"][1][way] == 0.1


def test_explain_names_the_function(after):
    assert after["reached"][0]["method"] == "the function Model.fit in methods.py changed"
    assert after["added"][0]["tried"] == "the function later in methods.py is new"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("def unused():", "def unused(x=1 / len(range(1))):"),
        (
            "def unused():",
            "def unused(x: Unknown):" if sys.version_info < (3, 14) else "def unused(x=X):",
        ),
        ("def unused():", "@functools.cache\ndef unused():"),
        ("def unused(): return 0.7", "def unused(): nonlocal x"),
        ("def unused():", "def used():"),
        ("def unused():", "def round():"),
        ("def plot(self):", "def draw(self):"),
    ],
)
def test_an_edit_beyond_a_body_reruns_every_cell_that_loaded_the_file(project, old, new):
    project.write("methods.py", METHODS.replace("return 0.9", "return round(0.9, 1)", 1))
    experiments(project, {"e": "import methods\nscore = lambda: methods.used()"})
    assert scores() == {"e": 0.9}
    project.edit("methods.py", old, new)
    assert claimcube.explain("t/e").reruns


def test_in_a_shared_process_a_cell_rests_on_what_an_earlier_one_memoised(project):
    project.write("methods.py", METHODS)
    body = "import methods\nscore = lambda i: methods.remembered()"
    experiments(project, {"e": body}, "isolate = false\ngrid.i = [0, 1, 2]")
    assert project.check().cells_run == 3
    project.edit("methods.py", "0.7", "0.6")
    assert project.check().cells_run == 0
    project.edit("methods.py", "0.9", "0.1")
    assert claimcube.run("t/e").x.values.tolist() == [0.1] * 3


@pytest.mark.parametrize("keys", ["", "isolate = false"])
def test_a_record_is_the_same_from_a_cache_that_outlasted_an_edit(project, keys):
    project.write("methods.py", METHODS)
    experiments(project, {"e": "import methods\nscore = lambda: methods.used()"}, keys)
    before = rests_on()
    project.edit("methods.py", "0.7", "0.6")
    assert project.check().cells_run == 0
    assert before != rests_on() == rests_on(cache="../empty")

"""Programs and functions in files, as experiments."""

import json
import sys

import pytest

import claimcube

CLAIM = "[claim.c]\nvalue = 'loss'\nbelow = 1"


def command(project, script, *words, keys=""):
    project.write("train.py", "import json, sys\n" + script)
    listed = json.dumps([sys.executable, "train.py", *words])
    project.claims(f"[experiment.e]\ncommand = {listed}", keys, CLAIM)


@pytest.mark.parametrize(
    ("script", "words", "keys"),
    [
        (r"print('loss: 9\rloss: \x1b[1m0.25\x1b[0m.')", (), r"read.loss = 'loss: ([\d.]+)'"),
        ("print('loss 2.5e-1', file=sys.stderr)", (), r"read.loss = 'loss (\S+)'"),
        ("""print('{"loss": 9}\\n{"loss": 0.25, "by": "x"}\\ndone {}')""", (), ""),
        ("json.dump({'loss': 0.25}, open(sys.argv[1][2:], 'w'), indent=1)", ("-o{out}",), ""),
        ("open(sys.argv[1], 'w').write('name,loss\\nx,0.25\\n')", ("{out}",), ""),
    ],
)
def test_a_programs_numbers_are_read_where_it_puts_them(project, script, words, keys):
    command(project, script, *words, keys=keys)
    assert claimcube.check()[0].estimate == 0.25


def test_a_table_has_dimensions_of_its_own(project):
    script = "open(sys.argv[1], 'w').write('step\\tloss\\n1\\t0.5\\n2\\t0.25\\n')"
    command(project, script, "{out}.tsv", keys="dims = ['step']")
    assert claimcube.run("t/e").loss.to_series().to_dict() == {1: 0.5, 2: 0.25}


def test_a_label_is_one_argument_whatever_it_holds(project):
    labels = ["two words", "$(touch made); `x` 'q\"", "{rate} *", "é\nü", "--flag"]
    script = f"print(json.dumps(dict(loss={labels}.index(sys.argv[1]), rest=sys.argv[2:] == REST)))"
    rest = "REST = ['--rate=0.001', 'true', '{rate}', '{\"a\": 1}']\n"
    keys = f"grid.label = {json.dumps(labels)}\nparams = {{ rate = 1e-3, on = true }}"
    words = "{label}", "--rate={rate}", "{on}", "{{rate}}", '{"a": 1}'
    command(project, rest + script, *words, keys=keys)
    cube = claimcube.run("t/e")
    assert cube.loss.values.tolist() == [0, 1, 2, 3, 4] and cube.rest.all()
    assert not (project.root / "made").exists()


def test_a_program_runs_in_the_root_and_reruns_when_what_it_used_changes(project, monkeypatch):
    command(project, "import model\nprint(json.dumps({'loss': model.LOSS}))")
    project.write("model.py", "LOSS = 0.5")
    assert project("record").code == 0
    project.write("model.py", "LOSS = 0.5  # why")
    monkeypatch.chdir("claims")
    assert project.check().cells_run == 0
    project.write("model.py", "LOSS = 2.5")
    assert "model.py changed" in project("explain", "t/c").text
    assert project("check").code == 1


@pytest.mark.parametrize(
    ("script", "words", "keys", "told"),
    [
        (
            "print('{\"loss\": 0}'); 1 / 0",
            (),
            "",
            "exit code 1; its output ends: ZeroDivisionError",
        ),
        ("print('all done')", (), "", "printed no line of JSON"),
        ("print('done')", (), "read.loss = 'l=(.*)'", "matches read.loss; its output ends: done"),
        ("print('l=1e-05')", (), r"read.loss = 'l=([\d.]+)'", "takes only a part"),
        ("", ("{out}",), "", "wrote no files to {out}"),
        ("", ("{sed}",), "grid.seed = [0]", "did you mean 'seed'"),
        ("", (), "grid.rate = [1, 2]", "grid.rate would do nothing"),
        ("", (), "read.loss = '('", "no regular expression"),
        ("", (), "isolate = false", "does not go with `command`"),
    ],
)
def test_a_program_that_gives_no_number_is_an_error(project, script, words, keys, told):
    command(project, script, *words, keys=keys)
    ran = project("check")
    assert ran.code == 2 and told in ran.text


@pytest.mark.parametrize(
    ("given", "told"), [('["no-such-thing"]', "cannot start"), ('"python a.py"', "command")]
)
def test_a_command_is_a_list_that_starts_with_a_program(project, given, told):
    project.claims(f"[experiment.e]\ncommand = {given}", CLAIM)
    ran = project("check")
    assert ran.code == 2 and told in ran.text


def test_a_claim_file_at_the_top_of_a_project_has_that_root(project):
    command(project, "print(json.dumps({'loss': 0.5}))")
    (project.root / "claims/t.toml").rename("t.toml")
    assert claimcube.check(claims="t.toml")[0].estimate == 0.5


def test_functions_in_files_of_one_name_each_import_their_own_neighbours(project):
    tables = []
    for name, loss in (("a-b", 0.25), ("c d", 0.5)):
        project.write(f"{name}/run.py", "import utils\nmain = lambda: {'loss': utils.LOSS}")
        project.write(f"{name}/utils.py", f"LOSS = {loss}")
        tables.append(f"[experiment.{name[0]}]\nrun = '{name}/run.py:main'")
        tables.append(f"[claim.{name[0]}]\nexperiment = '{name[0]}'\nvalue = 'loss'\nbelow = 1")
    project.claims(*tables)
    assert [result.estimate for result in claimcube.check()] == [0.25, 0.5]
    project.write("a-b/utils.py", "LOSS = 0.75")
    assert project.check().json["cells"] == {"run": 1, "cached": 1}
    (project.root / "a-b/run.py").unlink()
    assert "there is no file a-b/run.py" in project("check").text

"""What a record rests on, when it is out of date, and who may write it."""

import json
import subprocess

import pytest
from projects import CLAIM, COMMAND, EXPERIMENT, LEAD

import claimcube

SCORES = "def measure(seed):\n    return {'score': [0.93, 0.96, 0.94, 0.97, 0.95][seed]}"


def test_three_seeds_of_five_that_fall_to_zero_fail_the_gate(project):
    project.write("trial.py", SCORES)
    seeds = EXPERIMENT.replace('grid.arm = ["old", "new"]', "")
    project.claims(seeds, "[claim.good]\nvalue = 'score'\nabove = 0.9")
    project("record")
    project.edit("trial.py", "0.93, 0.96, 0.94", "0, 0, 0")
    ran = project("check")
    assert ran.code == 1 and "changed: from holds to" in ran.text


def test_an_edit_that_moves_one_seed_within_the_noise_is_a_drift(project):
    project("record")
    project.edit("trial.py", "(seed % 3)", "(seed % 4)")
    assert (project("check").code, project("check", "--strict").code) == (0, 1)


def test_under_strict_a_claim_without_a_record_fails(project):
    assert [project("check", *flags).code for flags in ([], ["--strict"])] == [0, 1]
    assert "holding, with no record" in project("check", "--strict").text


def test_a_record_says_what_it_rested_on(project):
    def rests_on():
        project("record")
        stored = json.loads((project.root / "claims/t.record.json").read_text())
        return stored["claims"]["better"]["rests_on"]

    project.claims(EXPERIMENT, "params.gain = 1.0", CLAIM)
    first = rests_on()
    assert first["settings"] == {"gain": 1.0, "run": "trial:measure"}
    project.edit("trial.py", "def measure", "# A comment.\ndef measure")
    assert rests_on() == first
    project.edit("trial.py", "10.0 * seed", "seed * 10.0")
    assert {key for key, now in rests_on().items() if now != first[key]} == {"code"}


@pytest.mark.parametrize(
    ("old", "new", "outdated"),
    [
        ("above = 0", "above = 100", True),
        ("gain = 1.0", "gain = 2.0", True),
        ("3, 4]", "3]", True),
        ('"trial:measure"', '"trial:other"', True),
        ('grid.arm = ["old", "new"]', 'grid.arm = ["old", "newer"]', True),
        ("above = 0", "above = 0\nskip = 'too slow'", True),
        ("above = 0", "above = 0.0\nsays = 'Better.'\nheadline = true", False),
        ('grid.arm = ["old", "new"]', 'grid.arm = ["new", "third", "old"]', False),
    ],
)
def test_list_knows_a_record_that_is_out_of_date(project, old, new, outdated):
    project.claims(EXPERIMENT, "params.gain = 1.0", CLAIM)
    project("record")
    project.edit("claims/t.toml", old, new)
    assert project("list", "--json").claim["outdated"] == outdated
    for flags in ([], ["--markdown"]):
        listed = project("list", *flags).text
        assert ("out of date" in listed) == outdated and "> 100" not in listed


def test_explain_diff_and_distance_know_it_too(project):
    project.claims(EXPERIMENT, f"[claim.c]\nkind = 'figure'\nvalue = {LEAD}\nabout = 1\nwithin = 1")
    project.commit()
    project("record")
    project.edit("claims/t.toml", "within = 1", "within = 2")
    assert "out of date" in project("explain", "t/c").text
    assert project("diff", "HEAD", "--json").claim["outdated"]
    project.commit()
    assert project("diff", "HEAD", "--exit-code").code == 1
    assert "no current record" in project("distance").text


def test_a_robustness_summary_is_shown_only_for_the_alternatives_that_were_tried(project):
    project.claims(EXPERIMENT, "params.gain = 1.0\nalternatives.gain = [2.0]", CLAIM)
    project("record")
    project("robustness")
    project("record")
    assert claimcube.explain("t/better").robustness.judged == 2
    project.edit("claims/t.toml", "[2.0]", "[-2.0]")
    assert claimcube.explain("t/better").robustness is None
    assert "holds in" not in claimcube.report().read_text()


def test_nor_after_an_edit_that_could_alter_the_alternatives_alone(project):
    project.claims(EXPERIMENT, "params.gain = 1.0\nalternatives.gain = [2.0]", CLAIM)
    project("record")
    project("robustness")
    project.edit("trial.py", "(gain +", "(gain * (gain < 2) +")
    project("record")
    assert claimcube.explain("t/better").robustness is None
    project.edit("trial.py", "gain < 2", "gain < 1.5")
    project("robustness")
    project("record")
    assert claimcube.explain("t/better").robustness.judged == 2


def test_a_folder_of_claims_may_be_a_link(project):
    project.write("elsewhere/new.toml", "[experiment.e]\nextends = 't/trial'" + CLAIM)
    project.edit("elsewhere/new.toml", "above", "below")
    for link, target in {"linked": "../elsewhere", "loop": ".", "above": ".."}.items():
        (project.root / "claims" / link).symlink_to(target)
    verdicts = {result.id: result.verdict for result in claimcube.check()}
    assert verdicts == {"t/better": "holds", "linked/new/better": "fails"}
    assert [project(command).code for command in ("record", "check")] == [0, 0]


def test_an_alternative_may_be_named_like_a_variable_of_the_sweep(project):
    project.edit("trial.py", "gain", "margin")
    project.claims(EXPERIMENT, "params.margin = 1.0\nalternatives.margin = [-1.0]", CLAIM)
    (sweep,) = claimcube.robustness(output="out")
    assert sweep.cube.holds.sel({"params.margin": [-1, 1]}).values.tolist() == [0, 1]


def test_records_that_are_written_at_once_are_all_kept(project):
    project.claims(EXPERIMENT, *(f"[claim.c{i}]\nvalue = {LEAD}\nabove = 0" for i in range(300)))
    project("record")
    added = [f"[claim.new{i}]\nvalue = {LEAD}\nabove = 0" for i in range(4)]
    project.claims((project.root / "claims/t.toml").read_text(), *added)
    project("check")
    runs = [
        subprocess.Popen([*COMMAND, "record", f"t/new{i}"], stdout=subprocess.DEVNULL)
        for i in range(4)
    ]
    assert [run.wait() for run in runs] == [0] * 4
    assert project("check", "--strict").code == 0
    assert sorted(p.name for p in (project.root / "claims").iterdir()) == [
        "t.record.json",
        "t.toml",
    ]


@pytest.mark.parametrize("name", ["paper2/new.toml", "paper2/deep/new.TOML"])
def test_a_claim_file_in_a_subfolder_is_judged_and_recorded(project, name):
    source = name.rpartition(".")[0]
    path = project.write(f"claims/{name}", "[experiment.e]\nextends = 't/trial'" + CLAIM)
    project.write("claims/data/config.toml", "[experiment]\nname = 'no claim file'\nvalue = 3")
    project.edit(path, "above", "below")
    assert project("check").code == 1
    assert project.check("paper2").claim["id"] == f"{source}/better"
    project("record")
    project.commit()
    assert project("check", "--strict", "--claims", path).code == 0
    path.unlink()
    assert "gone from the claim file" in project("check").text
    project("record")
    assert project("diff", "HEAD", "--json").claim["id"] == f"{source}/better"


@pytest.mark.parametrize(
    "call", ["list --set nonsense=1", "list --jobs 2", "record --input a=b", "init --kind audit"]
)
def test_an_option_that_a_command_does_not_use_is_refused(project, call):
    ran = project(*call.split())
    assert ran.code == 2 and "No such option" in ran.text
    with pytest.raises(claimcube.UsageError, match="no use for `jobs`"):
        claimcube.list_claims(jobs=2)

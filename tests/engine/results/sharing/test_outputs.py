"""Cells' folders and logs: shared only when asked for, and pruned with their results."""

import hashlib
import json
import shutil
import time

import pytest
from projects import Project

import claimcube
from claimcube.results.sharing import outputs
from claimcube.results.sharing.remote import Damaged, Remote, object_name

STUDY = """
def fit(seed, folder):
    print("the private loss is", seed)
    (folder / "epochs/empty").mkdir(parents=True)
    (folder / "epochs/1").write_text(str(10 + seed))
    (folder / "epochs/1").chmod(0o755)
    (folder / "last").symlink_to(folder / "epochs/1")
    return {"loss": 1.0}

def score(model):
    return {"score": float((model / "last").read_text()) + 0}
"""
CLAIMS = """
[experiment.train]
run = "study:fit"
outputs = "folder"
grid.seed = [0, 1]
[experiment.test]
run = "study:score"
needs.model = "train"
[claim.c]
experiment = "test"
value = 'score.sel(seed=1)'
above = 0
"""


@pytest.fixture(scope="module")
def author(tmp_path_factory):
    place = tmp_path_factory.mktemp("author")
    project = Project(place / "study")
    project.write("study.py", STUDY)
    project.claims(CLAIMS)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.root)
        assert claimcube.check(jobs=1, cache=place / "cache").exit_code == 0
        for store, with_outputs in (("bare", False), ("whole", True)):
            pushed = claimcube.cache_push(
                place / store, outputs=with_outputs, cache=place / "cache"
            )
            assert (pushed.cells, pushed.folders) == (2, with_outputs)
    return place


@pytest.fixture
def clone(author, tmp_path, monkeypatch):
    monkeypatch.chdir(root := shutil.copytree(author / "study", tmp_path / "clone"))
    return Project(root)


def test_without_its_folder_a_cell_runs_only_when_a_later_stage_must(author, clone):
    assert not list(author.glob("bare/*/objects"))
    assert claimcube.cache_pull(author / "whole").cells == 2
    assert claimcube.check().cells_run == 0
    assert "private" not in clone("logs", "t/train").text

    clone.edit("study.py", "+ 0", "+ 1")
    assert "its folder is gone" in clone("check", "--no-run").text
    assert "lacks 1 folder" in clone("cache", "pull", author / "bare", "--outputs").text
    checked = claimcube.check(jobs=1)
    assert (checked.cells_run, checked[0].estimate) == (2, 12)


def test_outputs_can_follow_their_results_and_are_pruned_with_them(author, clone, monkeypatch):
    claimcube.cache_pull(author / "bare")
    pulled = claimcube.cache_pull(author / "whole", outputs=True)
    assert (pulled.cells, pulled.folders, pulled.damaged) == (0, 1, [])
    assert "the private loss is 1" in clone("logs", "t/train").text
    clone.edit("study.py", "+ 0", "+ 1")
    checked = claimcube.check(jobs=1)
    assert (checked.cells_run, checked[0].estimate) == (1, 12)

    clone.edit("study.py", "private", "training")
    assert claimcube.keep(because="a message").cells == 1
    info = claimcube.cache_info()
    assert info.projects[0].output_bytes == len("11") + len("epochs/1")
    (abandoned := info.path / "drafts" / ("0" * 16) / "folder").mkdir(parents=True)
    (users := info.path / "outputs/mine").mkdir()
    claimcube.cache_prune(1)
    assert abandoned.exists() and list(info.path.glob("outputs/*/last"))
    later = time.time() + 2 * 24 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    claimcube.cache_prune(1)
    assert users.exists() and not (abandoned.exists() or list(info.path.glob("outputs/*/last")))


@pytest.mark.parametrize(
    "names", [["../../../escaped"], ["{}/escaped"], ["out", "out/escaped"], ["out", "out"]]
)
def test_no_list_of_files_leads_out_of_the_cache(tmp_path, names):
    remote, empty = Remote(str(tmp_path / "store")), hashlib.sha256().hexdigest()
    entries = [[name, "link", str(tmp_path)] for name in names[:-1]]
    entries.append([names[-1].format(tmp_path), "file", empty])
    listed = json.dumps(entries).encode()
    remote.write(object_name(empty), b"")
    remote.write(object_name(sha256 := hashlib.sha256(listed).hexdigest()), listed)
    with pytest.raises(Damaged):
        outputs.receive(remote, sha256, str(tmp_path / "cache"), "0" * 32)
    assert list(tmp_path.iterdir()) == [tmp_path / "store"]

"""After any edit, a warm cache gives what an empty one does, and two jobs what one does."""

from typing import NamedTuple

import pytest
from results.differential.drawing import EXPLORING, OBSERVERS, SEED, drawn
from results.differential.edits import EDITS
from results.differential.study import FAILED, Error, Track, compare
from results.differential.ways import WAYS

MANNERS = "isolated", "shared", "command"
TRACKS = [Track(observer, manner) for observer in OBSERVERS for manner in MANNERS]
# Nothing that a way reads is different after these.
HARMLESS = {"none", "commit", "move_the_project", "delete_what_cells_made"}


class Plan(NamedTuple):
    ways: list[str]
    edits: list[str]
    tracks: list[Track]


def _fixed(ways, edits, tracks):
    return Plan([way for way in ways.split() if way in WAYS], edits.split(), tracks)


if EXPLORING:
    # Each way meets each edit under each observer, in a manner that the seed chooses.
    PLANS = {
        f"third-{third}": Plan(
            drawn(WAYS, len(WAYS), "ways")[third::3],
            drawn(EDITS, len(EDITS), third),
            [Track(o, MANNERS[(third + shift) % 3]) for shift, o in enumerate(OBSERVERS)],
        )
        for third in range(3)
    }
else:
    PLANS = {
        "kinds": _fixed(
            "walked imported zip_import plugins staged_by_link",
            "work_in_another_folder replace_with_a_folder rewrite delete_the_folder "
            "link_to_another_file delete",
            TRACKS[:1],
        ),
        "places": _fixed(
            "outside by_descriptor entered",
            "copy_the_project_and_edit clone_the_project link_to_another_folder delete "
            "delete_the_folder link_to_another_folder",
            TRACKS[:1],
        ),
        "folders": _fixed("sqlite_attached", "work_in_another_folder commit", TRACKS[3:4]),
        "hard-links": _fixed("staged_by_hard_link opened", "rewrite", TRACKS[::3]),
        "memos": _fixed("shells_memo memo", "link_to_an_equal_file append", TRACKS[::3]),
        "links": _fixed(
            "is_a_link read_and_is_a_link folder_is_a_link shells_link_test shells_link_target",
            "link_to_an_equal_file link_to_another_folder",
            TRACKS[::3],
        ),
    }
    for track in TRACKS[1::2]:
        PLANS[str(track)] = Plan(drawn(WAYS, 3, track), drawn(EDITS, 2, track), [track])


@pytest.fixture(scope="module")
def comparisons(tmp_path_factory):
    return {
        name: list(compare(tmp_path_factory.mktemp("study"), *plan)) for name, plan in PLANS.items()
    }


@pytest.mark.parametrize(
    ("plan", "way", "track"),
    [(name, way, t) for name, plan in PLANS.items() for way in plan.ways for t in plan.tracks],
    ids=str,
)
def test_nothing_is_stale(comparisons, plan, way, track):
    first, *others = (c for c in comparisons[plan] if (c.way, c.track) == (way, track))
    assert not isinstance(first.empty, Error)
    assert first.empty > FAILED
    assert [c for c in (first, *others) if c.warm != c.empty] == [], f"with the seed {SEED}"


@pytest.mark.parametrize("plan", PLANS)
def test_only_what_reads_an_older_runs_file_is_refused(comparisons, plan):
    for c in comparisons[plan]:
        if "check again" in c.refusal:
            assert c.track.observer == "python", c
        elif c.refusal:
            # A way that fails may have looked at its old file, and not written it anew.
            assert WAYS[c.way].keeps or c.empty == FAILED, c
            assert f"made/{c.way}" in c.refusal.partition("Delete ")[2], c
            # Without the kernel, a writer rests on the whole project.
            assert c.has_changed or c.track.observer == "python" or c.edit not in HARMLESS, c


def test_refusals_are_few_and_edits_change_results(comparisons):
    edited = [c for some in comparisons.values() for c in some if c.edit != "none"]
    share = 0.05 if EXPLORING else 0.15  # memos are a larger part of the seeded ways
    refused, changed = sum(bool(c.refusal) for c in edited), sum(c.has_changed for c in edited)
    print(f"of {len(edited)} comparisons, {changed} had changed and {refused} were refused")
    assert 0 < refused < share * len(edited)
    assert changed > 0.3 * len(edited)


if EXPLORING:

    @pytest.mark.parametrize("way", WAYS)
    def test_each_way_is_changed_by_some_edit(comparisons, way):
        assert any(c.has_changed for some in comparisons.values() for c in some if c.way == way)

    @pytest.mark.parametrize("edit", sorted(EDITS.keys() - HARMLESS - {"comment"}))
    def test_each_edit_changes_some_way(comparisons, edit):
        assert any(c.has_changed for some in comparisons.values() for c in some if c.edit == edit)

"""Which benchmarks get their rounds before the rest of a suite is traced."""

from types import SimpleNamespace

import pytest

from claimcube.commands.bench_schedule import Schedule, Trial


@pytest.mark.parametrize(
    ("ratios", "rounds"), [([1.4, 0.85], 20), ([1.2, 1.21], 20), ([1.0, 1.01], 1)]
)
def test_one_that_looks_slower_does_not_wait_however_noisy_it_is(ratios, rounds):
    def play(trial, _round):
        ratio = ratios[trial.played % 2]
        trial.contest.rounds.append([{"seconds": ratio}, {"seconds": 1.0}])
        trial.note_round()

    finding = SimpleNamespace(case=SimpleNamespace(module="m"), rank=())
    trial = Trial(finding, SimpleNamespace(rounds=[], seconds=0.0), among=1)
    schedule = Schedule(1.05, play)
    schedule.open.append(trial)
    list(schedule.rounds(to_the_end=False))
    assert trial.played == rounds

"""From turns to figures, and from rounds to verdicts, on made-up timings."""

from pathlib import Path

import numpy as np
import pytest

from claimcube.commands.bench_verdicts import LOOKS, Rule
from claimcube.results.timings.cases import Benchmark, Module
from claimcube.results.timings.samples import Sample, summary

RULE = Rule(1.05, "main", Path("asv.conf.json"))
(CASE,) = Benchmark("speed.time_work", "time", Module("asv", "speed", ""), "").cases


def sample(wall, cpu, thread=None, queued=0.0, children=False):
    return Sample(wall, cpu, cpu if thread is None else thread, queued, wall, children)


def ratios(turns):
    now, base = summary(turns)
    return {name: pytest.approx(now[name] / base[name]) for name in now}


def test_a_slow_spell_and_a_wild_call_drop_out_of_the_ratio():
    turns = [[sample(1.1 * pace, 1.1 * pace), sample(pace, pace)] for pace in [1, 1, 3, 3, 3, 1]]
    turns.append([sample(1.1, 1.1), sample(40, 40)])
    assert ratios(turns) == {"seconds": 1.1, "cpu_seconds": 1.1}


def test_waiting_for_a_processor_is_not_counted_and_other_waiting_is():
    turns = [[sample(1.5 + 2, 1, queued=2), sample(1 + 7, 1, queued=7)]] * 5
    assert ratios(turns) == {"seconds": 1.5, "cpu_seconds": 1}


def test_lost_parallelism_shows_though_threads_wait_for_each_other():
    on_one_core, on_two = sample(2, 2, thread=1, queued=1), sample(1, 2, thread=1)
    assert ratios([[on_one_core, on_two]] * 5) == {"seconds": 2, "cpu_seconds": 1}


def test_work_moved_from_a_pool_of_processes_is_not_more_cpu_time():
    assert ratios([[sample(1, 1), sample(1, 0.01, children=True)]] * 5) == {"seconds": 1}


def judged(wall, cpu=None, among=1, busy=1.0):
    base = {"seconds": 1.0, "cpu_seconds": busy}
    pairs = zip(wall, wall if cpu is None else cpu, strict=True)
    rounds = [[{"seconds": w, "cpu_seconds": c * busy}, base] for w, c in pairs]
    return RULE.judged(CASE, rounds, among)


def test_either_clock_can_fail_it_but_not_the_cpu_of_a_function_that_waits():
    same, slower = [1.0, 1.001, 0.999, 1.0], [1.1, 1.101, 1.099, 1.1]
    assert judged(slower, same).judgement.point.at == {"measure": "wall time"}
    assert judged(same, slower).judgement.point.at == {"measure": "CPU time"}
    assert [judged(same, slower, busy=busy).verdict for busy in (1, 0.01)] == ["fails", "holds"]


def test_a_failure_in_a_large_suite_takes_more_evidence():
    noisy = [1.25, 1.3, 1.35, 1.3]
    assert [judged(noisy, among=n).verdict for n in (1, 500)] == ["fails", "inconclusive"]


def outcome(rng, ratio, noise, among):
    rounds = ratio * np.exp(rng.normal(0, noise, LOOKS[-1]))
    results = (judged(rounds[:look], among=among).verdict for look in LOOKS)
    return next((verdict for verdict in results if verdict != "inconclusive"), "inconclusive")


def test_error_rates_hold_over_all_the_looks():
    rng = np.random.default_rng(0)
    at_the_factor = [outcome(rng, 1.05, 0.002, among=1) for _ in range(100)]
    assert at_the_factor.count("fails") <= 5  # 2.5 are due at most; plain 95% looks would give 9
    assert all(outcome(rng, 1.1, 0.03, among=50) == "fails" for _ in range(20))
    assert all(outcome(rng, 1.0, 0.2, among=50) != "fails" for _ in range(50))
